//! Messages and five streams over one pair of pipes. Both ends use it alike.
//!
//! A frame is a kind, a stream, a length of four bytes, and that many bytes. A stream sends only so
//! far ahead of what the other end has written out. So the reader of frames never has to wait, and
//! a stalled stream holds up no signal, no heartbeat and no other stream.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Serialize;

const CHUNK: usize = 64 << 10;
/// How many chunks of a stream may be on their way.
const WINDOW: usize = 32;
/// How many heartbeats in a row must be missing for the other end to count as lost.
const BEATS: u32 = 6;

const MESSAGE: u8 = 0;
const BEAT: u8 = 1;
/// A chunk of a stream. An empty one is its end.
const DATA: u8 = 2;
/// One chunk has been written out.
const TAKEN: u8 = 3;
/// Nobody reads the stream any more.
const UNWANTED: u8 = 4;

#[derive(Clone, Copy)]
pub enum Stream {
    Stdin,
    Stdout,
    Stderr,
    /// Those of `--sync`.
    FilesOut,
    FilesBack,
}

const STREAMS: usize = 5;

#[derive(Clone)]
pub struct Link {
    outbox: Sender<Vec<u8>>,
    ends: Arc<Mutex<Ends>>,
    missed_beats: Arc<AtomicU32>,
}

/// The ways to the threads of the streams. Dropping one ends its thread.
#[derive(Default)]
struct Ends {
    chunks: [Option<Sender<Vec<u8>>>; STREAMS],
    credits: [Option<Sender<()>>; STREAMS],
    is_closed: bool,
}

impl Link {
    pub fn new(mut wire: impl Write + Send + 'static) -> Self {
        let (outbox, frames) = channel::<Vec<u8>>();
        // A broken wire shows on the reading side.
        thread::spawn(move || frames.iter().try_for_each(|frame| wire.write_all(&frame)));
        Self { outbox, ends: Arc::default(), missed_beats: Arc::default() }
    }

    /// Never blocks.
    pub fn send(&self, message: &impl Serialize) {
        // The protocol's types have no value that JSON cannot hold.
        self.frame(MESSAGE, 0, &serde_json::to_vec(message).unwrap_or_default());
    }

    /// Sends what `source` yields, until it ends or the other end wants no more.
    pub fn pour(&self, stream: Stream, mut source: impl Read + Send + 'static) -> JoinHandle<()> {
        let (link, (credit, credits)) = (self.clone(), channel());
        let mut ends = self.ends();
        ends.credits[stream as usize] = (!ends.is_closed).then_some(credit);
        thread::spawn(move || {
            let mut chunk = vec![0; CHUNK];
            for sent in 0.. {
                let length = patiently(|| source.read(&mut chunk)).unwrap_or(0);
                let is_wanted = match sent < WINDOW {
                    true => link.ends().credits[stream as usize].is_some(),
                    false => credits.recv().is_ok(),
                };
                if is_wanted {
                    link.frame(DATA, stream as u8, &chunk[..length]);
                }
                if !is_wanted || length == 0 {
                    return;
                }
            }
        })
    }

    /// Writes what comes on `stream` to `sink`, and then calls `done`.
    pub fn drain(
        &self,
        stream: Stream,
        mut sink: impl Write + Send + 'static,
        done: impl FnOnce() + Send + 'static,
    ) {
        let (link, (sender, chunks)) = (self.clone(), channel::<Vec<u8>>());
        self.ends().chunks[stream as usize] = Some(sender);
        thread::spawn(move || {
            for chunk in chunks.iter().take_while(|chunk| !chunk.is_empty()) {
                let is_taken = write_patiently(&mut sink, &chunk).is_ok();
                link.frame(if is_taken { TAKEN } else { UNWANTED }, stream as u8, &[]);
                if !is_taken {
                    break;
                }
            }
            drop(sink);
            done();
        });
    }

    /// Sends heartbeats, and calls `silent` each time that nothing has come for `patience`, until
    /// it returns false. Beats are counted, not timed, so a process that was stopped is not misled.
    pub fn watch(&self, patience: Duration, silent: impl Fn() -> bool + Send + 'static) {
        let link = self.clone();
        thread::spawn(move || {
            while Arc::strong_count(&link.ends) > 1 {
                thread::sleep(patience / BEATS);
                link.frame(BEAT, 0, &[]);
                let missed = link.missed_beats.fetch_add(1, Relaxed) + 1;
                if missed.is_multiple_of(BEATS) && !silent() {
                    return;
                }
            }
        });
    }

    /// Reads frames until a message comes. The end of the wire is an error like any other.
    pub fn receive(&self, wire: &mut impl Read) -> io::Result<Vec<u8>> {
        loop {
            let mut head = [0; 6];
            wire.read_exact(&mut head)?;
            let [kind, stream, length @ ..] = head;
            let (stream, length) = (usize::from(stream), u32::from_be_bytes(length) as usize);
            if kind > UNWANTED || stream >= STREAMS || (kind != MESSAGE && length > CHUNK) {
                return Err(ErrorKind::InvalidData.into());
            }
            let mut body = Vec::new();
            self.missed_beats.store(0, Relaxed);
            // Piece by piece: a length alone takes no memory, and a long message is no silence.
            while body.len() < length {
                let start = body.len();
                body.resize(length.min(start + CHUNK), 0);
                wire.read_exact(&mut body[start..])?;
                self.missed_beats.store(0, Relaxed);
            }
            let mut ends = self.ends();
            match kind {
                MESSAGE => return Ok(body),
                DATA => drop(ends.chunks[stream].as_ref().map(|sink| sink.send(body))),
                TAKEN => drop(ends.credits[stream].as_ref().map(|source| source.send(()))),
                UNWANTED => ends.credits[stream] = None,
                _ => {}
            }
        }
    }

    /// Sources stop, and sinks end once they have written what has come.
    pub fn close_streams(&self) {
        *self.ends() = Ends { is_closed: true, ..Ends::default() };
    }

    fn frame(&self, kind: u8, stream: u8, body: &[u8]) {
        let length = (body.len() as u32).to_be_bytes();
        let _ = self.outbox.send([&[kind, stream][..], &length, body].concat());
    }

    fn ends(&self) -> MutexGuard<'_, Ends> {
        self.ends.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The caller's streams may have been left non-blocking by another program.
fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}

fn write_patiently(sink: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match patiently(|| sink.write(bytes))? {
            0 => return Err(ErrorKind::WriteZero.into()),
            written => bytes = &bytes[written..],
        }
    }
    patiently(|| sink.flush())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn receive(mut bytes: &[u8]) -> io::Result<Vec<u8>> {
        Link::new(io::sink()).receive(&mut bytes)
    }

    #[test]
    fn a_message_is_found_after_a_heartbeat() {
        assert_eq!(receive(b"\x01\0\0\0\0\0\0\0\0\0\0\x02{}").unwrap(), b"{}");
    }

    #[test]
    fn stray_text_and_a_cut_frame_are_errors() {
        assert_eq!(receive(b"Welcome!\n").unwrap_err().kind(), ErrorKind::InvalidData);
        let cut = receive(b"\0\0\xff\xff\xff\xff{").unwrap_err();
        assert_eq!(cut.kind(), ErrorKind::UnexpectedEof);
    }
}
