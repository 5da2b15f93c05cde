//! A stage while its command runs.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::baseline::{Baseline, Taking};
use super::change::{Changes, Kind, Protected, quoted};
use super::review::{Review, open_tree};
use super::store::{Header, Stored};
use super::tree::Tree;
use super::{Summary, guard, later, survey};
use crate::host::Dirs;

pub struct Stage {
    stored: Stored,
    header: Header,
    upper: PathBuf,
    work: PathBuf,
    baseline: Taking,
    /// The header as it was, if this run goes on from an earlier one.
    earlier: Option<Header>,
    _lock: Vec<File>,
}

impl Stage {
    /// `workspace` is absolute and has its links resolved.
    pub fn create(dirs: &Dirs, workspace: &Path, command: &str) -> Result<Self> {
        let (stored, lock) = Stored::create(dirs, workspace, command)?;
        let prepare = || {
            let upper = stored.upper();
            fs::create_dir(stored.work())?;
            // The overlay's root shows the upper layer's owner and mode.
            let root = workspace.metadata()?;
            let _ = std::os::unix::fs::chown(&upper, Some(root.uid()), Some(root.gid()));
            fs::set_permissions(&upper, root.permissions())?;
            Self::begin(stored.clone(), stored.header()?, None, vec![lock])
        };
        prepare()
            .with_context(|| format!("cannot stage {}", workspace.display()))
            .inspect_err(|_| _ = stored.remove())
    }

    /// Opens the stage `id` for another run, whose changes join those that it has.
    pub fn resume(dirs: &Dirs, workspace: &Path, command: &str, id: &str) -> Result<Self> {
        let stored = Stored::to_go_on_from(dirs, workspace, id)?;
        let lock = stored.lock()?;
        stored.refuse_applied()?;
        // To go on from a run that was cut off is to accept what it left.
        stored.set_running(false)?;
        let review = Review::open(stored, vec![lock])?.upgraded()?;
        review.verify(&review.steps(|_| true))?;
        let Review { stored, changes, workspace, upper, locks, .. } = review;
        let earlier = stored.header()?;
        let command = format!("{}; {command}", earlier.command);
        let rank = Some(stored.next_rank());
        let header = Header { command, started: SystemTime::now(), rank, ..earlier.clone() };
        let failed = || format!("cannot go on from stage {id}");
        let changes = survey::refresh(&workspace, &upper, changes).with_context(failed)?;
        stored.reopen(&changes)?;
        survey::lock_again(&upper, &changes).with_context(failed)?;
        // One that came from a target has none.
        crate::host::create_private(&stored.work()).with_context(failed)?;
        Self::begin(stored, header, Some(earlier), locks)
    }

    fn begin(
        stored: Stored,
        header: Header,
        earlier: Option<Header>,
        _lock: Vec<File>,
    ) -> Result<Self> {
        stored.set_running(true)?;
        let baseline = Taking::start(open_tree(&header.workspace)?, header.started)?;
        let (upper, work) = (stored.upper(), stored.work());
        let stage = Self { stored, header, upper, work, baseline, earlier, _lock };
        crate::host::create_private(&stage.extras())?;
        Ok(stage)
    }

    pub fn upper(&self) -> &Path {
        &self.upper
    }

    pub fn work(&self) -> &Path {
        &self.work
    }

    /// A folder that lives and dies with the stage, and holds what earlier runs of it left there.
    /// A file `git-config` there that is not empty counts as a change.
    pub fn extras(&self) -> PathBuf {
        self.stored.extras()
    }

    /// Call it before [`protect`](Self::protect), which saves it.
    pub fn require_record(&mut self) {
        self.header.requires_record = true;
    }

    /// Call it before the sandbox is made, with the absolute paths that the run keeps read-only or
    /// hidden. Without that, a stage whose list cannot be saved cannot be listed later either.
    pub fn protect(&mut self, protected: &[PathBuf]) -> Result<()> {
        let upper = open_tree(&self.upper)?;
        let inside =
            protected.iter().filter_map(|path| path.strip_prefix(&self.header.workspace).ok());
        for path in inside.flat_map(Path::ancestors).filter(|_| self.earlier.is_some()) {
            // The backend would follow it, and put its mount elsewhere.
            ensure!(
                upper.node(path)?.is_none_or(|node| node.kind != Kind::Link),
                "cannot go on from stage {}: it makes {} a link, and this run protects a path there",
                self.stored.id,
                quoted(path)
            );
        }
        self.add_protected(protected);
        self.stored.save_header(&self.header)
    }

    fn add_protected(&mut self, protected: &[PathBuf]) {
        let Header { workspace, protected: known, .. } = &mut self.header;
        let inside = protected.iter().filter_map(|path| path.strip_prefix(&workspace).ok());
        known.get_or_insert_default().extend(inside.map(|path| Protected(path.into())));
    }

    /// Call it once the sandbox is gone. `None` when nothing changed, and the stage is then removed.
    pub fn finish(mut self, protected: &[PathBuf]) -> Result<Option<Summary>> {
        let known = self.header.protected.clone();
        self.add_protected(protected);
        let Self { stored, header, baseline, .. } = self;
        let save = || {
            stored.set_running(false)?;
            if header.protected != known {
                stored.save_header(&header)?;
            }
            let baseline = baseline.finish().unwrap_or_else(|| Baseline::by_time(header.started));
            stored.list(&header, &baseline)
        };
        let changes = save().map_err(|error| {
            anyhow!(
                "{error:#}\nwhat the command wrote is safe in {}; \
                 mend that, and `sbx changes diff {}` reads it again",
                self.upper.display(),
                stored.id
            )
        })?;
        if changes.is_empty() && !stored.has_git_config() {
            return stored.remove().map(|()| None);
        }
        Ok(Some(stored.summary_of_staged(&changes, &header.workspace)))
    }

    /// For a run that is not to be kept, or did not start. The work of earlier runs stays.
    /// Whatever cannot be removed stays for `sbx changes discard`.
    pub fn discard(mut self) {
        match self.earlier.take() {
            Some(earlier) => {
                self.header.command = earlier.command;
                let _ = self.stored.save_header(&self.header);
                let _ = self.finish(&[]);
            }
            None => drop(self.stored.remove()),
        }
    }
}

/// Strikes out what may never be applied, and notes what will run later.
fn judge(found: Changes, header: &Header, trees: [&Tree; 2]) -> Changes {
    let protected = header.protected.iter().flatten().map(|path| path.0.as_path());
    let mut changes = guard::withhold(found, &protected.collect::<Vec<_>>());
    changes.runs_later = later::in_stage(&header.workspace, trees, &changes);
    changes
}

impl Stored {
    /// Lists what the upper layer changes, and saves that unless it is nothing.
    fn list(&self, header: &Header, baseline: &Baseline) -> Result<Changes> {
        let (workspace, upper) = (open_tree(&header.workspace)?, open_tree(&self.upper())?);
        let found = survey::survey(&workspace, &upper, baseline, &self.earlier_changes()?);
        let changes = judge(found, header, [&workspace, &upper]);
        if !changes.is_empty() || self.has_git_config() {
            // The next survey must find the true modes.
            self.save(&changes).inspect_err(|_| _ = survey::lock_again(&upper, &changes))?;
        }
        Ok(changes)
    }

    /// What a run that goes on has changed so far. Nothing is saved.
    pub(super) fn list_so_far(&self, header: &Header) -> Result<Changes> {
        let (workspace, upper) = (open_tree(&header.workspace)?, open_tree(&self.upper())?);
        let baseline = Baseline::by_time(header.started);
        let found = survey::glance(&workspace, &upper, &baseline, &self.earlier_changes()?);
        Ok(judge(found, header, [&workspace, &upper]))
    }

    /// For a stage whose run ended, but whose list was not saved. The caller holds the lock.
    pub(super) fn list_again(&self, header: &Header) -> Result<Changes> {
        let (id, upper) = (&self.id, self.upper());
        if self.is_running() || header.protected.is_none() {
            let go_on = format!("`sbx run --stage --onto {id} -- true` takes it up as it is, and ");
            bail!(
                "the run of stage {id} was cut off; what it wrote is in {}\n\
                 {}`sbx changes discard {id}` removes it",
                upper.display(),
                if header.protected.is_some() { &go_on } else { "" }
            );
        }
        let changes = self.list(header, &Baseline::by_time(header.started))?;
        self.save(&changes).map(|()| changes)
    }
}
