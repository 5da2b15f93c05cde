//! The path for SQL: the scan, approval and record of a command, and then PostgreSQL.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::check::{self, Approval, Judged};
use crate::audit::{self, End, Entry, Outcome};
use crate::database::{self, Failure, Guards, JsonSink, Script, Settings, Sink};
use crate::host::Place;
use crate::output::terminal::say;
use crate::policy::units::format_duration;
use crate::policy::{Level, Policy, Tier};
use crate::scan::Subject;
use crate::secrets::Redactor;
use crate::verdict::Verdict;

const READ_ONLY_TRANSACTION: &str = "25006";

#[derive(Default)]
pub struct Request<'a> {
    pub text: &'a str,
    /// The file that `text` was read from. Only a file may hold many statements unasked.
    pub file: Option<&'a str>,
    /// A connection string. `None` leaves it to the variables.
    pub database: Option<&'a str>,
    pub task: Option<&'a str>,
    /// The timeout if the policy sets none.
    pub default_timeout: Option<Duration>,
    pub max_rows: Option<u64>,
    /// Lets a SAFE statement write, as a call of a function may need to.
    pub read_write: bool,
    /// The rows for `COPY … FROM STDIN`.
    pub input: Option<&'a mut dyn Read>,
    /// Another thread sets it to stop the statement and roll back.
    pub cancelled: Option<Arc<AtomicBool>>,
}

/// Why a request did not succeed.
#[derive(Debug)]
pub struct Stop {
    pub outcome: Outcome,
    pub exit_code: u8,
    /// For the user, with the cure.
    pub message: String,
    /// For the log, without the rows that the server's detail may quote.
    reason: String,
    sqlstate: Option<String>,
    verdict: Option<Box<Verdict>>,
    /// It only read, and whoever took the rows wants no more.
    pub is_closed_pipe: bool,
}

pub fn judge(request: &Request, policy: &Policy, place: &Place) -> Result<Judged> {
    let text = request.text.into();
    let subject = match request.file {
        Some(name) => Subject::SqlScript { name: name.into(), text },
        None => Subject::Sql(text),
    };
    check::judge(&subject, policy, place)
}

/// Opens no connection unless the request is admitted and recorded.
pub fn run(
    request: Request,
    policy: &Policy,
    place: &Place,
    approval: &Approval,
    sink: &mut dyn Sink,
) -> Result<(), Stop> {
    let settings = Settings::from_env(request.database);
    let target = settings.as_ref().ok().map(Settings::describe);
    let required = policy.audit_required.value;
    let mut start = audit::Start {
        kind: audit::Kind::Sql,
        command: audit::Command::Text(request.text),
        task: request.task,
        cwd: &place.cwd,
        profile: Some(&policy.name),
        backend: None,
        verdict: None,
        approved_by: None,
        target: target.as_deref(),
        required,
    };
    let refuse = |start: audit::Start, reason: &str, message: String| {
        let _ = audit::tolerate(audit::refusal(&place.dirs, start, reason), false, say);
        Stop::refused(message, start.verdict)
    };
    let judged = judge(&request, policy, place).map_err(|error| {
        let reason = format!("{error:#}");
        refuse(start, &reason, reason.clone())
    })?;
    start.verdict = Some(&judged.verdict);
    start.approved_by = check::admit(&judged, approval)
        .map_err(|refusal| refuse(start, &refusal.reason, refusal.message))?;
    start.backend = Some("postgres");
    let entry = audit::tolerate(Entry::begin(&place.dirs, start), required, say)
        .map_err(|error| Stop::refused(format!("{error:#}"), start.verdict))?;

    let guards = Guards {
        read_only: judged.verdict.tier == Tier::Safe && !request.read_write,
        timeout: policy.limits.timeout.as_ref().map_or(request.default_timeout, |set| set.value),
        max_rows: request.max_rows,
    };
    // At the level that scans, a stacked text has only come this far by being approved.
    let may_stack = request.file.is_some() || policy.level.value == Level::Scan;
    let script = Script {
        text: request.text,
        may_stack,
        input: request.input,
        cancelled: request.cancelled,
    };
    let began = Instant::now();
    let result = settings
        .and_then(|settings| database::execute(&settings, script, guards, sink))
        .map_err(|error| Stop::failed(&error, request.text, guards));
    if let Some(entry) = entry {
        let stop = result.as_ref().err();
        let end = End {
            outcome: stop.map_or(Outcome::Exited, |stop| stop.outcome),
            exit_code: Some(stop.map_or(0, |stop| stop.exit_code.into())),
            duration: began.elapsed(),
            reason: stop.map(|stop| stop.reason.clone()),
            ..End::default()
        };
        let _ = audit::tolerate(entry.finish(end), false, say);
    }
    result
}

/// Like `run`, and writes one JSON object whatever happens, with at most `limit` bytes of rows.
pub fn run_to_json(
    request: Request,
    policy: &Policy,
    place: &Place,
    approval: &Approval,
    out: &mut dyn Write,
    limit: Option<usize>,
) -> std::io::Result<Result<(), Stop>> {
    let mut sink = JsonSink::new(out, limit);
    let result = run(request, policy, place, approval, &mut sink);
    match sink.finish(result.as_ref().err().map(Stop::members)) {
        Err(error) if result.is_ok() => Err(error),
        _ => Ok(result),
    }
}

impl Stop {
    fn new(outcome: Outcome, exit_code: u8, message: String) -> Self {
        let reason = message.clone();
        Self {
            outcome,
            exit_code,
            message,
            reason,
            sqlstate: None,
            verdict: None,
            is_closed_pipe: false,
        }
    }

    fn refused(message: String, verdict: Option<&Verdict>) -> Self {
        Self {
            verdict: verdict.cloned().map(Box::new),
            ..Self::new(Outcome::Refused, 126, message)
        }
    }

    fn failed(error: &anyhow::Error, text: &str, guards: Guards) -> Self {
        // The server quotes the statement in some errors.
        let mut redactor = Redactor::default();
        redactor.command(text);
        let message = redactor.message(&format!("{error:#}"));
        match error.downcast_ref() {
            Some(Failure::TimedOut) => {
                let after = format_duration(guards.timeout.unwrap_or_default());
                Self::new(Outcome::Timeout, 124, format!("{message} after {after}; see --timeout"))
            }
            Some(Failure::Stopped(_)) => Self::new(Outcome::Exited, 1, message),
            Some(Failure::Server(server)) => {
                let mut stop = Self::new(Outcome::Exited, 1, message);
                stop.message.extend(
                    server.notes.iter().map(|note| format!("\n{}", redactor.message(note))),
                );
                if server.code == READ_ONLY_TRANSACTION && guards.read_only {
                    stop.message +=
                        "\nit was rated SAFE, so it ran read-only; --read-write lets it write";
                }
                Self { sqlstate: Some(server.code.clone()), ..stop }
            }
            // Only the sink's errors are bare.
            None => {
                match error.downcast_ref::<std::io::Error>().filter(|_| error.chain().count() == 1)
                {
                    Some(error)
                        if guards.read_only && error.kind() == std::io::ErrorKind::BrokenPipe =>
                    {
                        Self {
                            is_closed_pipe: true,
                            ..Self::new(Outcome::Exited, 0, "stdout was closed".into())
                        }
                    }
                    Some(_) => Self::new(
                        Outcome::Error,
                        2,
                        format!("rolled back: cannot print the result: {message}"),
                    ),
                    None => Self::new(Outcome::Error, 2, message),
                }
            }
        }
    }

    /// For a failure before there is a request to run.
    pub fn unprepared(error: &anyhow::Error) -> Self {
        Self::new(Outcome::Error, 2, format!("{error:#}"))
    }

    pub fn members(&self) -> Map<String, Value> {
        let mut members = Map::new();
        members.insert("outcome".into(), json!(self.outcome));
        members.insert("error".into(), json!(self.message));
        members.extend(self.sqlstate.iter().map(|code| ("sqlstate".into(), json!(code))));
        members.extend(self.verdict.iter().map(|verdict| ("verdict".into(), json!(verdict))));
        members
    }
}
