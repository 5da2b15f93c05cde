//! The ways to raise a plan's walls.

pub mod bwrap;
mod bwrap_faults;
mod direct;
mod landlock;

use std::ffi::OsString;
use std::fmt;
use std::os::fd::RawFd;

use super::Plan;
use super::environment::Variables;
use super::protocol::Setting;
use crate::host::Place;
use crate::policy::{Backend, Policy};
use crate::verdict::matrix::{Capability, System};

/// The devices that every command gets.
pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// Why a backend did not start the command.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
    /// Empty when there is none to give.
    pub cure: String,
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

/// How to start sbx as init.
pub struct Init {
    /// An open descriptor of this program, which may not be visible inside.
    pub program: RawFd,
    pub socket: RawFd,
}

pub trait Sandboxer {
    /// The process that leads to init.
    fn argv(&self, _: &Plan, init: &Init) -> Result<Vec<OsString>, Fault> {
        Ok(init.argv().into())
    }

    /// The same before there is a plan, if it can wait for the briefing on that descriptor.
    fn early_argv(
        &self,
        _: &Policy,
        _: &Place,
        init: &Init,
        _briefing: RawFd,
    ) -> Option<Vec<OsString>> {
        Some(init.argv().into())
    }

    fn briefing(&self, _: &Plan) -> Vec<u8> {
        Vec::new()
    }

    /// What init must be told.
    fn setting(&self, plan: &Plan) -> Result<Setting, Fault>;

    /// Reads what that process printed before it ended without starting the command.
    fn diagnose(&self, complaint: &str) -> Fault {
        Fault::new(FaultKind::Unusable, format!("sbx's init did not start: {complaint}"), "")
    }

    /// What it leaves open that bwrap would close.
    fn weaker(&self) -> Option<String>;
}

pub fn sandboxer(backend: Backend) -> &'static dyn Sandboxer {
    match backend {
        Backend::Bwrap => &bwrap::Bwrap,
        Backend::Landlock => &landlock::Landlock,
        Backend::Direct => &direct::Direct,
    }
}

/// Whether `backend` has every capability that `plan` asks for.
pub fn check_capabilities(backend: Backend, plan: &Plan) -> Result<(), Fault> {
    let enforces = System::this()
        .and_then(|system| system.offer(backend))
        .map_or(&[][..], |offer| offer.enforces);
    let needs = plan.needs(enforces.contains(&Capability::Files));
    match needs.into_iter().find(|(capability, _)| !enforces.contains(capability)) {
        Some((_, rule)) => {
            let cause = format!("{backend} cannot enforce {rule}");
            Err(Fault::new(FaultKind::CannotEnforce, cause, "use bwrap, or drop that rule"))
        }
        None => Ok(()),
    }
}

impl Init {
    pub fn argv(&self) -> [OsString; 4] {
        let Self { program, socket } = self;
        let path = format!("/proc/self/fd/{program}");
        [&path, super::init::ARGUMENT, &socket.to_string(), &program.to_string()].map(Into::into)
    }
}

impl Setting {
    fn of(plan: &Plan, variables: Variables) -> Self {
        Self {
            cwd: plan.cwd.clone().into(),
            variables: variables.0.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), cure: cure.into() }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::new(FaultKind::Request, format!("{error:#}"), "")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.cause)?;
        if self.cure.is_empty() { Ok(()) } else { write!(f, "; {}", self.cure) }
    }
}
