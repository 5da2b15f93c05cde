//! Which checkpoints go, and the removal of the content that only they had.
//!
//! Nothing goes in its first day or while its run goes on, so no command can push a checkpoint out
//! by what it writes. A store that is full takes less instead: see `take`.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};

use super::manifest::{Digest, Held};
use super::packs::{Pack, Packs, Writer};
use super::store::{History, LARGEST_STORE, Moment, Record, folder_of, stores};
use crate::changes::Fault;
use crate::host::look::unless_absent;
use crate::host::{Dirs, remove_tree};

const DAY: Duration = Duration::from_secs(24 * 3600);
const LONGEST_KEPT: Duration = DAY.saturating_mul(7);
/// Past either of these, what is older than a day goes early.
const CROWDED_BYTES: u64 = LARGEST_STORE / 2;
const CROWDED_RECORDS: usize = 1000;
/// Past so many packs, the small ones are joined.
const MOST_PACKS: usize = 100;
const SMALL_PACK: u64 = 1 << 20;

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn age_of_file(path: &Path) -> Duration {
    path.metadata().and_then(|found| found.modified()).map(age).unwrap_or_default()
}

/// The next to go, as ids. Checkpoints at intervals go first, and then whole runs, the oldest first.
fn next_to_go(
    records: &[Record],
    is_crowded: bool,
    is_running: impl Fn(&str) -> bool,
) -> Vec<String> {
    let limit = if is_crowded { DAY } else { LONGEST_KEPT };
    let is_old = |record: &&Record| age(record.time) > limit;
    let old = || records.iter().filter(is_old);
    let mut going: Vec<_> = old().filter(|record| record.moment == Moment::During).collect();
    // The latest of a run that was cut off stands for its end, and the one of a run that goes on is
    // what its next checkpoint builds on.
    going.retain(|record| {
        records.iter().any(|later| later.first == record.first && later.rank > record.rank)
    });
    if going.is_empty() {
        for first in old().filter(|record| record.moment == Moment::Before) {
            let of_run = || records.iter().rev().filter(|record| record.first == first.id);
            if of_run().all(|record| is_old(&record)) && !is_running(&first.id) {
                going.extend(of_run());
            }
        }
    }
    going.iter().map(|record| record.id.clone()).collect()
}

impl History {
    fn next_to_go(&self) -> Vec<String> {
        let is_crowded = self.packs.size() > CROWDED_BYTES || self.records.len() > CROWDED_RECORDS;
        next_to_go(&self.records, is_crowded, |first| self.is_running(first))
    }

    fn has_too_many_packs(&self) -> bool {
        self.packs.all.iter().filter(|pack| pack.size < SMALL_PACK).count() > MOST_PACKS
    }

    pub(super) fn needs_tidying(&self) -> bool {
        !self.drafts.is_empty()
            || !self.packs.others.is_empty()
            || self.has_too_many_packs()
            || self.damaged.iter().any(|path| age_of_file(path) > LONGEST_KEPT)
            || !self.next_to_go().is_empty()
    }

    /// Only with the lock held alone.
    fn tidy(mut self) -> Result<()> {
        let mut litter: Vec<PathBuf> = self.drafts.drain(..).collect();
        litter.append(&mut self.packs.others);
        litter.extend(self.damaged.extract_if(.., |path| age_of_file(path) > LONGEST_KEPT));
        for entry in unless_absent(self.running_folder().read_dir())?.into_iter().flatten() {
            let entry = entry?;
            if !self.is_running(&entry.file_name().to_string_lossy()) {
                litter.push(entry.path());
            }
        }
        for path in litter {
            fs::remove_file(path)?;
        }
        loop {
            let going = self.next_to_go();
            for id in &going {
                fs::remove_file(self.path_of(id))?;
            }
            self.records.retain(|record| !going.contains(&record.id));
            self.sweep()?;
            if going.is_empty() || self.next_to_go().is_empty() {
                return Ok(());
            }
        }
    }

    fn needed(&self) -> Result<HashSet<Digest>> {
        let mut chunks = HashSet::new();
        let mut needed = HashSet::new();
        for record in &self.records {
            for chunk in record.digests().filter(|chunk| chunks.insert(*chunk)) {
                let entries = match self.entries_in(record, [chunk].into_iter()) {
                    Ok(entries) => entries,
                    // What a lost chunk named can never be found again.
                    Err(_) if !self.packs.has(&chunk) => continue,
                    Err(error) => return Err(error),
                };
                for entry in entries {
                    if let Held::Content(digest) = entry.held {
                        needed.insert(digest);
                    }
                }
            }
        }
        needed.extend(chunks);
        Ok(needed)
    }

    /// Copies what is still needed out of the packs that are mostly not, and removes those.
    fn sweep(&mut self) -> Result<()> {
        let needed = self.needed()?;
        let joins_small = self.has_too_many_packs();
        let goes = |pack: &mut Pack| {
            let unneeded = pack.contents().filter(|(digest, _)| !needed.contains(digest));
            let waste: u64 = unneeded.map(|(_, size)| size).sum();
            waste > pack.size / 4 || joins_small && pack.size < SMALL_PACK
        };
        let going: Vec<Pack> = self.packs.all.extract_if(.., goes).collect();
        let folder = self.packs_folder();
        let mut writer = Writer::new(&folder, &self.packs);
        for pack in &going {
            for (digest, _) in pack.contents().filter(|(digest, _)| needed.contains(digest)) {
                writer.add(&mut pack.reader(&digest)?).map_err(io::Error::from)?;
            }
        }
        writer.finish()?;
        for pack in going {
            fs::remove_file(pack.path)?;
        }
        self.packs = Packs::open(&folder)?;
        Ok(())
    }
}

/// A store that another sbx has open waits for the next run.
pub fn tidy(dirs: &Dirs, folder: &Path) -> Result<()> {
    match stores(dirs)?.take(folder)? {
        Some(lease) => History::read(lease)?.tidy(),
        None => Ok(()),
    }
}

/// Removes the stores of the workspaces in which nothing has been recorded for a week.
pub fn remove_abandoned(dirs: &Dirs) -> Result<()> {
    for folder in stores(dirs)?.folders()? {
        let is_idle = || {
            let records = folder.join("records");
            age_of_file(if records.exists() { &records } else { &folder }) > LONGEST_KEPT
        };
        if is_idle()
            && let Some(_lease) = stores(dirs)?.take(&folder)?
            && is_idle()
            && !has_a_run(&folder)?
        {
            remove(&folder)?;
        }
    }
    Ok(())
}

/// Removes all of the workspace's checkpoints, whatever their format.
pub fn forget(dirs: &Dirs, workspace: &Path) -> Result<()> {
    let folder = folder_of(dirs, workspace)?;
    let failed = || format!("cannot remove {}", folder.display());
    let lease = stores(dirs)?.take(&folder).with_context(failed)?;
    if lease.is_none() || has_a_run(&folder).with_context(failed)? {
        bail!(Fault::InUse(
            "a run is using this workspace's checkpoints; wait until it ends".into()
        ));
    }
    remove(&folder).with_context(failed)
}

fn has_a_run(folder: &Path) -> io::Result<bool> {
    for entry in unless_absent(folder.join("running").read_dir())?.into_iter().flatten() {
        let file = unless_absent(fs::File::open(entry?.path()))?;
        if file.is_some_and(|file| file.try_lock_shared().is_err()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove(folder: &Path) -> io::Result<()> {
    // The records go first, so that a kill leaves none whose content is gone.
    unless_absent(remove_tree(&folder.join("records")))?;
    remove_tree(folder)
}

#[cfg(test)]
mod tests {
    use super::super::store::{Run, VERSION};
    use super::*;

    /// Each is `ID FIRST HOURS-AGO`. The first letter of an id says its moment.
    fn order_of_going(all: &[&str], is_crowded: bool, running: &str) -> Vec<String> {
        let record = |text: &&str| {
            let words: Vec<_> = text.split(' ').collect();
            let time = SystemTime::now() - DAY / 24 * words[2].parse().unwrap();
            let moment = match &words[0][..1] {
                "b" => Moment::Before,
                "d" => Moment::During,
                _ => Moment::After,
            };
            let (workspace, command, has_git, git, protected, hiding) = Default::default();
            let run = Run { workspace, command, has_git, git, protected, hiding };
            let (id, first) = (words[0].into(), words[1].into());
            Record { version: VERSION, id, first, moment, time, rank: time, run, chunks: vec![] }
        };
        let mut records: Vec<_> = all.iter().map(record).collect();
        let mut order = Vec::new();
        for _ in all {
            let going = next_to_go(&records, is_crowded, |first| first == running);
            records.retain(|record| !going.contains(&record.id));
            order.extend(going);
        }
        order
    }

    #[test]
    fn a_runs_first_checkpoint_goes_last_and_none_in_its_first_day() {
        let all = [
            "b1 b1 200",
            "d1 b1 199",
            "a1 b1 198",
            "b2 b2 50",
            "d2 b2 49",
            "a2 b2 48",
            "b3 b3 30",
            "d3 b3 29",
            "d4 b3 2",
            "a3 b3 1",
        ];
        assert_eq!(order_of_going(&all, false, ""), ["d1", "a1", "b1"]);
        assert_eq!(order_of_going(&all, true, ""), ["d1", "d2", "d3", "a1", "b1", "a2", "b2"]);
        assert_eq!(order_of_going(&all[..2], true, "b1"), [""; 0]);
    }
}
