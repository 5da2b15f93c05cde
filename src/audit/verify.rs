//! Checks the chain from its first record to its head, in constant memory.

use std::fmt;
use std::fs::File;

use anyhow::Result;

use super::chain::{Link, hash_text, is_torn};
use super::files::{Lock, Log, open_private};
use super::read::{GO_ON, Position};
use super::record::Record;
use super::watcher::Watcher;

#[derive(Debug, Default, serde::Serialize)]
pub struct Verification {
    pub intact: bool,
    pub records: u64,
    pub torn_lines: u64,
    /// The hash of the last record.
    pub head: Option<String>,
    /// The first thing that is wrong.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Break {
    Edited(u64),
    /// It has a sound hash, but not the one that the next record holds.
    Replaced(u64),
    Removed {
        first: u64,
        last: u64,
    },
    Moved(u64),
}

impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Edited(seq) => write!(f, "record {seq} was edited"),
            Self::Replaced(seq) => write!(f, "record {seq} was edited, or the link to it was"),
            Self::Removed { first, last } if first == last => {
                write!(f, "record {first} was removed")
            }
            Self::Removed { first, last } => write!(f, "records {first} to {last} were removed"),
            Self::Moved(seq) => write!(f, "record {seq} was reordered"),
        }
    }
}

/// Reads lines in order, and keeps the first break among them.
#[derive(Default)]
pub struct Checker {
    first: Option<Link>,
    last: Option<Link>,
    records: u64,
    torn_lines: u64,
    pub broken: Option<Break>,
}

impl Checker {
    pub fn read(&mut self, line: &[u8]) -> Option<Link> {
        let expected = self.last.map_or(1, |last| last.seq.saturating_add(1));
        let Some(link) = Link::of(line) else {
            if is_torn(line) {
                self.torn_lines += u64::from(!line.is_empty());
            } else {
                self.broken.get_or_insert(Break::Edited(expected));
            }
            return None;
        };
        let found = match self.last {
            None if !link.seals(line) => Some(Break::Edited(link.seq)),
            None => None,
            Some(_) if !link.seals(line) => Some(Break::Edited(expected)),
            Some(_) if link.seq > expected => {
                Some(Break::Removed { first: expected, last: link.seq - 1 })
            }
            Some(_) if link.seq < expected => Some(Break::Moved(link.seq)),
            Some(last) => (link.prev != last.hash).then_some(Break::Replaced(last.seq)),
        };
        self.broken = match self.broken {
            Some(Break::Removed { first, .. }) if first == link.seq => Some(Break::Moved(first)),
            earlier => earlier.or(found),
        };
        self.first.get_or_insert(link);
        self.last = Some(link);
        self.records += 1;
        Some(link)
    }
}

impl Log {
    /// `known_head`, from an earlier verification, must still be in the chain.
    pub fn verify(
        &self,
        mut known_head: Option<&str>,
        watcher: &mut dyn Watcher,
    ) -> Result<Verification> {
        // A log that cannot be written cannot be pruned meanwhile either.
        let lock = open_private(&self.prune_lock()).ok();
        let _lock = lock.map(|file| Lock::take(file, File::try_lock_shared)).transpose()?;
        let snapshot = self.snapshot()?;
        let size = snapshot.size();
        let mut checker = Checker::default();
        let (mut place, mut start, mut pruned, mut lowest) = (None, None, 0, u64::MAX);
        let (mut file, mut number, mut done) = (0, 0u64, 0);
        snapshot.forward(Position::default(), &mut |line, position| {
            (file, number) = (position.file, if position.file == file { number + 1 } else { 1 });
            if let Some(link) = checker.read(line) {
                start.get_or_insert((file, number));
                lowest = lowest.min(link.seq);
                known_head.take_if(|head| head.as_bytes().eq_ignore_ascii_case(&link.hash));
                pruned = pruned.max(pruned_through(line));
            }
            place = place.or(checker.broken.map(|_| (file, number)));
            done += line.len() as u64;
            if number % 1024 == 0 {
                watcher.progress(done, size);
            }
            GO_ON
        })?;
        let mut broken = checker.broken.zip(place);
        if let Some(first) = checker.first
            && first.seq.saturating_sub(1) > pruned
            && checker.broken != Some(Break::Edited(first.seq))
        {
            let gap = match lowest < first.seq {
                true => Break::Moved(lowest),
                false => Break::Removed { first: pruned + 1, last: first.seq - 1 },
            };
            // A first record that no longer reads as one is already named, as edited.
            broken = broken.filter(|_| place < start).or(Some(gap).zip(start));
        }
        let problem = broken
            .map(|(what, (file, line))| {
                format!("{}:{line}: {what}", snapshot.paths[file].display())
            })
            .or(known_head.map(|head| {
                format!("no record has the hash {head}: the log was cut short, rewritten or pruned")
            }));
        Ok(Verification {
            intact: problem.is_none(),
            records: checker.records,
            torn_lines: checker.torn_lines,
            head: checker.last.map(|last| hash_text(&last.hash)),
            problem,
        })
    }
}

fn pruned_through(line: &[u8]) -> u64 {
    // Parsing only these lines keeps verification at the speed of hashing.
    let is_pruning =
        line.split(|byte| *byte == b',').nth(1).is_some_and(|key| key.starts_with(b"\"prune\""));
    let record = is_pruning.then(|| Record::parse(line)).flatten();
    record.and_then(|record| record.prune).map_or(0, |prune| prune.through)
}
