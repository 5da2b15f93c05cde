//! Hints for each command that is typed in `sbx shell`, as if it had been a run of its own.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::command::{Begun, Command, Running};
use super::grants::LiveGrants;
use super::{conclude, offers};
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
        grants: &LiveGrants,
    ) -> Vec<String> {
        let traffic = grants.network.as_ref().map(|network| network.traffic()).unwrap_or_default();
        let (status, stderr) = match typed {
            Typed::Starts { cwd, text } => {
                let begun = |running| Begun { running, start: Instant::now(), earlier: traffic };
                self.typed = self.start_typed(cwd.into(), text, grants).map(begun).map(Box::new);
                return Vec::new();
            }
            Typed::Ended { status, stderr } => (i32::from(status), stderr),
        };
        let Some(begun) = self.typed.take() else { return Vec::new() };
        if [libc::SIGINT, libc::SIGTSTP].contains(&(status - 128)) {
            return Vec::new();
        }
        let ending = Ending::plain(Status::Exited(status));
        let traffic = begun.own_part(traffic, stderr.as_deref());
        let (report, shown) =
            conclude::report(&begun.running, backend, &ending, stderr.as_deref(), &traffic);
        if !shown.is_empty() {
            // A state folder that cannot be written has had its line, for the audit log.
            let _ = offers::keep(&self.plan.place, &shown, &traffic);
        }
        report.hints.iter().map(|hint| message::line(hint)).collect()
    }

    /// `None` for text that cannot be read, which then gets no hint.
    fn start_typed(&mut self, cwd: PathBuf, text: OsString, grants: &LiveGrants) -> Option<Self> {
        let mut plan = Plan::clone(&self.plan);
        if grants.in_force.iter().any(|grant| grant.path().is_some()) {
            plan.view = grants.plan.view.clone();
        }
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
        let command = Command::of(argv.clone(), self.command.limits, &judged);
        Some(Self {
            command,
            invocation: Invocation { argv, cwd, ..self.invocation.clone() },
            before: Before::take(&plan),
            plan: Arc::new(plan),
            moved_home: self.moved_home.clone(),
            runs_later: None,
            number: self.number,
            typed: None,
        })
    }
}

impl Begun {
    /// `traffic` without what the shell's earlier commands were refused.
    fn own_part(&self, mut traffic: Traffic, stderr: Option<&str>) -> Traffic {
        traffic.problems.retain(|problem| problem.last >= self.start);
        for problem in &mut traffic.problems {
            let mut earlier = self.earlier.problems.iter();
            problem.was_told &=
                !earlier.any(|it| it.was_told && it.explanation == problem.explanation);
        }
        if traffic.problems.is_empty() {
            traffic.refused.clear();
        }
        // A port has no time, so only the command's complaint tells that it dialled one again.
        let is_named = |port: &u16| stderr.is_some_and(|text| text.contains(&port.to_string()));
        traffic
            .closed_ports
            .retain(|port| !self.earlier.closed_ports.contains(port) || is_named(port));
        traffic
    }
}
