//! `--tty`: this machine's terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use rustix::termios::{self, OptionalActions, Termios};

use super::link::Link;
use super::protocol::{ToServer, Window};

/// It is looked at, since macOS drops a SIGWINCH that is only waited for.
const GLANCE: Duration = Duration::from_millis(100);

/// Of whichever standard stream is a terminal.
pub fn window() -> Window {
    let size = termios::tcgetwinsize(io::stdin())
        .or_else(|_| termios::tcgetwinsize(io::stdout()))
        .or_else(|_| termios::tcgetwinsize(io::stderr()));
    size.map_or(Window::default(), |size| Window { rows: size.ws_row, columns: size.ws_col })
}

/// While it lives, each key and each new size goes to the target as it is.
pub struct Raw {
    /// `None` if stdin is no terminal.
    modes: Option<[Termios; 2]>,
    _alive: Arc<()>,
}

impl Raw {
    pub fn enter(link: Link) -> io::Result<Self> {
        let usual =
            io::stdin().is_terminal().then(|| termios::tcgetattr(io::stdin())).transpose()?;
        let modes = usual.map(|usual| {
            let mut raw = usual.clone();
            raw.make_raw();
            [usual, raw]
        });
        let raw = Self { modes, _alive: Arc::new(()) };
        raw.set(true)?;
        let (alive, mut last) = (Arc::downgrade(&raw._alive), None);
        std::thread::spawn(move || {
            while alive.strong_count() > 0 {
                let now = window();
                if last.replace(now) != Some(now) {
                    link.send(&ToServer::Resize(now));
                }
                std::thread::sleep(GLANCE);
            }
        });
        Ok(raw)
    }

    /// Runs `print` with line ends working as usual.
    pub fn paused(&self, print: impl FnOnce()) {
        let _ = self.set(false);
        print();
        let _ = self.set(true);
    }

    fn set(&self, is_raw: bool) -> io::Result<()> {
        let Some(modes) = &self.modes else { return Ok(()) };
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Drain, &modes[usize::from(is_raw)])?)
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = self.set(false);
    }
}
