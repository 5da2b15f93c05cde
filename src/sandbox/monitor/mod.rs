//! The monitor: a few system calls of the sandbox wait until a thread out here has looked at them.
//!
//! Where it lets a call continue, it is a witness and not a wall, since a command can change the
//! arguments afterwards. Where it acts, it uses its own copy of them.

pub mod calls;
pub mod errors;
pub mod filter;
pub mod grants;
mod listeners;
pub mod modes;
mod network;
mod paths;
pub mod process_ids;
pub mod programs;
mod shells;
pub mod sockets;
mod target;
mod terminal;

use std::io::{self, PipeWriter};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crate::net::LiveNetwork;
pub use crate::sys::notify::Answer;
use crate::sys::notify::{Listener, Notification};
use crate::sys::signals::Mask;
use calls::Target;
use errors::Errors;
use grants::Grants;
pub use listeners::Source;
use listeners::{Listeners, Turn, Waiting};
use process_ids::Outsiders;
use programs::Programs;
use sockets::Sockets;
#[cfg(any(fuzzing, test))]
pub use target::own_descriptor_in;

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
    /// False once the caller has been killed, so that long work can stop.
    pub is_awaited: &'a dyn Fn() -> bool,
}

/// Decides about the calls that concern files, and hears of the rest.
pub trait Observer: Send + Sync {
    fn rename(&self, call: &Rename) -> Answer;
    /// A call's arguments could not be read, and it goes ahead unseen.
    fn missed(&self, error: io::Error);
    /// What counts the programs that are started.
    fn programs(&self) -> &Programs;
    /// Under `--explain`: what a call of the command with this `journal` is about to try.
    fn witness(&self, journal: u64, targets: io::Result<Vec<Target>>);
}

/// What the monitor does in one sandbox, besides what it does in all.
#[derive(Default)]
pub struct Duties {
    /// With a network namespace: it tells this what the commands dial and bind.
    pub network: Option<Arc<LiveNetwork>>,
    /// Without one: it makes their sockets.
    pub sockets: Option<Sockets>,
    /// Without mounts: where a file's mode may change.
    pub grants: Option<Arc<Grants>>,
    /// Where stderr is a terminal, with or without namespaces.
    pub errors: Option<Arc<Errors>>,
}

/// Dropping it ends its thread. The watched calls fail from then on.
pub struct Monitor {
    running: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Monitor {
    pub fn start(
        source: Source,
        outsiders: Outsiders,
        duties: Duties,
        observer: Arc<dyn Observer>,
    ) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        // The thread inherits the mask, and must take no signal that is meant for the command.
        let before = Mask::ALL.block();
        let thread = std::thread::Builder::new()
            .spawn(move || serve(Listeners::new(source, stopped), &outsiders, duties, &*observer));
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
    mut listeners: Listeners,
    outsiders: &Outsiders,
    Duties { network, mut sockets, grants, errors }: Duties,
    observer: &dyn Observer,
) {
    loop {
        let others: Vec<_> = sockets.iter().flat_map(Sockets::sources).collect();
        let due = sockets.as_ref().and_then(Sockets::due);
        let Some(Turn { waiting, has_chores }) = listeners.next(&others, due) else { return };
        if let Some(sockets) = sockets.as_mut().filter(|_| has_chores) {
            sockets.tend(observer);
        }
        let Some(Waiting { call, listener, label }) = waiting else { continue };
        let journal = label.explains.then_some(label.command);
        if let Some(answer) = errors.as_ref().and_then(|errors| errors.answer(&call)) {
            let _ = listener.answer(call, answer);
            continue;
        }
        let is_rename = filter::RENAMES.contains(&call.number);
        if !is_rename {
            witness(&call, journal, observer);
        }
        if let Some(sockets) = sockets.as_mut().filter(|_| sockets::CALLS.contains(&call.number)) {
            sockets.serve(&listener, call, observer);
            continue;
        }
        if let Some(network) = network.as_ref().filter(|_| network::CALLS.contains(&call.number)) {
            network::witness(&call, network);
        }
        let answer = match call.number {
            libc::SYS_kill => outsiders.answer(call.arguments[0] as i32),
            libc::SYS_ioctl if terminal::hands_back(&call) => Answer::Succeed,
            filter::THREAD_SETUP => {
                observer.programs().witness(label.command, call.thread);
                Answer::Continue
            }
            libc::SYS_rt_sigaction => {
                // A process that cannot be read is told of at its next call.
                let _ = shells::add_restart(&listener, &call);
                Answer::Continue
            }
            number
                if let Some(grants) = &grants
                    && modes::CALLS.contains(&number) =>
            {
                modes::answer(&call, grants, &|| listener.is_waiting(&call))
            }
            _ if is_rename => rename(&listener, &call, observer),
            _ => Answer::Continue,
        };
        // A rename that was made on the command's behalf was not denied.
        if is_rename && !matches!(answer, Answer::Succeed) {
            witness(&call, journal, observer);
        }
        // This fails only if the caller has been killed.
        let _ = listener.answer(call, answer);
    }
}

fn witness(call: &Notification, journal: Option<u64>, observer: &dyn Observer) {
    let Some(journal) = journal else { return };
    match calls::targets(call) {
        // Until its first exec a command is a copy of init, which lets nobody read it.
        Err(_) if call.number == libc::SYS_execve => {}
        targets => observer.witness(journal, targets),
    }
}

fn rename(listener: &Listener, call: &Notification, observer: &dyn Observer) -> Answer {
    let [first, second, third, fourth, fifth, _] = call.arguments;
    let cwd = libc::AT_FDCWD;
    let (from, to, flags) = match call.number {
        libc::SYS_renameat2 => ((first as i32, second), (third as i32, fourth), fifth as u32),
        calls::RENAMEAT => ((first as i32, second), (third as i32, fourth), 0),
        _ => ((cwd, first), (cwd, second), 0),
    };
    let resolve = |(folder, address)| paths::resolve(call.thread, folder, address);
    let is_awaited = || listener.is_waiting(call);
    match (resolve(from), resolve(to)) {
        _ if !is_awaited() => Answer::Continue,
        (Ok(Some(from)), Ok(Some(to))) => observer.rename(&Rename {
            thread: call.thread,
            from,
            to,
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
