//! The monitor: a few system calls of the sandbox wait until a thread out here has looked at them.
//!
//! Where it lets a call continue, it is a witness and not a wall, since a command can change the
//! arguments afterwards. Where it acts, it uses its own copy of them.

pub mod filter;
pub mod grants;
mod paths;
pub mod process_ids;
pub mod sockets;
mod terminal;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags};

use super::channel::wait_for;
pub use crate::sys::notify::Answer;
use crate::sys::notify::{Listener, Notification};
use crate::sys::signals::Mask;
use process_ids::Outsiders;
use sockets::Sockets;

/// A call of the `rename` family. Its paths are absolute, as the sandbox sees them, and no symlink
/// is left in their folders.
pub struct Rename<'a> {
    /// The calling thread, by its number outside.
    pub thread: i32,
    pub from: PathBuf,
    pub to: PathBuf,
    /// The two are to change places.
    pub is_exchange: bool,
    /// It has no flag, so it replaces whatever is at `to`.
    pub is_plain: bool,
    /// Both folders exist. Otherwise the kernel will refuse the call.
    pub has_folders: bool,
    /// False once the caller has been killed, so that long work can stop.
    pub is_awaited: &'a dyn Fn() -> bool,
}

/// Why the monitor refused a connection.
#[derive(Clone, Copy)]
pub enum Unreached {
    /// It was to another machine.
    Network,
    /// It was to this machine, where no server of the sandbox's own has the port.
    Port,
}

/// Decides about the calls that concern files, and hears of the rest.
pub trait Observer: Send + Sync {
    fn rename(&self, call: &Rename) -> Answer;
    fn unreached(&self, why: Unreached);
    /// A call's arguments could not be read, and it goes ahead unseen.
    fn missed(&self, error: io::Error);
}

/// Dropping it ends its thread. The watched calls fail from then on.
pub struct Monitor {
    running: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Monitor {
    pub fn start(
        listener: OwnedFd,
        outsiders: Outsiders,
        sockets: Option<Sockets>,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        // The thread inherits the mask, and must take no signal that is meant for the command.
        let before = Mask::ALL.block();
        let thread = std::thread::Builder::new().spawn(move || {
            serve(&Arc::new(listener.into()), &stopped, &outsiders, sockets, &*observer)
        });
        before.install();
        Ok(Self { running: Some((stop, thread?)) })
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn serve(
    listener: &Arc<Listener>,
    stopped: &PipeReader,
    outsiders: &Outsiders,
    mut sockets: Option<Sockets>,
    observer: &dyn Observer,
) {
    listener.wake_in_turn();
    loop {
        let mut sources =
            vec![PollFd::new(&**listener, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        let others = sockets.iter().flat_map(Sockets::sources);
        sources.extend(others.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        let due = sockets.as_ref().and_then(Sockets::due);
        wait_for(&mut sources, due);
        if sources[..2].iter().any(|source| source.revents().contains(PollFlags::HUP)) {
            return;
        }
        let has_call = sources[0].revents().contains(PollFlags::IN);
        let has_chores = sources[2..].iter().any(|source| !source.revents().is_empty())
            || due.is_some_and(|due| due <= Instant::now());
        if let Some(sockets) = sockets.as_mut().filter(|_| has_chores) {
            sockets.tend(observer);
        }
        if !has_call {
            continue;
        }
        // Receiving and answering fail only if the caller has been interrupted or killed.
        let Ok(call) = listener.receive() else { continue };
        if let Some(sockets) = sockets.as_mut().filter(|_| sockets::CALLS.contains(&call.number)) {
            sockets.serve(listener, call, observer);
            continue;
        }
        let answer = match call.number {
            libc::SYS_kill => outsiders.answer(call.arguments[0] as i32),
            libc::SYS_ioctl if terminal::hands_back(&call) => Answer::Succeed,
            libc::SYS_ioctl => Answer::Continue,
            _ => rename(listener, &call, observer),
        };
        let _ = listener.answer(call, answer);
    }
}

fn rename(listener: &Listener, call: &Notification, observer: &dyn Observer) -> Answer {
    let [first, second, third, fourth, fifth, _] = call.arguments;
    let cwd = libc::AT_FDCWD;
    let (from, to, flags) = match call.number {
        libc::SYS_renameat2 => ((first as i32, second), (third as i32, fourth), fifth as u32),
        filter::RENAMEAT => ((first as i32, second), (third as i32, fourth), 0),
        _ => ((cwd, first), (cwd, second), 0),
    };
    let resolve = |(folder, address)| paths::resolve(call.thread, folder, address);
    let is_awaited = || listener.is_waiting(call);
    match (resolve(from), resolve(to)) {
        _ if !is_awaited() => Answer::Continue,
        (Ok(Some(from)), Ok(Some(to))) => observer.rename(&Rename {
            thread: call.thread,
            has_folders: from.has_folder && to.has_folder,
            from: from.path,
            to: to.path,
            is_exchange: flags & libc::RENAME_EXCHANGE != 0,
            is_plain: flags == 0,
            is_awaited: &is_awaited,
        }),
        (Err(error), _) | (_, Err(error)) => {
            observer.missed(error);
            Answer::Continue
        }
        _ => Answer::Continue,
    }
}
