//! Finds the grants that a command needs, by running it with no more than has been agreed to.

mod destination;
mod grants;
mod risk;

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::run::{self, Control, Input, Output, Report, Request, Staging, Wiring};
use crate::audit::Outcome;
use crate::host::Place;
use crate::policy::{Access, Policy};
use crate::report::denied::Remedy;
use crate::scan::Subject;
use crate::sys::signals::Mask;
use crate::verdict::Approval;
pub use destination::Destination;
pub use grants::{Grant, Grants};
pub use risk::of as risk;

/// Half of them at most go to finding grants, and the rest to dropping those not needed.
const MOST_RUNS: usize = 32;
const KEPT_OUTPUT: usize = 64 << 10;

/// A grant that the user may agree to.
pub struct Proposal<'a> {
    pub grant: &'a Grant,
    /// Why `--yes` is not enough.
    pub risk: Option<&'static str>,
}

pub struct Learner<'a> {
    pub subject: &'a Subject,
    /// What the learned profile extends.
    pub base: &'a Policy,
    pub place: &'a Place,
    pub approval: &'a Approval,
    pub task: Option<String>,
    pub agrees: &'a dyn Fn(&Proposal) -> bool,
    pub notify: &'a dyn Fn(&str),
    /// The user has agreed that where no backend can stage, each run changes the workspace.
    pub may_change_workspace: bool,
    /// It has come to that.
    pub is_unstaged: Cell<bool>,
}

pub enum Lesson {
    /// The command passed with exactly these.
    Learned(Grants),
    /// Its last run, which failed.
    Stuck(Box<Report>),
}

/// The grants of each run so far.
type History = Vec<Grants>;

impl Learner<'_> {
    /// `grants` are those that the user has agreed to already.
    pub fn learn(&self, mut grants: Grants) -> Result<Lesson> {
        let (mut history, mut declined) = (History::new(), Vec::new());
        loop {
            let report = self.attempt(&grants, &mut history)?;
            if report.success {
                return self.shrink(grants, &mut history).map(Lesson::Learned);
            }
            if history.len() >= MOST_RUNS / 2 {
                (self.notify)(&format!("giving up after {} runs", history.len()));
                return Ok(Lesson::Stuck(report.into()));
            }
            if !self.widen(&mut grants, remedies(&report), &mut declined) {
                return Ok(Lesson::Stuck(report.into()));
            }
        }
    }

    /// Says whether anything was agreed to. A risky grant is proposed only when no other is left.
    fn widen(&self, grants: &mut Grants, remedies: Vec<Remedy>, declined: &mut Vec<Grant>) -> bool {
        let mut wanted = Vec::new();
        for exact in remedies.into_iter().filter_map(|remedy| self.grant_for(remedy)) {
            let folded = grants.fold(&exact, self.place);
            let is_fit = |grant: &Grant| self.risk(grant).is_none() && !declined.contains(grant);
            wanted.push(folded.filter(is_fit).unwrap_or(exact));
        }
        let mut is_wider = false;
        for risky in [false, true] {
            for grant in &wanted {
                let risk = self.risk(grant);
                if risk.is_some() != risky || grants.covers(grant) || declined.contains(grant) {
                    continue;
                }
                if (self.agrees)(&Proposal { grant, risk }) {
                    grants.add(grant.clone());
                    is_wider = true;
                } else {
                    declined.push(grant.clone());
                }
            }
            if is_wider {
                break;
            }
        }
        is_wider
    }

    fn risk(&self, grant: &Grant) -> Option<&'static str> {
        risk::of(grant, self.place)
    }

    /// A write in the workspace must stay staged, which takes the whole of it being writable.
    pub fn grant_for(&self, remedy: Remedy) -> Option<Grant> {
        let in_workspace = |path: &PathBuf| path.starts_with(self.place.base());
        match remedy {
            Remedy::Write(path) if in_workspace(&path) => {
                (self.base.filesystem.workspace.value != Access::Write).then_some(Grant::Workspace)
            }
            // A profile is text.
            Remedy::Read(path) | Remedy::Write(path) | Remedy::Socket(path)
                if path.to_str().is_none() =>
            {
                None
            }
            remedy => Some(Grant::Other(remedy)),
        }
    }

    fn shrink(&self, mut grants: Grants, history: &mut History) -> Result<Grants> {
        for grant in grants.to_vec() {
            let fewer = grants.without(&grant);
            if history.contains(&fewer) {
                continue;
            }
            if history.len() >= MOST_RUNS {
                (self.notify)(&format!(
                    "after {MOST_RUNS} runs, the other grants are kept untried"
                ));
                break;
            }
            if self.attempt(&fewer, history)?.success {
                (self.notify)(&format!("it does not need {}", grant.describe(self.place)));
                grants = fewer;
            }
        }
        Ok(grants)
    }

    /// One run, by the path that every run takes.
    fn run(&self, policy: &Policy, staging: Staging) -> Result<Report> {
        let request = Request {
            subject: self.subject.clone(),
            task: self.task.clone(),
            approval: self.approval,
            keep_fds: Vec::new(),
            staging,
            explain: true,
            wiring: Wiring {
                input: Input::Pipe(std::io::pipe()?.0),
                output: Output::Capture(KEPT_OUTPUT),
                control: Control::Signals,
                detached: true,
            },
            notify: self.notify,
        };
        // A run leaves the signals blocked, and Ctrl-C must work at the next question.
        let mask = Mask::default().block();
        let report = run::run(request, policy, self.place);
        mask.install();
        Ok(report)
    }

    fn agree_to_real_changes(&self) -> Result<()> {
        let risk = Some("this backend cannot stage, so each run changes the workspace for real");
        let proposal = Proposal { grant: &Grant::Workspace, risk };
        if !self.may_change_workspace && !(self.agrees)(&proposal) {
            bail!("nothing ran; to let each run change the workspace, add `--write .`");
        }
        self.is_unstaged.set(true);
        Ok(())
    }

    fn attempt(&self, grants: &Grants, history: &mut History) -> Result<Report> {
        let policy = grants.policy(self.base);
        let is_writable = policy.filesystem.workspace.value == Access::Write;
        let stages = is_writable && !self.is_unstaged.get();
        let mut report = self.run(&policy, if stages { Staging::Discard } else { Staging::Off })?;
        if report.cannot_stage {
            self.agree_to_real_changes()?;
            report = self.run(&policy, Staging::Off)?;
        }
        history.push(grants.clone());
        if report.denials.is_none() || report.outcome == Outcome::Refused {
            bail!("{}", report.error.as_deref().unwrap_or("the run was cut short"));
        }
        let endings = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
        if endings.contains(&(i32::from(report.exit_code) - 128)) {
            bail!("the command was interrupted; no profile was written");
        }
        let result = match report.success {
            true => "passed".into(),
            false => format!("failed with status {}", report.exit_code),
        };
        (self.notify)(&format!("run {} {result}", history.len()));
        Ok(report)
    }
}

fn remedies(report: &Report) -> Vec<Remedy> {
    let denials = report.denials.iter().flatten().filter(|denied| denied.access != "discarded");
    denials.filter_map(|denied| denied.remedy.clone()).collect()
}
