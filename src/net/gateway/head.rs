//! Reads the start of a connection, within limits of size and time.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

pub const LARGEST: usize = 64 * 1024;
pub const MOST_HEADERS: usize = 256;
/// For the whole of a request's head, however it is dripped.
pub const PATIENCE: Duration = Duration::from_secs(10);
const BUFFER: usize = 4096;

pub struct Incoming<'a> {
    pub socket: &'a TcpStream,
    pub reader: BufReader<Timed<'a>>,
}

pub struct Timed<'a> {
    socket: &'a TcpStream,
    deadline: Option<Instant>,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(deadline) = self.deadline {
                let left = deadline.saturating_duration_since(Instant::now());
                if left.is_zero() {
                    return Err(ErrorKind::TimedOut.into());
                }
                self.socket.set_read_timeout(Some(left))?;
            }
            match self.socket.read(buffer) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                result => return result,
            }
        }
    }
}

impl<'a> Incoming<'a> {
    pub fn new(socket: &'a TcpStream, patience: Option<Duration>) -> Self {
        let deadline = patience.map(|patience| Instant::now() + patience);
        Self { socket, reader: BufReader::with_capacity(BUFFER, Timed { socket, deadline }) }
    }

    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.reader.fill_buf()?.first().copied())
    }

    pub fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes).map(|()| bytes)
    }

    /// An HTTP head, with its empty line. `is_sound` sees the first bytes, so that another protocol
    /// is turned away at once.
    pub fn head(&mut self, is_sound: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
        if !is_sound(self.reader.fill_buf()?) {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            self.line(&mut head)?;
        }
        Ok(head)
    }

    /// Adds a line to `text`, which may not outgrow [`LARGEST`].
    pub fn line(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        let room = (LARGEST - text.len()) as u64;
        let length = (&mut self.reader).take(room).read_until(b'\n', text)?;
        match text.last() {
            Some(b'\n') if length > 0 => Ok(()),
            _ if text.len() == LARGEST => Err(ErrorKind::FileTooLarge.into()),
            _ => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn lift_deadline(&mut self) -> io::Result<()> {
        self.reader.get_mut().deadline = None;
        self.socket.set_read_timeout(None)
    }

    /// Passes on what was read beyond the head, after which the bare socket takes over.
    pub fn hand_over(mut self, mut to: &TcpStream) -> io::Result<()> {
        self.lift_deadline()?;
        to.write_all(self.reader.buffer())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_head_that_never_ends_times_out() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        client.write_all(b"GET http://a.example/ HTTP/1.1\r\n").unwrap();
        let (socket, _) = listener.accept().unwrap();
        let result = Incoming::new(&socket, Some(Duration::from_millis(20))).head(|_| true);
        assert_eq!(result.unwrap_err().kind(), ErrorKind::TimedOut);
    }
}
