//! What the CI runner says about the job, by its variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::host::Place;
use crate::profile::Variables;

/// The endings that GitHub's runner gives a step's script. For a shell that it does not know, none.
const SCRIPT_ENDINGS: [&str; 3] = ["sh", "py", "ps1"];

pub struct Runner {
    pub workspace: PathBuf,
    /// The real `RUNNER_TEMP`. Each runner of a machine has its own, and empties it between jobs.
    pub temp: Option<PathBuf>,
    /// The job's name in its pipeline. The jobs of a matrix share one.
    pub label: String,
}

pub fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(Variables::PROCESS.get(variable)?);
    path.is_absolute().then(|| path.components().collect())
}

impl Runner {
    pub fn from_env() -> Result<Self> {
        let workspace = match path_in("GITHUB_WORKSPACE").or_else(|| path_in("CI_PROJECT_DIR")) {
            Some(folder) => folder,
            None => Place::find(None)?.base().into(),
        };
        let workspace = workspace
            .canonicalize()
            .with_context(|| format!("cannot find the workspace {}", workspace.display()))?;
        let mut parts = vec![OsString::from("ci")];
        for name in ["GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB"] {
            parts.extend(Variables::PROCESS.get(name));
        }
        // On GitHub, a step may set GitLab's variable for a tool that reads it.
        if parts.len() == 1 {
            parts.extend(Variables::PROCESS.get("CI_JOB_ID"));
        }
        let label = parts.join("-".as_ref()).to_string_lossy().into_owned();
        Ok(Self { workspace, temp: path_in("RUNNER_TEMP"), label })
    }

    /// Whether actions/checkout has left its token in the temporary folder. It is only for a hint.
    pub fn keeps_a_login(&self) -> bool {
        let Some(Ok(entries)) = self.temp.as_ref().map(std::fs::read_dir) else { return false };
        entries
            .flatten()
            .any(|it| it.file_name().as_encoded_bytes().starts_with(b"git-credentials-"))
    }

    /// Where a job keeps the actions that it has fetched. A composite action's steps run files there.
    pub fn actions(&self) -> Option<PathBuf> {
        Some(self.temp.as_ref()?.with_file_name("_actions"))
    }
}

/// Where the runner writes each step's script. They stay there until the job ends.
pub fn script_folders() -> Vec<PathBuf> {
    path_in("RUNNER_TEMP").into_iter().chain(acts_folder()).collect()
}

/// Whether the runner would give a step's script this place and name.
pub fn is_step_script(path: &Path) -> bool {
    let is_in = |folder: Option<PathBuf>| folder.is_some_and(|it| path.parent() == Some(&it));
    let is_githubs = is_in(path_in("RUNNER_TEMP"))
        && path.file_stem().is_some_and(|stem| is_guid(stem.as_encoded_bytes()));
    (is_githubs || is_acts(path))
        && path.extension().is_none_or(|ending| SCRIPT_ENDINGS.iter().any(|it| ending == *it))
}

pub fn is_acts(script: &Path) -> bool {
    acts_folder().is_some_and(|folder| script.parent() == Some(&folder))
}

pub fn is_guid(name: &[u8]) -> bool {
    name.split(|byte| *byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12])
}

/// The runner then obeys `::set-env` and `::add-path` in whatever a step prints.
pub fn obeys_printed_variables() -> bool {
    let value = Variables::PROCESS.get("ACTIONS_ALLOW_UNSECURE_COMMANDS").unwrap_or_default();
    value.to_string_lossy().trim().eq_ignore_ascii_case("true")
}

/// act keeps the scripts beside the event, under the steps' numbers.
fn acts_folder() -> Option<PathBuf> {
    Variables::PROCESS.get("ACT")?;
    Some(path_in("GITHUB_EVENT_PATH")?.parent()?.into())
}
