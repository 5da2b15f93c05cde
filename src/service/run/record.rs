//! A run's entry in the audit log, from the request to the report.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::time::Instant;

use anyhow::Result;

use super::{Report, Request};
use crate::audit::{self, Activity, Command, End, Entry, Kind, Left, Outcome, Start, Trail};
use crate::host::Place;
use crate::net::Traffic;
use crate::output::message;
use crate::policy::{Policy, Secret, Sourced};
use crate::scan::Subject;
use crate::secrets::{Redactor, is_secret_variable, redact_prose};
use crate::verdict::{ApprovedBy, Verdict};

pub struct Record<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub verdict: Option<Verdict>,
    pub approved_by: Option<ApprovedBy>,
    pub target: Option<String>,
    pub traffic: Traffic,
    /// What its trail has not written.
    pub activity: Activity,
    /// The values of the policy's secrets, as far as they are known.
    pub secrets: Vec<String>,
    subject: Subject,
    task: Option<String>,
    notify: &'a dyn Fn(&str),
    /// Why the log could not be written.
    warnings: Vec<String>,
    /// Set once it has been tried. The entry is missing if the log could not be written.
    begun: Option<(Instant, Option<Entry>)>,
}

impl<'a> Record<'a> {
    pub fn new(request: &Request<'a>, policy: &'a Policy, place: &'a Place) -> Self {
        let (subject, task) = (request.subject.clone(), request.task.clone());
        let (verdict, approved_by, target, traffic, begun, warnings) = Default::default();
        let notify = request.notify;
        let variable = |secret: &Sourced<Secret>| std::env::var(&secret.value.name).ok();
        Self {
            secrets: policy.network.secrets.iter().filter_map(variable).collect(),
            policy,
            place,
            verdict,
            approved_by,
            target,
            traffic,
            activity: Activity::default(),
            subject,
            task,
            notify,
            warnings,
            begun,
        }
    }

    /// Call it before the command can start. A second call does nothing. An error means that the
    /// profile requires a record, and the run must be refused.
    pub fn begin(&mut self, backend: Option<&str>) -> Result<()> {
        if self.begun.is_none() {
            let entry = self.with_start(backend, |start| Entry::begin(&self.place.dirs, start));
            let start = Instant::now();
            self.begun = Some((start, None));
            let is_required = self.policy.audit_required.value;
            self.begun = Some((start, audit::tolerate(entry, is_required, |it| self.warn(it))?));
        }
        Ok(())
    }

    /// For the session, which records what the command does. `None` if the log cannot be written.
    pub fn trail(&self) -> Option<Trail> {
        let entry = self.begun.as_ref()?.1.as_ref()?;
        let mut variables: Vec<_> = self.policy.env.set.iter().map(|it| it.value.clone()).collect();
        if self.place.caller.join.is_some() {
            // A redactor looks at its own process's variables, and the keeper has others.
            variables.extend(std::env::vars_os());
        }
        variables.retain(|(name, value)| is_secret_variable(name, value));
        let secrets = variables.into_iter().filter_map(|(_, value)| value.into_string().ok());
        let mut trail = entry.trail(secrets.collect());
        trail.starts_with(self.policy.user_grants().iter().map(ToString::to_string).collect());
        Some(trail)
    }

    /// Completes the log's entry and the report. `reason` stands in for an error of many lines.
    pub fn close(mut self, mut report: Report, reason: Option<String>) -> Report {
        let limit = report.limit.as_ref().map(|key| format!("limit: {key}"));
        let reason = reason.or_else(|| report.error.clone()).or(limit);
        if report.outcome == Outcome::Refused && self.begun.is_none() {
            let reason = reason.as_deref().unwrap_or_default();
            let written =
                self.with_start(None, |start| audit::refusal(&self.place.dirs, start, reason));
            let _ = audit::tolerate(written, false, |it| self.warn(it));
        } else if self.begin(None).is_ok()
            && let Some((start, entry)) = self.begun.take()
        {
            let duration = start.elapsed();
            report.duration_ms = duration.as_millis().try_into().unwrap_or(u64::MAX);
            if self.target.is_some() {
                let gap = "hosts and programs are in the log of the target, where it ran";
                self.activity.incomplete.push(gap.into());
            }
            let end = End {
                outcome: report.outcome,
                exit_code: Some(report.exit_code.into()),
                duration,
                backend: report.backend.clone(),
                reason,
                counts: audit::Counts {
                    requests: NonZeroU64::new(self.traffic.requests.allowed),
                    requests_refused: NonZeroU64::new(self.traffic.requests.refused),
                    signatures: NonZeroU64::new(self.traffic.signatures.allowed),
                    signatures_refused: NonZeroU64::new(self.traffic.signatures.refused),
                },
                activity: std::mem::take(&mut self.activity),
                left: left_by(&report),
                peak_memory: report.peak_memory,
                cpu_ms: report.cpu_ms,
            };
            let _ =
                entry.map(|entry| audit::tolerate(entry.finish(end), false, |it| self.warn(it)));
        }
        report.verdict = report.verdict.or(self.verdict);
        // The caller's shell may have put a secret in the command, which these quote.
        let redactor = Redactor::seeking(&self.secrets);
        let findings = report.verdict.iter_mut().flat_map(|verdict| &mut verdict.findings);
        for finding in findings {
            finding.message = redact_prose(&redactor.without_sought(&finding.message)).into();
        }
        report.notices.extend(self.warnings);
        for text in report.error.iter_mut().chain(&mut report.notices) {
            *text = message::lines(&redactor.without_sought(text));
        }
        for hint in &mut report.hints {
            *hint = message::line(&redactor.without_sought(hint));
        }
        report
    }

    fn warn(&mut self, warning: String) {
        let warning = message::line(&warning);
        (self.notify)(&warning);
        self.warnings.push(warning);
    }

    fn with_start<T>(&self, backend: Option<&str>, write: impl FnOnce(Start) -> T) -> T {
        let text = match &self.subject {
            Subject::Shell(text) => text.to_string_lossy(),
            _ => Cow::default(),
        };
        let grants = audit::grants::of(self.policy, self.target.is_none().then_some(self.place));
        write(Start {
            kind: Kind::Shell,
            command: match &self.subject {
                Subject::Argv(argv) => Command::Argv(argv),
                _ => Command::Text(&text),
            },
            task: self.task.as_deref(),
            cwd: &self.place.cwd,
            workspace: self.place.workspace.as_deref(),
            grants: Some(&grants),
            profile: Some(&self.policy.name),
            backend,
            verdict: self.verdict.as_ref(),
            approved_by: self.approved_by,
            target: self.target.as_deref(),
            secrets: &self.secrets,
            required: self.policy.audit_required.value,
        })
    }
}

fn left_by(report: &Report) -> Left {
    let (leftovers, paths) = report.leftovers().map(|it| (it.id, it.paths)).unzip();
    Left {
        leftovers,
        paths: paths.unwrap_or_default(),
        stage: report.staged().map(|stage| stage.id),
        checkpoint: report.checkpoint.clone(),
        runs_later: report.runs_later.iter().map(|file| file.path.clone()).collect(),
    }
}
