//! A finished stage, opened beside its workspace.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::change::{Change, Changes, Kind, is_folder, quoted};
use super::content::{fingerprint, is_stamp};
use super::fault::Fault;
use super::git_config;
use super::journal::Journal;
use super::store::{Header, Stored};
use super::swap::Step;
use super::tree::Tree;

pub struct Review {
    pub(super) stored: Stored,
    pub(super) changes: Changes,
    pub(super) journal: Journal,
    pub(super) workspace: Tree,
    pub(super) upper: Tree,
    /// What `apply` replaced, each under its change's number.
    pub(super) kept: Tree,
    pub(super) root: PathBuf,
    pub(super) locks: Vec<File>,
    /// Its run goes on, so its files may change at any moment.
    pub(super) is_running: bool,
}

pub fn open_tree(path: &Path) -> Result<Tree> {
    Tree::open(path).with_context(|| format!("cannot open {}", path.display()))
}

impl Review {
    pub fn to_read(stored: Stored) -> Result<Self> {
        let lock = match stored.is_listed() {
            true => stored.lock_with(File::try_lock_shared),
            false => stored.lock(),
        };
        #[cfg(target_os = "linux")]
        if lock.as_ref().is_err_and(|error| matches!(error.downcast_ref(), Some(Fault::InUse(_))))
            && stored.is_running()
            && let header = stored.header()?
            && header.protected.is_some()
        {
            let changes = stored.list_so_far(&header)?;
            let review = Self::with(stored, header, changes, Vec::new())?;
            return Ok(Self { is_running: true, ..review });
        }
        Self::open(stored, vec![lock?])
    }

    /// It waits for any other `apply` or `undo` to end, so that each sees all of the other's work.
    pub fn to_write(stored: Stored, on_wait: impl FnOnce()) -> Result<Self> {
        let locks = vec![stored.wait_for_turn(on_wait)?, stored.lock()?];
        Self::open(stored, locks)?.upgraded()
    }

    pub(super) fn open(stored: Stored, locks: Vec<File>) -> Result<Self> {
        let header = stored.header()?;
        let changes = match stored.changes()? {
            Some(changes) => changes,
            #[cfg(target_os = "linux")]
            None => stored.list_again(&header)?,
            #[cfg(not(target_os = "linux"))]
            None => bail!(
                "stage {0} did not arrive whole; `sbx changes discard {0}` removes it",
                stored.id
            ),
        };
        Self::with(stored, header, changes, locks)
    }

    fn with(stored: Stored, header: Header, changes: Changes, locks: Vec<File>) -> Result<Self> {
        let (workspace, upper) = (header.open_workspace()?, open_tree(&stored.upper())?);
        let (root, journal) = (header.workspace, stored.journal()?);
        crate::host::create_private(&stored.kept())
            .with_context(|| format!("cannot create {}", stored.kept().display()))?;
        let kept = open_tree(&stored.kept())?;
        let mut review = Self {
            stored,
            changes,
            journal,
            workspace,
            upper,
            kept,
            root,
            locks,
            is_running: false,
        };
        review.add_digests()?;
        Ok(review)
    }

    /// Format 1 has none for the staged files, nor for large files of the workspace.
    fn add_digests(&mut self) -> Result<()> {
        for change in self.changes.all.iter_mut().filter(|change| change.digest.is_none()) {
            let path = &change.path;
            let digest = |tree: &Tree| -> Result<Option<(String, u64)>> {
                let of = |stat| Ok((fingerprint(tree, path, &stat)?, stat.size));
                (tree.stat(path).and_then(|stat| stat.map(of).transpose()))
                    .with_context(|| format!("cannot read {}", quoted(path)))
            };
            if change.fingerprint.as_deref().is_some_and(is_stamp)
                && change.old_version().is_at(&self.workspace, path)?
            {
                change.fingerprint = digest(&self.workspace)?.map(|(digest, _)| digest);
            }
            let (digest, size) = digest(&self.upper)?.unwrap_or_default();
            (change.digest, change.size) = (Some(digest), size);
        }
        Ok(())
    }

    /// An sbx of format 1 would take an applied stage for a new one, so it must no longer read it.
    pub(super) fn upgraded(self) -> Result<Self> {
        let header = self.stored.header()?;
        if header.is_outdated() {
            self.stored.save(&self.changes)?;
            self.stored.save_header(&Header { version: super::store::VERSION, ..header })?;
        }
        Ok(self)
    }

    pub(super) fn steps(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<Step<'_>> {
        let all = self.changes.all.iter().enumerate().map(|(index, change)| Step { index, change });
        all.filter(|step| !step.change.is_passage() && is_wanted(step.index)).collect()
    }

    /// The `steps` at or under the absolute `paths`, or all, with the folders that those need.
    pub(super) fn choose<'a>(
        &self,
        mut steps: Vec<Step<'a>>,
        paths: &[PathBuf],
    ) -> Result<Vec<Step<'a>>> {
        let paths = paths.iter().map(|path| self.locate(path)).collect::<Result<Vec<_>>>()?;
        steps.retain(|Step { change, .. }| {
            let concerns = |path: &PathBuf| {
                change.path.starts_with(path)
                    || is_folder(change.after) && path.starts_with(&change.path)
            };
            paths.is_empty() || paths.iter().any(concerns)
        });
        Ok(steps)
    }

    fn locate(&self, absolute: &Path) -> Result<PathBuf> {
        let path = &super::locate::locate(absolute, &self.root)?;
        if self.changes.visible().any(|change| change.path.starts_with(path)) {
            return Ok(path.into());
        }
        let configs = git_config::foresee(&self.stored.extras(), &self.root).changes;
        ensure!(
            configs.iter().all(|config| config.path != self.root.join(path)),
            "{} changes with the last of the stage's files, and not alone; name no path",
            quoted(path)
        );
        match self.changes.withholding(path) {
            Some(one) => bail!("{} is withheld: {}", quoted(&one.path), one.reason),
            None => bail!(
                "stage {} has no change at {}; `sbx changes diff --stat` lists them",
                self.stored.id,
                quoted(path)
            ),
        }
    }

    /// Refuses a stage whose files are not as its run left them.
    pub(super) fn verify(&self, steps: &[Step]) -> Result<()> {
        let is_whole = |change: &Change| -> std::io::Result<bool> {
            let Some(node) = change.after.filter(|node| node.kind != Kind::Folder) else {
                return Ok(true);
            };
            // The survey may have changed the mode, to read it.
            let Some(stat) = self.upper.stat(&change.path)? else { return Ok(false) };
            Ok((stat.node.kind, stat.size) == (node.kind, change.size)
                && Some(change.new_version().fingerprint_of(&self.upper, &change.path, &stat)?)
                    == change.digest)
        };
        for Step { change, .. } in steps {
            let (id, path) = (&self.stored.id, || quoted(&change.path));
            ensure!(
                is_whole(change)
                    .with_context(|| format!("cannot read {} in stage {id}", path()))?,
                Fault::Damaged(format!(
                    "stage {id} is damaged: its copy of {} is not as the run left it\n\
                     run the command again, or name the other paths to apply those",
                    path()
                ))
            );
        }
        Ok(())
    }
}
