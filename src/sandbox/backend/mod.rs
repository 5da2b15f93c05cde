//! The ways to raise a plan's walls.

pub mod bwrap;
mod bwrap_faults;
pub mod container;
mod direct;
mod landlock;
mod moved_home;
mod own_files;

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt;
use std::os::fd::RawFd;
use std::path::PathBuf;

use super::mounts::Covers;
use super::private_copy::PrivateCopy;
use super::protocol::{Seed, Walls};
use crate::host::Place;
use crate::plan::{Invocation, Plan, Variables};
use crate::policy::{Backend, Policy};
use crate::verdict::matrix::{Capability, enforces};
use own_files::OwnFiles;

/// Why a backend did not start the command.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    pub cure: Cure,
    /// The capability that the backend lacks, if that is the cause.
    pub lacks: Option<Capability>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// It does not work on this host. The next backend may.
    Unusable,
    /// It cannot enforce this policy. The next backend may.
    CannotEnforce,
    /// The request is at fault, and no backend would do better.
    Request,
}

#[derive(Clone, Debug)]
pub enum Cure {
    None,
    Words(Cow<'static, str>),
    /// The one that `sbx doctor` prints.
    AppArmorProfile,
    /// Nothing is known, and `sbx doctor` is the next step.
    Doctor,
}

/// How to start sbx as init.
pub struct Init {
    /// An open descriptor of this program, which may not be visible inside.
    pub program: RawFd,
    pub socket: RawFd,
    /// The dynamic loader and then the program's libraries, if they are not visible either.
    pub libraries: Vec<RawFd>,
}

pub type OnDisk = std::collections::BTreeMap<PathBuf, PathBuf>;

/// How a backend means to make a plan true.
#[derive(Default)]
pub struct Layout {
    pub walls: Walls,
    pub seeds: Vec<(OsString, Seed)>,
    /// The lasting home is left for `mounts::mount_lasting_home`.
    pub home_waits: bool,
    /// The overlays are left for `overlay::mount_all`.
    pub overlays_wait: bool,
    /// The mounts that it leaves for sbx to make.
    pub covers: Covers,
    /// The files that those need.
    pub copies: Vec<PrivateCopy>,
    /// The private folders that lie in the store, each with its folder there.
    pub on_disk: OnDisk,
    /// Without mounts: each private folder, and the folder of the host that stands in for it.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    pub own_files: OwnFiles,
}

pub trait Sandboxer {
    /// The process that leads to init.
    fn argv(&self, _: &Plan, _: &Layout, init: &Init) -> Result<Vec<OsString>, Fault> {
        Ok(init.argv())
    }

    /// The same before there is a plan, if it can wait for the briefing on that descriptor.
    fn early_argv(
        &self,
        _: &Policy,
        _: &Place,
        init: &Init,
        _briefing: RawFd,
    ) -> Option<Vec<OsString>> {
        Some(init.argv())
    }

    fn takes_briefing(&self) -> bool {
        false
    }

    fn briefing(&self, _: &Plan, _: &Layout) -> Vec<u8> {
        Vec::new()
    }

    /// `from_outside` lets it leave mounts for sbx to make.
    fn layout(&self, plan: &Plan, from_outside: bool, on_disk: OnDisk) -> Result<Layout, Fault>;

    /// A command's variables, where the backend's walls make them differ from the plan's.
    fn variables(&self, _: &Plan, _: &Layout, invocation: &Invocation) -> Variables {
        invocation.variables.clone()
    }

    /// Reads what that process printed before it ended without starting the command.
    fn diagnose(&self, complaint: &str) -> Fault {
        Fault::new(
            FaultKind::Unusable,
            format!("sbx's init did not start: {complaint}"),
            Cure::None,
        )
    }

    /// What it leaves open that bwrap would close.
    fn weaker(&self) -> Option<String>;

    /// What else it lacks on this machine, for `sbx doctor`.
    fn gaps(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

pub fn sandboxer(backend: Backend) -> &'static dyn Sandboxer {
    match backend {
        Backend::Bwrap => &bwrap::Bwrap,
        Backend::Landlock => &landlock::Landlock,
        Backend::Direct => &direct::Direct,
    }
}

/// Whether `backend` has every capability that `plan` asks for.
pub fn check_capabilities(backend: Backend, plan: &Plan, explain: bool) -> Result<(), Fault> {
    let mut needs = plan.needs(enforces(backend, Capability::Files));
    needs.splice(0..0, explain.then(|| (Capability::Explain, "--explain".into())));
    match needs.into_iter().find(|(capability, _)| !enforces(backend, *capability)) {
        Some((Capability::Exceptions, _)) if let Some(file) = plan.closed_env_file() => {
            let file = file.strip_prefix(&plan.place.cwd).unwrap_or(file).display();
            let cause = format!(
                "{backend} cannot keep {file} from the agent, since it lies in a writable folder"
            );
            let cure = format!(
                "move it out of the workspace and leave a symlink in its place, or let the agent \
                 read and write it with --write {file}"
            );
            Err(Fault::new(FaultKind::CannotEnforce, cause, Cure::Words(cure.into())))
        }
        Some((capability, rule)) => {
            let cause = format!("{backend} cannot enforce {rule}");
            let fault = Fault::new(FaultKind::CannotEnforce, cause, "use bwrap, or drop that rule");
            Err(Fault { lacks: Some(capability), ..fault })
        }
        None => Ok(()),
    }
}

impl Init {
    pub fn argv(&self) -> Vec<OsString> {
        let Self { program, socket, libraries } = self;
        let path = |fd: &RawFd| format!("/proc/self/fd/{fd}");
        let mut words = Vec::new();
        if let [loader, rest @ ..] = &libraries[..] {
            let rest: Vec<_> = rest.iter().map(path).collect();
            words.extend([path(loader), "--preload".into(), rest.join(":")]);
        }
        words.extend([path(program), super::init::ARGUMENT.into()]);
        words.extend([socket, program].into_iter().chain(libraries).map(RawFd::to_string));
        words.into_iter().map(Into::into).collect()
    }
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<String>, cure: impl Into<Cure>) -> Self {
        Self { kind, cause: cause.into(), cure: cure.into(), lacks: None }
    }
}

impl Cure {
    pub const fn by(words: &'static str) -> Self {
        Self::Words(Cow::Borrowed(words))
    }

    pub fn words(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Words(words) => Some(words),
            Self::AppArmorProfile => Some(
                "AppArmor restricts user namespaces, as on Ubuntu 24.04: `sbx doctor` prints \
                 the command that gives bwrap a profile",
            ),
            Self::Doctor => Some("`sbx doctor` tries it alone, and --bwrap PATH names another"),
        }
    }
}

impl From<&'static str> for Cure {
    fn from(words: &'static str) -> Self {
        Self::by(words)
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::new(FaultKind::Request, format!("{error:#}"), Cure::None)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.cure.words().map_or(Ok(()), |cure| write!(f, "; {cure}"))
    }
}
