//! Copies bytes between two sockets, passing on half-closes and resets.

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::Duration;

use rustix::net::{Shutdown, shutdown, sockopt};
use rustix::pipe::{SpliceFlags, splice};
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::slots::Slot;
use crate::net::lock;

const BUFFER: usize = 16 * 1024;
const PIPE: usize = 1024 * 1024;
/// The kernel shrinks all of a user's new pipes once they hold 64 MiB in total.
const MOST_PIPES: usize = 8;

/// Holds the pipes through which the kernel moves a bulk transfer without copying it.
pub struct Relay {
    empty: Mutex<Vec<(io::PipeReader, io::PipeWriter)>>,
    pipes: Semaphore,
}

impl Relay {
    pub fn new() -> Self {
        Self { empty: Mutex::default(), pipes: Semaphore::new(MOST_PIPES) }
    }

    pub async fn both_ways(&self, slot: &Slot, inner: &TcpStream, outer: &TcpStream) {
        let outward = async {
            self.one_way(inner, outer, u64::MAX).await;
            slot.set_delivered(true);
        };
        tokio::join!(outward, self.one_way(outer, inner, u64::MAX));
    }

    /// Copies up to `most` bytes, and tells `to` how the stream ended, so that a broken transfer
    /// does not look like a whole one.
    pub async fn one_way(&self, from: &TcpStream, to: &TcpStream, most: u64) {
        if self.copy(from, to, most).await.is_ok() {
            let _ = shutdown(to, Shutdown::Write);
        } else {
            // The other direction wakes and ends, and closing the socket then resets it.
            reset_on_close(to);
            let _ = shutdown(to, Shutdown::Read);
        }
    }

    async fn copy(&self, from: &TcpStream, to: &TcpStream, mut left: u64) -> io::Result<()> {
        let mut is_bulk = false;
        while left > 0 {
            from.readable().await?;
            let most = left.min(PIPE as u64) as usize;
            let moved = match is_bulk.then(|| self.pipes.try_acquire()) {
                Some(Ok(_permit)) => self.splice_some(from, to, most).await,
                _ => copy_some(from, to, most).await,
            };
            match moved {
                Ok(0) => break,
                Ok(length) => (left, is_bulk) = (left - length as u64, length >= BUFFER),
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                Err(error) => return Err(error),
            }
            // One busy connection must not keep the thread from the others.
            if is_bulk {
                tokio::task::yield_now().await;
            } else {
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(())
    }

    async fn splice_some(
        &self,
        from: &TcpStream,
        to: &TcpStream,
        most: usize,
    ) -> io::Result<usize> {
        let spare = lock(&self.empty).pop();
        let Ok((reader, writer)) = spare.map_or_else(new_pipe, Ok) else {
            return copy_some(from, to, most).await;
        };
        let flags = SpliceFlags::MOVE | SpliceFlags::NONBLOCK;
        let taken =
            from.try_io(Interest::READABLE, || Ok(splice(from, None, &writer, None, most, flags)?));
        let mut held = *taken.as_ref().unwrap_or(&0);
        while held > 0 {
            let give = || Ok(splice(&reader, None, to, None, held, flags)?);
            held -= to.async_io(Interest::WRITABLE, give).await?;
        }
        lock(&self.empty).push((reader, writer));
        taken
    }
}

fn new_pipe() -> io::Result<(io::PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    let _ = rustix::pipe::fcntl_setpipe_size(&writer, PIPE);
    Ok((reader, writer))
}

/// The buffer lasts for this one step, so an idle connection holds none.
async fn copy_some(from: &TcpStream, to: &TcpStream, most: usize) -> io::Result<usize> {
    let mut buffer = Vec::with_capacity(most.min(BUFFER));
    let length = from.try_read_buf(&mut buffer)?;
    let mut sent = 0;
    while sent < length {
        let send = || Ok(rustix::net::send(to, &buffer[sent..], rustix::net::SendFlags::NOSIGNAL)?);
        sent += to.async_io(Interest::WRITABLE, send).await?;
    }
    Ok(length)
}

pub fn reset_on_close(socket: &TcpStream) {
    let _ = sockopt::set_socket_linger(socket, Some(Duration::ZERO));
}
