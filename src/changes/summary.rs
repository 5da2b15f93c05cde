//! A stage in a few lines, for people and as JSON. Pure.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{Change, Changes, RunsLater, is_folder, quoted, within_git};

const MOST_LINES: usize = 10;

/// For each change in a folder that git ignores, by its path: the folder in whose line it is counted.
pub type Folds = HashMap<PathBuf, PathBuf>;

/// What a stage holds. It serializes as the `staged` of `sbx run --json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// The stage's id.
    pub id: String,
    /// How many paths are new.
    pub added: usize,
    /// How many have changed.
    pub modified: usize,
    /// How many are gone.
    pub deleted: usize,
    /// The paths that `apply` leaves alone.
    pub withheld: Vec<String>,
    /// The changed files that will run outside the sandbox.
    pub runs_later: Vec<RunsLater>,
    /// A line for each key of git's config that changes, such as `.git/config: user.name = A`.
    pub git_config: Vec<String>,
    #[serde(skip)]
    lines: Vec<String>,
}

impl Summary {
    pub(super) fn of(id: &str, changes: &Changes, folds: &Folds) -> Self {
        let own = folded(changes.visible().filter(|change| !folds.contains_key(&change.path)));
        let mut ignored = Vec::new();
        for (folder, inside) in by_folder(changes.visible(), folds) {
            let itself = inside.first().filter(|change| change.path == folder);
            let word = itself.map_or("modified", |change| verb(change));
            let detail = match inside.len() - usize::from(itself.is_some()) {
                0 => String::new(),
                count => format!(" ({} inside)", counted(count, "change")),
            };
            ignored.push(format!("{word:<8} {}/{detail}", quoted(folder)));
        }
        let count = |word| changes.visible().filter(|change| verb(change) == word).count();
        let withheld = changes.withheld.iter();
        let reasons = withheld.clone().map(ToString::to_string);
        let later = changes.runs_later.iter().map(ToString::to_string).collect();
        Self {
            id: id.into(),
            added: count("added"),
            modified: count("modified"),
            deleted: count("deleted"),
            withheld: withheld.map(|one| quoted(&one.path)).collect(),
            runs_later: changes.runs_later.clone(),
            git_config: Vec::new(),
            lines: [later, own, ignored, reasons.collect()].map(shortened).concat(),
        }
    }

    pub(super) fn with_git_config(mut self, keys: Vec<String>, withheld: Vec<String>) -> Self {
        self.lines.extend(shortened(keys.iter().map(|key| format!("modified {key}")).collect()));
        self.lines.extend(shortened(withheld));
        Self { git_config: keys, ..self }
    }

    /// The changed paths, folded and cut short. Only a summary from a list of stages has them.
    pub fn lines(&self) -> &[String] {
        &self.lines
    }
}

/// What `sbx run --stage` says when the command has ended.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total =
            counted(self.added + self.modified + self.deleted + self.git_config.len(), "change");
        writeln!(f, "staged {total} as {}; the workspace is untouched", self.id)?;
        self.lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        f.write_str("see `sbx changes diff`, then `sbx changes apply` or `sbx changes discard`")
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if let more @ 2.. = lines.len().saturating_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(format!("and {more} more"));
    }
    lines
}

pub fn verb(change: &Change) -> &'static str {
    match (change.before, change.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

/// Those of the `changes` that are folded, under their folders.
pub fn by_folder<'a>(
    changes: impl Iterator<Item = &'a Change>,
    folds: &'a Folds,
) -> BTreeMap<&'a Path, Vec<&'a Change>> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        if let Some(folder) = folds.get(&change.path) {
            folders.entry(folder.as_path()).or_default().push(change);
        }
    }
    folders
}

/// A line for each change. A folder that is new, gone or git's own takes one line for all it holds.
pub fn folded<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<String> {
    let mut changes = changes.peekable();
    let mut lines = Vec::new();
    while let Some(change) = changes.next() {
        let (mut word, mut path) = (verb(change), change.path.as_path());
        let mut folds = is_folder(change.before) != is_folder(change.after);
        let mut inside = 0;
        if let Some(depth @ 1..) = within_git(path).map(|rest| rest.iter().count()) {
            (word, folds, inside) = ("modified", true, 1);
            path = path.ancestors().nth(depth).unwrap_or(Path::new(""));
        }
        while folds && changes.next_if(|next| next.path.starts_with(path)).is_some() {
            inside += 1;
        }
        let slash = if inside > 0 || is_folder(change.after.or(change.before)) { "/" } else { "" };
        let detail = match (change.before, change.after) {
            _ if inside > 0 => format!(" ({} inside)", counted(inside, "change")),
            (Some(old), Some(new)) if old.kind == new.kind && old.mode != new.mode => {
                format!(" (mode {:o} to {:o})", old.mode, new.mode)
            }
            (_, Some(new)) if new.mode > 0o777 => format!(" (mode {:o})", new.mode),
            _ => String::new(),
        };
        lines.push(format!("{word:<8} {}{slash}{detail}", quoted(path)));
    }
    lines
}
