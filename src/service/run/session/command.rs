//! One command of a session: what its caller asks for, and what is noted before it starts.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::changes::Watch;
use crate::host::Place;
use crate::net::Traffic;
use crate::plan::{Invocation, Limits, Options, Plan, Variables};
use crate::policy::Policy;
use crate::report::differences::Before;
use crate::scan::{ProgramCall, Subject};
use crate::secrets::is_secret_variable;
use crate::service::check::Judged;
use crate::service::run::{Request, shell};

/// A command that has passed the sanitizer. Paths are `OsString`s, so that it can go to a keeper.
#[derive(Default, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<OsString>,
    pub limits: Limits,
    pub explain: bool,
    /// The paths that the sanitizer saw it name, each with whether it is written.
    pub paths: Vec<(OsString, bool)>,
    pub programs: Vec<String>,
    pub calls: Vec<ProgramCall>,
    /// Of each script that it runs, the lines that name a secret variable of the caller's.
    pub scripts: Vec<String>,
}

/// What a command has of its own in a sandbox that somebody else has opened.
#[derive(Serialize, Deserialize)]
pub struct Guest {
    policy: Policy,
    cwd: OsString,
    variables: Vec<(OsString, OsString)>,
    /// They become read-only, if they are not yet.
    pub(super) profile_files: Vec<OsString>,
}

/// A command from its admission until it is settled.
pub struct Running {
    pub(super) command: Command,
    /// The sandbox as it is now, with this command's policy, folder and variables.
    pub(super) plan: Arc<Plan>,
    pub(super) invocation: Invocation,
    pub(super) before: Before,
    /// Without mounts: the folder that `HOME` names in place of the home folder.
    pub(super) moved_home: Option<std::path::PathBuf>,
    pub(super) runs_later: Option<Watch>,
    /// It counts from 0 in each session.
    pub(super) number: u64,
    /// In `sbx shell`, the command that was typed last, until it ends.
    pub(super) typed: Option<Box<Begun>>,
}

pub struct Begun {
    pub(super) running: Running,
    pub(super) start: Instant,
    /// What the shell's earlier commands did on the network.
    pub(super) earlier: Traffic,
}

impl Command {
    pub fn new(request: &Request, judged: &Judged, policy: &Policy) -> Result<Self> {
        for fd in &request.keep_fds {
            let is_open = crate::sys::is_inheritable(*fd);
            ensure!(is_open, "--keep-fd {fd}: that descriptor is not open");
        }
        let argv = match &request.subject {
            Subject::Argv(argv) if !argv.is_empty() => argv.clone(),
            Subject::Shell(text) => shell::argv(text)?,
            _ => bail!("there is no command to run"),
        };
        let is_attached = !request.wiring.detached;
        let limits = Limits::of(policy, !(is_attached && std::io::stdin().is_terminal()));
        Ok(Self { explain: request.explain, ..Self::of(argv, limits, judged) })
    }

    pub(super) fn of(argv: Vec<OsString>, limits: Limits, judged: &Judged) -> Self {
        Self {
            argv,
            limits,
            explain: false,
            paths: judged.paths.iter().map(|used| (used.path.clone().into(), used.write)).collect(),
            programs: judged.programs.clone(),
            calls: judged.calls.clone(),
            scripts: lines_about_secrets(judged),
        }
    }
}

fn lines_about_secrets(judged: &Judged) -> Vec<String> {
    const MOST_BYTES: usize = 64 << 10;
    let mut names = Vec::new();
    for (name, value) in std::env::vars_os() {
        if is_secret_variable(&name, &value) {
            names.extend(name.into_string());
        }
    }
    let mut scripts = Vec::new();
    let mut bytes = 0;
    for source in judged.sources.iter().filter(|source| source.is_run()) {
        let mut kept = String::new();
        for line in source.text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            if bytes + line.len() < MOST_BYTES && names.iter().any(|name| line.contains(name)) {
                bytes += line.len();
                kept.extend([line, "\n"]);
            }
        }
        scripts.push(kept);
    }
    scripts
}

impl Running {
    /// The words of the command and of each call in it, and the paths that it names.
    pub(super) fn words(&self) -> Vec<OsString> {
        let Command { argv, calls, paths, .. } = &self.command;
        let in_calls = calls.iter().flat_map(|call| call.words()).map(OsString::from);
        argv.iter().cloned().chain(in_calls).chain(paths.iter().map(|it| it.0.clone())).collect()
    }
}

impl Guest {
    /// For a command of this process.
    pub fn new(policy: &Policy, place: &Place) -> Self {
        let variables = std::env::vars_os().collect();
        let profile_files = place.caller.profile_files.clone();
        Self { policy: policy.clone(), cwd: place.cwd.clone().into(), variables, profile_files }
    }

    /// What its caller wrote: the command's words, and the values that it gave variables.
    pub(super) fn words<'a>(&'a self, command: &'a Command) -> impl Iterator<Item = &'a OsString> {
        command.argv.iter().chain(self.policy.env.set.iter().map(|setting| &setting.value.1))
    }

    /// The sandbox's own place and options, with what this command adds to the paths to protect: its
    /// profile's files, and the variables that point git at a repository, a config or hooks. `None`
    /// if it adds nothing.
    pub(super) fn more_to_protect(&self, plan: &Plan) -> Option<(Place, Options)> {
        let is_gits = |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_");
        let ours = self.variables.iter().filter(|(name, _)| is_gits(name));
        let known = &plan.options.variables.0;
        // A relative path in them starts at this command's folder.
        let has_variables = ours
            .clone()
            .any(|(name, value)| known.get(name) != Some(value) || plan.place.cwd != self.cwd);
        let files = &plan.place.caller.profile_files;
        if !has_variables && self.profile_files.iter().all(|file| files.contains(file)) {
            return None;
        }
        let mut place = plan.place.clone();
        place.cwd = self.cwd.clone().into();
        place.caller.profile_files.extend_from_slice(&self.profile_files);
        let mut options = plan.options.clone();
        options.variables.0.extend(ours.cloned());
        Some((place, options))
    }

    /// The same walls, as this command's caller sees them.
    pub(super) fn adopt(self, mut plan: Plan) -> Plan {
        plan.policy = self.policy;
        plan.place.cwd = self.cwd.into();
        plan.options.variables = Variables(self.variables.into_iter().collect());
        plan
    }
}
