//! Messages to and from a server, over a socket with a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BytesMut};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rustls::ClientConnection;

use super::error::Failure;
use super::settings::Server;

/// How often a wait for the server looks whether it was cancelled.
const GLANCE: Duration = Duration::from_millis(100);
/// How long a write waits before it makes room for a server that is itself waiting to write.
const WRITE_PATIENCE: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    #[cfg(unix)]
    Unix(String),
}

impl Address {
    pub fn of(server: &Server) -> Result<Vec<Self>> {
        #[cfg(unix)]
        if server.address.is_none() && server.host.starts_with('/') {
            return Ok(vec![Self::Unix(format!("{}/.s.PGSQL.{}", server.host, server.port))]);
        }
        let host = server.address.as_deref().unwrap_or(&server.host);
        crate::host::prepare_lookups();
        Ok((host, server.port).to_socket_addrs()?.map(Self::Tcp).collect())
    }
}

trait Stream: Read + Write + Send {
    fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()>;
    fn set_waits(&self, waits: bool) -> io::Result<()>;
}

impl Stream for TcpStream {
    fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.set_read_timeout(timeout).and_then(|()| self.set_write_timeout(timeout))
    }

    fn set_waits(&self, waits: bool) -> io::Result<()> {
        self.set_nonblocking(!waits)
    }
}

#[cfg(unix)]
impl Stream for UnixStream {
    fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.set_read_timeout(timeout).and_then(|()| self.set_write_timeout(timeout))
    }

    fn set_waits(&self, waits: bool) -> io::Result<()> {
        self.set_nonblocking(!waits)
    }
}

pub struct Wire {
    pub address: Address,
    pub deadline: Option<Instant>,
    pub cancelled: Option<Arc<AtomicBool>>,
    /// Messages that `flush` will send.
    pub outgoing: BytesMut,
    /// The body of the last `RowDescription`, whose names the library can only read as UTF-8.
    pub description: Vec<u8>,
    incoming: BytesMut,
    socket: Box<dyn Stream>,
    tls: Option<ClientConnection>,
}

impl Wire {
    pub fn dial(address: &Address, deadline: Option<Instant>) -> Result<Self> {
        let socket: Box<dyn Stream> = match address {
            Address::Tcp(address) => {
                let socket = match time_left(deadline)? {
                    Some(timeout) => TcpStream::connect_timeout(address, timeout),
                    None => TcpStream::connect(address),
                }?;
                socket.set_nodelay(true)?;
                // So that a follower notices, in the end, a server that vanished.
                #[cfg(unix)]
                rustix::net::sockopt::set_socket_keepalive(&socket, true)?;
                Box::new(socket)
            }
            #[cfg(unix)]
            Address::Unix(path) => Box::new(UnixStream::connect(path)?),
        };
        let (outgoing, incoming) = (BytesMut::new(), BytesMut::new());
        Ok(Self {
            address: address.clone(),
            deadline,
            cancelled: None,
            description: Vec::new(),
            outgoing,
            incoming,
            socket,
            tls: None,
        })
    }

    /// Asks for TLS, and says whether the server agrees.
    pub fn offer_tls(&mut self) -> Result<bool> {
        frontend::ssl_request(&mut self.outgoing);
        self.flush()?;
        // One byte only: what follows it must not be taken as having come through TLS.
        let mut answer = [0];
        self.socket.set_timeout(time_left(self.deadline)?)?;
        self.socket.read_exact(&mut answer).map_err(broken)?;
        ensure!(matches!(&answer, b"S" | b"N"), "it does not answer as PostgreSQL does");
        Ok(&answer == b"S")
    }

    pub fn start_tls(&mut self, mut tls: ClientConnection) -> Result<()> {
        while tls.is_handshaking() {
            tls.complete_io(&mut self.socket).context("TLS failed")?;
        }
        self.tls = Some(tls);
        Ok(())
    }

    pub fn server_certificate(&self) -> Option<&[u8]> {
        Some(self.tls.as_ref()?.peer_certificates()?.first()?)
    }

    /// While the server takes no more, this gathers what it sends, or each would wait for the other.
    pub fn flush(&mut self) -> Result<()> {
        let mut bytes = self.outgoing.split();
        self.socket.set_timeout(Some(WRITE_PATIENCE))?;
        loop {
            self.patience()?;
            let written = match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut self.socket).map(|_| 0),
                _ if bytes.is_empty() => return Ok(()),
                Some(tls) => tls.writer().write(&bytes),
                None => self.socket.write(&bytes),
            };
            match written {
                Ok(length) => bytes.advance(length),
                Err(error) if is_timeout(&error) => while self.fill_now()? {},
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(broken(error)),
            }
        }
    }

    pub fn receive(&mut self) -> Result<Message> {
        loop {
            if self.incoming.first() == Some(&b'T') {
                let length =
                    self.incoming[1..].first_chunk().map_or(0, |it| u32::from_be_bytes(*it));
                self.description =
                    self.incoming.get(5..=length as usize).unwrap_or_default().into();
            }
            if let Some(message) = Message::parse(&mut self.incoming).map_err(broken)? {
                return Ok(message);
            }
            self.socket.set_timeout(self.patience()?)?;
            self.fill()?;
        }
    }

    /// A message that has come already.
    pub fn receive_now(&mut self) -> Result<Option<Message>> {
        loop {
            let message = Message::parse(&mut self.incoming).map_err(broken)?;
            if message.is_some() || !self.fill_now()? {
                return Ok(message);
            }
        }
    }

    /// How long a wait may last. It fails once the deadline has passed or the work is cancelled.
    fn patience(&self) -> Result<Option<Duration>, Failure> {
        if self.cancelled.as_ref().is_some_and(|flag| flag.load(Ordering::SeqCst)) {
            return Err(Failure::Stopped("it was cancelled".into()));
        }
        let glance = self.cancelled.as_ref().map(|_| GLANCE);
        Ok(time_left(self.deadline)?.into_iter().chain(glance).min())
    }

    fn fill_now(&mut self) -> Result<bool> {
        self.patience()?;
        self.socket.set_waits(false)?;
        let filled = self.fill();
        self.socket.set_waits(true)?;
        filled
    }

    /// Whether anything came.
    fn fill(&mut self) -> Result<bool> {
        let mut chunk = [0; 1 << 15];
        let read = match &mut self.tls {
            Some(tls) => read_through(tls, &mut self.socket, &mut chunk),
            None => self.socket.read(&mut chunk),
        };
        match read {
            Ok(0) => return Err(broken(ErrorKind::UnexpectedEof.into())),
            Ok(length) => self.incoming.extend_from_slice(&chunk[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted || is_timeout(&error) => {
                return Ok(false);
            }
            Err(error) => return Err(broken(error)),
        }
        Ok(true)
    }
}

/// Unlike `rustls::Stream`, it does not first try to finish writing.
fn read_through(
    tls: &mut ClientConnection,
    socket: &mut dyn Read,
    chunk: &mut [u8],
) -> io::Result<usize> {
    loop {
        match tls.reader().read(chunk) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return result,
        }
        tls.read_tls(socket)?;
        tls.process_new_packets().map_err(io::Error::other)?;
    }
}

fn time_left(deadline: Option<Instant>) -> Result<Option<Duration>, Failure> {
    match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        Some(Duration::ZERO) => Err(Failure::TimedOut),
        left => Ok(left),
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

fn broken(error: io::Error) -> anyhow::Error {
    match is_timeout(&error) {
        true => Failure::TimedOut.into(),
        false => anyhow::anyhow!("the connection to the server broke: {error}"),
    }
}
