//! Knowing that no process of a command has run between two moments.
//!
//! The kernel counts how often each thread has left the processor. A thread that is not running at
//! two moments, and has the same counts at both, has done nothing between them.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{CWD, Dir, Mode, OFlags};

use crate::sandbox::inside::Inside;
use crate::sandbox::tree;

/// A stretch of time in which no process of a command has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuietPeriod(u64);

pub struct Activity {
    /// The process that the backend started with: init, or the bwrap above it.
    pub top: i32,
    /// `None` if something was running then, or if sbx could not look.
    last_sample: Option<Vec<Task>>,
    periods: u64,
}

#[derive(PartialEq, Eq)]
enum Task {
    /// Init or a runner. The page faults of the children that it has waited for grow with each
    /// one, and so give away a process that came and went between two samples.
    Own {
        id: i32,
        faults_of_children: String,
    },
    Commands {
        id: i32,
        switches: [String; 2],
        time_on_processor: String,
    },
}

/// A mount of the process table, and the sandbox's processes in it. Init comes first.
struct Table {
    folder: OwnedFd,
    ids: Vec<i32>,
}

impl Activity {
    pub fn new(top: i32) -> Self {
        Self { top, last_sample: None, periods: 0 }
    }

    /// The period in which the last sample lies. Two samples in one period have no activity between.
    pub fn period(&self) -> Option<QuietPeriod> {
        self.last_sample.as_ref().map(|_| QuietPeriod(self.periods))
    }

    pub fn sample(&mut self, inside: Option<&Inside>) {
        let table = match inside.map(Table::of_sandbox) {
            Some(Ok(table)) => Some(table),
            _ => Table::of_host(self.top),
        };
        let sample = table.and_then(|table| table.tasks_at_rest());
        if sample != self.last_sample {
            self.periods += 1;
            self.last_sample = sample;
        }
    }

    /// Ends the current period.
    pub fn interrupt(&mut self) {
        self.last_sample = None;
    }
}

impl Table {
    /// The sandbox's own, which lists nothing else.
    fn of_sandbox(inside: &Inside) -> io::Result<Self> {
        let folder = inside.open("/proc".as_ref(), OFlags::RDONLY | OFlags::DIRECTORY)?;
        if rustix::fs::fstatfs(&folder)?.f_type != rustix::fs::PROC_SUPER_MAGIC {
            return Err(io::ErrorKind::NotFound.into());
        }
        let ids = numbers_in(folder.try_clone()?)?;
        if ids.first() != Some(&1) {
            return Err(io::ErrorKind::NotFound.into());
        }
        Ok(Self { folder, ids })
    }

    fn of_host(top: i32) -> Option<Self> {
        // A table that belongs to another PID namespace has other numbers than ours.
        if tree::own_pid() != std::process::id() as i32 {
            return None;
        }
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let folder = rustix::fs::openat(CWD, "/proc", flags, Mode::empty()).ok()?;
        let mut ids = vec![top];
        ids.extend(tree::descendants(top).iter().map(|process| process.pid));
        Some(Self { folder, ids })
    }

    /// `None` if a thread of a command is running, or has ended since the list was made.
    fn tasks_at_rest(&self) -> Option<Vec<Task>> {
        // Every command has a filter more than init, and cannot shed it. A name could be forged.
        let init = self.read(&format!("{}/status", self.ids.first()?))?;
        let filters_of_init = field(&init, "Seccomp_filters")?;
        let mut tasks = Vec::new();
        // The newest process is the likeliest to be running, which ends the sample early.
        for &id in self.ids.iter().rev() {
            let status = self.read(&format!("{id}/status"))?;
            if field(&status, "Seccomp_filters")? == filters_of_init {
                tasks.push(self.own_task(id)?);
                continue;
            }
            let threads = numbers_in(self.open(&format!("{id}/task"))?).ok()?;
            if field(&status, "Threads")?.parse() != Ok(threads.len()) {
                return None;
            }
            for thread in threads {
                tasks.push(self.thread_at_rest(id, thread)?);
            }
        }
        Some(tasks)
    }

    fn own_task(&self, id: i32) -> Option<Task> {
        let stat = self.read(&format!("{id}/stat"))?;
        let faults = stat.rsplit(')').next()?.split_ascii_whitespace().nth(8)?;
        Some(Task::Own { id, faults_of_children: faults.into() })
    }

    fn thread_at_rest(&self, process: i32, id: i32) -> Option<Task> {
        let status = self.read(&format!("{process}/task/{id}/status"))?;
        if field(&status, "State")?.starts_with('R') {
            return None;
        }
        let voluntary = field(&status, "voluntary_ctxt_switches")?;
        let forced = field(&status, "nonvoluntary_ctxt_switches")?;
        // A thread shows as asleep just before it leaves the processor, and may then stay on it.
        // Not every kernel has this file.
        let times = self.read(&format!("{process}/task/{id}/schedstat")).unwrap_or_default();
        let switches = [voluntary.into(), forced.into()];
        Some(Task::Commands { id, switches, time_on_processor: times })
    }

    fn open(&self, path: &str) -> Option<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        rustix::fs::openat(self.folder.as_fd(), path, flags, Mode::empty()).ok()
    }

    fn read(&self, path: &str) -> Option<String> {
        let mut bytes = Vec::with_capacity(4096);
        File::from(self.open(path)?).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The kernel escapes a newline in a process's name, so no line can be forged.
fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn numbers_in(folder: OwnedFd) -> io::Result<Vec<i32>> {
    let mut numbers = Vec::new();
    for entry in Dir::new(folder)? {
        if let Ok(number) = entry?.file_name().to_string_lossy().parse() {
            numbers.push(number);
        }
    }
    Ok(numbers)
}
