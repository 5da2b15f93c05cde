//! The files that make git, Mercurial or Jujutsu run a program, outside the sandbox and later.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::additions::Additions;
use super::git_programs::{
    Configs, GIT, UNKNOWN, keep_dot_git, keep_named_programs, keep_with_submodules,
};
use super::inputs::Inputs;
use super::protector::{Found, Locked, Protector};
use super::repository::{self, Repository};
use super::{git_files, other_repositories};
use crate::git::variables;
use crate::notice::Notice;
use crate::plan::view::Exception;
use crate::plan::{Cause, Reason};

const OTHER: Cause = Cause::own(Reason::VersionControl, "the repository's config is read-only");

/// Each tool's folder, and its files that can name a program or another config.
const OTHER_TOOLS: &[(&str, &[&str])] = &[
    (".hg", &["hgrc", "hgrc-not-shared", "sharedpath"]),
    (
        ".jj",
        &["repo/config.toml", "repo/config-id", "workspace-config.toml", "workspace-config-id"],
    ),
];

#[derive(Default)]
pub struct Checkout {
    pub repository: Option<Repository>,
    /// The repository's folder, if that lies outside the workspace. A command can write there too.
    pub outside: Option<PathBuf>,
    /// Those of every repository that is protected.
    pub git_configs: Configs,
    pub added: Additions,
}

pub fn protect(inputs: &Inputs) -> Result<Checkout> {
    let Some(workspace) = &inputs.place.workspace else { return Ok(Checkout::default()) };
    let mut protector = Protector::new(inputs);
    let repository = match repository::find(&mut protector, workspace) {
        Ok(found) => found.filter(|found| !inputs.home.starts_with(&found.common)),
        Err(error) => {
            cover_everything(&mut protector, error)?;
            return Ok(Checkout { added: protector.added, ..Checkout::default() });
        }
    };
    let common = repository.as_ref().map(|found| found.common.clone());
    let outside = common.filter(|common| !common.starts_with(workspace));

    let inputs = inputs.clone().with_writable(outside.clone());
    let mut protector = Protector { inputs: &inputs, added: protector.added };
    let mut git_configs = Vec::new();
    if let Err(error) = keep_all(&mut protector, workspace, repository.as_ref(), &mut git_configs) {
        cover_everything(&mut protector, error)?;
    }
    Ok(Checkout { repository, outside, git_configs, added: protector.added })
}

/// A locked file could make a hook of any other file, so nothing stays writable. Any other error
/// refuses the run.
fn cover_everything(protector: &mut Protector, error: anyhow::Error) -> Result<()> {
    let Some(Locked(locked)) = error.downcast_ref() else { return Err(error) };
    for path in &protector.inputs.writable {
        let cover = Exception { path: path.clone(), folder: true, cause: UNKNOWN, yields: false };
        protector.added.rules.read_only.push(cover);
    }
    protector.added.notices.push(Notice::HooksUnknown(locked.clone()));
    Ok(())
}

fn keep_all(
    protector: &mut Protector,
    workspace: &Path,
    repository: Option<&Repository>,
    configs: &mut Configs,
) -> Result<()> {
    let inputs = protector.inputs;
    let system = inputs.variables.path("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".as_ref());
    let mut paths = [vec![system.into()], git_files::of_the_user(inputs)].concat();
    let of_variables = variables::config(|name| inputs.variables.get(name));
    for (_, entry) in of_variables.entries().filter(|(section, entry)| section.includes(entry)) {
        paths.extend(git_files::expand_path(inputs, entry.text(), &inputs.place.cwd)?);
    }
    let mut shared = git_files::read(protector, paths)?;
    shared.config.sections.extend(of_variables.sections);
    for path in &shared.paths {
        keep_if_in_workspace(protector, path, workspace)?;
    }
    keep_dot_git(protector, workspace)?;
    if let Some(repository) = repository {
        keep_with_submodules(protector, repository, Some(workspace), &shared, configs)?;
    } else {
        // The hooks of all the user's repositories may lie here.
        keep_named_programs(protector, &shared.config, None)?;
    }
    other_repositories::keep(protector, workspace, repository, &shared, configs)?;
    for (folder, files) in OTHER_TOOLS {
        let folder = workspace.join(folder);
        if protector.existing(&folder)?.is_some() {
            for file in *files {
                protector.keep(&folder.join(file), OTHER)?;
            }
        }
    }
    Ok(())
}

/// Elsewhere, a command can write the user's settings only if the user granted that.
fn keep_if_in_workspace(protector: &mut Protector, path: &Path, workspace: &Path) -> Result<()> {
    let (Found::Path(found) | Found::Locked(found)) = protector.find(path)? else { return Ok(()) };
    let mut steps = found.links.iter().map(|(link, _)| link).chain([&found.path]);
    if steps.any(|step| step.starts_with(workspace)) {
        protector.keep(path, GIT)?;
    }
    Ok(())
}
