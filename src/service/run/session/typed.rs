//! Hints for each command that is typed in `sbx shell`, as if it had been a run of its own.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::command::{Command, Running};
use super::conclude;
use crate::net::Traffic;
use crate::output::message;
use crate::plan::{Invocation, Plan};
use crate::policy::Backend;
use crate::report::differences::Before;
use crate::sandbox::supervisor::Typed;
use crate::sandbox::{Ending, Status};
use crate::scan::Subject;
use crate::service::check::Judge;
use crate::service::run::shell;

impl Running {
    /// For the shell itself. Returns the hints for a command that has ended.
    pub(super) fn follow(
        &mut self,
        typed: Typed,
        backend: Backend,
        traffic: Traffic,
    ) -> Vec<String> {
        let (status, stderr) = match typed {
            Typed::Starts { cwd, text } => {
                self.typed = self.start_typed(cwd.into(), text).map(Box::new);
                return Vec::new();
            }
            Typed::Ended { status, stderr } => (i32::from(status), stderr),
        };
        let Some(running) = self.typed.take() else { return Vec::new() };
        if [libc::SIGINT, libc::SIGTSTP].contains(&(status - 128)) {
            return Vec::new();
        }
        let ending = Ending::plain(Status::Exited(status));
        let (report, _) = conclude::report(&running, backend, &ending, stderr.as_deref(), &traffic);
        report.hints.iter().map(|hint| message::line(hint)).collect()
    }

    /// `None` for text that cannot be read, which then gets no hint.
    fn start_typed(&mut self, cwd: PathBuf, text: OsString) -> Option<Self> {
        let mut plan = Plan::clone(&self.plan);
        plan.place.cwd = cwd.is_absolute().then(|| cwd.clone())?;
        let argv = shell::argv(&text).ok()?;
        // A variable that is set in the shell is no longer missed.
        for name in plan.options.variables.0.keys().filter_map(|name| name.to_str()) {
            if text.to_string_lossy().contains(&format!("{name}=")) {
                self.invocation.variables.0.entry(name.into()).or_default();
            }
        }
        let judged =
            Judge::new(&plan.policy, &plan.place).ok()?.judge(&Subject::Shell(text)).ok()?;
        let mut command = Command::of(argv.clone(), self.command.limits, &judged);
        // Its jobs last as long as the shell does.
        command.calls.iter_mut().for_each(|call| call.is_background = false);
        Some(Self {
            command,
            invocation: Invocation { argv, cwd, ..self.invocation.clone() },
            before: Before::take(&plan),
            plan: Arc::new(plan),
            runs_later: None,
            journal: None,
            typed: None,
        })
    }
}
