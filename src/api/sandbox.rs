//! A resolved policy at a place: what every entry point checks and runs with.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};

use super::{Builder, CAN_BE_INIT, Command, Error};
use crate::host::Place;
use crate::policy::Policy;
use crate::profile::{self, Overrides};
use crate::remote::{self, Target};
use crate::scan::Subject;
use crate::service::check::{self, Judged};
use crate::service::run::{self, Control, Input, Output, Report, Request, Staging, Wiring};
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
    pub(crate) target: Option<Target>,
}

impl Sandbox {
    /// Starts from what `sbx run` would use in the working folder.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// What [`run`](Self::run) would decide. Nothing runs, and nothing is logged.
    pub fn check(&self, command: &Command) -> Result<Verdict, Error> {
        self.judge(&command.subject).map(|judged| judged.verdict).map_err(Error)
    }

    /// Checks the command, runs it, logs it, and waits for it. Whatever goes wrong is in the report.
    #[must_use = "the report says whether the command ran"]
    pub fn run(&self, command: Command) -> Report {
        self.run_under(command, Control::None)
    }

    pub(crate) fn at(place: Place, overrides: &Overrides) -> Result<Self> {
        Ok(Self { policy: profile::resolve(overrides, &place)?, place, target: None })
    }

    pub(crate) fn run_under(&self, command: Command, control: Control) -> Report {
        let Command { subject, task, approval, stdin, capture } = command;
        let (reader, mut writer) = match std::io::pipe().context("cannot make a pipe") {
            Ok(pipe) => pipe,
            Err(error) => return Report::failed(error),
        };
        let output = capture.map_or(Output::Inherit, Output::Capture);
        let request = Request {
            subject,
            task,
            approval: &approval,
            keep_fds: Vec::new(),
            staging: Staging::Off,
            explain: false,
            wiring: Wiring { input: Input::Pipe(reader), output, control, detached: true },
            notify: &|_| {},
        };
        std::thread::scope(|scope| {
            if stdin.is_empty() {
                drop(writer);
            } else {
                // A command need not read all of its input.
                scope.spawn(move || drop(writer.write_all(&stdin)));
            }
            self.execute(request)
        })
    }

    pub(crate) fn judge(&self, subject: &Subject) -> Result<Judged> {
        match &self.target {
            Some(target) => remote::judge(target, subject, &self.policy, &self.place),
            None => {
                let judged = check::judge(subject, &self.policy, &self.place)?;
                Ok(run::foresee_backend(judged, &self.policy, &self.place))
            }
        }
    }

    pub(crate) fn execute(&self, request: Request) -> Report {
        let notices = &self.policy.notices;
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
