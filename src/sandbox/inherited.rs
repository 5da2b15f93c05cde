//! What a process inherits besides descriptors and variables. A joined command is started by the
//! sandbox's init, and must get these from its own caller all the same.

use std::io;

use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit};
use serde::{Deserialize, Serialize};

/// The count of processes is left out, as it would be counted differently inside.
const RESOURCES: [Resource; 7] = [
    Resource::As,
    Resource::Core,
    Resource::Cpu,
    Resource::Data,
    Resource::Fsize,
    Resource::Nofile,
    Resource::Stack,
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Inherited {
    umask: u32,
    niceness: i32,
    /// The soft and the hard limit of each of `RESOURCES`.
    limits: [(Option<u64>, Option<u64>); RESOURCES.len()],
}

impl Inherited {
    pub fn of_this_process() -> io::Result<Self> {
        // umask(2) cannot read it without changing it, for every thread.
        let status = std::fs::read("/proc/self/status")?;
        let status = String::from_utf8_lossy(&status);
        let umask = status.lines().find_map(|line| line.strip_prefix("Umask:")).unwrap_or_default();
        Ok(Self {
            umask: u32::from_str_radix(umask.trim(), 8).map_err(io::Error::other)?,
            niceness: getpriority_process(None)?,
            limits: RESOURCES.map(getrlimit).map(|limit| (limit.current, limit.maximum)),
        })
    }

    /// Gives this process the umask and the niceness, and returns the limits for its child. None can
    /// be looser than the sandbox's first command had it.
    pub fn adopt(&self) -> Vec<(Resource, Rlimit)> {
        rustix::process::umask(self.umask.into());
        // It fails for a higher priority than this process has.
        let _ = rustix::process::setpriority_process(None, self.niceness);
        let within = |(resource, (soft, hard)): (Resource, (Option<u64>, Option<u64>))| {
            let lowest =
                |limit: Option<u64>| limit.into_iter().chain(getrlimit(resource).maximum).min();
            (resource, Rlimit { current: lowest(soft), maximum: lowest(hard) })
        };
        RESOURCES.into_iter().zip(self.limits).map(within).collect()
    }
}
