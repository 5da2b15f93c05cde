//! Process ids across the wall. A lock file holds one, and its reader sends signal 0 to learn whether
//! the lock's owner lives.
//!
//! So the sandbox takes ids that are not in use outside, and signal 0 to any other id gets the answer
//! that it would get outside. No other signal gets there.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::sandbox::inside::Inside;
use crate::sandbox::kernel;
use crate::sys::join;
use crate::sys::notify::Answer;

/// No kernel hands out a higher id.
const LIMIT: u32 = 1 << 22;
/// When the ids wrap around, the kernel starts again here.
const LOWEST: u32 = 300;
const LAST_ID: &str = "/proc/sys/kernel/ns_last_pid";

/// As a sandbox's own ids: the monitor answers for none.
pub const ALL: Range<u32> = 0..LIMIT + 1;

/// Which ids the monitor answers for.
pub enum Outsiders {
    /// The sandbox has no ids of its own.
    All,
    /// Those that no process of this sandbox has.
    NotIn(Arc<Inside>),
    /// The sandbox's ids could not be set apart, so one that has ended may be in use outside.
    None,
}

impl Outsiders {
    pub(super) fn answer(&self, id: i32) -> Answer {
        let is_outside = match self {
            Self::All => true,
            Self::NotIn(inside) => {
                inside.open(format!("/proc/{id}").as_ref(), OFlags::PATH).is_err()
            }
            Self::None => false,
        };
        match Pid::from_raw(id.max(0)).filter(|_| is_outside).map(test_kill_process) {
            Some(Ok(())) => Answer::Succeed,
            Some(Err(Errno::PERM)) => Answer::Fail(libc::EPERM),
            _ => Answer::Continue,
        }
    }
}

/// The ids for a new PID namespace.
pub fn choose() -> io::Result<Range<u32>> {
    let most = read_number("/proc/sys/kernel/pid_max")?;
    // Since Linux 6.14 a namespace has a maximum of its own, so it can count where nobody else does.
    if most <= LIMIT / 2 && kernel::is_at_least(6, 14) {
        return Ok(most..LIMIT);
    }
    Ok(free_ids(&used_ids()?, read_number(LAST_ID)?, most))
}

/// For a sandbox with no PID namespace: the unused ids that the kernel will hand out next. A shell's
/// calls about its own children must not be watched, so a process that starts outside after the
/// sandbox is not answered for either.
pub fn next_free() -> io::Result<Vec<Range<u32>>> {
    // Each takes two instructions, and a filter's jump reaches over 255.
    const MOST_GAPS: usize = 64;
    let most = read_number("/proc/sys/kernel/pid_max")?;
    let last = read_number(LAST_ID)?;
    Ok(gaps(&used_ids()?, last, most).into_iter().take(MOST_GAPS).collect())
}

fn used_ids() -> io::Result<BTreeSet<u32>> {
    let mut used = BTreeSet::new();
    for entry in std::fs::read_dir("/proc")? {
        used.extend(entry?.file_name().to_str().and_then(|name| name.parse::<u32>().ok()));
    }
    Ok(used)
}

/// Makes the namespace count on from a place in `ids`. Each sandbox has another place, so that two
/// do not take each other's locks for their own.
pub fn start_in(ids: &Range<u32>, namespace: BorrowedFd, inside: &Inside) -> io::Result<()> {
    let choices = (ids.len() as u64 / 4).max(1);
    let last = (u64::from(ids.start) + RandomState::new().hash_one(0) % choices).to_string();
    // The file speaks of its writer's namespace, through whichever /proc it was opened.
    let open = || rustix::fs::open(LAST_ID, OFlags::WRONLY | OFlags::CLOEXEC, 0.into());
    let file = inside.open(LAST_ID.as_ref(), OFlags::WRONLY).or_else(|_| open())?;
    join::as_owner_of(namespace, &mut || {
        join::enter(namespace)?;
        join::in_child(&mut || Ok(rustix::io::write(file.as_fd(), last.as_bytes()).map(drop)?))
    })
}

fn read_number(file: &str) -> io::Result<u32> {
    std::fs::read_to_string(file)?.trim().parse().map_err(io::Error::other)
}

/// The runs of unused ids, in the order in which the kernel will come to them after `last`.
fn gaps(used: &BTreeSet<u32>, last: u32, most: u32) -> Vec<Range<u32>> {
    let mut gaps = Vec::new();
    for lap in [last + 1..most, LOWEST..last].into_iter().filter(|lap| !lap.is_empty()) {
        let mut start = lap.start;
        for end in used.range(lap.clone()).copied().chain([lap.end]) {
            gaps.push(start..end);
            start = end + 1;
        }
    }
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

/// A long run of unused ids that the kernel will come to late.
fn free_ids(used: &BTreeSet<u32>, last: u32, most: u32) -> Range<u32> {
    let gaps = gaps(used, last, most);
    let wanted = most as usize / 8;
    let last_fit = gaps.iter().rfind(|gap| gap.len() >= wanted);
    let gap = last_fit.or(gaps.iter().max_by_key(|gap| gap.len())).cloned().unwrap_or_default();
    gap.end - gap.len().min(wanted) as u32..gap.end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_are_unused_and_the_last_that_the_kernel_will_reach() {
        let used = BTreeSet::from([1, 900, 20_000, 20_500, 31_000]);
        assert_eq!(free_ids(&used, 20_600, 32_768), 15_904..20_000);
        assert_eq!(free_ids(&used, 1000, 32_768), 26_904..31_000);
        assert_eq!(free_ids(&BTreeSet::from([1]), 5, 32_768), 28_672..32_768);
    }

    #[test]
    fn a_crowded_machine_gives_its_largest_gap() {
        let used = (1..32_768).filter(|id| id % 100 == 0 && *id != 700).collect();
        assert_eq!(free_ids(&used, 9000, 32_768), 601..800);
    }
}
