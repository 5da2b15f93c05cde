//! The tools: `run`, `check` and `sql`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::Ticket;
use super::consent::{Consent, Question};
use super::rpc::Fault;
use crate::agent::nobody_to_ask;
use crate::api::{Command, Sandbox};
use crate::output::terminal::escape;
use crate::policy::{Origin, Sourced, UNATTENDED_TIMEOUT};
use crate::report::findings;
use crate::scan::Subject;
use crate::service::check::{Approval, Ask, Judged};
use crate::verdict::Decision;

const MOST_FINDINGS: usize = 50;

/// All that the server was started with. No call changes it.
pub struct Tools {
    pub sandbox: Sandbox,
    pub database: Option<Database>,
    pub max_output: usize,
    pub task: Option<String>,
}

#[cfg_attr(not(feature = "postgres"), expect(dead_code))]
pub struct Database {
    pub url: String,
    pub max_rows: Option<u64>,
}

/// An unknown argument is an error, so that a model learns that there is no `approve` or `net`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    command: Option<String>,
    sql: Option<String>,
    params: Option<Vec<Value>>,
    cwd: Option<PathBuf>,
    timeout: Option<f64>,
}

pub enum Step {
    Done(Value),
    Run(Box<Job>),
}

/// A command or a statement that has been judged.
pub struct Job {
    text: String,
    is_sql: bool,
    parameters: Vec<Option<String>>,
    sandbox: Sandbox,
    judged: Judged,
}

impl Job {
    pub fn question(&self) -> Option<Question> {
        let verdict = &self.judged.verdict;
        (verdict.decision == Decision::Ask).then(|| {
            let cwd = self.sandbox.place.cwd.to_string_lossy();
            let place = match verdict.backend.as_str() {
                _ if self.is_sql => "on the database".into(),
                "direct" => format!("in {}, with no sandbox", escape(&cwd)),
                _ => format!("in {}, in the sandbox", escape(&cwd)),
            };
            let mut text: Vec<_> = self.text.split('\n').map(escape).collect();
            text.extend(self.parameters.iter().zip(1..).map(|(value, number)| {
                format!("${number} = {}", escape(&json!(value).to_string())).into()
            }));
            let (text, findings) = (text.join("\n"), findings::render(&self.judged));
            let message = format!("Run this {place}?\n\n{text}\n\n{findings}");
            Question { message, scan_id: verdict.scan_id.clone() }
        })
    }
}

impl Tools {
    pub(super) fn longest_timeout(&self) -> Option<Duration> {
        let set = self.sandbox.policy.limits.timeout.as_ref();
        set.map_or(Some(UNATTENDED_TIMEOUT), |set| set.value)
    }

    /// A mistake in the arguments is a result, so that the model can read it and try again.
    pub(super) fn prepare(&self, params: &Value) -> Result<Step, Fault> {
        let name = params["name"].as_str().unwrap_or_default();
        if !(matches!(name, "run" | "check") || name == "sql" && self.database.is_some()) {
            return Err(Fault::params(format!("there is no tool `{name:.100}`")));
        }
        Ok(match self.judge(name, &params["arguments"]) {
            Ok(job) if name == "check" => Step::Done(result(json!(job.judged.verdict), false)),
            Ok(job) => Step::Run(job.into()),
            Err(error) => Step::Done(failure(&error)),
        })
    }

    fn judge(&self, tool: &str, arguments: &Value) -> Result<Job> {
        ensure!(arguments.is_object() || arguments.is_null(), "the arguments must be an object");
        let Arguments { command, sql, params, cwd, timeout } =
            Option::deserialize(arguments).context("bad arguments")?.unwrap_or_default();
        let (subject, text) = match (tool, command, sql) {
            ("run" | "check", Some(text), None) => (Subject::Shell(text.clone().into()), text),
            ("sql" | "check", None, Some(text)) => (Subject::Sql(text.clone()), text),
            ("run", ..) => bail!("run takes `command`"),
            ("sql", ..) => bail!("sql takes `sql`"),
            _ => bail!("check takes either `command` or `sql`"),
        };
        ensure!(!text.contains('\0'), "the text holds a NUL byte");
        let mut sandbox = self.sandbox.enter(&cwd.unwrap_or_default())?;
        if let Some(seconds) = timeout {
            let wanted = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
            let wanted = wanted.context("`timeout` must be a number of seconds above zero")?;
            // With no limit of the server's, a year stands in for anything longer.
            let longest = self.longest_timeout().unwrap_or(Duration::from_secs(365 * 86_400));
            if wanted < longest {
                let origin = Origin::Flag("the call's timeout".into());
                sandbox.policy.limits.timeout = Some(Sourced::new(Some(wanted), origin));
            }
        }
        ensure!(params.is_none() || tool == "sql", "only sql takes `params`");
        let parameter = |value| match value {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        let parameters: Vec<_> = params.into_iter().flatten().map(parameter).collect();
        let judged = match tool {
            #[cfg(feature = "postgres")]
            "sql" => {
                let request = self.request(&text, &parameters)?;
                crate::service::sql::judge(&request, &sandbox.policy, &sandbox.place)?
            }
            _ => sandbox.judge(&subject)?,
        };
        Ok(Job { text, is_sql: matches!(subject, Subject::Sql(_)), parameters, sandbox, judged })
    }

    pub(super) fn finish(&self, job: Job, consent: Consent, ticket: &Ticket) -> Value {
        // The run scans again, and a script that has changed since the question has another id.
        let id = job.judged.verdict.scan_id.clone();
        let ask = match consent {
            Consent::NobodyAsked => Ask::Never,
            _ => Ask::Callback(Box::new(move |now| consent == Consent::Given && now.scan_id == id)),
        };
        let approval = Approval { ask, ..Approval::default() };
        let done = match job.is_sql {
            true => self.query(&job, &approval, ticket),
            false => Ok(self.run(&job, approval, ticket)),
        };
        let mut object = match done {
            Ok(object) => object,
            Err(error) => return failure(&error),
        };
        if consent == Consent::NobodyAsked && object["verdict"]["decision"] == "ask" {
            object["error"] = nobody_to_ask(&job.judged).into();
        }
        let is_error = object["success"] != true;
        result(object, is_error)
    }

    fn run(&self, job: &Job, approval: Approval, ticket: &Ticket) -> Value {
        let command = Command::shell(&job.text).max_output(self.max_output);
        let mut command = self.task.iter().fold(command.cancel_on(&ticket.cancel), Command::task);
        if let Ask::Callback(ask) = approval.ask {
            command = command.on_ask(ask);
        }
        let mut report = job.sandbox.run(command);
        report.output.take_if(|output| output.to_string().len() > self.max_output);
        // Clients show a model these two, and an error mostly comes last.
        for (start, end) in [
            (&mut report.stdout, report.stdout_end.take()),
            (&mut report.stderr, report.stderr_end.take()),
        ] {
            end.inspect(|end| keep_both_ends(start, end, self.max_output));
        }
        json!(report)
    }

    #[cfg(feature = "postgres")]
    fn request<'a>(
        &'a self,
        text: &'a str,
        parameters: &'a [Option<String>],
    ) -> Result<crate::service::sql::Request<'a>> {
        let database = self.database.as_ref().context("no database is configured")?;
        Ok(crate::service::sql::Request {
            text,
            parameters,
            database: Some(&database.url),
            task: self.task.as_deref(),
            default_timeout: Some(UNATTENDED_TIMEOUT),
            max_rows: database.max_rows,
            ..Default::default()
        })
    }

    #[cfg(feature = "postgres")]
    fn query(&self, job: &Job, approval: &Approval, ticket: &Ticket) -> Result<Value> {
        use crate::service::sql;
        let mut request = self.request(&job.text, &job.parameters)?;
        request.cancelled = Some(ticket.stopped.clone());
        let (Sandbox { policy, place, .. }, mut out) = (&job.sandbox, Vec::new());
        sql::run_to_json(request, policy, place, approval, &mut out, Some(self.max_output))?;
        Ok(serde_json::from_slice(&out)?)
    }

    #[cfg(not(feature = "postgres"))]
    fn query(&self, _: &Job, _: &Approval, _: &Ticket) -> Result<Value> {
        bail!("this sbx was built without PostgreSQL")
    }
}

/// Makes `start` at most `limit` bytes: its first half, a mark, and the stream's last.
fn keep_both_ends(start: &mut String, end: &str, limit: usize) {
    const GAP: &str = "\n[sbx left out the middle]\n";
    let Some(room) = limit.checked_sub(GAP.len()) else { return };
    // An end that is shorter than the limit follows the start without a gap.
    let whole = format!("{start}{end}");
    start.truncate(start.floor_char_boundary(room / 2));
    start.push_str(GAP);
    start.push_str(&whole[whole.ceil_char_boundary(whole.len().saturating_sub(room / 2))..]);
}

/// The text repeats the object, for clients that show a model only that.
fn result(mut object: Value, is_error: bool) -> Value {
    for list in ["/findings", "/verdict/findings"] {
        if let Some(Value::Array(findings)) = object.pointer_mut(list)
            && findings.len() > MOST_FINDINGS
        {
            findings.sort_by_key(|one| (one["tier"] != "CRITICAL", one["tier"] != "HIGH"));
            findings.truncate(MOST_FINDINGS);
        }
    }
    let content = json!([{"type": "text", "text": object.to_string()}]);
    json!({"content": content, "structuredContent": object, "isError": is_error})
}

fn failure(error: &anyhow::Error) -> Value {
    json!({"content": [{"type": "text", "text": format!("{error:#}")}], "isError": true})
}
