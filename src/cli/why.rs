//! `sbx why`.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::host::Place;
use crate::output::terminal::escape;
use crate::service::why::{self, Answer, Question};

const EXAMPLES: &str = "\
A URL is a host, and so is a word with a dot or a colon and no slash, unless a file
has that name or it starts with a dot. Anything else is a path; ./NAME always is.

Examples:
  sbx why ~/.ssh/config
  sbx why -p strict --json ./out.txt
  sbx why --allow-host '*.example.com' api.example.com:443";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A path, HOST[:PORT], URL, or a group such as @npm
    #[arg(value_name = "PATH|HOST", value_hint = ValueHint::AnyPath)]
    subject: OsString,
    /// Answer for a run in this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
    /// The method of the request for a URL
    #[arg(long, default_value = "GET")]
    method: String,
    /// Print the answer as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    anyhow::ensure!(!args.subject.is_empty(), "name a path or a host");
    let place = Place::find(args.directory.as_deref())?;
    let question = Question::parse(&args.subject, &place)?;
    let crate::profile::Resolved { policy, place, .. } = args.policy.resolve(&place)?;
    let answer = why::answer(&question, &args.method.to_uppercase(), &policy, &place)?;
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&answer)?)?;
    } else {
        lines(&answer).iter().try_for_each(|line| writeln!(out, "{}", escape(line)))?;
    }
    Ok(0)
}

fn lines(answer: &Answer) -> Vec<String> {
    let Answer { kind, target, access, private, rule, origin, hint, .. } = answer;
    let noun = if target.starts_with('@') { "group" } else { "host" };
    let verdict = match (*kind, *access) {
        ("host", "none") => format!("the {noun} {target} is not reachable"),
        ("host", _) => format!("the {noun} {target} is reachable"),
        ("request", "none") => format!("the request {target} is refused"),
        ("request", _) => format!("the request {target} is allowed"),
        (_, "write") => format!("{target} is readable and writable"),
        (_, "read") => format!("{target} is read-only"),
        _ => format!("{target} is hidden"),
    };
    let private = private.then(|| "  what a command writes there is thrown away".into());
    let hint = hint.as_ref().map(|hint| match *access {
        "read" => format!("  to write to it: {hint}"),
        _ => format!("  {hint}"),
    });
    let left_out = answer.left_out.iter().map(|it| format!("  left out: {}: {}", it.key, it.why));
    let first = format!("{verdict}: {rule} ({origin})");
    [first].into_iter().chain(private).chain(hint).chain(left_out).collect()
}
