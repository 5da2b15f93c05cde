//! Launching on the first backend of a route that can do it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::folders::PrivateFolders;
use crate::notice::{Named, Notice};
use crate::plan::Plan;
use crate::policy::{Access, Backend, Level, Tier};
use crate::protection::{Protection, git_logins};
use crate::sandbox::backend::{self, Fault, FaultKind};
use crate::sandbox::supervisor::{Launch, Starter, Supervisor};
use crate::verdict::matrix::{Capability, enforces};
use crate::verdict::routing;

/// What a session holds that depends on the backend. The processes go first when it is dropped.
pub struct Parts {
    pub supervisor: Supervisor,
    pub protection: Protection,
    pub folders: PrivateFolders,
}

/// The launches that are left to try, and why the earlier ones failed.
pub struct Launches {
    pub left: VecDeque<Launch>,
    pub faults: Vec<Fault>,
    /// Why the route lacks a backend that might work. It is told if none of the others does.
    pub passed_over: Option<Fault>,
    /// What the leftovers are listed under, and whether any are kept.
    pub label: String,
    pub keeps: bool,
    /// The first backend, if it was started before the plan was made.
    pub early: Option<Starter>,
}

impl Launches {
    /// `None` when no backend is left.
    pub fn next(&mut self, plan: &Arc<Plan>, notices: &mut Vec<Notice>) -> Option<Parts> {
        while let Some(launch) = self.left.pop_front() {
            match self.start(plan, launch, notices) {
                Ok(parts) => return Some(parts),
                Err(fault) => self.failed(fault),
            }
        }
        None
    }

    pub fn failed(&mut self, fault: Fault) {
        if fault.kind == FaultKind::Request {
            // No backend would do better, and what the others lacked is beside the point.
            self.left.clear();
            self.faults.clear();
        }
        let was_the_last = fault.kind == FaultKind::Unusable && self.left.is_empty();
        self.faults.push(fault);
        self.faults.extend(self.passed_over.take_if(|_| was_the_last));
    }

    fn start(
        &mut self,
        plan: &Arc<Plan>,
        launch: Launch,
        notices: &mut Vec<Notice>,
    ) -> Result<Parts, Fault> {
        let early = self.early.take();
        backend::check_capabilities(launch.backend, plan, launch.explains)?;
        let mut folders = PrivateFolders::open(plan, launch, &self.label, self.keeps);
        let mut readable_logins = Vec::new();
        let start = || {
            let sandboxer = backend::sandboxer(launch.backend);
            let mut layout = sandboxer.layout(plan, launch.from_outside, folders.on_disk())?;
            notices.extend(folders.follow(&mut layout, launch)?);
            let protection = Protection::new(plan, launch.backend, &mut layout);
            readable_logins = git_logins::still_readable(plan, launch.backend, &layout.covers);
            Ok((Supervisor::launch(plan, launch, layout, early)?, protection))
        };
        let (supervisor, protection) = start().inspect_err(|_: &Fault| folders.abandon())?;
        readable_logins.retain(|notice| !notices.contains(notice));
        notices.extend(readable_logins);
        Ok(Parts { supervisor, protection, folders })
    }
}

/// Each way in which a command gets other isolation than was asked for.
pub fn announcement(plan: &Plan, backend: Backend, faults: &[Fault]) -> Vec<Notice> {
    let mut notices = Vec::new();
    let is_confined = enforces(backend, Capability::Files);
    let weaker = backend::sandboxer(backend).weaker();
    let usual = routing::route(&plan.policy, Tier::Safe).first().copied();
    let is_landlock = backend == Backend::Landlock;
    if is_landlock && plan.policy.routing.backend.is_some() {
        // This command has chosen it, even if the named sandbox came to it as a fallback.
    } else if is_landlock && faults.first().is_some_and(|it| it.kind == FaultKind::Unusable) {
        notices.push(Notice::UsesLandlock);
    } else if let Some(fault) = faults.first() {
        notices.push(Notice::FellBack { fault: fault.to_string(), backend, weaker });
    } else if is_landlock
        && usual == Some(Backend::Bwrap)
        && let Some(name) = plan.place.caller.join.clone()
    {
        notices.push(Notice::Named { name, event: Named::UsesLandlock });
    } else if !is_confined && plan.policy.level.value == Level::Limits {
        notices.push(Notice::LevelOne { origin: plan.policy.level.origin.clone(), weaker });
    }
    if is_confined {
        notices.extend(plan.notices.iter().cloned());
    }
    let is_wanted = plan.policy.filesystem.workspace.value != Access::None;
    if plan.place.workspace.is_none() && is_wanted && is_confined && faults.is_empty() {
        notices.push(Notice::NoWorkspace { cwd: plan.place.cwd.clone() });
    }
    notices
}
