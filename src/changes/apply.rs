//! Brings a stage's changes into the workspace, in steps that can each be repeated.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::change::{Change, Changes, Kind, Node, OWNER_ALL, is_folder, quoted};
use super::review::{Chosen, Review, Standing};
use super::summary::{counted, shortened};
use super::write::Writer;
use crate::output::progress::Progress;

impl Review {
    /// Applies the changes at or under the absolute `paths`, or all, and says what it did.
    ///
    /// Once all files are in place, `apply_extras` gets the extras folder and the workspace, and
    /// returns lines to show. After an interruption it is called again.
    pub fn apply(
        self,
        paths: &[PathBuf],
        apply_extras: impl FnOnce(&Path, &Path) -> Result<Vec<String>>,
    ) -> Result<String> {
        let chosen = self.choose(paths)?;
        self.refuse_edited(&chosen)?;
        let id = &self.stored.id;
        let left = self.carry_out(&chosen).map_err(|error| {
            anyhow::anyhow!("{error:#}\nstage {id} is kept; mend that and apply it again")
        })?;
        let applied = chosen.iter().filter(|(change, _)| !change.is_passage()).count();
        let mut lines = vec![format!("applied {} from {id}", counted(applied, "change"))];
        match left.visible().count() {
            0 => {
                lines.extend(apply_extras(&self.stored.extras(), &self.root)?);
                self.stored.remove()?;
            }
            count => {
                self.stored.save(&left)?;
                lines[0] += &format!("; {count} still staged");
            }
        }
        let withheld = left.withheld.iter().filter(|_| paths.is_empty());
        lines.extend(shortened(withheld.map(ToString::to_string).collect()));
        Ok(lines.join("\n"))
    }

    fn refuse_edited(&self, chosen: &Chosen) -> Result<()> {
        let edited = chosen.iter().filter(|(_, standing)| *standing == Standing::Edited);
        let lines: Vec<String> =
            edited.map(|(change, _)| format!("  {}", quoted(&change.path))).collect();
        ensure!(
            lines.is_empty(),
            "nothing was applied, because these have been edited since the run began:\n{}\n\
             name the other paths to apply those, or run the command again; \
             `sbx changes diff PATH | git apply` overwrites an edit",
            shortened(lines).join("\n")
        );
        Ok(())
    }

    /// Returns what is still staged.
    fn carry_out(&self, chosen: &Chosen) -> Result<Changes> {
        let failed = |change: &Change| format!("cannot apply {}", quoted(&change.path));
        for (change, _) in
            chosen.iter().filter(|(one, _)| is_folder(one.before) || is_folder(one.after))
        {
            self.open_folder(&change.path).with_context(|| failed(change))?;
        }
        let pending = chosen.iter().filter(|(_, standing)| *standing == Standing::Pending);
        let pending: Vec<&Change> = pending.map(|(change, _)| *change).collect();
        let mut writer = Writer::new(&self.workspace, &self.upper, &self.stored.id);
        let mut progress = Progress::new("applying");
        let total = 2 * pending.len() as u64;
        for (done, change) in (0..).zip(pending.iter().rev()) {
            writer.clear(change).with_context(|| failed(change))?;
            progress.update(done, total);
        }
        for (done, change) in (total / 2..).zip(&pending) {
            writer.place(change).with_context(|| failed(change))?;
            progress.update(done, total);
        }

        // Closing a folder may hide what it holds, so that is first recorded as applied.
        let chosen_paths: HashSet<&Path> =
            chosen.iter().map(|(one, _)| one.path.as_path()).collect();
        self.stored.save(&self.left_over(&chosen_paths, OWNER_ALL))?;
        for (change, _) in chosen.iter().rev() {
            if let Some(Node { kind: Kind::Folder, mode }) = change.after
                && mode & OWNER_ALL != OWNER_ALL
            {
                self.workspace.set_mode(&change.path, mode).with_context(|| failed(change))?;
            }
        }
        Ok(self.left_over(&chosen_paths, 0))
    }

    fn open_folder(&self, path: &Path) -> std::io::Result<()> {
        match self.workspace.node(path)? {
            Some(Node { kind: Kind::Folder, mode }) if mode & OWNER_ALL != OWNER_ALL => {
                self.workspace.set_mode(path, mode | OWNER_ALL)
            }
            _ => Ok(()),
        }
    }

    /// The list once `applied` is in place, with the `extra` mode bits still on its folders.
    fn left_over(&self, applied: &HashSet<&Path>, extra: u32) -> Changes {
        let rest = |change: &Change| match change.after {
            _ if !applied.contains(change.path.as_path()) => Some(change.clone()),
            Some(Node { kind: kind @ Kind::Folder, mode }) if mode & OWNER_ALL != OWNER_ALL => {
                let before = Some(Node { kind, mode: mode | extra });
                Some(Change { before, fingerprint: Some(String::new()), ..change.clone() })
            }
            _ => None,
        };
        let all = self.changes.all.iter().filter_map(rest).collect();
        Changes { all, withheld: self.changes.withheld.clone() }
    }
}
