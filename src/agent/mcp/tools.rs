//! The tools: `run`, `check` and `sql`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::Ticket;
use super::consent::{Consent, Question};
use super::rpc::Fault;
use super::sql::{Database, Statement};
use crate::agent::nobody_to_ask;
use crate::api::{Assessment, Command, Sandbox};
use crate::output::terminal::escape;
use crate::{Decision, Verdict};

const MOST_FINDINGS: usize = 50;

/// All that the server was started with. No call changes it.
pub struct Tools {
    pub sandbox: Sandbox,
    pub database: Option<Database>,
    pub max_output: usize,
    pub task: Option<String>,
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
    assessment: Assessment,
}

impl Job {
    pub fn question(&self) -> Option<Question> {
        let verdict = self.assessment.verdict();
        (verdict.decision == Decision::Ask).then(|| {
            let cwd = self.sandbox.directory().to_string_lossy();
            let place = match verdict.backend.as_str() {
                _ if self.is_sql => "on the database".into(),
                "direct" => format!("in {}, with no sandbox", escape(&cwd)),
                _ => format!("in {}, in the sandbox", escape(&cwd)),
            };
            let mut text: Vec<_> = self.text.split('\n').map(escape).collect();
            text.extend(self.parameters.iter().zip(1..).map(|(value, number)| {
                format!("${number} = {}", escape(&json!(value).to_string())).into()
            }));
            let text = text.join("\n");
            let findings = self.assessment.gravest_findings();
            let way_back = self.assessment.way_back().unwrap_or_default();
            let message = format!("Run this {place}?\n\n{text}\n\n{findings}{way_back}");
            Question { message, scan_id: verdict.scan_id.clone() }
        })
    }
}

impl Tools {
    /// A mistake in the arguments is a result, so that the model can read it and try again.
    pub(super) fn prepare(&self, params: &Value) -> Result<Step, Fault> {
        let name = params["name"].as_str().unwrap_or_default();
        if !(matches!(name, "run" | "check") || name == "sql" && self.database.is_some()) {
            return Err(Fault::params(format!("there is no tool `{name:.100}`")));
        }
        Ok(match self.judge(name, &params["arguments"]) {
            Ok(job) if name == "check" => {
                Step::Done(result(json!(job.assessment.verdict()), false))
            }
            Ok(job) => Step::Run(job.into()),
            Err(error) => Step::Done(failure(&error)),
        })
    }

    fn judge(&self, tool: &str, arguments: &Value) -> Result<Job> {
        ensure!(arguments.is_object() || arguments.is_null(), "the arguments must be an object");
        let Arguments { command, sql, params, cwd, timeout } =
            Option::deserialize(arguments).context("bad arguments")?.unwrap_or_default();
        let (text, is_sql) = match (tool, command, sql) {
            ("run" | "check", Some(text), None) => (text, false),
            ("sql" | "check", None, Some(text)) => (text, true),
            ("run", ..) => bail!("run takes `command`"),
            ("sql", ..) => bail!("sql takes `sql`"),
            _ => bail!("check takes either `command` or `sql`"),
        };
        ensure!(!text.contains('\0'), "the text holds a NUL byte");
        let mut sandbox = self.sandbox.start_in(cwd.unwrap_or_default())?;
        if let Some(seconds) = timeout {
            let wanted = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
            let wanted = wanted.context("`timeout` must be a number of seconds above zero")?;
            sandbox.shorten_timeout(wanted);
        }
        ensure!(params.is_none() || tool == "sql", "only sql takes `params`");
        let parameter = |value| match value {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        };
        let parameters: Vec<_> = params.into_iter().flatten().map(parameter).collect();
        let assessment = match tool {
            "sql" => self.statement(&text, &parameters)?.assess(&sandbox)?,
            _ if is_sql => sandbox.checker()?.sql(&text)?,
            _ => sandbox.assess(&Command::shell(&text))?,
        };
        Ok(Job { text, is_sql, parameters, sandbox, assessment })
    }

    pub(super) fn finish(&self, job: Job, consent: Consent, ticket: &Ticket) -> Value {
        // The run scans again, and a script that has changed since the question has another id.
        let id = job.assessment.verdict().scan_id.clone();
        let answer = move |now: &Verdict| consent == Consent::Given && now.scan_id == id;
        let on_ask = (consent != Consent::NobodyAsked).then_some(answer);
        let done = if job.is_sql {
            let statement = self.statement(&job.text, &job.parameters);
            statement.and_then(|it| it.run(&job.sandbox, on_ask, ticket, self.max_output))
        } else {
            let command = on_ask.into_iter().fold(Command::shell(&job.text), Command::on_ask);
            Ok(self.run(command.cancel_on(&ticket.cancel), &job.sandbox))
        };
        let mut object = match done {
            Ok(object) => object,
            Err(error) => return failure(&error),
        };
        if consent == Consent::NobodyAsked && object["verdict"]["decision"] == "ask" {
            object["error"] = nobody_to_ask(&job.assessment).into();
        }
        let is_error = object["success"] != true;
        result(object, is_error)
    }

    fn run(&self, command: Command, sandbox: &Sandbox) -> Value {
        let command = self.task.iter().fold(command.max_output(self.max_output), Command::task);
        let mut report = sandbox.run(command);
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

    fn statement<'a>(
        &'a self,
        text: &'a str,
        parameters: &'a [Option<String>],
    ) -> Result<Statement<'a>> {
        let database = self.database.as_ref().context("no database is configured")?;
        Ok(Statement { text, parameters, database, task: self.task.as_deref() })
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
