//! Listing and stopping named sandboxes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::error::{Error, ErrorKind, classify, place_of};
use super::sandbox::Sandbox;
use crate::host::{Dirs, Place};
use crate::policy::units::parse_name;
use crate::service::run::named::{self, Name, Status};

/// A named sandbox that runs. [`Builder::join`](crate::Builder::join) starts or enters one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Named {
    /// It is unique within its workspace.
    pub name: String,
    /// The workspace that it belongs to.
    pub workspace: PathBuf,
    /// The name of the profile that it was started with.
    pub profile: String,
    /// When its first command came.
    pub started: SystemTime,
    /// How many processes its commands have running.
    pub processes: usize,
    /// What those hold, in bytes.
    pub memory: u64,
}

/// What came of stopping a named sandbox.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stopped {
    /// Stopping one that does not run is no failure.
    pub was_running: bool,
    /// Its last lines, which say what was staged or kept.
    pub notices: Vec<String>,
}

impl Named {
    /// Those of every workspace, the oldest first.
    pub fn list() -> Result<Vec<Self>, Error> {
        let mut all = Vec::new();
        for name in Name::all(&Dirs::from_env()).map_err(classify)? {
            if let Some(Status { about, processes, memory }) = name.status().map_err(classify)? {
                all.push(Self {
                    name: about.name,
                    workspace: about.workspace.into(),
                    profile: about.profile,
                    started: SystemTime::UNIX_EPOCH + Duration::from_secs(about.started),
                    processes,
                    memory,
                });
            }
        }
        all.sort_by_key(|one| one.started);
        Ok(all)
    }

    /// Ends the sandbox `name` of the workspace that holds `folder`, and waits until its stage and
    /// its leftovers are saved. It needs no profile.
    pub fn stop(folder: impl AsRef<Path>, name: &str) -> Result<Stopped, Error> {
        let name = parse_name(name).map_err(|cause| ErrorKind::Setting.because(cause))?;
        stop_at(&name, &place_of(folder.as_ref())?)
    }

    /// Ends those of every workspace. One that fails does not spare the others.
    pub fn stop_all() -> Result<Vec<Result<Stopped, Error>>, Error> {
        Ok(Name::all(&Dirs::from_env()).map_err(classify)?.iter().map(stop).collect())
    }
}

impl Sandbox {
    /// Ends the named sandbox that this one joins, if any. Its next command starts it anew.
    pub fn stop(&self) -> Result<Stopped, Error> {
        match &self.place.caller.join {
            Some(name) => stop_at(name, &self.place),
            None => Ok(Stopped::default()),
        }
    }
}

fn stop_at(name: &str, place: &Place) -> Result<Stopped, Error> {
    stop(&Name::new(name, place).map_err(classify)?)
}

fn stop(name: &Name) -> Result<Stopped, Error> {
    let stopped = name.stop().map_err(|error| classify(error.context("cannot stop the sandbox")));
    let named::Stopped { was_running, mut lines, failure } = stopped?;
    let Some(failure) = failure else { return Ok(Stopped { was_running, notices: lines }) };
    lines.push(failure);
    Err(ErrorKind::Other.because(lines.join("\n")))
}
