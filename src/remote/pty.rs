//! `--tty` on the target. The server takes a new terminal for its own, so that the run is then just
//! like one that was started at a terminal there.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::termios::{self, InputModes, OptionalActions, Winsize};

use super::protocol::Window;
use crate::sys::signals::Mask;

/// Ctrl-D twice: the first may only end a line that has no newline.
const END_OF_INPUT: &[u8] = b"\x04\x04";

/// While it lives, the standard streams are the terminal.
pub struct Pty {
    pub master: File,
    earlier: [OwnedFd; 3],
}

/// Call it before any thread starts. The keys are for the command, though the server shares its group.
pub fn block_terminal_signals() {
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    Mask::of([SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU]).block();
}

pub fn resize(master: &File, Window { rows, columns }: Window) -> io::Result<()> {
    let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(master, size)?)
}

pub fn end_input(mut master: File) {
    let _ = master.write_all(END_OF_INPUT);
}

impl Pty {
    pub fn take(window: Window) -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags)?);
        unlockpt(&master)?;
        let terminal = ioctl_tiocgptpeer(&master, flags)?;
        resize(&master, window)?;
        let mut modes = termios::tcgetattr(&terminal)?;
        modes.input_modes |= InputModes::IUTF8;
        termios::tcsetattr(&terminal, OptionalActions::Now, &modes)?;
        // Under sshd the server leads a session already.
        let _ = rustix::process::setsid();
        rustix::process::ioctl_tiocsctty(&terminal)?;
        let earlier = [
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ];
        let pty = Self { master, earlier };
        dup2_stdin(&terminal).and(dup2_stdout(&terminal)).and(dup2_stderr(&terminal))?;
        Ok(pty)
    }
}

impl Drop for Pty {
    /// With the terminal closed, its output comes to an end.
    fn drop(&mut self) {
        let [stdin, stdout, stderr] = &self.earlier;
        let _ = dup2_stdin(stdin).and(dup2_stdout(stdout)).and(dup2_stderr(stderr));
    }
}
