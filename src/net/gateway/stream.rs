//! A connection as hyper sees it: plain or TLS, and with the bytes that were read ahead put back.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use hyper::body::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::net::http::LARGEST_HEAD;
use crate::net::lock;
use crate::net::odd_bytes::Marker;

/// Just short of filling the buffer that hyper starts with.
const SMALL_READ: usize = 8191;
const TLS_RECORD: usize = 16 * 1024;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub enum Transport {
    Plain(TcpStream),
    Tls(Box<dyn Duplex>),
}

pub struct Stream {
    pub unread: Bytes,
    pub transport: Transport,
    pub tap: Option<Arc<Mutex<Tap>>>,
    /// hyper grows its buffer to fit the reads, and keeps it.
    pub has_small_reads: bool,
    /// A server may answer an upload early and hang up. hyper would report only the failed write.
    pub may_hang_up: bool,
    /// From a client.
    pub marker: Option<Marker>,
    /// What its marks left no room for in the last read.
    pub marked: Bytes,
    /// To a server: what is yet to be sent of the line that takes the place of hyper's first.
    pub first_line: Arc<Mutex<Option<Bytes>>>,
}

/// What hyper does not tell about a client.
#[derive(Default)]
pub struct Tap {
    /// The start of what came since the last answer: the next head, as it was written.
    pub head: Vec<u8>,
    pub is_recording: bool,
    /// Part of an answer has yet to be sent.
    pub is_unflushed: bool,
}

impl Stream {
    fn new(transport: Transport, unread: Bytes) -> Self {
        Self {
            unread,
            transport,
            tap: None,
            has_small_reads: false,
            may_hang_up: false,
            marker: None,
            marked: Bytes::new(),
            first_line: Arc::default(),
        }
    }

    pub fn plain(socket: TcpStream, unread: impl Into<Bytes>) -> Self {
        Self::new(Transport::Plain(socket), unread.into())
    }

    pub fn tls(stream: impl Duplex + 'static) -> Self {
        Self::new(Transport::Tls(Box::new(stream)), Bytes::new())
    }

    pub fn put_back(mut self, bytes: &[u8]) -> Self {
        self.unread = [bytes, &self.unread].concat().into();
        self
    }

    fn io(&mut self) -> Pin<&mut dyn Duplex> {
        Pin::new(match &mut self.transport {
            Transport::Plain(socket) => socket,
            Transport::Tls(stream) => stream.as_mut(),
        })
    }

    fn poll_transport(
        &mut self,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.has_small_reads {
            let mut part =
                ReadBuf::new(buffer.initialize_unfilled_to(buffer.remaining().min(SMALL_READ)));
            ready!(self.io().poll_read(context, &mut part))?;
            let length = part.filled().len();
            buffer.advance(length);
            return Poll::Ready(Ok(()));
        }
        let mut before = buffer.filled().len();
        ready!(self.io().poll_read(context, buffer))?;
        // TLS gives one record at a time, and each read costs a write on the other side.
        while buffer.filled().len() - before == TLS_RECORD && buffer.remaining() > 0 {
            before = buffer.filled().len();
            if self.io().poll_read(context, buffer)?.is_pending() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }

    /// The next read gives the answer, or shows that there is none.
    fn unless_hung_up<T>(&self, result: io::Result<T>, pretended: T) -> io::Result<T> {
        match result.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) if self.may_hang_up => {
                Ok(pretended)
            }
            _ => result,
        }
    }

    /// Sends our line, and then drops what hyper writes until its own has ended.
    fn poll_replace_first_line(
        &mut self,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let shared = Arc::clone(&self.first_line);
        let mut line = lock(&shared);
        while let Some(unsent) = line.as_mut().filter(|unsent| !unsent.is_empty()) {
            match ready!(self.io().poll_write(context, unsent))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                written => drop(unsent.split_to(written)),
            }
        }
        let bytes = slices.iter().find(|slice| !slice.is_empty()).map_or(&[][..], |slice| slice);
        let end = bytes.iter().position(|byte| *byte == b'\n');
        if end.is_some() {
            *line = None;
        }
        Poll::Ready(Ok(end.map_or(bytes.len(), |end| end + 1)))
    }

    fn note_write(&self) {
        if let Some(mut tap) = self.tap.as_deref().map(lock) {
            tap.head.clear();
            (tap.is_recording, tap.is_unflushed) = (true, true);
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        let is_marked = !self.marked.is_empty();
        if is_marked {
            let length = self.marked.len().min(buffer.remaining());
            buffer.put_slice(&self.marked.split_to(length));
        } else if self.unread.is_empty() {
            match ready!(self.poll_transport(context, buffer)) {
                // Many peers close without TLS's farewell. HTTP's framing shows what was cut short.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
                result => result?,
            }
        } else {
            let length = self.unread.len().min(buffer.remaining());
            buffer.put_slice(&self.unread.split_to(length));
        }
        if !is_marked
            && let Some(marker) = &mut self.marker
            && let Some(marked) = marker.mark(&buffer.filled()[start..])
        {
            buffer.set_filled(start);
            self.marked = marked.into();
            return self.poll_read(context, buffer);
        }
        if let Some(mut tap) = self.tap.as_deref().map(lock)
            && tap.is_recording
            && tap.head.len() < LARGEST_HEAD
        {
            tap.head.extend(&buffer.filled()[start..]);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.note_write();
        if lock(&self.first_line).is_some() {
            return self.poll_replace_first_line(context, slices);
        }
        let written = ready!(self.io().poll_write_vectored(context, slices));
        Poll::Ready(self.unless_hung_up(written, slices.iter().map(|slice| slice.len()).sum()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let flushed = ready!(self.io().poll_flush(context));
        self.unless_hung_up(flushed, ())?;
        self.tap.iter().for_each(|tap| lock(tap).is_unflushed = false);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(context)
    }
}
