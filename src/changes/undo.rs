//! Takes an `apply` back: the same steps, the other way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::apply::{Outcome, indexes, listed};
use super::change::{Change, is_folder, quoted};
use super::content::is_stamp;
use super::fault::Fault;
use super::journal::{Doing, Indexes};
use super::review::Review;
use super::standing::{self, Standing, those};
use super::summary::counted;
use super::swap::{Direction, Step, kept_name, tolerate};
use super::{git, git_config};

/// The changes turned round, and those whose old file is not kept as it was.
struct Reversed {
    changes: Vec<(usize, Change)>,
    missing: Indexes,
    damaged: Indexes,
}

/// git's objects stay as long as their repository does, as after `git reset`. A later commit or
/// branch may need one, and git shows that by no change to the file.
fn sparing_objects(mut steps: Vec<Step>) -> Vec<Step> {
    let removals = steps.iter().filter(|step| step.change.removes_folder());
    let removed: HashSet<&Path> = removals.map(|step| step.change.path.as_path()).collect();
    steps.retain(|Step { change, .. }| {
        let repository = git::owner_of_object(&change.path);
        change.after.is_some() || repository.is_none_or(|folder| removed.contains(folder))
    });
    steps
}

impl Review {
    /// Takes back the stage's last `apply`, at or under the absolute `paths`, or all of it. Those
    /// changes are then staged again.
    pub fn undo(self, paths: &[PathBuf]) -> Result<Outcome> {
        let (id, mut journal) = (&self.stored.id, self.journal.clone());
        ensure!(!journal.has_expired(), "stage {id} was applied more than seven days ago");
        let mut batch =
            journal.batches.pop().with_context(|| format!("stage {id} has not been applied"))?;
        let again = |error| anyhow!("{error:#}\nmend that, and run `sbx changes undo {id}` again");
        let made = self.steps(|index| batch.made.contains(&index));
        let mut notes = Vec::new();
        if journal.doing == Some(Doing::Apply) {
            let mut swapper = self.swapper(Direction::Apply);
            self.recover(&made, &mut swapper)?;
            notes = swapper.notes;
        }
        let Reversed { changes, missing, damaged } = self.reverse(&made)?;
        let all: Vec<_> =
            changes.iter().map(|(index, change)| Step { index: *index, change }).collect();
        let mut chosen = indexes(&self.choose(all.clone(), paths)?);
        let among = |indexes: &Indexes| -> Vec<Step> {
            all.iter().filter(|step| indexes.contains(&step.index)).copied().collect()
        };
        let mut swapper = self.swapper(Direction::Undo);
        match &journal.doing {
            Some(Doing::Undo(begun)) => {
                self.recover(&among(begun), &mut swapper)?;
                chosen.extend(begun);
            }
            // Nothing says which of these were reached, so none can be left as applied.
            Some(Doing::Apply) => chosen.clone_from(&batch.made),
            None => {}
        }
        let (steps, is_resumed) = (sparing_objects(among(&chosen)), journal.doing.is_some());
        let mut judged = standing::judge(&self.workspace, &steps, is_resumed)?;
        // After an interruption, a file that is not kept was never replaced, or is back already.
        judged.retain(|(step, _)| !(is_resumed && missing.contains(&step.index)));
        let [pending, edited] =
            [Standing::Pending, Standing::Edited].map(|one| those(&judged, one));
        if !is_resumed && !edited.is_empty() {
            return Ok(Outcome::refused(format!(
                "nothing was undone, because these have been edited since the apply:\n{}\n\
                 take those edits back, or name the other paths to undo those",
                listed(&edited)
            )));
        }
        let is_lost = |step: &&Step| missing.contains(&step.index) || damaged.contains(&step.index);
        if let Some(Step { index, change }) = pending.iter().find(is_lost) {
            anyhow::bail!(Fault::Damaged(format!(
                "stage {id} is damaged: {} is not the {} that apply replaced\n\
                 name the other paths to undo those",
                self.stored.kept().join(kept_name(*index)).display(),
                quoted(&change.path)
            )));
        }

        journal.batches.push(batch.clone());
        journal.doing = Some(Doing::Undo(chosen.clone()));
        self.stored.save_journal(&journal)?;
        self.open_folders(&steps).map_err(again)?;
        let mut left = self.carry_out(&pending, &mut swapper, "undo").map_err(again)?;
        left.extend(indexes(&edited));
        let undone = &chosen - &left;
        batch.made = &batch.made - &undone;
        let mut count = undone.len();
        let mut edited_keys = Vec::new();
        let mut is_config_unknown = false;
        // git's config changed with the last file, and goes back with the last.
        if batch.made.is_empty() {
            for change in batch.git_config.iter().rev() {
                let failed = || format!("cannot undo {}", quoted(&change.path));
                let edited = git_config::take_back(change, &self.root).with_context(failed);
                edited_keys.extend(edited.map_err(again)?);
            }
            let keys = git_config::describe(&batch.git_config, &self.root).len();
            count += keys.saturating_sub(edited_keys.len());
            is_config_unknown = batch.rank.is_none() && self.stored.has_git_config();
        }
        journal.batches.pop();
        journal.batches.extend((!batch.made.is_empty()).then_some(batch));
        (journal.doing, journal.is_spent) = (None, false);
        self.close_folders(&steps, |index| journal.is_applied(index)).map_err(again)?;
        for step in steps.iter().filter(|step| undone.contains(&step.index)) {
            self.forget(*step).context("cannot remove what the stage kept").map_err(again)?;
        }

        let mut lines = vec![format!("undid {} from {id}; staged again", counted(count, "change"))];
        lines.extend(notes.into_iter().chain(swapper.notes));
        if is_config_unknown {
            lines.push(
                "an earlier sbx applied it, so what it changed in git's config stays; \
                 see `git config --local -l`"
                    .into(),
            );
        }
        if !edited_keys.is_empty() {
            let keys = edited_keys.join("\n  ");
            lines.push(format!("these were changed since, and are as you left them:\n  {keys}"));
        }
        if !left.is_empty() {
            let left = listed(&among(&left));
            lines.push(format!("these were edited meanwhile, and are as you left them:\n{left}"));
        }
        let journal = Some(self.stored.draft_journal(&journal).map_err(again)?);
        let has_conflict = !left.is_empty() || !edited_keys.is_empty();
        Ok(Outcome { message: lines.join("\n"), has_conflict, journal, _locks: self.locks })
    }

    fn reverse(&self, made: &[Step]) -> Result<Reversed> {
        let (mut changes, mut missing, mut damaged) = (Vec::new(), Indexes::new(), Indexes::new());
        for &Step { index, change } in made {
            let (mut back, name) = (change.reversed(), kept_name(index));
            match change.takes_file().then(|| self.kept.stat(&name)).transpose()? {
                None => {}
                Some(None) => drop(missing.insert(index)),
                Some(Some(stat)) => {
                    let now = change.old_version().fingerprint_of(&self.kept, &name, &stat).ok();
                    // A file with other names may have been edited under one of those.
                    let may_differ = stat.names > 1 || back.digest.as_deref().is_some_and(is_stamp);
                    if now != back.digest && !may_differ {
                        damaged.insert(index);
                    } else if now.is_some() {
                        (back.after, back.digest) = (Some(stat.node), now);
                    }
                }
            }
            changes.push((index, back));
        }
        Ok(Reversed { changes, missing, damaged })
    }

    fn forget(&self, Step { index, change }: Step) -> std::io::Result<()> {
        if change.after.is_none() || is_folder(change.after) {
            return Ok(());
        }
        let name = kept_name(index);
        let (folder, name) = self.kept.parent(&name)?;
        let removed = rustix::fs::unlinkat(folder, name, rustix::fs::AtFlags::empty());
        tolerate(removed, rustix::io::Errno::NOENT)
    }
}
