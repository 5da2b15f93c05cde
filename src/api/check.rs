//! Verdicts, and their explanations. Nothing here runs a command.

use std::path::{Path, PathBuf};

use super::command::Command;
use super::error::{Error, ErrorKind, place_of};
use super::sandbox::Sandbox;
use crate::audit;
use crate::host::Place;
use crate::output::diagnostic::{self, Format};
use crate::output::terminal::{Painter, escape};
use crate::policy::{Backend, Commands, Level, Origin, Sourced};
use crate::remote;
use crate::report::findings;
use crate::scan::Subject;
use crate::service::check::{self, Approval, Judge, Judged};
use crate::service::run::{self, Staging};
use crate::verdict::{Decision, Verdict};

/// A verdict, with the text that it is about, so that it can be shown to a person.
#[derive(Debug)]
pub struct Assessment {
    pub(super) judged: Judged,
    pub(super) file: Option<String>,
}

/// Checks commands, SQL and files, and shares work among them, as `sbx check --batch` does.
pub struct Checker<'a> {
    sandbox: &'a Sandbox,
    judge: Judge<'a>,
}

impl Sandbox {
    /// What [`run`](Self::run) would decide. Nothing runs, and nothing is logged.
    pub fn check(&self, command: &Command) -> Result<Verdict, Error> {
        Ok(self.assess(command)?.judged.verdict)
    }

    /// The same, in a form that can be shown.
    pub fn assess(&self, command: &Command) -> Result<Assessment, Error> {
        let mut assessment = self.checker()?.command(command)?;
        if self.target.is_none() {
            let Self { policy, place, .. } = self;
            let staging = if place.onto.is_some() { Staging::Hold } else { command.staging };
            let judged = run::foresee_backend(assessment.judged, policy, place);
            assessment.judged = run::foresee_checkpoint(judged, policy, place, staging);
        }
        Ok(assessment)
    }

    /// For many checks in a row, or for SQL or a file.
    pub fn checker(&self) -> Result<Checker<'_>, Error> {
        let judge = Judge::new(&self.policy, &self.place);
        Ok(Checker { sandbox: self, judge: judge.map_err(unchecked)? })
    }

    /// The same policy in any `folder`, with no sandbox. It is for checking a command that another
    /// program will run as it is, so that no finding counts as contained.
    pub fn unconfined_in(&self, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let mut bare = self.clone();
        let place = place_of(&self.place.cwd.join(folder))?;
        bare.place = Place { caller: bare.place.caller, ..place };
        bare.policy.routing.backend = Some(Sourced::new(Backend::Direct, Origin::Unset));
        Ok(bare)
    }

    /// The block, if `command` runs something that `denials` name. Each is an entry as
    /// `[commands] deny` takes it, with the file that it comes from.
    pub fn denied_by(
        &self,
        command: &Command,
        denials: impl IntoIterator<Item = (String, PathBuf)>,
    ) -> Result<Option<Assessment>, Error> {
        let mut deny = Vec::new();
        for (words, file) in denials {
            deny.push(Sourced::new(words, Origin::Variable(file.display().to_string())));
        }
        if deny.is_empty() {
            return Ok(None);
        }
        let mut policy = self.policy.clone();
        policy.commands = Commands { allow: None, deny };
        policy.level.value = Level::Sandbox;
        let judged = check::judge(&command.subject, &policy, &self.place).map_err(unchecked)?;
        let is_denied = judged.verdict.decision == Decision::Block;
        Ok(is_denied.then_some(Assessment { judged, file: None }))
    }

    /// Logs that the caller has turned `command` down over `assessment`, unless that allows it.
    /// If the log cannot be written, the command's `on_notice` hears of it.
    pub fn log_refusal(&self, command: &Command, assessment: &Assessment) {
        let Err(refusal) = check::admit(&assessment.judged, &Approval::default()) else { return };
        let text = match &command.subject {
            Subject::Shell(text) => text.to_string_lossy(),
            _ => "".into(),
        };
        let start = audit::Start {
            secrets: &[],
            kind: audit::Kind::Shell,
            command: match &command.subject {
                Subject::Argv(argv) => audit::Command::Argv(argv),
                _ => audit::Command::Text(&text),
            },
            task: command.task.as_deref(),
            cwd: &self.place.cwd,
            workspace: self.place.workspace.as_deref(),
            grants: None,
            profile: Some(&self.policy.name),
            backend: None,
            verdict: Some(assessment.verdict()),
            approved_by: None,
            target: None,
            required: false,
        };
        let written = audit::refusal(&self.place.dirs, start, &refusal.reason);
        let _ = audit::tolerate(written, false, |warning| (command.on_notice)(&warning));
    }
}

impl Checker<'_> {
    /// Unlike [`Sandbox::assess`], it names the route's first backend without asking whether that
    /// one can enforce the profile.
    pub fn command(&self, command: &Command) -> Result<Assessment, Error> {
        self.assess(&command.subject, None)
    }

    /// One SQL statement.
    pub fn sql(&self, text: impl Into<String>) -> Result<Assessment, Error> {
        self.assess(&Subject::Sql(text.into()), None)
    }

    /// A shell, Python, JavaScript or SQL file, or a workflow of GitHub's.
    pub fn file(&self, path: impl AsRef<Path>) -> Result<Assessment, Error> {
        let path = path.as_ref();
        self.assess(&Subject::File(path.into()), Some(path.to_string_lossy().into()))
    }

    fn assess(&self, subject: &Subject, file: Option<String>) -> Result<Assessment, Error> {
        let Sandbox { policy, place, target, .. } = self.sandbox;
        let judged = match target {
            Some(target) => remote::judge(target, subject, policy, place),
            // A named sandbox has files of its own, and may start or stop between two checks.
            None if place.caller.join.is_some() => run::judge(subject, policy, place),
            None => self.judge.judge(subject),
        };
        Ok(Assessment { judged: judged.map_err(unchecked)?, file })
    }
}

impl Assessment {
    /// What `sbx check --json` prints.
    pub fn verdict(&self) -> &Verdict {
        &self.judged.verdict
    }

    /// The name that was given to [`Checker::file`].
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The tier and the rules that led to an `ask` or a `block`, on one line.
    pub fn cause(&self) -> String {
        findings::cause(&self.judged)
    }

    /// The findings that led to it, each under its source text, without colour or secrets.
    pub fn gravest_findings(&self) -> String {
        findings::render(&self.judged)
    }

    /// The same in a line each, as a refusal starts.
    pub fn brief_findings(&self) -> String {
        findings::brief(&self.judged)
    }

    /// For a question: that an approved run could be taken back, if it would get a checkpoint.
    pub fn way_back(&self) -> Option<&'static str> {
        self.judged.can_be_rewound.then_some(findings::WAY_BACK)
    }

    /// What a run that nobody approves would be refused with. `None` if it is allowed.
    pub fn refusal(&self) -> Option<String> {
        check::admit(&self.judged, &Approval::default()).err().map(|refusal| refusal.message)
    }

    /// What `sbx check` prints: every finding, and then the decision.
    pub fn to_text(&self, color: bool) -> String {
        let painter = Painter { enabled: color };
        let found = diagnostics([self], Format::Text, painter);
        let file = self.file().map(|file| format!("{}: ", escape(file))).unwrap_or_default();
        format!("{found}{file}{}\n", findings::summary(&self.judged, painter))
    }

    /// The findings of them all, as one SARIF log.
    pub fn to_sarif(all: &[Self]) -> String {
        diagnostics(all, Format::Sarif, Painter { enabled: false })
    }

    /// The findings of them all, as annotations for GitHub Actions.
    pub fn to_github(all: &[Self]) -> String {
        diagnostics(all, Format::Github, Painter { enabled: false })
    }
}

fn diagnostics<'a>(
    all: impl IntoIterator<Item = &'a Assessment>,
    format: Format,
    painter: Painter,
) -> String {
    let each = all.into_iter().flat_map(|one| findings::diagnostics(&one.judged, |_| true));
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    let _ = diagnostic::write(&mut text, &Vec::from_iter(each), format, painter);
    String::from_utf8_lossy(&text).into()
}

fn unchecked(error: anyhow::Error) -> Error {
    ErrorKind::Check.because(error)
}
