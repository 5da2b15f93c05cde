//! A line on a terminal that shows how far long work has come.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(200);

/// Draws nothing for short work or when stderr is no terminal, and erases itself when dropped.
pub struct Progress {
    label: &'static str,
    next_draw: Option<Instant>,
    drawn: bool,
}

impl Progress {
    pub fn new(label: &'static str) -> Self {
        let is_seen = super::terminal::may_print() && std::io::stderr().is_terminal();
        let next_draw = is_seen.then(|| Instant::now() + REDRAW);
        Self { label, next_draw, drawn: false }
    }

    pub fn update(&mut self, done: u64, total: u64) {
        if self.next_draw.is_some_and(|due| due <= Instant::now()) {
            let percent = done.min(total).saturating_mul(100) / total.max(1);
            let _ = write!(std::io::stderr(), "\rsbx: {} {percent}%", self.label);
            self.next_draw = Some(Instant::now() + REDRAW);
            self.drawn = true;
        }
    }

    pub fn erase(&mut self) {
        if std::mem::take(&mut self.drawn) {
            let _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}
