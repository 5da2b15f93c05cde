//! The descendants of a process, from /proc.

use std::collections::{HashMap, HashSet};

/// A process that we may not kill could go on making others for ever.
const MOST_LOOKS: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub is_zombie: bool,
    pub resident_pages: u64,
    /// Processor time, with that of the children that it has waited for.
    pub ticks: u64,
    /// When it began. With its id, this tells it from any other process.
    pub start: u64,
    /// It is no thread, and no longer a copy of its parent.
    pub has_called_exec: bool,
}

/// This process as /proc counts it, which for the host's /proc is not as getpid does.
pub fn own_pid() -> i32 {
    let number = || std::fs::read_link("/proc/self").ok()?.to_str()?.parse().ok();
    number().unwrap_or(std::process::id() as i32)
}

/// Parents come before their children.
///
/// Not every kernel has /proc/PID/task/TID/children, so this goes by each process's parent.
pub fn descendants(root: i32) -> Vec<Process> {
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(process) = pid.and_then(read_stat) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The parent comes first, and 0 last.
pub fn ancestors(pid: i32) -> impl Iterator<Item = i32> {
    let parent = |pid: &i32| Some(read_stat(*pid)?.parent);
    std::iter::successors(parent(&pid), parent)
}

pub fn signal_descendants(root: i32, signal: i32) {
    let send = |process: &Process| crate::sys::signals::send(process.pid, signal);
    match signal {
        libc::SIGKILL => kill_all(|| descendants(root), send),
        _ => descendants(root).iter().for_each(send),
    }
}

/// A process can fork between the look and the signal, but not once KILL is on its way. So none is
/// left when a look finds no new one.
fn kill_all(mut look: impl FnMut() -> Vec<Process>, mut kill: impl FnMut(&Process)) {
    let mut killed = HashSet::new();
    for _ in 0..MOST_LOOKS {
        let mut new = look();
        new.retain(|process| killed.insert((process.pid, process.start)));
        if new.is_empty() {
            return;
        }
        new.iter().for_each(&mut kill);
    }
}

pub fn read_stat(pid: i32) -> Option<Process> {
    parse_stat(pid, &std::fs::read(format!("/proc/{pid}/stat")).ok()?)
}

pub fn parse_stat(pid: i32, stat: &[u8]) -> Option<Process> {
    // The name before it is the process's own choice, and may hold anything.
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let fields: Vec<&str> =
        std::str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    let ticks = fields.get(11..15)?.iter().filter_map(|field| field.parse::<u64>().ok()).sum();
    // A process whose first thread has ended shows as a zombie too.
    let threads = fields.get(17)?;
    let is_zombie = *fields.first()? == "Z" && *threads == "1";
    let parent = fields.get(1)?.parse().ok()?;
    let resident_pages = fields.get(21)?.parse().ok()?;
    let start = fields.get(19)?.parse().ok()?;
    let flags: u32 = fields.get(6)?.parse().ok()?;
    let has_called_exec = flags & libc::PF_FORKNOEXEC as u32 == 0;
    Some(Process { pid, parent, is_zombie, ticks, start, has_called_exec, resident_pages })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids that are killed if each look finds one more process, until there are `most`.
    fn killed_while_forking(most: i32) -> Vec<i32> {
        let model = read_stat(own_pid()).unwrap();
        let (mut count, mut killed) = (0, Vec::new());
        let look = || {
            count = most.min(count + 1);
            (1..=count).map(|pid| Process { pid, ..model }).collect()
        };
        kill_all(look, |process| killed.push(process.pid));
        killed
    }

    #[test]
    fn a_child_that_is_born_after_the_look_is_killed_too() {
        assert_eq!(killed_while_forking(3), [1, 2, 3]);
    }

    #[test]
    fn endless_forking_does_not_hold_the_killer() {
        assert_eq!(killed_while_forking(1000).len(), MOST_LOOKS);
    }
}
