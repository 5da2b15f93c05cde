//! A cgroup for a sandbox's commands, where the user has one to give.
//!
//! It bounds what the watchdog can miss or be too late for. Init stays outside, so the kernel never
//! ends the process that has to report.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::plan::Limits;

const MOUNT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "sbx-limits-";
/// The files that limit a cgroup, apart from `pids.max`, and how each begins when it does not.
const UNLIMITED: [(&str, &str); 7] = [
    ("memory.max", "max"),
    ("memory.high", "max"),
    ("memory.swap.max", "max"),
    ("cpu.max", "max"),
    ("cpuset.cpus", ""),
    ("cpuset.mems", ""),
    ("io.max", ""),
];

/// Removed when dropped, if no process is left in it.
pub struct Cgroup {
    folder: Folder,
    entrance: File,
    events: File,
}

/// Init's descriptors for a cgroup.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handles {
    /// A process that writes 0 here moves in.
    pub entrance: RawFd,
    pub events: RawFd,
}

struct Folder {
    path: PathBuf,
    /// Tells other runs that it is in use, even while it is empty.
    _lock: File,
}

impl Cgroup {
    /// `None` without a limit that needs one, or if there is none to be had. The watchdog enforces
    /// the limits either way.
    pub fn for_limits(limits: &Limits) -> Option<Self> {
        limits.memory.or(limits.processes)?;
        Self::make(limits).ok()
    }

    /// Where a run would make its cgroup, or why it would have none.
    pub fn try_out() -> Result<PathBuf> {
        let cgroup = Self::make(&Limits::default())?;
        Ok(cgroup.folder.path.parent().unwrap_or(MOUNT.as_ref()).into())
    }

    /// It lies beside ours: a cgroup with processes in it cannot limit the memory of its children.
    fn make(limits: &Limits) -> Result<Self> {
        let own = own_cgroup()?;
        let parent = own.parent().filter(|parent| is_delegated(parent));
        let parent = parent.context("sbx runs in no cgroup that is delegated to you")?;
        let controllers = read(parent, "cgroup.subtree_control")?;
        for name in ["memory", "pids"] {
            let is_on = controllers.split(' ').any(|one| one == name);
            ensure!(is_on, "{} has the {name} controller off", parent.display());
        }
        for (name, unlimited) in UNLIMITED {
            let value = read(&own, name).or_else(|error| match own.join(name).exists() {
                true => Err(error),
                false => Ok(unlimited.into()),
            })?;
            let is_free = value.split(' ').next() == Some(unlimited);
            ensure!(is_free, "a command would escape the {name} of {}", own.display());
        }
        // Before this, init's cgroup namespace could bar the way in.
        ensure!(super::kernel::is_at_least(5, 15), "cgroups take Linux 5.15");
        // systemd gives every unit this limit, so it is carried over.
        let threads = read(&own, "pids.max")?.parse().into_iter().chain(limits.threads()).min();
        let made = Self::create(parent, limits.memory, threads);
        made.with_context(|| format!("cannot make a cgroup in {}", parent.display()))
    }

    fn create(parent: &Path, memory: Option<u64>, threads: Option<u64>) -> io::Result<Self> {
        // Moving a process takes this right too.
        rustix::fs::access(parent.join("cgroup.procs"), rustix::fs::Access::WRITE_OK)?;
        remove_abandoned(parent);
        // Another run may take it for abandoned before it is locked.
        let create = || Folder::create(parent);
        let folder = create().or_else(|_| create()).or_else(|_| create())?;
        let open = |name| File::options().write(true).open(folder.path.join(name));
        let set = |name, value: u64| open(name)?.write_all(value.to_string().as_bytes());
        if let Some(bytes) = memory {
            set("memory.max", bytes)?;
            set("memory.oom.group", 1)?;
            if folder.path.join("memory.swap.max").exists() {
                set("memory.swap.max", 0)?;
            }
        }
        // The kernel takes no number above that of its process ids.
        threads.iter().try_for_each(|threads| set("pids.max", (*threads).min(1 << 22)))?;
        let (entrance, events) =
            (open("cgroup.procs")?, File::open(folder.path.join("memory.events"))?);
        Ok(Self { folder, entrance, events })
    }

    pub fn handles(&self) -> Handles {
        Handles { entrance: self.entrance.as_raw_fd(), events: self.events.as_raw_fd() }
    }
}

/// Whether the cgroup has needed more than its own limit, going by its `memory.events`.
pub fn ran_out_of_memory(events: &File) -> bool {
    let mut bytes = [0; 256];
    let length = events.read_at(&mut bytes, 0).unwrap_or(0);
    let text = String::from_utf8_lossy(&bytes[..length]);
    text.lines().filter_map(|line| line.strip_prefix("oom ")).any(|count| count != "0")
}

impl Folder {
    fn create(parent: &Path) -> io::Result<Self> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let path = parent.join(format!("{PREFIX}{}-{number}", std::process::id()));
        std::fs::create_dir(&path)?;
        let lock = lock(&path)?;
        path.metadata()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.path);
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    let file = File::open(folder)?;
    rustix::fs::flock(&file, rustix::fs::FlockOperation::NonBlockingLockExclusive)?;
    Ok(file)
}

/// Those of runs that were killed. The kernel removes none that has a process in it.
fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let _ = lock(&entry.path()).and_then(|_held| std::fs::remove_dir(entry.path()));
        }
    }
}

fn own_cgroup() -> Result<PathBuf> {
    let is_mounted = Path::new(MOUNT).join("cgroup.controllers").exists();
    ensure!(is_mounted, "{MOUNT} is not cgroup v2");
    let listed = read("/proc/self".as_ref(), "cgroup")?;
    let path = listed.lines().find_map(|line| line.strip_prefix("0::/"));
    let own = Path::new(MOUNT).join(path.context("sbx runs in no cgroup of version 2")?);
    // In a cgroup namespace that path may lead to another.
    let pid = std::process::id().to_string();
    let is_ours = read(&own, "cgroup.procs")?.lines().any(|line| line == pid);
    ensure!(is_ours, "{MOUNT} does not show the cgroup that sbx runs in");
    Ok(own)
}

/// Root owns every cgroup, so for root it takes the mark that systemd puts on what it delegates.
fn is_delegated(cgroup: &Path) -> bool {
    let is_marked = |folder: &Path| {
        ["user.delegate", "trusted.delegate"].into_iter().any(|name| {
            let mut value = [0];
            rustix::fs::getxattr(folder, name, &mut value).is_ok() && value == *b"1"
        })
    };
    let is_below_the_top = |folder: &&Path| folder.parent().is_some_and(|up| up.starts_with(MOUNT));
    match rustix::process::geteuid().as_raw() {
        0 => cgroup.ancestors().take_while(is_below_the_top).any(is_marked),
        user => cgroup.starts_with(MOUNT) && cgroup.metadata().is_ok_and(|it| it.uid() == user),
    }
}

fn read(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    let text = std::fs::read_to_string(&path);
    Ok(text.with_context(|| format!("cannot read {}", path.display()))?.trim_end().into())
}
