//! Finds a sandbox's private folders, has what is in them kept, and says so.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags};
use serde_json::{Value, json};

use crate::host::look::unless_absent;
use crate::leftovers::{Collected, Folder, Occasion, Sorter};
use crate::plan::view::{Kind, Mount, rebase};
use crate::plan::{Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::supervisor::Sandbox;
use crate::{leftovers, report};

/// What the commands of a named sandbox have been told of its leftovers.
#[derive(Default)]
pub struct Told {
    paths: BTreeSet<PathBuf>,
    /// The free inodes of each private folder, when they were last walked.
    free: Vec<Option<u64>>,
}

/// The report's `leftovers`, and what there is to say.
type Leftovers = (Option<Value>, Vec<String>);

/// Keeps all of them, once no command is left.
pub fn keep_all(sandbox: &Sandbox, plan: &Plan, words: &[OsString]) -> Leftovers {
    let (sorter, started) = (sorter(plan, words), sandbox.started());
    let occasion = Occasion { words, sorter, started, told: None };
    describe(&keep(sandbox, plan, private_folders(sandbox, plan), &occasion), plan)
}

impl Told {
    /// Keeps the work that one command left, in case the sandbox never gets to stop.
    pub fn keep_new(
        &mut self,
        sandbox: &Sandbox,
        plan: &Plan,
        words: &[OsString],
        started: SystemTime,
    ) -> Leftovers {
        let (folders, sorter) = (private_folders(sandbox, plan), sorter(plan, words));
        let free_in = |folder: &OwnedFd| Some(rustix::fs::fstatfs(folder).ok()?.f_ffree);
        let free: Vec<_> =
            folders.iter().map(|(_, one)| free_in(one.as_ref().ok()?.as_ref()?)).collect();
        // No file has come or gone, which is so for most commands.
        if std::mem::replace(&mut self.free, free) == self.free && !sorter.moves() {
            return (None, Vec::new());
        }
        let occasion = Occasion { words, sorter, started, told: Some(&self.paths) };
        let collected = keep(sandbox, plan, folders, &occasion);
        self.paths.extend(
            collected.paths.iter().chain(collected.lost.iter().map(|(path, _)| path)).cloned(),
        );
        describe(&collected, plan)
    }
}

fn sorter<'a>(plan: &'a Plan, words: &'a [OsString]) -> Sorter<'a> {
    Sorter::new(&plan.home, plan.place.workspace.as_deref(), words)
}

fn keep(sandbox: &Sandbox, plan: &Plan, private: Opened, occasion: &Occasion) -> Collected {
    if !plan.policy.filesystem.leftovers.value {
        return Collected::default();
    }
    let (mut folders, mut unopened) = (Vec::new(), Vec::new());
    for (at, opened) in private {
        match opened {
            Ok(open) => folders.extend(open.map(|open| Folder { at, open, target: None })),
            Err(error) => unopened.push((at, error.to_string())),
        }
    }
    let targets = occasion.sorter.unkept_targets().into_iter();
    folders.extend(targets.filter_map(|target| folder_of(sandbox.inside()?, plan, target)));
    let mut collected = leftovers::keep(plan, &folders, occasion);
    collected.lost.extend(unopened);
    collected
}

fn describe(collected: &Collected, plan: &Plan) -> Leftovers {
    let paths: Vec<_> = collected.paths.iter().map(|path| path.to_string_lossy()).collect();
    let summary = (collected.run.as_ref()).map(
        |run| json!({ "id": run.id, "paths": paths, "files": collected.files, "bytes": run.bytes }),
    );
    (summary, report::leftovers::lines(collected, &plan.home))
}

/// The folder that is `target` or holds it, unless it is one of the host's own.
fn folder_of(inside: &Inside, plan: &Plan, target: PathBuf) -> Option<Folder> {
    let (at, open) = target.ancestors().take(2).find_map(|at| {
        let real = match plan.view.governing(at)? {
            (link, Mount { kind: Kind::Link(to), .. }) => rebase(at, link, to)?,
            _ => at.into(),
        };
        let is_own = |mount: &Mount| matches!(mount.cause.reason, Reason::Private | Reason::Cache);
        plan.view.governing(&real).filter(|(_, mount)| is_own(mount))?;
        Some((at.into(), inside.open(&real, OFlags::PATH | OFlags::DIRECTORY).ok()?))
    })?;
    Some(Folder { at, open, target: Some(target) })
}

type Opened = Vec<(PathBuf, std::io::Result<Option<OwnedFd>>)>;

fn private_folders(sandbox: &Sandbox, plan: &Plan) -> Opened {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Some(inside) = sandbox.inside() else {
        let open = |folder| {
            unless_absent(rustix::fs::open(folder, flags, Mode::empty()).map_err(Into::into))
        };
        return sandbox.stand_ins().map(|(at, folder)| (at.into(), open(folder))).collect();
    };
    let own = plan.view.mounts().filter(|(at, mount)| {
        mount.kind == Kind::Private
            && mount.cause.reason == Reason::Private
            && *at != Path::new("/run")
    });
    own.map(|(at, _)| (at.into(), unless_absent(inside.open(at, flags)))).collect()
}
