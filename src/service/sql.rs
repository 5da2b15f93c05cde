//! The path for SQL: the scan, approval and record of a command, and then PostgreSQL.

mod file;
mod stop;

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::check::{self, Approval, Judged};
use crate::audit::{self, End, Entry, Outcome};
use crate::database::{self, Dump, Guards, JsonSink, Script, Settings, Sink};
use crate::host::Place;
use crate::policy::{Level, Policy, Tier};
use crate::scan::Subject;
use crate::scan::sql::{ClientEncoding, statements, without_rows};
use crate::verdict::Verdict;

pub use file::Text;
pub use stop::Stop;

#[derive(Default)]
pub struct Request<'a> {
    pub text: &'a str,
    /// The file that `text` was read from. Only a file may hold many statements unasked.
    pub file: Option<&'a str>,
    /// Set if `text` is that file's outline.
    pub dump: Option<&'a Dump>,
    /// The values of `$1`, `$2`… They are never logged.
    pub parameters: &'a [Option<String>],
    /// A connection string. `None` leaves it to the variables.
    pub database: Option<&'a str>,
    pub task: Option<&'a str>,
    /// The timeout if the policy sets none.
    pub default_timeout: Option<Duration>,
    pub max_rows: Option<u64>,
    /// Lets a SAFE statement write, as a call of a function may need to.
    pub read_write: bool,
    /// Commits as psql does. It leaves `max_rows` nothing to roll back, so give only one of them.
    pub no_transaction: bool,
    /// The rows for `COPY … FROM STDIN`.
    pub input: Option<&'a mut dyn Read>,
    /// Another thread sets it to stop the statement and roll back.
    pub cancelled: Option<Arc<AtomicBool>>,
    /// The signal that made it do so, or 0.
    pub signal: Option<&'a AtomicI32>,
    /// Called once any prompt is over, and before the run is recorded.
    pub on_admission: Option<&'a dyn Fn()>,
}

/// How a request ended.
pub struct Report {
    pub stop: Option<Stop>,
    duration: Duration,
    /// Missing only if it failed before the scan.
    verdict: Option<Verdict>,
}

/// The encoding in which the SQL for this database is written. If the settings are at fault
/// otherwise, the run says so.
pub fn encoding(database: Option<&str>) -> Result<ClientEncoding> {
    match Settings::from_env(database) {
        Ok(settings) => settings.encoding(),
        Err(_) => Settings::encoding_in_variables(),
    }
}

/// The verdict's id is tied to the database, the parameters and the way of committing.
pub fn judge(request: &Request, policy: &Policy, place: &Place) -> Result<Judged> {
    let mut judged = judge_text(request, policy, place)?;
    tie(&mut judged.verdict, request, Settings::from_env(request.database).as_ref().ok());
    Ok(judged)
}

fn judge_text(request: &Request, policy: &Policy, place: &Place) -> Result<Judged> {
    let text = request.text.into();
    let subject = match request.file {
        Some(name) => Subject::SqlScript { name: name.into(), text },
        None => Subject::Sql(text),
    };
    let mut judged = check::judge(&subject, policy, place)?;
    if let Some(dump) = request.dump {
        for finding in &mut judged.verdict.findings {
            let line = dump.outline.line_in_file(finding.line.into());
            finding.line = line.try_into().unwrap_or(u32::MAX);
        }
    }
    Ok(judged)
}

/// With no database named, as in a dry run, the id stays that of `check`.
fn tie(verdict: &mut Verdict, request: &Request, settings: Option<&Settings>) {
    let Some(settings) = settings else { return };
    let parts =
        json!([verdict.scan_id, settings.identity(), request.parameters, request.no_transaction]);
    let digest = Sha256::digest(parts.to_string());
    verdict.scan_id = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
}

/// Opens no connection unless the request is admitted and recorded.
pub fn run(
    request: Request,
    policy: &Policy,
    place: &Place,
    approval: &Approval,
    sink: &mut dyn Sink,
) -> Report {
    let settings = Settings::from_env(request.database);
    let target = settings.as_ref().ok().map(Settings::describe);
    let required = policy.audit_required.value;
    let logged = without_rows(request.text, "***\n");
    let mut start = audit::Start {
        secrets: &[],
        kind: audit::Kind::Sql,
        command: audit::Command::Text(&logged),
        task: request.task,
        cwd: &place.cwd,
        workspace: place.workspace.as_deref(),
        grants: None,
        profile: Some(&policy.name),
        backend: None,
        verdict: None,
        approved_by: None,
        target: target.as_deref(),
        required,
    };
    let mut refuse = |start: audit::Start, reason: &str, message: String| {
        let written = audit::refusal(&place.dirs, start, reason);
        let _ = audit::tolerate(written, false, |warning| sink.warn(&warning));
        Report::stopped(Stop::refused(message), start.verdict)
    };
    let mut judged = match judge_text(&request, policy, place) {
        Ok(judged) => judged,
        Err(error) => return refuse(start, &format!("{error:#}"), format!("{error:#}")),
    };
    // An id from `check`, which knows no database, approves the text on any.
    if !approval.ids.contains(&judged.verdict.scan_id) {
        tie(&mut judged.verdict, &request, settings.as_ref().ok());
    }
    start.verdict = Some(&judged.verdict);
    start.approved_by = match check::admit(&judged, approval) {
        Ok(approved_by) => approved_by,
        Err(refusal) => return refuse(start, &refusal.reason, refusal.message),
    };
    request.on_admission.inspect(|announce| announce());
    start.backend = Some("postgres");
    let begun = Entry::begin(&place.dirs, start);
    let entry = match audit::tolerate(begun, required, |warning| sink.warn(&warning)) {
        Ok(entry) => entry,
        Err(error) => return Report::stopped(Stop::refused(format!("{error:#}")), start.verdict),
    };
    let began = Instant::now();
    let stop = execute(request, settings, judged.verdict.tier, policy, sink).err();
    let duration = began.elapsed();
    if let Some(entry) = entry {
        let end = End {
            outcome: stop.as_ref().map_or(Outcome::Exited, |stop| stop.outcome),
            exit_code: Some(stop.as_ref().map_or(0, |stop| stop.exit_code.into())),
            duration,
            reason: stop.as_ref().map(|stop| stop.reason.clone()),
            ..End::default()
        };
        let _ = audit::tolerate(entry.finish(end), false, |warning| sink.warn(&warning));
    }
    Report { stop, duration, verdict: Some(judged.verdict) }
}

fn execute(
    request: Request,
    settings: Result<Settings>,
    tier: Tier,
    policy: &Policy,
    sink: &mut dyn Sink,
) -> Result<(), Stop> {
    let Request { text, dump, parameters, cancelled, .. } = request;
    let guards = Guards {
        read_only: tier == Tier::Safe && !request.read_write,
        is_atomic: !request.no_transaction,
        timeout: policy.limits.timeout_or(request.default_timeout),
        max_rows: request.max_rows,
    };
    // At the level that scans, a stacked text has only come this far by being approved.
    let may_stack = request.file.is_some() || policy.level.value == Level::Scan;
    let input = request.input.map(|input| input as &mut dyn Read);
    let script = Script { text, dump, may_stack, parameters, input, cancelled };
    let mut committed = None;
    let result = settings
        .and_then(|settings| database::execute(&settings, script, guards, sink, &mut committed));
    result.map_err(|error| {
        let sends_values = !parameters.is_empty()
            || statements(text).any(|piece| piece.begins("copy") && piece.has("from stdin"));
        let signal = request.signal.map_or(0, |signal| signal.load(Ordering::SeqCst));
        Stop::failed(&error, text, guards, sends_values).by_signal(signal).after(committed)
    })
}

/// Like `run`, and writes one JSON object whatever happens, with at most `limit` bytes of rows.
pub fn run_to_json(
    request: Request,
    policy: &Policy,
    place: &Place,
    approval: &Approval,
    out: &mut dyn Write,
    limit: Option<usize>,
) -> std::io::Result<Report> {
    let mut sink = JsonSink::new(out, limit);
    let report = run(request, policy, place, approval, &mut sink);
    match sink.finish(report.stop.is_none(), report.members()) {
        Err(error) if report.stop.is_none() => Err(error),
        _ => Ok(report),
    }
}

impl Report {
    /// For a request that was not run.
    pub fn stopped(stop: Stop, verdict: Option<&Verdict>) -> Self {
        Self { stop: Some(stop), duration: Duration::ZERO, verdict: verdict.cloned() }
    }

    /// With the names that `run --json` has.
    pub fn members(&self) -> Map<String, Value> {
        let stop = self.stop.as_ref();
        let members = [
            ("outcome", json!(stop.map_or(Outcome::Exited, |stop| stop.outcome))),
            ("exit_code", json!(stop.map_or(0, |stop| stop.exit_code))),
            ("duration_ms", json!(self.duration.as_millis() as u64)),
            ("verdict", json!(self.verdict)),
        ];
        let members = members.into_iter().chain(stop.into_iter().flat_map(Stop::members));
        members.map(|(name, value)| (name.into(), value)).collect()
    }
}
