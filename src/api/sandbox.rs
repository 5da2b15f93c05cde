//! A resolved policy at a place: what every entry point checks and runs with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;

use super::cancel::Cancel;
use super::command::{Command, Stdin};
use super::error::{Error, ErrorKind, place_of};
use super::{input, output};
use crate::audit::Outcome;
use crate::host::Place;
use crate::policy::{Access, Origin, Policy, Sourced, UNATTENDED_TIMEOUT};
use crate::remote::{self, Target};
use crate::service::run::{self, Control, Input, Output, Report, Request, Staging, Wiring};

pub(super) static CAN_BE_INIT: AtomicBool = AtomicBool::new(false);

const NO_INIT: &str = "this program must call sbx::init() first in main, because it is started \
    again as the sandbox's first process";

/// A policy and the folder that it applies to. Each run gets a fresh sandbox built from them, unless
/// it [joins](crate::Builder::join) a named one.
///
/// It can be shared among threads, and used for any number of commands.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub(super) policy: Policy,
    pub(super) place: Place,
    pub(super) notices: Vec<String>,
    pub(super) target: Option<Target>,
}

impl Sandbox {
    /// Checks the command, runs it, logs it, and waits for it. Whatever goes wrong is in the report.
    #[must_use = "the report says whether the command ran"]
    pub fn run(&self, command: Command) -> Report {
        self.wire_and_run(command).unwrap_or_else(Report::failed)
    }

    /// The same sandbox, with commands starting in `folder`. It is safe to let a model choose that:
    /// it must lie in the workspace, and the workspace and every grant stay where they are.
    pub fn start_in(&self, folder: impl AsRef<Path>) -> Result<Self, Error> {
        if self.target.is_some() {
            let cause = "a command on a target starts in the folder that -C names";
            return Err(ErrorKind::Folder.because(cause));
        }
        let cwd = place_of(&self.place.cwd.join(folder))?.cwd;
        let base = self.place.base();
        if !cwd.starts_with(base) {
            let cause =
                format!("cannot run in {}: it is outside {}", cwd.display(), base.display());
            return Err(ErrorKind::Folder.because(cause));
        }
        let mut inner = self.clone();
        inner.place.cwd = cwd;
        let files = &mut inner.policy.filesystem;
        let grants = files.read.iter_mut().chain(&mut files.write);
        let hidden = files.hide.iter_mut().map(|path| &mut path.value);
        for path in grants.map(|grant| &mut grant.value.source).chain(hidden) {
            *path = path.clone().starting_at(&self.place.cwd);
        }
        Ok(inner)
    }

    /// Lowers the [timeout](Self::timeout) to `limit`. It never raises it.
    pub fn shorten_timeout(&mut self, limit: Duration) {
        // Where there is no limit, a year stands in for anything longer.
        if limit < self.timeout().unwrap_or(Duration::from_secs(365 * 86_400)) {
            let origin = Origin::Flag("the call's timeout".into());
            self.policy.limits.timeout = Some(Sourced::new(Some(limit), origin));
        }
    }

    /// Keeps commands from changing a coding agent's folder of settings in the workspace, such as
    /// `.claude`. The agent runs what that folder says, outside the sandbox.
    pub fn protect_agent_folder(&mut self, folder: impl Into<PathBuf>) {
        let folder = self.place.base().join(folder.into());
        self.place.caller.agent_folders.push(folder.into());
    }

    /// How long a command with no terminal may run.
    pub fn timeout(&self) -> Option<Duration> {
        self.policy.limits.timeout_or(Some(UNATTENDED_TIMEOUT))
    }

    /// The name of its profile.
    pub fn profile(&self) -> &str {
        &self.policy.name
    }

    /// The folder that commands start in.
    pub fn directory(&self) -> &Path {
        &self.place.cwd
    }

    /// The enclosing git work tree, or else that folder. `/` and the home folder are no workspace.
    pub fn workspace(&self) -> Option<&Path> {
        self.place.workspace.as_deref()
    }

    /// Whether commands can write to the workspace.
    pub fn can_write_workspace(&self) -> bool {
        self.workspace().is_some() && self.policy.filesystem.workspace.value == Access::Write
    }

    /// What a user should know about the profile. Each report's `notices` start with these.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// For a model's instructions: the `sbx allow` commands to ask the user for, if any would apply.
    pub fn what_to_ask_for(&self) -> Option<String> {
        let grantee = self.place.caller.grantee.as_ref().filter(|_| self.target.is_none());
        grantee.map(crate::profile::model_note::what_to_ask_for)
    }

    fn wire_and_run(&self, command: Command) -> anyhow::Result<Report> {
        if command.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            return Ok(Report::signaled(0));
        }
        let is_foreground = matches!(command.stdin, Stdin::Foreground);
        let mut failure = None;
        // It must stay open until the run is over.
        let canceller;
        let (input, control) = if is_foreground {
            (Input::Inherit, Control::Signals)
        } else {
            let (control, writer) = std::io::pipe().context("cannot make a pipe")?;
            canceller = Arc::new(writer);
            if let Some(cancel) = &command.cancel {
                cancel.attach(&canceller);
            }
            let input = match command.stdin {
                Stdin::Stream(source) => input::feed(source, &canceller).map(|(input, failed)| {
                    failure = Some(failed);
                    input
                }),
                _ => std::io::pipe().map(|(input, _)| input),
            };
            (Input::Pipe(input.context("cannot set stdin up")?), Control::Pipe(control))
        };
        let mut place = self.place.clone();
        place.caller.is_shell = command.is_interactive_shell;
        let goes_on = place.onto.is_some() || self.target.iter().any(|it| it.onto.is_some());
        let run = |output| {
            let request = Request {
                subject: command.subject,
                task: command.task,
                approval: &command.approval,
                keep_fds: command.keep_fds,
                staging: if goes_on { Staging::Hold } else { command.staging },
                explain: command.explain,
                wiring: Wiring { input, output, control, detached: !is_foreground },
                notify: &command.on_notice,
            };
            let report = self.execute(request, &place);
            // The run is on record, and a reader that stalls must not make this process deaf.
            #[cfg(target_os = "linux")]
            if is_foreground {
                crate::sys::signals::Mask::of([libc::SIGINT, libc::SIGTERM, libc::SIGHUP])
                    .unblock();
            }
            report
        };
        let report = match &command.on_output {
            Some(take) => output::stream(take, command.capture, run)
                .context("cannot pass the command's output on")?,
            None => run(command.capture.map_or(Output::Inherit, Output::Capture)),
        };
        let has_run = !matches!(report.outcome, Outcome::Refused | Outcome::Error);
        Ok(match failure.and_then(|failure| failure.try_recv().ok()).filter(|_| has_run) {
            Some((cause, _)) => {
                let Report { outcome, success, exit_code, error, .. } =
                    Report::failed(format!("cannot read the command's stdin: {cause}"));
                Report { outcome, success, exit_code, error, ..report }
            }
            None => report,
        })
    }

    fn execute(&self, request: Request, place: &Place) -> Report {
        for line in &self.notices {
            (request.notify)(line);
        }
        let mut report = match &self.target {
            Some(target) => remote::run(target, request, &self.policy, place),
            None if !CAN_BE_INIT.load(Ordering::Relaxed) => Report::failed(NO_INIT),
            None => run::run(request, &self.policy, place),
        };
        report.notices.splice(..0, self.notices.iter().cloned());
        report
    }
}
