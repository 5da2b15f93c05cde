//! The calls that the walls may have failed: each once, and no more than a bound.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::*;

use super::calls::Call;
use crate::sandbox::attempt::{Attempt, Attempts, NAME_SERVICE_PORT, Use, listening_ports};
use crate::sandbox::protocol::Explain;

/// Each attempt counts as its path and `OVERHEAD`.
const MOST_BYTES: usize = 1 << 20;
const OVERHEAD: usize = 64;

pub struct Journal<'a> {
    attempts: Attempts,
    bytes: usize,
    /// The last part of each word of the command line.
    names: HashSet<&'a OsStr>,
    /// Addresses at which something inside has listened.
    served: HashSet<SocketAddr>,
    /// The mounts of the private folders that are no tmpfs.
    on_disk: Vec<u64>,
}

impl<'a> Journal<'a> {
    pub fn new(explain: &'a Explain) -> Self {
        // An option's value may follow a `=`.
        let values = explain.words.iter().flat_map(|word| word.as_bytes().split(|it| *it == b'='));
        let names = values.filter_map(|value| Path::new(OsStr::from_bytes(value)).file_name());
        Self {
            attempts: Attempts::default(),
            bytes: 0,
            names: names.collect(),
            served: HashSet::new(),
            on_disk: explain.on_disk.iter().filter_map(|at| mount_id(at.as_ref())).collect(),
        }
    }

    /// `errno` is 0 for a call that worked.
    pub fn note(&mut self, call: &Call, errno: i32) {
        let may_matter = |used| match errno {
            _ if used == Use::Connect => true,
            0 => matches!(used, Use::Create | Use::Replace | Use::MakeFolder),
            _ => matches!(errno, ENOENT | EACCES | EPERM | EROFS | EBUSY),
        };
        for mut attempt in call.attempts(may_matter) {
            if self.attempts.is_partial || self.attempts.seen.contains(&attempt) {
                continue;
            }
            let (is_kept, length) = match &mut attempt {
                Attempt::Address(address) => (self.went_nowhere(*address, errno), 0),
                Attempt::Path(path, Use::Connect) => (errno != 0, path.len()),
                Attempt::Path(path, used) if errno == 0 => {
                    *used = Use::Discarded;
                    let name = Path::new(path).file_name();
                    (name.is_some_and(|name| self.names.contains(name)), path.len())
                }
                Attempt::Path(path, _) => {
                    (errno != ENOENT || may_exist_outside(path.as_ref(), &self.on_disk), path.len())
                }
            };
            if is_kept && self.attempts.seen.insert(attempt) {
                self.bytes += length + OVERHEAD;
                self.attempts.is_partial = self.bytes > MOST_BYTES;
            }
        }
    }

    fn went_nowhere(&mut self, address: SocketAddr, errno: i32) -> bool {
        match errno {
            // A query to a resolver on loopback is sent without an error.
            0 => address.port() == NAME_SERVICE_PORT,
            EINPROGRESS if !address.ip().is_loopback() || self.served.contains(&address) => false,
            // The refusal would come later, in a call that names no address.
            EINPROGRESS => {
                !(listening_ports().contains(&address.port()) && self.served.insert(address))
            }
            _ => matches!(errno, ENETUNREACH | EHOSTUNREACH | EADDRNOTAVAIL | ECONNREFUSED),
        }
    }

    pub fn close(mut self) -> Attempts {
        self.attempts.seen.retain(|attempt| match attempt {
            Attempt::Path(path, Use::Discarded) => Path::new(path).exists(),
            _ => true,
        });
        self.attempts
    }
}

/// What is missing from a folder that is not the sandbox's own is missing outside too, and a build's
/// many such probes would crowd out the rest.
fn may_exist_outside(missing: &Path, on_disk: &[u64]) -> bool {
    let nearest = missing.ancestors().find(|path| path.symlink_metadata().is_ok());
    // The path itself is there if it is a dangling link, or a script that lacks its interpreter.
    let Some(folder) = nearest.filter(|nearest| *nearest != missing) else { return true };
    let system = rustix::fs::statfs(folder).ok();
    system.is_none_or(|system| i128::from(system.f_type) == i128::from(TMPFS_MAGIC))
        || mount_id(folder).is_none_or(|id| on_disk.contains(&id))
}

fn mount_id(path: &Path) -> Option<u64> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    Some(statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?.stx_mnt_id)
}
