//! Brings a stage's changes into the workspace, and keeps what they replace.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};

use super::change::quoted;
use super::git_config;
use super::journal::{Batch, Doing, Indexes, Journal};
use super::review::Review;
use super::standing::{self, Standing, those};
use super::store::{Draft, Stored};
use super::summary::{counted, shortened};
use super::swap::{Direction, Step, kept_name};

/// An `apply` or `undo` that counts as interrupted until it is closed.
///
/// Close it last, after the log and the message: until then, the same command finds the same stage.
#[must_use]
pub struct Outcome {
    pub message: String,
    /// Some paths had been edited, and were left as they are.
    pub has_conflict: bool,
    /// The journal as it is afterwards.
    pub(super) journal: Option<Draft>,
    pub(super) _locks: Vec<File>,
}

impl Outcome {
    pub fn close(self) -> Result<()> {
        self.journal.map_or(Ok(()), Draft::put_in_place)
    }

    pub(super) fn refused(message: String) -> Self {
        Self { message, has_conflict: true, journal: None, _locks: Vec::new() }
    }
}

pub fn indexes(steps: &[Step]) -> Indexes {
    steps.iter().map(|step| step.index).collect()
}

pub fn listed(steps: &[Step]) -> String {
    shortened(steps.iter().map(|step| format!("  {}", quoted(&step.change.path))).collect())
        .join("\n")
}

impl Review {
    /// Applies the changes at or under the absolute `paths`, or all.
    ///
    /// Once all files are in place, `apply_extras` gets the extras folder and the workspace, and
    /// returns lines to show. After an interruption it is called again.
    pub fn apply(
        self,
        paths: &[PathBuf],
        apply_extras: impl FnOnce(&Path, &Path) -> Result<Vec<String>>,
    ) -> Result<Outcome> {
        let (id, mut journal) = (&self.stored.id, self.journal.clone());
        let is_resumed = journal.doing.is_some();
        ensure!(
            !matches!(journal.doing, Some(Doing::Undo(_))),
            "the undo of stage {id} was interrupted; finish it with `sbx changes undo {id}`"
        );
        ensure!(
            is_resumed || !journal.is_spent,
            "stage {id} has been applied; `sbx changes undo {id}` takes that back"
        );
        let again = |error| anyhow!("{error:#}\nstage {id} is kept; mend that and apply it again");
        let mut batch = (journal.batches.pop_if(|_| is_resumed)).unwrap_or_else(|| Batch {
            time: SystemTime::now(),
            rank: Some(self.stored.next_rank()),
            made: [].into(),
            found: [].into(),
            git_config: Vec::new(),
        });
        let mut swapper = self.swapper(Direction::Apply);
        self.recover(&self.steps(|index| batch.made.contains(&index)), &mut swapper)?;
        let chosen =
            indexes(&self.choose(self.steps(|index| self.journal.is_staged(index)), paths)?);
        let steps = self.steps(|index| chosen.contains(&index) || batch.made.contains(&index));
        let judged = standing::judge(&self.workspace, &steps, is_resumed)?;
        let [pending, done, edited] =
            [Standing::Pending, Standing::Done, Standing::Edited].map(|one| those(&judged, one));
        if !is_resumed && !edited.is_empty() {
            return Ok(Outcome::refused(format!(
                "nothing was applied, because these have been edited since the run began:\n{}\n{CURE}",
                listed(&edited)
            )));
        }
        self.verify(&pending)?;

        batch.found.extend(indexes(&done).difference(&batch.made));
        batch.made.extend(indexes(&pending));
        journal.batches.push(batch.clone());
        journal.doing = Some(Doing::Apply);
        self.stored.save_journal(&journal)?;
        self.open_folders(&steps).map_err(again)?;
        let mut left = self.carry_out(&pending, &mut swapper, "apply").map_err(again)?;
        // One whose old file is kept was applied before the interruption, and edited after it.
        for step in &edited {
            if self.kept.stat(&kept_name(step.index))?.is_none() {
                left.insert(step.index);
            }
        }
        let tried = indexes(&steps);
        // git's config is merged with the last file, and `undo` must know of it before that.
        let is_left_out = |index| self.journal.is_staged(index) && !tried.contains(&index);
        if left.is_empty() && self.steps(is_left_out).is_empty() {
            let mut foreseen = git_config::foresee(&self.stored.extras(), &self.root).changes;
            // An attempt that was interrupted may have noted them already.
            foreseen.retain(|change| !batch.git_config.contains(change));
            if !foreseen.is_empty() {
                batch.git_config.extend(foreseen);
                journal.batches.pop();
                journal.batches.push(batch.clone());
                self.stored.save_journal(&journal).map_err(again)?;
            }
        }
        batch.made.retain(|index| !left.contains(index));
        let keys = git_config::describe(&batch.git_config, &self.root).len();
        let applied = batch.made.len() + batch.found.len() + keys;
        journal.batches.pop();
        journal.doing = None;
        journal.batches.extend((applied > 0 || left.is_empty()).then_some(batch));
        self.close_folders(&steps, |index| journal.is_applied(index)).map_err(again)?;

        let mut lines = vec![format!("applied {} from {id}", counted(applied, "change"))];
        let staged = self.steps(|index| journal.is_staged(index)).len();
        journal.is_spent = staged == 0;
        match staged {
            0 => lines.extend(apply_extras(&self.stored.extras(), &self.root).map_err(again)?),
            count => lines[0] += &format!("; {count} still staged"),
        }
        let withheld = self.changes.withheld.iter().filter(|_| paths.is_empty());
        lines.extend(shortened(withheld.map(ToString::to_string).collect()));
        lines.append(&mut swapper.notes);
        if !left.is_empty() {
            let left = listed(&self.steps(|index| left.contains(&index)));
            lines.push(format!(
                "these were edited meanwhile, and are as you left them:\n{left}\n\
                 `sbx changes undo {id}` takes the others back"
            ));
        }
        let journal = Some(self.stored.draft_journal(&journal).map_err(again)?);
        let (message, has_conflict) = (lines.join("\n"), !left.is_empty());
        Ok(Outcome { message, has_conflict, journal, _locks: self.locks })
    }
}

const CURE: &str = "name the other paths to apply those, or run the command again; \
                    `sbx changes diff PATH | git apply` overwrites an edit";

impl Stored {
    /// Throws away what is still staged. What has been applied can still be undone.
    pub fn discard(self) -> Result<()> {
        let lock = self.lock()?;
        let is_in_part = |journal: Journal| {
            journal.doing.is_some() || !journal.is_spent && !journal.batches.is_empty()
        };
        let has_workspace = self.header().is_ok_and(|header| header.workspace.exists());
        if !(has_workspace && self.journal().is_ok_and(is_in_part)) {
            return self.remove();
        }
        let review = Review::open(self, vec![lock])?;
        let (id, mut journal) = (&review.stored.id, review.journal.clone());
        ensure!(
            journal.doing.is_none(),
            "stage {id} is half applied; first `sbx changes apply {id}` or `sbx changes undo {id}`"
        );
        journal.dropped.extend(indexes(&review.steps(|index| review.journal.is_staged(index))));
        journal.is_spent = true;
        review.stored.empty_extras()?;
        review.stored.save_journal(&journal)
    }
}
