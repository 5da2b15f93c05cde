//! What is still running when a plain command has ended or a sandbox is stopped, from /proc.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::sandbox::protocol::{LeftRunning, Service};
use crate::sandbox::tree::{self, Process};

const MOST_DESCRIBED: usize = 16;
const MOST_DESCRIPTORS: usize = 1024;
const TCP_LISTEN: &str = "0A";
const UNIX_LISTEN: &str = "00010000";

/// The processes that TERM will reach. They are noted before it is sent, since a handler may go on
/// to ignore it.
pub struct AskedToEnd {
    pub at: Instant,
    processes: Vec<Process>,
}

impl AskedToEnd {
    pub fn among(mut processes: Vec<Process>) -> Self {
        processes.retain(|process| !ignores_term(process));
        Self { at: Instant::now(), processes }
    }

    /// The names of those that have not ended.
    pub fn still_there(&self) -> Vec<String> {
        let lives = |then: &&Process| {
            tree::read_stat(then.pid).is_some_and(|now| now.start == then.start && !now.is_zombie)
        };
        self.processes.iter().filter(lives).filter_map(name_of).take(MOST_DESCRIBED).collect()
    }
}

/// The processes below init that have not ended.
pub fn living() -> Vec<Process> {
    let mut all = tree::descendants(tree::own_pid());
    all.retain(|process| !process.is_zombie);
    all
}

/// Whether one of its threads runs, or waits for the disk or for the monitor.
pub fn is_busy(process: &Process) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.pid));
    threads.into_iter().flatten().flatten().any(|thread| {
        let state = stat_field(&thread.path(), 0);
        let waits_in = || std::fs::read(thread.path().join("wchan")).unwrap_or_default();
        matches!(state.as_deref(), Some("R" | "D")) || waits_in().starts_with(b"seccomp")
    })
}

pub fn ignores_term(process: &Process) -> bool {
    let ignored = stat_field(&folder_of(process), 30).and_then(|mask| mask.parse::<u64>().ok());
    ignored.is_some_and(|mask| mask & (1 << (libc::SIGTERM - 1)) != 0)
}

pub fn has_own_session(process: &Process) -> bool {
    stat_field(&folder_of(process), 3) != stat_field("/proc/self".as_ref(), 3)
}

/// Whether it has given up its output too, so that nobody waits for it.
pub fn is_detached(process: &Process) -> bool {
    let folder = folder_of(process);
    let is_closed = |stream: &str| {
        folder.join(stream).read_link().map_or(true, |file| file == Path::new("/dev/null"))
    };
    has_own_session(process) && is_closed("fd/1") && is_closed("fd/2")
}

/// Each child of init, together with what that has started.
pub fn describe(all: &[Process], was_interrupted: bool) -> Vec<LeftRunning> {
    let own = tree::own_pid();
    let tops = all.iter().filter(|process| process.parent == own).take(MOST_DESCRIBED);
    let mut described = Vec::new();
    for top in tops {
        let mut family = vec![*top];
        for process in all {
            if family.iter().any(|member| member.pid == process.parent) {
                family.push(*process);
            }
        }
        let sockets: Vec<String> = family.iter().flat_map(sockets_of).collect();
        let Some(name) = name_of(top) else { continue };
        let service = if sockets.is_empty() { Service::None } else { service(&sockets) };
        let is_at_work = !sockets.is_empty() || family.iter().any(is_busy);
        described.push(LeftRunning {
            name,
            was_interrupted: was_interrupted && !is_detached(top),
            service,
            is_chore: service == Service::None && is_at_work && is_detached(top),
        });
    }
    described
}

/// The inode numbers, as the kernel's tables write them.
pub fn sockets_of(process: &Process) -> Vec<String> {
    let descriptors = folder_of(process).join("fd").read_dir().into_iter().flatten().flatten();
    let targets = descriptors.take(MOST_DESCRIPTORS).filter_map(|fd| fd.path().read_link().ok());
    let inode = |target: PathBuf| {
        Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
    };
    targets.filter_map(inode).collect()
}

fn service(sockets: &[String]) -> Service {
    let table = |name| std::fs::read(format!("/proc/self/net/{name}")).unwrap_or_default();
    let is_own = |inode: &str| sockets.iter().any(|own| own == inode);
    // For each socket that it listens on, whether that has had a client.
    let mut had_clients = Vec::new();

    let tcp = [table("tcp"), table("tcp6")].concat();
    let tcp = String::from_utf8_lossy(&tcp);
    let rows: Vec<Vec<&str>> = tcp.lines().map(|row| row.split_whitespace().collect()).collect();
    for row in &rows {
        if let [_, local, _, TCP_LISTEN, _, _, _, _, _, inode, ..] = row[..]
            && is_own(inode)
            && let Some(colon) = local.rfind(':')
        {
            // A connection stays in the table for a minute after it has closed.
            let port = &local[colon..];
            had_clients.push(rows.iter().any(|other| {
                matches!(other[..], [_, from, to, state, ..]
                    if state != TCP_LISTEN && (from.ends_with(port) || to.ends_with(port)))
            }));
        }
    }
    for row in String::from_utf8_lossy(&table("unix")).lines() {
        if let [_, _, _, UNIX_LISTEN, _, _, inode, path] =
            row.split_whitespace().collect::<Vec<_>>()[..]
            && is_own(inode)
        {
            had_clients.push(was_dialled(path.as_ref()));
        }
    }
    match had_clients.contains(&true) {
        true => Service::Used,
        false if had_clients.is_empty() => Service::None,
        false => Service::Unused,
    }
}

/// A connection moves the access time of a socket's file. One with no file to look at is private to
/// the tool that made it.
fn was_dialled(socket: &Path) -> bool {
    let about = socket.metadata().ok().filter(|_| socket.is_absolute());
    about.is_none_or(|it| (it.atime(), it.atime_nsec()) > (it.mtime(), it.mtime_nsec()))
}

fn name_of(process: &Process) -> Option<String> {
    let name = std::fs::read(folder_of(process).join("comm")).ok()?;
    Some(String::from_utf8_lossy(&name).trim_end().into())
}

fn folder_of(process: &Process) -> PathBuf {
    format!("/proc/{}", process.pid).into()
}

/// Counted from the first after the name, which may hold anything.
fn stat_field(folder: &Path, index: usize) -> Option<String> {
    let stat = std::fs::read(folder.join("stat")).ok()?;
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_ascii_whitespace().nth(index).map(Into::into)
}
