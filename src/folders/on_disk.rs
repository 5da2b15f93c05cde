//! The private folders that lie in the store from the start: the home, and the folders above a
//! workspace in `/tmp`. The rest of `/tmp` stays in memory, where a build's files come and go faster.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{StatVfsMountFlags, statvfs};

use super::leftovers::LiveRun;
use crate::host::create_private;
use crate::host::store::size_of;
use crate::notice::{Leftovers, Notice};
use crate::plan::{Plan, Reason};
use crate::policy::Backend;
use crate::sandbox::backend::OnDisk;
use crate::sandbox::tree;
use crate::verdict::matrix::{Capability, enforces};

/// With less room than this on the store's disk, the folders stay in memory.
const LEAST_ROOM: u64 = 64 << 20;
const MAX_BYTES: u64 = 8 << 30;
const TICK: Duration = Duration::from_millis(500);
/// The pause is at least this many times what the last walk took.
const PAUSE_FACTOR: u32 = 20;

/// Makes those folders. Where it cannot, they stay in memory, and are copied when the run ends.
pub fn make(plan: &Plan, backend: Backend, run: &LiveRun) -> OnDisk {
    let files = run.files();
    // Programs that are installed in the home must run.
    let is_fit = statvfs(&files).is_ok_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) >= LEAST_ROOM
            && !disk.f_flag.contains(StatVfsMountFlags::NOEXEC)
    });
    let is_throwaway = |path: &Path| {
        let reason = plan.view.governing(path).map(|(_, mount)| mount.cause.reason);
        plan.view.is_private(path) && reason == Some(Reason::Private)
    };
    let mut places = vec![plan.home.clone()];
    if enforces(backend, Capability::Mounts)
        && let Some(workspace) = &plan.place.workspace
        && let Some((top, _)) = plan.view.above(workspace).filter(|(top, _)| *top != plan.home)
    {
        let mut above = workspace.ancestors().skip(1);
        places.extend(above.find(|folder| folder.parent() == Some(top)).map(Into::into));
    }
    let mut on_disk = OnDisk::new();
    for at in places.into_iter().filter(|at| is_fit && is_throwaway(at)) {
        let folder = files.join(at.strip_prefix("/").unwrap_or(&at));
        if create_private(&folder).is_ok() {
            on_disk.insert(at, folder);
        }
    }
    on_disk
}

/// Watches their size. It walks them only once the disk has filled by enough to matter.
pub struct Bound {
    folder: PathBuf,
    limit: u64,
    /// Their size at the last walk, and the most room that the disk has had since.
    size: u64,
    free: u64,
    /// `None` once the sandbox has been ended.
    pub next_look: Option<Instant>,
    /// The process that the backend started with.
    top: i32,
}

impl Bound {
    pub(super) fn new(folder: PathBuf, top: i32) -> Self {
        // Lets the tests write less. A release build does not read it.
        let lower = std::env::var("SBX_TEST_HOME_BYTES").ok().filter(|_| cfg!(debug_assertions));
        let limit = lower.and_then(|text| text.parse().ok()).unwrap_or(MAX_BYTES);
        let next_look = Some(Instant::now() + TICK);
        Self { free: free_at(&folder), folder, limit, size: 0, next_look, top }
    }

    /// Ends the sandbox if they have passed their limit.
    pub fn enforce(&mut self) -> Option<Notice> {
        let start = Instant::now();
        self.next_look.filter(|due| *due <= start)?;
        let free = free_at(&self.folder);
        self.free = self.free.max(free);
        if self.size + (self.free - free) > self.limit / 2 {
            self.size = size_of(&self.folder);
            self.free = free;
        }
        if self.size <= self.limit {
            self.next_look = Some(Instant::now() + TICK.max(start.elapsed() * PAUSE_FACTOR));
            return None;
        }
        self.next_look = None;
        tree::signal_descendants(self.top, libc::SIGKILL);
        Some(Notice::Leftovers(Leftovers::TooLarge(self.limit)))
    }
}

fn free_at(folder: &Path) -> u64 {
    statvfs(folder).map_or(0, |disk| disk.f_bfree.saturating_mul(disk.f_frsize))
}
