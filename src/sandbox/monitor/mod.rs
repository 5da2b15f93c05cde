//! The monitor: a few system calls of the sandbox wait until a thread out here has looked at them.
//!
//! Where it lets a call continue, it is a witness and not a wall, since a command can change the
//! arguments afterwards. Where it acts, it uses its own copy of them.

pub mod filter;
mod paths;
pub mod process_ids;
mod terminal;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags};

use super::channel::wait_for;
pub use crate::sys::notify::Answer;
use crate::sys::notify::{Listener, Notification};
use crate::sys::signals::Mask;
use process_ids::Outsiders;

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

/// Decides about the calls that concern files.
pub trait Observer: Send + Sync {
    fn rename(&self, call: &Rename) -> Answer;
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
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        // The thread inherits the mask, and must take no signal that is meant for the command.
        let before = Mask::ALL.block();
        let thread = std::thread::Builder::new()
            .spawn(move || serve(&listener.into(), &stopped, &outsiders, &*observer));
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
    listener: &Listener,
    stopped: &PipeReader,
    outsiders: &Outsiders,
    observer: &dyn Observer,
) {
    listener.wake_in_turn();
    loop {
        let mut sources =
            [PollFd::new(listener, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
        wait_for(&mut sources, None);
        if sources.iter().any(|source| source.revents().contains(PollFlags::HUP)) {
            return;
        }
        if !sources[0].revents().contains(PollFlags::IN) {
            continue;
        }
        // Receiving and answering fail only if the caller has been interrupted or killed.
        let Ok(call) = listener.receive() else { continue };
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
