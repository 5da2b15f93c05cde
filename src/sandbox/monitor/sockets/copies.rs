//! The monitor's own descriptors for the sockets that it has made for a command.
//!
//! Containers forbid taking a descriptor from another process, so a copy is kept from the start. It
//! also keeps the socket open, so it goes as soon as the socket connects or listens. One that the
//! command closes before then is found by a sweep.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};

use crate::sandbox::tree;

/// How long a port may stay taken after the command has closed a socket that it had only bound.
const PAUSE: Duration = Duration::from_millis(20);
const FIRST_SWEEP: usize = 64;

pub struct Copy {
    pub socket: OwnedFd,
    pub is_unix: bool,
    /// Once it has an address: a thread that holds it, and under which number.
    pub bound_by: Option<(i32, i32)>,
}

pub struct Copies {
    by_inode: HashMap<u64, Copy>,
    /// The sandbox's init.
    top: i32,
    sweep_at: usize,
    next_look: Option<Instant>,
}

/// The inode of the socket that a thread has under this number. `None` if that is no socket.
pub fn inode_of(thread: i32, fd: i32) -> io::Result<Option<u64>> {
    let link = std::fs::read_link(format!("/proc/{thread}/fd/{fd}"))?;
    let number = link.as_os_str().as_bytes().strip_prefix(b"socket:[");
    Ok(number.and_then(|number| str::from_utf8(number.strip_suffix(b"]")?).ok()?.parse().ok()))
}

impl Copies {
    pub fn new(top: i32) -> Self {
        Self { by_inode: HashMap::new(), top, sweep_at: FIRST_SWEEP, next_look: None }
    }

    /// Whether there is room for one more, which leaves descriptors for the rest of sbx.
    pub fn make_room(&mut self) -> bool {
        if self.by_inode.len() < self.sweep_at {
            return true;
        }
        self.sweep();
        let most = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize / 2);
        self.sweep_at = (self.by_inode.len() * 2).max(FIRST_SWEEP).min(most);
        self.by_inode.len() < most
    }

    pub fn insert(&mut self, inode: u64, copy: Copy) {
        if copy.bound_by.is_some() {
            self.next_look.get_or_insert(Instant::now() + PAUSE);
        }
        self.by_inode.insert(inode, copy);
    }

    pub fn take(&mut self, inode: u64) -> Option<Copy> {
        self.by_inode.remove(&inode)
    }

    pub fn due(&self) -> Option<Instant> {
        self.next_look
    }

    /// Gives back the addresses of sockets that were bound and then closed, as programs do to find
    /// a free port.
    pub fn release_addresses(&mut self) {
        if self.next_look.is_none() {
            return;
        }
        let has_moved = |(inode, copy): (&u64, &Copy)| {
            copy.bound_by
                .is_some_and(|(thread, fd)| inode_of(thread, fd).ok() != Some(Some(*inode)))
        };
        if self.by_inode.iter().any(has_moved) {
            self.sweep();
        }
        let is_any_bound = self.by_inode.values().any(|copy| copy.bound_by.is_some());
        self.next_look = is_any_bound.then(|| Instant::now() + PAUSE);
    }

    /// Drops each copy whose socket no process of the sandbox holds. The monitor cannot serve a
    /// process that it cannot look at, so such a one needs no copy.
    fn sweep(&mut self) {
        let mut held = HashSet::new();
        for process in tree::descendants(self.top) {
            let entries = std::fs::read_dir(format!("/proc/{}/fd", process.pid));
            for entry in entries.into_iter().flatten().flatten() {
                if let Some(fd) = entry.file_name().to_str().and_then(|name| name.parse().ok())
                    && let Ok(Some(inode)) = inode_of(process.pid, fd)
                    && let Some(copy) = self.by_inode.get_mut(&inode)
                {
                    held.insert(inode);
                    copy.bound_by = copy.bound_by.map(|_| (process.pid, fd));
                }
            }
        }
        self.by_inode.retain(|inode, _| held.contains(inode));
    }
}
