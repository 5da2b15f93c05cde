//! What a policy means for a workspace's checkpoints, and the way back to one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::changes::files::Protected;
use crate::checkpoints::{
    self, Coverage, GitPlace, History, Listed, Recorder, Rewind, Rewound, Run, Target,
};
use crate::host::{Place, decode_lossy, is_in_sandbox, read_bytes};
use crate::plan::Plan;
use crate::plan::view::Kind;
use crate::policy::{Access, Agent, Origin, PathSpec, Policy, SecretSource, Sourced};

const LARGEST_EXCLUDES: u64 = 1 << 20;

/// The rules by which a run hid files, as its checkpoints keep them.
#[derive(Serialize, Deserialize)]
struct Hiding {
    paths: Vec<PathSpec>,
    agent: Option<Agent>,
}

impl Hiding {
    fn of(policy: &Policy, place: &Place) -> Self {
        let mut paths: Vec<_> = policy.filesystem.hide.iter().map(|it| it.value.clone()).collect();
        for secret in &policy.network.secrets {
            if let SecretSource::File(file) = &secret.value.source {
                paths.push(file.clone());
            }
        }
        let paths = paths.into_iter().map(|path| path.starting_at(&place.cwd)).collect();
        Self { paths, agent: policy.process.agent.as_ref().map(|agent| agent.value) }
    }
}

/// Takes the checkpoint before a command. `None` if the command can write nothing in the workspace.
pub fn begin_recording(
    policy: &Policy,
    place: &Place,
    command: String,
) -> Result<Option<Recorder>> {
    ensure!(
        !is_in_sandbox(),
        "inside a sandbox, commands could reach it; add --checkpoint to the outer run"
    );
    let plan = super::plan::plain(policy, place)?;
    let workspace = place.base();
    let overlaps = |(_, mount): (_, &crate::plan::view::Mount)| match &mount.kind {
        Kind::Write(source) => source.starts_with(workspace) || workspace.starts_with(source),
        _ => false,
    };
    if !plan.view.mounts().any(overlaps) {
        return Ok(None);
    }
    let git = git_place(&plan);
    let mut protected = plan.protected();
    // That is the file that points to git's folder, whose place the folder takes in a checkpoint.
    protected.retain(|path| git.is_none() || *path != workspace.join(".git"));
    let protected = protected.iter().filter_map(|path| recorded_as(path, workspace, git.as_ref()));
    let run = Run {
        workspace: workspace.into(),
        command,
        has_git: plan.repository.is_some(),
        protected: protected.map(Protected).collect(),
        git,
        hiding: serde_json::to_value(Hiding::of(policy, place))?,
    };
    let own = policy.hides_by_name().then(|| (policy.clone(), place.clone()));
    let look_again = own.map(|(policy, place)| -> Box<dyn Fn() -> _ + Send> {
        Box::new(move || Ok(coverage(&super::plan::plain(&policy, &place)?)))
    });
    Recorder::begin(&place.dirs, run, coverage(&plan), look_again).map(Some)
}

/// The plan has made sure that the folder is this work tree's, since a command can write `.git`.
fn git_place(plan: &Plan) -> Option<GitPlace> {
    let repository = plan.repository.as_ref()?;
    let own = repository.own.strip_prefix(&repository.common).ok()?.into();
    let is_elsewhere = !repository.common.starts_with(plan.place.base());
    is_elsewhere.then(|| GitPlace { common: repository.common.clone(), own })
}

/// What a checkpoint calls a path of the host.
fn recorded_as(path: &Path, workspace: &Path, git: Option<&GitPlace>) -> Option<PathBuf> {
    match path.strip_prefix(workspace) {
        Ok(inside) => Some(inside.into()),
        Err(_) => Some(Path::new(".git").join(path.strip_prefix(&git?.common).ok()?)),
    }
}

fn coverage(plan: &Plan) -> Coverage {
    let workspace = plan.place.base();
    let git = git_place(plan);
    let mut coverage = Coverage::default();
    for (at, mount) in plan.view.mounts() {
        if matches!(mount.kind, Kind::Hidden { .. } | Kind::Private) {
            coverage.hidden.extend(recorded_as(at, workspace, git.as_ref()).map(OsString::from));
        }
    }
    // The user's own file of patterns. One in the workspace is the command's to replace by a link.
    let usual = plan.place.dirs.settings.as_ref().map(|own| own.with_file_name("git/ignore"));
    let excludes = plan.git_settings.excludes.clone().or(usual);
    if let Some(file) = excludes.filter(|it| it.is_absolute() && !it.starts_with(workspace))
        && file.is_file()
        && let Ok(bytes) = read_bytes(&file, LARGEST_EXCLUDES)
    {
        coverage.excludes = decode_lossy(&bytes).to_string();
    }
    coverage
}

/// The workspace whose checkpoints are meant at `place`.
pub fn workspace(place: &Place) -> Result<Option<&Path>> {
    History::workspace_of(&place.dirs, &place.cwd)
}

/// The latest first, and the files of those that are damaged.
pub fn list(place: &Place) -> Result<(Vec<Listed>, Vec<PathBuf>)> {
    let Some(workspace) = workspace(place)? else { return Ok(Default::default()) };
    let history = History::open_whole(&place.dirs, workspace)?;
    Ok((checkpoints::list(&history)?, history.damaged().into()))
}

/// `paths` are absolute.
pub fn stage(place: &Place, target: &Target, paths: &[PathBuf]) -> Result<Rewound> {
    let workspace = workspace(place)?.ok_or_else(checkpoints::no_checkpoint)?;
    let history = History::open_whole(&place.dirs, workspace)?;
    let place = Place { workspace: Some(workspace.into()), ..place.clone() };
    let coverage = hidden_now(&history, &place).context("cannot tell which files are hidden")?;
    Rewind { dirs: &place.dirs, history: &history, target, paths, coverage: &coverage }.stage()
}

/// What the runs' rules would hide now, which a rewind leaves alone unless its checkpoint holds it.
fn hidden_now(history: &History, place: &Place) -> Result<Coverage> {
    let mut policy = Policy::default();
    policy.filesystem.workspace.value = Access::Write;
    // The user's git settings are read along with these.
    policy.filesystem.toolchains.value = true;
    for stored in history.hiding() {
        let Hiding { mut paths, agent } = Hiding::deserialize(stored)?;
        // A variable that was set for the run may not be set here.
        paths.retain(|path| path.locate(place, &|name| std::env::var_os(name)).is_ok());
        policy.filesystem.hide.extend(paths.into_iter().map(|it| Sourced::new(it, Origin::Unset)));
        if let Some(agent) = agent {
            policy.process.agent = Some(Sourced::new(agent, Origin::Unset));
        }
    }
    Ok(coverage(&super::plan::plain(&policy, place)?))
}
