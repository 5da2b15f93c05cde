//! When sbx may speak while a command runs: never inside a progress bar, a prompt or a full screen.

use std::io::Write;
use std::time::{Duration, Instant};

use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize};

use super::streams::Streams;

/// Nothing tells sbx when a terminal's modes change, or a file grows.
const RECHECK: Duration = Duration::from_millis(100);

/// Has sbx's lines for the stderr that the command writes to.
pub trait Speaker {
    /// From here on, lines wait for [`speak`](Self::speak). Without `holds`, they come at once again.
    fn hold(&self, holds: bool);
    fn add(&self, line: String);
    fn has_lines(&self) -> bool;
    fn speak(&self);
}

/// Lines wait for their moment for as long as this lives.
pub struct LiveLines<'a>(&'a dyn Speaker);

impl<'a> LiveLines<'a> {
    pub fn begin(speaker: &'a dyn Speaker) -> Self {
        speaker.hold(true);
        Self(speaker)
    }

    pub fn add(&self, line: String) {
        self.0.add(line);
    }

    pub fn due(&self) -> Option<Instant> {
        self.0.has_lines().then(|| Instant::now() + RECHECK)
    }

    pub fn tend(&self, streams: &mut Streams) {
        if !self.0.has_lines() {
            return;
        }
        streams.catch_up();
        let may_speak = match tcgetattr(std::io::stderr()) {
            // An editor, a pager, a line editor and a password prompt all switch one of these off.
            Ok(modes) => modes.local_modes.contains(LocalModes::ICANON | LocalModes::ECHO),
            Err(_) => !streams.is_within_a_line(),
        };
        if may_speak {
            self.speak(streams);
        }
    }

    /// Says what has waited, below any line that the command has left unfinished.
    pub fn speak(&self, streams: &Streams) {
        if !self.0.has_lines() {
            return;
        }
        let columns = tcgetwinsize(std::io::stderr()).map_or(0, |size| usize::from(size.ws_col));
        let start = match columns {
            0 if streams.is_within_a_line() => "\n".into(),
            0 => String::new(),
            // A line's width of spaces wraps, unless the cursor was at the start of one.
            _ => format!("{:columns$}\r", ""),
        };
        // A closed stderr is the caller's choice.
        let _ = std::io::stderr().write_all(start.as_bytes());
        self.0.speak();
    }
}

impl Drop for LiveLines<'_> {
    fn drop(&mut self) {
        self.0.speak();
        self.0.hold(false);
    }
}
