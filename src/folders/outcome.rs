//! What there is to tell of the private folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::leftovers::{Collected, Kept, LiveRun, highest_new};
use super::moves::Settled;
use crate::notice::{Leftovers, Loss, Notice};

#[derive(Default)]
pub struct Outcome {
    pub notices: Vec<Notice>,
    pub summary: Option<Summary>,
}

/// One run of the store, for a report.
pub struct Summary {
    pub id: String,
    /// What the line about it names.
    pub paths: Vec<PathBuf>,
    pub files: usize,
    pub bytes: u64,
}

impl Outcome {
    pub(super) fn of_moves(Settled { events, run }: Settled) -> Self {
        Self {
            notices: events.into_iter().map(Notice::Leftovers).collect(),
            summary: run.map(|(run, paths, files)| Summary {
                id: run.id,
                paths,
                files,
                bytes: run.bytes,
            }),
        }
    }

    pub(super) fn tell(&mut self, event: Leftovers) {
        self.notices.push(Notice::Leftovers(event));
    }

    pub(super) fn add_finished(&mut self, live: &LiveRun, collected: anyhow::Result<Collected>) {
        match collected {
            Ok(Collected { run, kept, lost }) => {
                if let Some(run) = run {
                    self.add_kept(&run.id, &run.files(), &kept, live.record.home.as_ref());
                }
                self.add_lost(lost);
            }
            Err(error) => {
                let folder = live.lease.folder.clone();
                self.tell(Leftovers::Unfinished { folder, error: format!("{error:#}") });
            }
        }
    }

    /// `copies` is the folder that holds `kept`. Returns the paths that are named.
    pub(super) fn add_kept(
        &mut self,
        id: &str,
        copies: &Path,
        kept: &[Kept],
        home: &Path,
    ) -> BTreeSet<PathBuf> {
        let work = || kept.iter().filter(|file| !file.is_scratch).map(|file| Path::new(&file.path));
        let named = highest_new(work(), home);
        let in_git = work().filter(|path| path.iter().any(|part| part == ".git"));
        let repositories: BTreeSet<&PathBuf> =
            in_git.filter_map(|path| path.ancestors().find_map(|up| named.get(up))).collect();
        let is_whole = |path: &&PathBuf| !path.iter().any(|part| part == ".git");
        let repositories: Vec<_> = repositories.into_iter().filter(is_whole).collect();
        let paths: Vec<_> = named.iter().filter(|it| !repositories.contains(it)).cloned().collect();
        if !paths.is_empty() {
            self.tell(Leftovers::Kept { id: id.into(), paths });
        }
        for path in repositories {
            let copy = copies.join(path.strip_prefix("/").unwrap_or(path));
            let is_work_tree = work().any(|file| file == path.join(".git"));
            self.tell(Leftovers::Repository { is_work_tree, path: path.clone(), copy });
        }
        if self.summary.is_none() && !kept.is_empty() {
            self.summary = Some(Summary {
                id: id.into(),
                paths: named.iter().cloned().collect(),
                files: kept.len(),
                bytes: kept.iter().map(|file| file.bytes).sum(),
            });
        }
        named
    }

    pub(super) fn add_lost(&mut self, lost: Vec<(PathBuf, Loss)>) {
        let mut by_cause: BTreeMap<Loss, Vec<PathBuf>> = BTreeMap::new();
        for (path, why) in lost {
            by_cause.entry(why).or_default().push(path);
        }
        for (why, mut paths) in by_cause {
            paths.sort();
            self.tell(Leftovers::NotKept { paths, why });
        }
    }
}
