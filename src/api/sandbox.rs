//! A resolved policy at a place: what every entry point checks and runs with.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};

use super::cancel::Cancel;
use super::command::{Command, Stdin};
use super::{CAN_BE_INIT, Error, input};
use crate::audit::Outcome;
use crate::host::Place;
use crate::policy::Policy;
use crate::remote::{self, Target};
use crate::scan::Subject;
use crate::service::check::Judged;
use crate::service::run::{self, Control, Input, Output, Report, Request, Wiring};
use crate::verdict::Verdict;

const NO_INIT: &str = "this program must call sbx::init() first in main, because it is started \
    again as the sandbox's first process";

/// A policy and the folder that it applies to. Each run gets a fresh sandbox built from them.
///
/// It can be shared among threads, and used for any number of commands.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub(crate) policy: Policy,
    pub(crate) place: Place,
    pub(crate) notices: Vec<String>,
    pub(crate) target: Option<Target>,
}

impl Sandbox {
    /// What [`run`](Self::run) would decide. Nothing runs, and nothing is logged.
    pub fn check(&self, command: &Command) -> Result<Verdict, Error> {
        self.judge(&command.subject).map(|judged| judged.verdict).map_err(Error)
    }

    /// Checks the command, runs it, logs it, and waits for it. Whatever goes wrong is in the report.
    #[must_use = "the report says whether the command ran"]
    pub fn run(&self, command: Command) -> Report {
        self.wire_and_run(command).unwrap_or_else(Report::failed)
    }

    fn wire_and_run(&self, command: Command) -> Result<Report> {
        let Command { subject, task, approval, stdin, capture, cancel, on_notice, .. } = command;
        if cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            return Ok(Report::signaled(0));
        }
        let output = capture.map_or(Output::Inherit, Output::Capture);
        let (mut failure, mut canceller) = (None, None);
        let wiring = if let Stdin::Foreground = stdin {
            Wiring { input: Input::Inherit, output, control: Control::Signals, detached: false }
        } else {
            let (control, writer) = std::io::pipe().context("cannot make a pipe")?;
            let writer = &*canceller.insert(Arc::new(writer));
            cancel.inspect(|cancel| cancel.attach(writer));
            let input = match stdin {
                Stdin::Stream(source) => input::feed(source, writer).map(|(input, failed)| {
                    failure = Some(failed);
                    input
                }),
                _ => std::io::pipe().map(|(input, _)| input),
            };
            let input = Input::Pipe(input.context("cannot set stdin up")?);
            Wiring { input, output, control: Control::Pipe(control), detached: true }
        };
        let report = self.execute(Request {
            subject,
            task,
            approval: &approval,
            keep_fds: command.keep_fds,
            staging: command.staging,
            explain: command.explain,
            wiring,
            notify: &on_notice,
        });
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

    pub(crate) fn judge(&self, subject: &Subject) -> Result<Judged> {
        match &self.target {
            Some(target) => remote::judge(target, subject, &self.policy, &self.place),
            None => {
                let judged = run::judge(subject, &self.policy, &self.place)?;
                Ok(run::foresee_backend(judged, &self.policy, &self.place))
            }
        }
    }

    fn execute(&self, request: Request) -> Report {
        let notices = &self.notices;
        notices.iter().for_each(|line| (request.notify)(line));
        let mut report = match &self.target {
            Some(target) => remote::run(target, request, &self.policy, &self.place),
            None if !CAN_BE_INIT.load(Ordering::Relaxed) => Report::failed(NO_INIT),
            None => run::run(request, &self.policy, &self.place),
        };
        report.notices.splice(..0, notices.iter().cloned());
        report
    }

    /// The same sandbox, with commands starting in `folder`. It is safe to let a model choose that:
    /// the workspace and every grant stay where they are.
    pub(crate) fn enter(&self, folder: &Path) -> Result<Self> {
        let mut inner = self.clone();
        inner.place.cwd = Place::find(Some(&self.place.cwd.join(folder)))?.cwd;
        let (cwd, base) = (&inner.place.cwd, self.place.base());
        let (shown, workspace) = (cwd.display(), base.display());
        ensure!(cwd.starts_with(base), "cannot run in {shown}: it is outside {workspace}");
        let files = &mut inner.policy.filesystem;
        let grants = files.read.iter_mut().chain(&mut files.write);
        let hidden = files.hide.iter_mut().map(|path| &mut path.value);
        for path in grants.map(|grant| &mut grant.value.source).chain(hidden) {
            *path = path.clone().starting_at(&self.place.cwd);
        }
        Ok(inner)
    }
}
