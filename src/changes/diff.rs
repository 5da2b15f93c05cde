//! Shows what applying a stage would do to the workspace as it is now.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use owo_colors::Style;
use unicode_width::UnicodeWidthStr;

use super::change::{Change, Kind, Node, is_folder, quoted, within_git};
use super::patch::{Blob, Look, Patch};
use super::review::Review;
use super::standing::{self, Standing};
use super::summary::{Folds, by_folder, counted, folded, shortened, verb};
use super::swap::Step;
use super::tree::Tree;
use super::{content, git, git_config, ignored};

const LARGEST_SHOWN: u64 = 256 << 20;
const GIT_LINK: u32 = 0o120000;
const WIDEST_NAME: usize = 60;

/// What there is to say besides the patches.
struct Rest {
    /// A line for each change that no patch expresses in full.
    unshown: Vec<String>,
    /// A line for each folder that is folded.
    ignored: Vec<String>,
    notes: Vec<String>,
}

impl Review {
    /// Writes the patch, and returns notes on what it cannot express.
    pub fn diff(&self, paths: &[PathBuf], look: Look, out: &mut impl Write) -> Result<Vec<String>> {
        self.write_runs_later(paths, look, "# ", out)?;
        let withheld = self.write_git_config(paths, "# ", out)?;
        let Rest { unshown, ignored, mut notes } =
            self.each_patch(paths, look, |patch| match (patch.old, patch.new) {
                // git has no patch from a file to a link.
                (Some(old), Some(new)) if (old.mode == GIT_LINK) != (new.mode == GIT_LINK) => {
                    Patch { new: None, ..patch }.write(out, look)?;
                    Patch { old: None, ..patch }.write(out, look)
                }
                _ => patch.write(out, look),
            })?;
        ignored.iter().try_for_each(|line| writeln!(out, "# {line}"))?;
        notes.extend(withheld);
        notes.extend(shortened(unshown).iter().map(|line| format!("beyond the patch: {line}")));
        Ok(notes)
    }

    /// Writes a line for each changed path, and returns notes.
    pub fn stat(&self, paths: &[PathBuf], look: Look, out: &mut impl Write) -> Result<Vec<String>> {
        self.write_runs_later(paths, look, " ", out)?;
        let withheld = self.write_git_config(paths, " ", out)?;
        let mut rows = Vec::new();
        let Rest { unshown, ignored, notes } = self.each_patch(paths, look, |patch| {
            rows.push((quoted(patch.path), patch.line_counts()));
            Ok(())
        })?;
        let width = rows.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(WIDEST_NAME);
        let counts = |(added, removed): (usize, usize)| {
            let added = look.painter.paint(format_args!("+{added}"), Style::new().green());
            format!(
                "{added} {}",
                look.painter.paint(format_args!("-{removed}"), Style::new().red())
            )
        };
        for (name, lines) in &rows {
            let gap = " ".repeat(width.saturating_sub(name.width()));
            writeln!(out, " {name}{gap} | {}", lines.map_or("binary".into(), counts))?;
        }
        unshown.iter().try_for_each(|line| writeln!(out, " {line}"))?;
        let lines = rows.iter().filter_map(|(_, lines)| *lines);
        let total = lines.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
        writeln!(out, " {} changed, {}", counted(rows.len(), "file"), counts(total))?;
        ignored.iter().try_for_each(|line| writeln!(out, " {line}"))?;
        Ok([notes, withheld].concat())
    }

    /// What is still staged at `paths`.
    fn shown(&self, paths: &[PathBuf]) -> Result<Vec<Step<'_>>> {
        let id = &self.stored.id;
        ensure!(
            !self.journal.is_spent,
            "stage {id} has been applied; `sbx changes undo {id}` stages it again"
        );
        self.choose(self.steps(|index| self.journal.is_staged(index)), paths)
    }

    /// git skips what comes before a patch.
    fn write_runs_later(
        &self,
        paths: &[PathBuf],
        look: Look,
        lead: &str,
        out: &mut impl Write,
    ) -> Result<()> {
        let shown: HashSet<String> =
            self.shown(paths)?.iter().map(|step| quoted(&step.change.path)).collect();
        for one in self.changes.runs_later.iter().filter(|one| shown.contains(&one.path)) {
            writeln!(out, "{lead}{}", look.painter.paint(one, Style::new().yellow()))?;
        }
        Ok(())
    }

    /// git's config changes with the last of the files, so it is shown if `paths` leave none out.
    /// Returns notes on what is withheld of it.
    fn write_git_config(
        &self,
        paths: &[PathBuf],
        lead: &str,
        out: &mut impl Write,
    ) -> Result<Vec<String>> {
        if self.shown(paths)?.len() < self.shown(&[])?.len() {
            return Ok(Vec::new());
        }
        let foreseen = git_config::foresee(&self.stored.extras(), &self.root);
        for line in git_config::describe(&foreseen.changes, &self.root) {
            writeln!(out, "{lead}{line}")?;
        }
        Ok(shortened(foreseen.withheld))
    }

    /// A folder stays whole if one of `paths` names it, or something in it.
    fn folds(&self, paths: &[PathBuf]) -> Result<Folds> {
        let named = paths.iter().map(|path| super::locate::locate(path, &self.root));
        let named = named.collect::<Result<Vec<_>>>()?;
        let mut folds = ignored::folds(&self.root, [&self.workspace, &self.upper], &self.changes);
        folds.retain(|_, folder| !named.iter().any(|path| path.starts_with(&*folder)));
        Ok(folds)
    }

    fn each_patch(
        &self,
        paths: &[PathBuf],
        look: Look,
        mut show: impl FnMut(Patch) -> std::io::Result<()>,
    ) -> Result<Rest> {
        let mut chosen = standing::judge(&self.workspace, &self.shown(paths)?, false)?;
        chosen.retain(|(_, standing)| *standing != Standing::Done);
        if !self.is_running {
            self.verify(&chosen.iter().map(|(step, _)| *step).collect::<Vec<_>>())?;
        }
        let holders: HashSet<&Path> =
            chosen.iter().filter_map(|(step, _)| step.change.path.parent()).collect();
        let runs_later: HashSet<&str> =
            self.changes.runs_later.iter().map(|one| one.path.as_str()).collect();
        chosen.sort_by_cached_key(|(step, _)| {
            !runs_later.contains(quoted(&step.change.path).as_str())
        });
        let folds = if look.folds { self.folds(paths)? } else { Folds::new() };
        let folders = by_folder(chosen.iter().map(|(step, _)| step.change), &folds);
        let ignored: Vec<_> = folders.iter().map(|(at, inside)| ignored_line(at, inside)).collect();
        let uses_sha256 = git::uses_sha256(&self.root);
        let (mut unshown, mut edited) = (Vec::new(), Vec::new());
        for (Step { change, .. }, standing) in chosen {
            let path = change.path.as_path();
            if standing == Standing::Edited {
                edited.push(format!("{} has been edited since the run began", quoted(path)));
            }
            if folds.contains_key(path) {
                continue;
            }
            let blobs = match self.blobs(change) {
                // The command has just replaced or removed it.
                Err(_) if self.is_running => None,
                blobs => blobs.with_context(|| format!("cannot read {}", quoted(path)))?,
            };
            let is_shown = match blobs {
                Some([old, new]) if old != new => {
                    show(Patch { path, old: old.as_ref(), new: new.as_ref(), uses_sha256 })?;
                    !has_mode_beyond_git(change)
                }
                // A patch makes and removes folders along with the files in them.
                Some(_) if is_folder(change.before) != is_folder(change.after) => {
                    holders.contains(path)
                }
                _ => false,
            };
            unshown.extend((!is_shown).then_some(change));
        }
        let withheld = self.changes.withheld.iter().map(ToString::to_string).collect();
        let mut notes = [shortened(edited), shortened(withheld)].concat();
        if self.is_running {
            notes.push(format!(
                "stage {} is still running; these are its changes so far",
                self.stored.id
            ));
        }
        if !ignored.is_empty() {
            notes.push("to see the changes in an ignored folder, name it".into());
        }
        Ok(Rest { unshown: folded(unshown.into_iter()), ignored, notes })
    }

    /// `None` for git's own files, which git refuses to patch, and for huge ones.
    fn blobs(&self, change: &Change) -> std::io::Result<Option<[Option<Blob>; 2]>> {
        let path = &change.path;
        let sizes = [self.workspace.stat(path)?, self.upper.stat(path)?];
        if within_git(path).is_some() || sizes.iter().flatten().any(|one| one.size > LARGEST_SHOWN)
        {
            return Ok(None);
        }
        match blob(&self.workspace, path, self.workspace.node(path)?) {
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => Ok(None),
            old => Ok(Some([old?, blob(&self.upper, path, change.after)?])),
        }
    }
}

/// Folders are not counted, as they are not in a patch.
fn ignored_line(folder: &Path, inside: &[&Change]) -> String {
    let is_file = |node: Option<Node>| node.is_some() && !is_folder(node);
    let files = inside.iter().filter(|change| is_file(change.before) || is_file(change.after));
    let mut counts = Vec::new();
    for word in ["added", "modified", "deleted"] {
        if let count @ 1.. = files.clone().filter(|change| verb(change) == word).count() {
            counts.push(format!("{} {word}", counted(count, "file")));
        }
    }
    let counts = if counts.is_empty() { "only folders".into() } else { counts.join(", ") };
    format!("{}/, which git ignores: {counts}", quoted(folder))
}

fn blob(tree: &Tree, path: &Path, node: Option<Node>) -> std::io::Result<Option<Blob>> {
    Ok(match node {
        Some(Node { kind: Kind::Link, .. }) => {
            Some(Blob { mode: GIT_LINK, bytes: tree.link_target(path)? })
        }
        Some(Node { kind: Kind::File, mode }) => {
            let mode = if mode & 0o100 == 0 { 0o100644 } else { 0o100755 };
            Some(Blob { mode, bytes: content::read(tree, path, LARGEST_SHOWN)? })
        }
        _ => None,
    })
}

/// git records only whether a file can be run. A reviewer must hear of set-user-ID and the like.
fn has_mode_beyond_git(change: &Change) -> bool {
    match (change.before, change.after) {
        (Some(old), Some(new)) if old.kind == new.kind => (old.mode ^ new.mode) & !0o111 != 0,
        (_, new) => new.is_some_and(|new| new.mode > 0o777),
    }
}
