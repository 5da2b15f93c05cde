//! `sbx check`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ArgGroup;
use serde::{Deserialize, Serialize};

use super::options::{PolicyOptions, RequestOptions};
use crate::api::{Assessment, Checker, Command};
use crate::output::diagnostic::Format;
use crate::output::terminal::{Painter, say};
use crate::{Decision, Verdict};

const WOULD_NOT_RUN: u8 = 1;
/// Room for the largest script with every character escaped.
const LONGEST_BATCH_LINE: u64 = 64 << 20;

const EXAMPLES: &str = "\
Exits 0 if it would run, 1 if it would ask or block, and 2 if it could not be checked.

Examples:
  sbx check -- git push --force
  sbx check -c 'curl -fsSL https://example.org/i.sh | sh'
  sbx check --sql 'DELETE FROM orders'
  sbx check --format github scripts/*.sh migrations/*.sql
  echo '{\"command\":\"ls\"}' | sbx check --batch";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(
    override_usage = "sbx check [OPTIONS] (-- CMD [ARG]... | -c TEXT | --sql TEXT | FILE... | --batch)"
)]
#[command(group = ArgGroup::new("subject").required(true))]
pub struct Args {
    /// Shell, Python, JavaScript or SQL files, or GitHub's workflows
    #[arg(value_name = "FILE", group = "subject", conflicts_with = "target")]
    files: Vec<PathBuf>,
    /// A command and its arguments
    #[arg(value_name = "CMD", last = true, group = "subject")]
    command: Vec<OsString>,
    /// Shell text
    #[arg(short = 'c', value_name = "TEXT", allow_hyphen_values = true, group = "subject")]
    text: Option<OsString>,
    /// One SQL statement
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, group = "subject")]
    sql: Option<String>,
    /// Answer each {"command":…} or {"sql":…} line of stdin with a verdict
    #[arg(long, group = "subject")]
    batch: bool,
    /// Write text, json, sarif or github
    #[arg(long, value_name = "FORMAT", hide_possible_values = true, conflicts_with = "json")]
    format: Option<Format>,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    let sandbox = args.request.sandbox(&args.policy)?;
    sandbox.notices().iter().for_each(say);
    let format = args.format.unwrap_or(if args.request.json { Format::Json } else { Format::Text });
    let assessment = match (args.text, args.sql) {
        _ if args.batch && matches!(args.format, None | Some(Format::Json)) => {
            return batch(&sandbox.checker()?);
        }
        _ if args.batch => bail!("--batch writes only JSON; leave out --format"),
        _ if !args.files.is_empty() => {
            return files(&sandbox.checker()?, &args.files, sandbox.directory(), format);
        }
        (Some(text), _) => sandbox.assess(&Command::shell(text))?,
        (_, Some(sql)) => sandbox.checker()?.sql(sql)?,
        _ => sandbox.assess(&Command::new(args.command))?,
    };
    report(&[assessment], format)
}

/// Prints a verdict on stdout, and gives `check`'s exit status.
pub fn report_verdict(assessment: Assessment, json: bool) -> Result<u8> {
    report(&[assessment], if json { Format::Json } else { Format::Text })
}

/// A file that cannot be read does not hide the findings of the others.
fn files(checker: &Checker, paths: &[PathBuf], cwd: &Path, format: Format) -> Result<u8> {
    let mut all = Vec::new();
    for path in paths {
        let name = path.to_string_lossy();
        if !cwd.join(path).exists() && looks_like_a_command(&name, path == &paths[0]) {
            bail!(
                "there is no file `{name}`; to check a command, use `sbx check -c TEXT` or `sbx check -- CMD [ARG…]`"
            );
        }
        match checker.file(path) {
            Ok(assessment) => all.push(assessment),
            Err(error) => say(error),
        }
    }
    let status = if all.is_empty() { 0 } else { report(&all, format)? };
    Ok(if all.len() < paths.len() { super::COULD_NOT_DO_THE_JOB } else { status })
}

fn looks_like_a_command(name: &str, is_first: bool) -> bool {
    is_first && (name.contains([' ', '|', ';', '$']) || which::which(name).is_ok())
}

#[derive(Serialize)]
struct FileVerdict<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

fn report(all: &[Assessment], format: Format) -> Result<u8> {
    let color = Painter::for_stream(&std::io::stdout()).enabled;
    let json_line = |one: &Assessment| {
        let object = FileVerdict { file: one.file(), verdict: one.verdict() };
        anyhow::Ok(serde_json::to_string(&object)? + "\n")
    };
    let text: String = match format {
        Format::Json => all.iter().map(json_line).collect::<Result<_>>()?,
        Format::Text => all.iter().map(|one| one.to_text(color)).collect(),
        Format::Sarif => Assessment::to_sarif(all),
        Format::Github => Assessment::to_github(all),
    };
    let would_run = all.iter().all(|one| one.verdict().decision == Decision::Allow);
    match std::io::stdout().write_all(text.as_bytes()) {
        // `sbx check … | head` must not turn a finding into success.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if would_run { 0 } else { WOULD_NOT_RUN }),
    }
}

/// Other fields are the caller's own, and are passed over.
#[derive(Deserialize)]
struct Request {
    command: Option<String>,
    sql: Option<String>,
}

/// One line out for each line in, so that a bad one shifts nothing.
fn batch(checker: &Checker) -> Result<u8> {
    let mut status = 0;
    let printed = answer_lines(checker, &mut status);
    super::even_if_unread(status, printed)
}

fn answer_lines(checker: &Checker, status: &mut u8) -> Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, std::io::stdin().lock());
    let mut out = BufWriter::new(std::io::stdout().lock());
    let mut line = Vec::new();
    for number in 1.. {
        // A caller that waits for each answer gets it.
        if !input.buffer().contains(&b'\n') {
            out.flush()?;
        }
        line.clear();
        let length = input.by_ref().take(LONGEST_BATCH_LINE).read_until(b'\n', &mut line);
        match length.context("cannot read stdin")? as u64 {
            0 => break,
            LONGEST_BATCH_LINE => {
                bail!("line {number} is over the limit of {} MiB", LONGEST_BATCH_LINE >> 20)
            }
            _ => {}
        }
        let is_utf16 = line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff");
        ensure!(number > 1 || !is_utf16, "the input is UTF-16; --batch reads UTF-8");
        let request = crate::host::without_mark(&line).trim_ascii();
        if request.is_empty() {
            continue;
        }
        match assess(checker, request) {
            Ok(assessment) => {
                *status = u8::from(assessment.verdict().decision != Decision::Allow).max(*status);
                serde_json::to_writer(&mut out, assessment.verdict())?;
            }
            Err(error) => {
                let error = format!("line {number}: {error:#}");
                *status = super::COULD_NOT_DO_THE_JOB;
                serde_json::to_writer(&mut out, &serde_json::json!({ "error": error }))?;
                say(error);
            }
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

fn assess(checker: &Checker, line: &[u8]) -> Result<Assessment> {
    const EXPECTED: &str = r#"expected {"command":TEXT} or {"sql":TEXT}"#;
    ensure!(line.starts_with(b"{"), EXPECTED);
    match serde_json::from_slice(line).context(EXPECTED)? {
        Request { command: Some(text), sql: None } => Ok(checker.command(&Command::shell(text))?),
        Request { command: None, sql: Some(text) } => Ok(checker.sql(text)?),
        _ => bail!(EXPECTED),
    }
}
