//! Removes old records from the start of the log, and records that it did.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::append::Manner;
use super::files::{Lock, Log, if_found, open_private};
use super::read::{GO_ON, Position, STOP};
use super::record::{Pruning, Record};
use super::verify::Checker;
use super::watcher::Watcher;

#[derive(Debug, Default)]
pub struct Pruned {
    pub runs: u64,
    pub bytes: u64,
}

impl Log {
    /// Runs go on meanwhile: only rotated files are changed, and no writer touches those.
    /// `is_meant_to_ship` makes it warn even if nothing was ever shipped.
    pub fn prune(
        &self,
        before: Timestamp,
        is_meant_to_ship: bool,
        watcher: &mut dyn Watcher,
    ) -> Result<Pruned> {
        let failed = || format!("cannot prune the audit log {}", self.current().display());
        let Some(lock) = if_found(open_private(&self.prune_lock())).with_context(failed)? else {
            return Ok(Pruned::default());
        };
        let _lock = Lock::take(lock, File::try_lock).with_context(failed)?;
        let Some((pruned, through, end)) = self.old_part(before, watcher)? else {
            return Ok(Pruned::default());
        };
        let shipped =
            self.shipped_through().with_context(failed)?.or(is_meant_to_ship.then_some(0));
        if shipped.is_some_and(|shipped| shipped < through) {
            watcher.warn("warning: removing records that were not shipped; run `sbx audit ship` before a prune");
        }
        // The record comes first, so a crash at any later point leaves a log that verifies.
        let prune = Pruning { time: Timestamp::now(), user: crate::host::user_name(), through };
        let record = Record { prune: Some(prune), ..Record::EMPTY };
        self.append(&record, Manner { durable: true, rotate: true })?;
        self.remove_up_to(end).with_context(failed)?;
        Ok(pruned)
    }

    /// What is older than `before`, the number of its last record, and where it ends.
    fn old_part(
        &self,
        before: Timestamp,
        watcher: &mut dyn Watcher,
    ) -> Result<Option<(Pruned, u64, Position)>> {
        let snapshot = self.snapshot()?;
        let size = snapshot.size();
        let (mut pruned, mut last, mut checker) = (Pruned::default(), None, Checker::default());
        snapshot.forward(Position::default(), &mut |line, position| {
            let record = Record::parse(line);
            if record.as_ref().and_then(Record::time).is_some_and(|time| time >= before) {
                return STOP;
            }
            if let (Some(link), Some(record)) = (checker.read(line), record) {
                pruned.runs += u64::from(record.run.is_some());
                pruned.bytes += line.len() as u64 + 1;
                last = Some((link.seq, position, checker.broken));
                watcher.progress(pruned.bytes, size);
            }
            GO_ON
        })?;
        let Some((through, end, broken)) = last else { return Ok(None) };
        if let Some(broken) = broken {
            watcher.warn(&format!("warning: in the part that is pruned, {broken}"));
        }
        Ok(Some((pruned, through, end)))
    }

    fn remove_up_to(&self, end: Position) -> io::Result<()> {
        // The file that was current has been rotated by now, and keeps its place in the order.
        for (index, path) in self.rotated_files()?.iter().enumerate().take(end.file + 1) {
            if index < end.file || path.metadata()?.len() <= end.offset {
                std::fs::remove_file(path)?;
            } else {
                self.keep_from(path, end.offset)?;
            }
        }
        Ok(())
    }

    fn keep_from(&self, path: &Path, offset: u64) -> io::Result<()> {
        let mut old = File::open(path)?;
        old.seek(SeekFrom::Start(offset))?;
        // One fixed name, so that the next prune clears what a crash left.
        let draft = self.folder.join("audit.pruning");
        if_found(std::fs::remove_file(&draft))?;
        let mut new = open_private(&draft)?;
        io::copy(&mut old, &mut new)?;
        new.sync_all()?;
        std::fs::rename(draft, path)
    }
}
