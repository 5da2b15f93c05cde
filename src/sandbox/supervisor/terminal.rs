//! A command's own terminal, relayed to the caller's for as long as the command runs. A joined
//! command has one, and so has one under `--ask`.
//!
//! The caller's terminal is not made raw. It goes on editing lines and sending signals, and takes
//! on whatever modes the command sets. So the caller's other processes are not disturbed. Once a
//! command has read single keys it may be a shell with jobs, and signals go to its terminal alone.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, unlockpt};
use rustix::termios::{
    LocalModes, OptionalActions, OutputModes, SpecialCodeIndex as Code, Termios, tcgetattr,
    tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::question::{Choice, Question};
use crate::output::tail::Tail;
use crate::policy::HostRule;
use crate::sandbox::channel::wait_for;
use crate::sandbox::inside::Inside;
use crate::sys::process::{foreground_group, group_of};

/// Between two looks at input that is not to be passed on yet.
const RECHECK: Duration = Duration::from_millis(20);
/// A line that nobody is seen to wait for may be typed ahead, for the caller's shell. It is left
/// there this long. After that, it may be for a command that only polls.
const TYPED_AHEAD: Duration = Duration::from_secs(1);
/// Bounds the last reads against a writer that stays in the background.
const LAST_READS: usize = 64;

pub struct Terminal {
    keys: File,
    screen: File,
    master: OwnedFd,
    /// Our own opening of the command's end, which never waits.
    probe: OwnedFd,
    /// The caller's modes, and those that we have set in their place.
    original: Termios,
    mirrored: Option<Termios>,
    /// Since when input has been waiting.
    held: Option<Instant>,
    has_read: bool,
    is_hung_up: bool,
    is_interactive: bool,
    /// Ctrl-C went to the command alone.
    pub has_interrupted: bool,
    pub shown: Tail,
    question: Option<Question>,
}

impl Terminal {
    /// `None` if the caller has no terminal. Also returns the command's end.
    pub fn open(
        inside: Option<&Inside>,
        streams: [BorrowedFd; 3],
    ) -> io::Result<Option<(Self, OwnedFd)>> {
        let own =
            |order: &[usize]| order.iter().map(|at| streams[*at]).find(IsTerminal::is_terminal);
        let open = |order| match own(order) {
            Some(stream) => stream.try_clone_to_owned().map(File::from),
            None => File::options().read(true).write(true).open("/dev/tty"),
        };
        let Ok(keys) = open(&[0]).or_else(|_| open(&[1, 2])) else { return Ok(None) };
        let Ok(screen) = open(&[1, 2]).or_else(|_| open(&[0])) else { return Ok(None) };
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let master = match inside {
            Some(inside) => inside.open("/dev/pts/ptmx".as_ref(), flags)?,
            None => rustix::fs::open("/dev/ptmx", flags, rustix::fs::Mode::empty())?,
        };
        unlockpt(&master)?;
        let peer = || {
            ioctl_tiocgptpeer(
                &master,
                OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC,
            )
        };
        let theirs = peer()?;
        let probe = peer()?;
        rustix::io::ioctl_fionbio(&probe, true)?;
        let original = tcgetattr(&keys)?;
        tcsetattr(&probe, OptionalActions::Now, &with_extproc(&original, true))?;
        tcsetwinsize(&master, tcgetwinsize(&screen)?)?;
        crate::sys::report_mode_changes(master.as_fd())?;
        let terminal = Self {
            keys,
            screen,
            master,
            probe,
            original,
            mirrored: None,
            held: None,
            has_read: false,
            is_hung_up: false,
            is_interactive: false,
            has_interrupted: false,
            shown: Tail::default(),
            question: None,
        };
        Ok(Some((terminal, theirs)))
    }

    pub fn sources(&self) -> impl Iterator<Item = PollFd<'_>> {
        let keys = (self.held.is_none() && !self.is_hung_up)
            .then(|| PollFd::new(&self.keys, PollFlags::IN));
        let output = self.question.is_none().then(|| PollFd::new(&self.master, PollFlags::IN));
        keys.into_iter().chain(output)
    }

    pub fn due(&self) -> Option<Instant> {
        match &self.question {
            Some(question) => question.due(),
            None => self.held.map(|_| Instant::now() + RECHECK),
        }
    }

    pub fn asks_about(&self) -> Option<&HostRule> {
        self.question.as_ref().map(|question| &question.about)
    }

    /// False if the keys are not ours, or the command reads them one by one, as a full screen does.
    pub fn ask(&mut self, about: &HostRule, words: String) -> bool {
        self.show_rest();
        let modes = self.mirror_modes().filter(|_| !self.is_hung_up);
        if modes.is_some_and(|it| it.local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)) {
            self.question = Question::new(about.clone(), words, &self.keys, &self.original).ok();
            self.held = None;
        }
        self.question.is_some()
    }

    pub fn take_answer(&mut self) -> Option<(HostRule, Choice)> {
        let question = self.question.as_mut()?;
        let choice = question.tend(&self.keys, &self.screen)?;
        let about = question.about.clone();
        self.end_question(true);
        Some((about, choice))
    }

    pub fn end_question(&mut self, is_answered: bool) {
        let Some(question) = self.question.take() else { return };
        question.close(&self.screen, is_answered);
        // Half an answer must not reach the command.
        let modes = self.mirrored.as_ref().unwrap_or(&self.original);
        let _ = tcsetattr(&self.keys, OptionalActions::Flush, modes);
        let _ = rustix::io::write(&self.master, &question.typed_before);
    }

    pub fn pump(&mut self) {
        if self.question.is_some() {
            // Its modes cannot be read once it has hung up.
            self.is_hung_up |= tcgetattr(&self.keys).is_err();
            return;
        }
        // The kernel tells the command only of a real change.
        let _ = tcgetwinsize(&self.screen).and_then(|size| tcsetwinsize(&self.master, size));
        let modes = self.mirror_modes();
        self.show();
        let mut keys = [PollFd::new(&self.keys, PollFlags::IN)];
        wait_for(&mut keys, Some(Instant::now()));
        self.is_hung_up |= keys[0].revents().intersects(PollFlags::HUP | PollFlags::ERR);
        if keys[0].revents().is_empty() || self.is_hung_up {
            self.held = None;
        } else if let Some(modes) = modes.filter(|_| self.wants_keys()) {
            let mut typed = [0; 1024];
            match rustix::io::read(&self.keys, &mut typed) {
                Ok(0) => drop(rustix::io::write(
                    &self.master,
                    &[self.original.special_codes[Code::VEOF]],
                )),
                Ok(length) => self.type_in(&typed[..length], &modes),
                Err(error) => self.is_hung_up = error == rustix::io::Errno::BADF,
            }
            self.held = None;
        } else {
            self.held.get_or_insert_with(Instant::now);
        }
    }

    /// Gives the caller's terminal the command's modes, and returns them, if it is ours to use.
    fn mirror_modes(&mut self) -> Option<Termios> {
        let holder = foreground_group(&self.keys);
        if holder >= 0 && holder != group_of(0) {
            return None;
        }
        let inner = tcgetattr(&self.probe).ok()?;
        if !inner.local_modes.contains(LocalModes::EXTPROC) {
            tcsetattr(&self.probe, OptionalActions::Now, &with_extproc(&inner, true)).ok()?;
        }
        self.is_interactive |= !inner.local_modes.contains(LocalModes::ICANON);
        let mut wanted = with_extproc(&inner, false);
        if self.is_interactive && inner.local_modes.contains(LocalModes::ISIG) {
            // These keys then end a line, so that we read them at once.
            wanted.local_modes.remove(LocalModes::ISIG);
            wanted.special_codes[Code::VEOL] = inner.special_codes[Code::VINTR];
            wanted.special_codes[Code::VEOL2] = inner.special_codes[Code::VSUSP];
        }
        if !is_same(&wanted, self.mirrored.as_ref().unwrap_or(&self.original)) {
            tcsetattr(&self.keys, OptionalActions::Now, &wanted).ok()?;
            self.mirrored = Some(wanted.clone());
        }
        // A pager or a password prompt beside us has set modes of its own, and the keys are for it.
        is_same(&tcgetattr(&self.keys).ok()?, &wanted).then_some(inner)
    }

    fn wants_keys(&mut self) -> bool {
        let unread = rustix::io::ioctl_fionread(&self.probe).unwrap_or(0);
        if self.is_interactive {
            return unread < 3000;
        }
        // A reader that waits holds a lock, which makes even a read of nothing fail.
        self.has_read |=
            rustix::io::read(&self.probe, &mut [0; 0]) == Err(rustix::io::Errno::AGAIN);
        unread == 0
            && (self.has_read || self.held.is_some_and(|since| since.elapsed() > TYPED_AHEAD))
    }

    fn type_in(&mut self, mut typed: &[u8], modes: &Termios) {
        let keys = [
            (Code::VINTR, libc::SIGINT),
            (Code::VQUIT, libc::SIGQUIT),
            (Code::VSUSP, libc::SIGTSTP),
        ];
        let is_ours = self.is_interactive && modes.local_modes.contains(LocalModes::ISIG);
        let signal_of = |byte: &u8| {
            keys.iter()
                .find(|(code, _)| is_ours && *byte != 0 && modes.special_codes[*code] == *byte)
        };
        // As on any terminal, what was typed before such a key is dropped.
        while let Some((at, (_, signal))) =
            typed.iter().enumerate().find_map(|(at, byte)| Some((at, signal_of(byte)?)))
        {
            self.has_interrupted |= *signal == libc::SIGINT;
            let _ = crate::sys::signal_foreground(self.master.as_fd(), *signal);
            typed = &typed[at + 1..];
        }
        let _ = rustix::io::write(&self.master, typed);
    }

    /// False if nothing came.
    fn show(&mut self) -> bool {
        if self.question.is_some() {
            return false;
        }
        let mut packet = [0; 16 << 10];
        let Ok(length @ 1..) = rustix::io::read(&self.master, &mut packet) else { return false };
        let mut text = packet[1..length].to_vec();
        let adds_returns =
            |modes: Termios| modes.output_modes.contains(OutputModes::OPOST | OutputModes::ONLCR);
        if tcgetattr(&self.screen).is_ok_and(adds_returns) {
            let mut next = packet[1..length].iter().skip(1);
            text.retain(|byte| (next.next(), *byte) != (Some(&b'\n'), b'\r'));
        }
        self.shown.push(&text);
        // A terminal that is gone takes no more, and its hangup ends the command.
        let _ = self.screen.write_all(&text);
        true
    }

    pub fn show_rest(&mut self) {
        for _ in 0..LAST_READS {
            if !self.show() {
                break;
            }
        }
    }

    /// Shows what is left, and gives the caller's terminal its own modes again.
    pub fn step_aside(&mut self) {
        self.end_question(false);
        self.show_rest();
        if self.mirrored.take().is_some() {
            let _ = tcsetattr(&self.keys, OptionalActions::Now, &self.original);
        }
    }

    /// Bare, the caller's shell would have got it.
    pub fn has_unread_line(&self) -> bool {
        !self.is_interactive
            && rustix::io::ioctl_fionread(&self.probe).is_ok_and(|unread| unread > 0)
    }

    pub fn master(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.step_aside();
    }
}

/// With this flag a terminal leaves editing and echo to another, and reports each change of modes.
fn with_extproc(modes: &Termios, is_set: bool) -> Termios {
    let mut modes = modes.clone();
    modes.local_modes.set(LocalModes::EXTPROC, is_set);
    modes
}

fn is_same(one: &Termios, other: &Termios) -> bool {
    let codes =
        [Code::VINTR, Code::VQUIT, Code::VSUSP, Code::VERASE, Code::VKILL, Code::VMIN, Code::VTIME];
    (one.input_modes, one.output_modes, one.local_modes)
        == (other.input_modes, other.output_modes, other.local_modes)
        && codes.into_iter().all(|code| one.special_codes[code] == other.special_codes[code])
}
