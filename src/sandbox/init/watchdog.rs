//! Memory and processes, counted over the whole tree.
//!
//! Resource limits count one process, do not bind root, and stop node and java from starting.
//! Not every user has a cgroup, and one counts threads as processes. So init looks, many times a
//! second.

use std::ffi::OsString;
use std::fs::File;
use std::time::{Duration, Instant};

use crate::plan::Limits;
use crate::sandbox::cgroup;
use crate::sandbox::protocol::{Exceeded, Setup, Walls};
use crate::sandbox::tree::{self, Process};

const LEAST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// The pause is this many times the processor time that the last look took.
const PAUSE_FACTOR: u32 = 20;
/// About what the kernel keeps for a file, even an empty one. tmpfs reckons with the same.
const INODE_SIZE: u64 = 1024;
/// For each kind of System V object: its columns that cost memory, and the bytes that one costs.
const SYSTEM_V: [(&str, &[(&str, u64)]); 3] = [
    ("shm", &[("rss", 1), ("swap", 1)]),
    ("msg", &[("cbytes", 1), ("qnum", 64)]),
    ("sem", &[("nsems", 64)]),
];

pub struct Watchdog<'a> {
    limits: Limits,
    setup: &'a Setup,
    cgroup_events: Option<File>,
    pub next_look: Option<Instant>,
    /// Those of sbx, which do not count.
    pub own_processes: u64,
}

impl<'a> Watchdog<'a> {
    pub fn new(limits: Limits, setup: &'a Setup) -> Self {
        let is_needed = limits.memory.is_some() || limits.processes.is_some();
        let events = setup.cgroup.and_then(|cgroup| crate::sys::duplicate(cgroup.events).ok());
        Self {
            cgroup_events: events.map(File::from),
            limits,
            setup,
            own_processes: 0,
            next_look: is_needed.then(|| Instant::now() + LEAST_PAUSE),
        }
    }

    pub fn look_if_due(&mut self) -> Option<Exceeded> {
        self.next_look.filter(|due| *due <= Instant::now())?;
        let start = processor_time();
        let exceeded = self.look();
        let pause = processor_time().saturating_sub(start) * PAUSE_FACTOR;
        self.next_look = Some(Instant::now() + pause.clamp(LEAST_PAUSE, LONGEST_PAUSE));
        exceeded
    }

    pub fn look(&self) -> Option<Exceeded> {
        // Also for a joined command, which the kernel ends before the sandbox's init knows of it.
        if self.cgroup_events.as_ref().is_some_and(cgroup::ran_out_of_memory) {
            return Some(Exceeded::Memory);
        }
        self.next_look?;
        let tree = tree::descendants(tree::own_pid());
        let living = tree.iter().filter(|process| !process.is_zombie).count() as u64;
        if self
            .limits
            .processes
            .is_some_and(|limit| living.saturating_sub(self.own_processes) > limit)
        {
            return Some(Exceeded::Processes);
        }
        let limit = self.limits.memory?;
        let files = match &self.setup.walls {
            Walls::Namespaces { private, .. } => {
                private.iter().map(bytes_in).sum::<u64>() + system_v_bytes()
            }
            // The System V objects would be the whole host's.
            _ => 0,
        };
        // The cheap count takes shared pages many times over, so it can only rule an excess out.
        if tree.iter().map(resident).sum::<u64>() + files <= limit {
            return None;
        }
        let shares =
            tree.iter().map(|process| fair_share(process).unwrap_or((resident(process), 0)));
        let (own, shared) = shares.fold((0, 0), |sum, share| (sum.0 + share.0, sum.1 + share.1));
        // A mapped segment, or file of a private folder, is in both `shared` and `files`.
        (own + shared.max(files) > limit).then_some(Exceeded::Memory)
    }
}

fn processor_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn resident(process: &Process) -> u64 {
    process.resident_pages * rustix::param::page_size() as u64
}

/// A process's proportional share of anonymous and of shared memory. Files' pages are left out,
/// as the kernel can drop them.
fn fair_share(process: &Process) -> Option<(u64, u64)> {
    let text = match std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process.pid)) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => return None,
        read => read.unwrap_or_default(),
    };
    let field = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name))?;
        value.trim().strip_suffix(" kB")?.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
    };
    let own =
        field("Pss_Anon:").or_else(|| field("Pss:")).unwrap_or(0) + field("SwapPss:").unwrap_or(0);
    Some((own, field("Pss_Shmem:").unwrap_or(0)))
}

fn bytes_in(folder: &OsString) -> u64 {
    rustix::fs::statvfs(folder.as_os_str()).map_or(0, |fs| {
        fs.f_blocks.saturating_sub(fs.f_bfree) * fs.f_frsize
            + fs.f_files.saturating_sub(fs.f_ffree) * INODE_SIZE
    })
}

/// These objects last when no process holds them.
fn system_v_bytes() -> u64 {
    let bytes = |(kind, costs): (&str, &[(&str, u64)])| {
        let table = std::fs::read_to_string(format!("/proc/sysvipc/{kind}")).unwrap_or_default();
        costs.iter().map(|(column, cost)| sum_of(&table, column) * cost).sum::<u64>()
    };
    SYSTEM_V.into_iter().map(bytes).sum()
}

fn sum_of(table: &str, column: &str) -> u64 {
    let mut rows = table.lines().map(str::split_ascii_whitespace);
    let place = rows.next().and_then(|mut names| names.position(|name| name == column));
    rows.filter_map(|mut row| row.nth(place?)?.parse::<u64>().ok()).sum()
}
