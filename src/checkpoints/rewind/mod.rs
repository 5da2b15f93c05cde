//! From a checkpoint to a stage that takes the workspace back to it.
//!
//! Three states decide: the checkpoint, the workspace as it is now, and what is *wanted*, which is
//! the checkpoint with each change that was made while no run went on. Those are the user's.

pub mod refs;
mod renamed;
mod repository;
mod snapshot;
mod steps;
mod timeline;
mod versions;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::ignored::read_small;
use super::manifest::{self, Entry, Held, LeftOut};
use super::packs::digest_of;
use super::store::{History, Moment, Record};
use super::walk::{self, Coverage, Walk};
use crate::changes::files::{Tree, fingerprint, locate, quoted};
use crate::changes::{Fault, Import, Summary};
use crate::host::Dirs;
use repository::Repository;
use snapshot::{Files, Seen, Snapshot, by_path, git_folders};
use steps::{Content, RefChanges, Sides, Staying, Steps};
pub use timeline::{Target, none as no_checkpoint};

pub struct Rewind<'a> {
    pub dirs: &'a Dirs,
    pub history: &'a History,
    pub target: &'a Target,
    /// Absolute. None stand for the whole workspace.
    pub paths: &'a [PathBuf],
    pub coverage: &'a Coverage,
}

/// What a rewind staged, and what it left. Paths start at the workspace.
pub struct Rewound {
    pub workspace: PathBuf,
    pub id: String,
    pub time: SystemTime,
    pub moment: Moment,
    pub command: String,
    /// `None` if there is nothing to take back.
    pub staged: Option<Summary>,
    /// The time that was asked for lies before the oldest checkpoint.
    pub is_later_than_asked: bool,
    pub is_running: bool,
    pub was_cut_off: bool,
    pub staying: Staying,
    /// They changed after the run ended, and go back because they are named.
    pub named_later: Vec<PathBuf>,
    pub refs: RefChanges,
    pub left_out: LeftOut,
    /// The files of the checkpoints that cannot be read.
    pub damaged: Vec<PathBuf>,
}

impl Rewind<'_> {
    pub fn stage(&self) -> Result<Rewound> {
        let records = &self.history.records;
        ensure!(
            !records.is_empty() || self.history.damaged.is_empty(),
            Fault::Damaged(
                "each checkpoint of this workspace is damaged; `sbx rewind --forget` removes them"
                    .into()
            )
        );
        let at = timeline::find(records, self.target)?;
        let record = &records[at];
        let tree = record.run.tree()?;
        let named: Vec<_> = self
            .paths
            .iter()
            .map(|path| locate(path, &record.run.workspace))
            .collect::<Result<_>>()?;

        let target = self.snapshot(record)?;
        let start = records.iter().position(|it| it.first == record.first).unwrap_or(at);
        let now = self.look(&tree, record, &target, &records[start..])?;
        let gaps = timeline::gaps_after(records, at, |first| self.history.is_running(first));
        let mut wanted = target.clone();
        for gap in &gaps {
            let after = match gap.to.map(|to| &records[to]) {
                Some(next) if next.chunks == records[gap.from].chunks => continue,
                Some(next) => &self.snapshot(next)?,
                None => &now,
            };
            let ends = [&self.snapshot(&records[gap.from])?, after];
            let so_far = &records[start..=gap.from];
            let except = versions::not_later_work(self.history, so_far, &target, ends)?;
            wanted.take_over(ends, &except, gap.was_cut_off);
        }
        let first = match records.iter().find(|first| first.id == record.first) {
            Some(first) if first.id == record.id => &target,
            Some(first) => &self.snapshot(first)?,
            None => &Snapshot::default(),
        };
        let later = match records.get(at + 1).filter(|_| record.moment == Moment::During) {
            Some(next) => by_path(self.history.entries(next)?),
            None => Files::new(),
        };
        let sides = Sides {
            target: &target,
            wanted: &wanted,
            first,
            now: &now,
            named: &named,
            protected: record.run.protected.iter().map(|path| path.0.as_path()).collect(),
            git_folders: [&target, &wanted, &now]
                .iter()
                .flat_map(|it| git_folders(&it.files))
                .collect(),
        };
        named.iter().try_for_each(|path| check_named(&sides, path, &record.id))?;
        let mut steps = plan(&sides, &tree, record, &later);
        let later_runs = records[at + 1..].iter().filter(|it| it.moment == Moment::Before);
        renamed::keep(&mut steps, &sides, self.history, [record].into_iter().chain(later_runs))?;
        steps.drop_damaged(|digest| !self.history.packs.is_damaged(digest));
        steps.make_possible(&sides);

        let is_chosen = |entry: &&Entry| sides.is_chosen(&entry.path);
        // Nothing is known of what lies in a folder that cannot be listed now.
        let is_closed = |entry: &&Entry| {
            matches!(entry.held, Held::LeftOut(why) if why.is_surprising())
                && target.files.get(&entry.path).is_some_and(|then| then.held == Held::Folder)
        };
        let entries = target.files.values().chain(now.files.values().filter(is_closed));
        Ok(Rewound {
            workspace: record.run.workspace.clone(),
            damaged: self.history.damaged.clone(),
            id: record.id.clone(),
            time: record.time,
            moment: record.moment,
            command: record.run.command.clone(),
            staged: self.write(&steps, &now, &tree, record)?,
            is_later_than_asked: matches!(self.target, Target::Ago(ago) if record.time.elapsed().is_ok_and(|age| age < *ago)),
            is_running: gaps.last().is_none_or(|gap| gap.to.is_some()),
            was_cut_off: gaps.iter().any(|gap| gap.was_cut_off),
            left_out: manifest::left_out(entries.filter(is_chosen)),
            named_later: steps.named_later(&sides),
            staying: steps.staying,
            refs: steps.refs,
        })
    }

    fn snapshot(&self, record: &Record) -> Result<Snapshot> {
        let read = |entry: &Entry| match &entry.held {
            Held::Content(digest) => self.history.packs.read(digest),
            _ => Ok(Vec::new()),
        };
        Snapshot::new(by_path(self.history.entries(record)?), &read)
    }

    /// The workspace as it is now. Only a file that some checkpoint may match is read.
    fn look(
        &self,
        tree: &Tree,
        record: &Record,
        target: &Snapshot,
        since: &[Record],
    ) -> Result<Snapshot> {
        let latest = self.history.records.last().unwrap_or(record);
        let known = self.history.entries(latest)?;
        let was_covered = |path: &Path| {
            target
                .files
                .get(path)
                .is_some_and(|it| matches!(it.held, Held::Folder | Held::Content(_)))
        };
        // What the checkpoint holds was not hidden from its run, whatever another run's rules say.
        let mut coverage = self.coverage.clone();
        coverage.hidden.retain(|path| !was_covered(Path::new(path)));
        let walk =
            Walk { tree, run: &record.run, coverage: &coverage, stays_covered: &was_covered };
        let failed = || format!("cannot list {}", record.run.workspace.display());
        let mut entries = walk.list().with_context(failed)?;
        walk::carry_over(&mut entries, &known, latest.time, |_| true);
        let unread = entries.iter().filter(|it| it.held == Held::Unread).map(|it| &it.path);
        let versions = versions::of(self.history, since, &unread.collect::<Vec<_>>())?;
        for entry in entries.iter_mut().filter(|entry| entry.held == Held::Unread) {
            let may_match = |old: &Entry| {
                matches!(old.held, Held::Content(_)) && old.stat.size == entry.stat.size
            };
            if versions.iter().filter_map(|it| it.files.get(&entry.path)).any(may_match) {
                entry.held = match walk::open(tree, entry).and_then(|mut it| digest_of(&mut it)) {
                    Ok(digest) => Held::Content(digest),
                    Err(_) => Held::LeftOut(manifest::Why::Unreadable),
                };
            }
        }
        let read = |entry: &Entry| {
            let mut bytes = Vec::new();
            walk::open(tree, &mut entry.clone())?.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let mut now = Snapshot::new(by_path(entries), &read)?;
        // An ignored folder is listed only in part, so its list does not show what has gone from it.
        let is_ignored = |it: &Entry| {
            matches!(it.held, Held::PartOfFolder | Held::LeftOut(manifest::Why::Ignored))
        };
        for path in target.files.keys() {
            if matches!(now.at(path), Seen::Unknown)
                && path.ancestors().find_map(|it| now.files.get(it)).is_some_and(is_ignored)
                && tree.node(path).with_context(failed)?.is_none()
            {
                now.missing.insert(path.clone());
            }
        }
        Ok(now)
    }

    fn write(
        &self,
        steps: &Steps,
        now: &Snapshot,
        tree: &Tree,
        record: &Record,
    ) -> Result<Option<Summary>> {
        if steps.all.is_empty() {
            return Ok(None);
        }
        let mut present = BTreeMap::new();
        for path in steps.all.keys().flat_map(|path| path.ancestors()) {
            let Some(entry) = now.files.get(path).filter(|_| !present.contains_key(path)) else {
                continue;
            };
            match fingerprint(tree, path, &entry.stat) {
                Ok(found) => drop(present.insert(path.to_owned(), (entry.stat.node, found))),
                // The command, which may still run, has just removed it.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                Err(error) => return Err(error).context(format!("cannot read {}", quoted(path))),
            }
        }
        let label = format!("sbx rewind --to {}", record.id);
        let git_folder = record.run.git.as_ref().map(|git| git.common.as_path());
        let mut import = Import::begin(self.dirs, &record.run.workspace, &label, &present)?;
        import.use_git_folder(git_folder);
        for (path, put) in steps.all.iter().filter_map(|(path, step)| Some((path, step.as_ref()?)))
        {
            let mut content: Box<dyn Read> = match &put.content {
                Content::Bytes(bytes) => Box::new(&bytes[..]),
                Content::Stored(digest) => {
                    let failed = || format!("cannot stage {}", quoted(path));
                    Box::new(self.history.packs.reader(digest).with_context(failed)?)
                }
            };
            import.put_back(path, put.node, put.owner, &mut content)?;
            if put.is_users {
                import.vouch_for(path);
            }
        }
        for (path, _) in steps.all.iter().filter(|(_, step)| step.is_none()) {
            import.delete(path)?;
        }
        let protected: Vec<_> = record.run.protected.iter().map(|path| path.0.clone()).collect();
        import.finish(&protected, &[])
    }
}

fn plan(sides: &Sides, tree: &Tree, record: &Record, later: &Files) -> Steps {
    let mut steps = Steps::default();
    steps.add_work_tree(sides);
    // Each comes after those that hold it, as the repository of a submodule does.
    let mut earlier: Vec<Repository> = Vec::new();
    for top in &sides.git_folders {
        // A repository that the run made stays whole, since none of its objects may be deleted.
        let had_it = |side: &Snapshot| side.files.contains_key(&top.join("HEAD"));
        let is_new = !had_it(sides.target) && !had_it(sides.wanted);
        if is_new || earlier.iter().any(|outer| outer.leaves_alone(top)) {
            continue;
        }
        // With some of its refs unknown, the others would be judged wrongly.
        if sides.wanted.damaged.iter().any(|path| path.starts_with(top)) {
            steps.staying.lost.push(top.join(""));
            continue;
        }
        let own = match &record.run.git {
            Some(git) if top == Path::new(".git") => top.join(&git.own),
            _ => top.clone(),
        };
        let packed = read_small(tree, &top.join("packed-refs"), u64::MAX).unwrap_or_default();
        let repository = Repository::new(sides, top, own);
        repository.add_to(&mut steps, &packed, later);
        earlier.push(repository);
    }
    steps
}

fn check_named(sides: &Sides, path: &Path, id: &str) -> Result<()> {
    let name = quoted(path);
    let is_covered = match sides.target.at(path) {
        Seen::Unknown => false,
        Seen::Is(entry) => !entry.is_left_out(),
        Seen::Absent => !sides.now.files.get(path).is_some_and(Entry::is_left_out),
    };
    ensure!(
        is_covered,
        "checkpoint {id} does not cover {name}; `sbx rewind --list` says what was left out"
    );
    let has_it = |side: &&Snapshot| {
        side.files.contains_key(path) || snapshot::below(&side.refs, path).next().is_some()
    };
    if path.file_name().is_some() && ![sides.target, sides.now].iter().any(has_it) {
        bail!("{name} is neither in checkpoint {id} nor in the workspace");
    }
    Ok(())
}
