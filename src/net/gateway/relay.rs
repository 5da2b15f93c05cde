//! Copies bytes between two sockets, passing on half-closes and resets.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::pipe::{SpliceFlags, splice};

use super::connections::Connection;

const BUFFER: usize = 16 * 1024;
const STACK: usize = 256 * 1024;
const PIPE: usize = 1024 * 1024;
/// The kernel shrinks all of a user's new pipes once they hold 64 MiB in total.
const MOST_PIPES: usize = 8;

static PIPES: AtomicUsize = AtomicUsize::new(0);

pub fn thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(STACK)
}

pub fn both_ways(connection: &Connection, inner: &TcpStream, outer: &TcpStream) -> io::Result<()> {
    at_once(connection, || one_way(inner, outer), || one_way(outer, inner))
}

/// Runs the direction that leaves the sandbox alongside the one that enters it.
pub fn at_once(
    connection: &Connection,
    outward: impl FnOnce() + Send,
    inward: impl FnOnce(),
) -> io::Result<()> {
    std::thread::scope(|scope| {
        thread().spawn_scoped(scope, || {
            outward();
            connection.mark_delivered();
        })?;
        inward();
        Ok(())
    })
}

pub fn one_way(from: &TcpStream, to: &TcpStream) {
    end(to, copy(from, to));
}

/// Tells `to` how the stream ended, so that a broken transfer does not look like a whole one.
pub fn end(to: &TcpStream, result: io::Result<()>) {
    if result.is_ok() {
        let _ = to.shutdown(Shutdown::Write);
    } else {
        // The other direction wakes and ends, and closing the socket then resets it.
        let _ = rustix::net::sockopt::set_socket_linger(to, Some(Duration::ZERO));
        let _ = to.shutdown(Shutdown::Read);
    }
}

fn copy(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let mut buffer = [0; BUFFER];
    loop {
        let length = match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        to.write_all(&buffer[..length])?;
        if length == BUFFER
            && let Some(pipe) = Pipe::take()
        {
            return pipe.copy(from, to);
        }
    }
}

/// Lets the kernel move a bulk transfer without copying it.
struct Pipe {
    reader: io::PipeReader,
    writer: io::PipeWriter,
}

impl Pipe {
    fn take() -> Option<Self> {
        if PIPES.load(Ordering::Relaxed) >= MOST_PIPES {
            return None;
        }
        let (reader, writer) = io::pipe().ok()?;
        let _ = rustix::pipe::fcntl_setpipe_size(&writer, PIPE);
        PIPES.fetch_add(1, Ordering::Relaxed);
        Some(Self { reader, writer })
    }

    fn copy(&self, from: &TcpStream, to: &TcpStream) -> io::Result<()> {
        let flags = SpliceFlags::MOVE;
        loop {
            let mut held = retry_on_intr(|| splice(from, None, &self.writer, None, PIPE, flags))?;
            if held == 0 {
                return Ok(());
            }
            while held > 0 {
                held -= retry_on_intr(|| splice(&self.reader, None, to, None, held, flags))?;
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        PIPES.fetch_sub(1, Ordering::Relaxed);
    }
}
