//! Colour, and text that stays text on a terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use owo_colors::{OwoColorize, Style};

pub use super::message::escape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ColorChoice {
    Auto,
    Always,
    Never,
}

static COLOR: OnceLock<ColorChoice> = OnceLock::new();

static IS_THE_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Only the `sbx` program calls this. In any other, no message and no progress is ever printed.
pub fn allow_printing() {
    IS_THE_PROGRAM.store(true, Ordering::Relaxed);
}

pub fn may_print() -> bool {
    IS_THE_PROGRAM.load(Ordering::Relaxed)
}

pub fn choose_color(choice: ColorChoice) {
    COLOR.get_or_init(|| choice);
}

/// Styles text for one stream, or leaves it plain.
#[derive(Clone, Copy, Debug)]
pub struct Painter {
    pub enabled: bool,
}

impl Painter {
    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let enabled = match COLOR.get().unwrap_or(&ColorChoice::Auto) {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                stream.is_terminal()
                    && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                    && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
            }
        };
        Self { enabled }
    }

    pub fn paint(self, text: impl Display, style: Style) -> String {
        if self.enabled { text.style(style).to_string() } else { text.to_string() }
    }
}

/// Prints a message of sbx's own on stderr, redacted, with each line escaped and led by `sbx:`.
pub fn say(message: impl Display) {
    if !may_print() {
        return;
    }
    let message = super::message::lines(&message.to_string());
    let lines: String = message.lines().map(|line| format!("sbx: {}\n", escape(line))).collect();
    // A closed stderr is the caller's choice, and no reason to fail.
    let _ = lines.as_bytes().chunks(PIPE_BUF).try_for_each(|part| {
        wait_for_reader()?;
        std::io::stderr().write_all(part)
    });
}

/// A write of no more than this to a pipe that polls ready does not block.
const PIPE_BUF: usize = 4096;

static DEADLINE: OnceLock<Instant> = OnceLock::new();

/// After `deadline`, a message for which stderr has no room is dropped.
pub fn stop_waiting_at(deadline: Instant) {
    let _ = DEADLINE.set(deadline);
}

fn wait_for_reader() -> std::io::Result<()> {
    #[cfg(unix)]
    if let Some(deadline) = DEADLINE.get() {
        use rustix::event::{PollFd, PollFlags, poll};
        let (stderr, left) =
            (std::io::stderr(), deadline.saturating_duration_since(Instant::now()));
        if poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], left.try_into().ok().as_ref()) == Ok(0)
        {
            return Err(std::io::ErrorKind::TimedOut.into());
        }
    }
    Ok(())
}
