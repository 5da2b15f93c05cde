//! `sbx check`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ArgGroup;
use serde::{Deserialize, Serialize};

use super::options::{PolicyOptions, RequestOptions};
use crate::output::diagnostic::{self, Format};
use crate::output::terminal::{Painter, escape, say};
use crate::report::findings;
use crate::scan::Subject;
use crate::service::check::{Judge, Judged};
use crate::verdict::{Decision, Verdict};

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
    /// Shell, Python, JavaScript or SQL files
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
    sandbox.notices.iter().for_each(say);
    let place = &sandbox.place;
    let joined = crate::service::run::joined_files(place)?;
    let judge =
        joined.as_deref().into_iter().fold(Judge::new(&sandbox.policy, place)?, Judge::reading);
    let judge_command = |subject: &Subject| match sandbox.target {
        Some(_) => sandbox.judge(subject),
        None => judge.judge(subject),
    };
    let format = args.format.unwrap_or(if args.request.json { Format::Json } else { Format::Text });
    let subject = match (args.text, args.sql) {
        _ if args.batch && matches!(args.format, None | Some(Format::Json)) => {
            return batch(&judge_command);
        }
        _ if args.batch => bail!("--batch writes only JSON; leave out --format"),
        _ if !args.files.is_empty() => return files(&judge, &args.files, &place.cwd, format),
        (Some(text), _) => Subject::Shell(text),
        (_, Some(sql)) => Subject::Sql(sql),
        _ => Subject::Argv(args.command),
    };
    let is_sql = matches!(subject, Subject::Sql(_));
    report(
        &[(None, if is_sql { judge_command(&subject) } else { sandbox.judge(&subject) }?)],
        format,
    )
}

/// Prints a verdict on stdout, and gives `check`'s exit status.
pub fn report_verdict(judged: &Judged, json: bool) -> Result<u8> {
    report(&[(None, judged)], if json { Format::Json } else { Format::Text })
}

/// A file that cannot be read does not hide the findings of the others.
fn files(judge: &Judge, paths: &[PathBuf], cwd: &Path, format: Format) -> Result<u8> {
    let (mut all, mut has_failed) = (Vec::new(), false);
    for path in paths {
        let name = path.to_string_lossy();
        if !cwd.join(path).exists() && looks_like_a_command(&name, path == &paths[0]) {
            bail!(
                "there is no file `{name}`; to check a command, use `sbx check -c TEXT` or `sbx check -- CMD [ARG…]`"
            );
        }
        match judge.judge(&Subject::File(path.clone())) {
            Ok(judged) => all.push((Some(name.into_owned()), judged)),
            Err(error) => {
                say(format_args!("{error:#}"));
                has_failed = true;
            }
        }
    }
    let status = if all.is_empty() { 0 } else { report(&all, format)? };
    Ok(if has_failed { super::COULD_NOT_DO_THE_JOB } else { status })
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

fn report(
    all: &[(Option<String>, impl std::borrow::Borrow<Judged>)],
    format: Format,
) -> Result<u8> {
    let all = || all.iter().map(|(file, judged)| (file.as_deref(), judged.borrow()));
    let (painter, mut out) = (Painter::for_stream(&std::io::stdout()), Vec::new());
    let mut diagnostics = Vec::new();
    for (file, judged) in all() {
        match format {
            Format::Json => {
                writeln!(
                    out,
                    "{}",
                    serde_json::to_string(&FileVerdict { file, verdict: &judged.verdict })?
                )?;
            }
            Format::Text => {
                diagnostic::write(
                    &mut out,
                    &findings::diagnostics(judged, |_| true),
                    format,
                    painter,
                )?;
                let file = file.map(|file| format!("{}: ", escape(file))).unwrap_or_default();
                writeln!(out, "{file}{}", findings::summary(judged, painter))?;
            }
            Format::Sarif | Format::Github => {
                diagnostics.extend(findings::diagnostics(judged, |_| true))
            }
        }
    }
    if matches!(format, Format::Sarif | Format::Github) {
        diagnostic::write(&mut out, &diagnostics, format, painter)?;
    }
    let would_run = all().all(|(_, judged)| judged.verdict.decision == Decision::Allow);
    match std::io::stdout().write_all(&out) {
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
fn batch(judge: &dyn Fn(&Subject) -> Result<Judged>) -> Result<u8> {
    let mut status = 0;
    let printed = answer_lines(judge, &mut status);
    super::even_if_unread(status, printed)
}

fn answer_lines(judge: &dyn Fn(&Subject) -> Result<Judged>, status: &mut u8) -> Result<()> {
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
        match subject(request).and_then(|subject| judge(&subject)) {
            Ok(judged) => {
                *status = u8::from(judged.verdict.decision != Decision::Allow).max(*status);
                serde_json::to_writer(&mut out, &judged.verdict)?;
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

fn subject(line: &[u8]) -> Result<Subject> {
    const EXPECTED: &str = r#"expected {"command":TEXT} or {"sql":TEXT}"#;
    ensure!(line.starts_with(b"{"), EXPECTED);
    match serde_json::from_slice(line).context(EXPECTED)? {
        Request { command: Some(text), sql: None } => Ok(Subject::Shell(text.into())),
        Request { command: None, sql: Some(text) } => Ok(Subject::Sql(text)),
        _ => bail!(EXPECTED),
    }
}
