//! One command in a sandbox: its words, folder, variables and limits.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Plan, Variables};
use crate::host::look::Host;
use crate::host::resolve::resolve;
use crate::policy::{Limit, Policy, UNATTENDED_TIMEOUT};

#[derive(Clone, Debug)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    pub variables: Variables,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub cpu: Option<Duration>,
    pub processes: Option<u64>,
    pub file_size: Option<u64>,
    pub open_files: Option<u64>,
}

impl Invocation {
    pub fn new(argv: Vec<OsString>, limits: Limits, plan: &Plan, host: &dyn Host) -> Result<Self> {
        let (policy, outside) = (&plan.policy, &plan.options.variables);
        let chdir =
            policy.process.chdir.as_ref().map(|spec| {
                spec.value.locate(&plan.place, &|name| outside.get(name).map(Into::into))
            });
        let cwd = chdir.transpose().context("process.chdir")?.unwrap_or(plan.place.cwd.clone());

        let mut variables = outside.inherited(&policy.env, policy.filesystem.toolchains.value);
        variables.drop_dead_pointers(&plan.view);
        variables.0.extend(plan.tool_variables.iter().cloned());
        variables.set("HOME", &plan.home);
        variables.set("SBX_SANDBOX", plan.place.caller.join.as_deref().unwrap_or("1"));
        let leads_here = |pwd| resolve(host, pwd).is_ok_and(|found| found.path == cwd);
        if !variables.path("PWD").is_some_and(leads_here) {
            variables.set("PWD", &cwd);
        }
        variables.0.extend(policy.env.set.iter().map(|setting| setting.value.clone()));
        if let Some(openings) = &plan.openings {
            let proxies = openings.environment(&|name| variables.get(name).map(Into::into));
            variables.0.extend(proxies);
        }
        Ok(Self { argv, cwd, variables, limits })
    }
}

impl Limits {
    /// The kernel's limits count threads, so they only stop a flood between two looks of the
    /// watchdog, which counts processes.
    pub fn threads(&self) -> Option<u64> {
        self.processes.map(|processes| processes.saturating_mul(16).max(1024))
    }

    /// `unattended` means that nobody is at the keyboard to end a run that hangs.
    pub fn of(policy: &Policy, unattended: bool) -> Self {
        fn value<T: Copy>(limit: &Limit<T>) -> Option<T> {
            limit.as_ref()?.value
        }
        let limits = &policy.limits;
        Self {
            timeout: limits.timeout_or(unattended.then_some(UNATTENDED_TIMEOUT)),
            memory: value(&limits.memory),
            cpu: value(&limits.cpu),
            processes: value(&limits.processes),
            file_size: value(&limits.file_size),
            open_files: value(&limits.open_files),
        }
    }
}
