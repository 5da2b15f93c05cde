//! `sbx sql`.

#[cfg(feature = "postgres")]
mod interrupt;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueHint;

use crate::policy::Level;
use crate::policy::units::parse_timeout;
use crate::profile::Choice;

/// `None` is "none". The alias keeps clap from reading `Option<Option<T>>` as an optional value.
type Timeout = Option<Duration>;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  sbx sql --database postgres://app@localhost/shop 'SELECT * FROM orders LIMIT 5'
  sbx sql --max-rows 1 'UPDATE orders SET state = $1 WHERE id = $2' --param sent --param 7
  sbx sql --timeout 5m --file migration.sql
  sbx sql --no-transaction --file concurrent-index.sql")]
pub struct Args {
    /// One statement
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    text: Option<OsString>,
    /// Run this file's statements in one transaction; - is stdin
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// The value of $1, and then of $2 and so on; it is not logged
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    param: Vec<OsString>,
    /// Commit as psql does, and stop at the first error
    #[arg(long, conflicts_with = "max_rows")]
    no_transaction: bool,
    /// A URL or key=value string, as psql takes [env: SBX_DATABASE_URL]
    #[arg(short, long, value_name = "URL")]
    database: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Cancel after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]
    #[arg(short, long, value_name = "DURATION", value_parser = parse_timeout)]
    timeout: Option<Timeout>,
    /// Roll back if more rows than this are written
    #[arg(long, value_name = "N")]
    max_rows: Option<u64>,
    /// Let a SAFE statement write, through a function that it calls
    #[arg(long)]
    read_write: bool,
    /// A built-in or user profile, or a file [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", value_hint = ValueHint::FilePath)]
    profile: Option<OsString>,
    /// 3 scans the SQL; 1 and 2 do not [env: SBX_LEVEL]
    #[arg(long, value_name = "1|2|3", value_parser = Level::parse)]
    level: Option<Level>,
    /// A label for the audit log [env: SBX_TASK]
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Approve the findings that have this scan id
    #[arg(long, value_name = "SCAN_ID")]
    approve: Option<String>,
    /// Approve any finding that asks [env: SBX_AUTO_APPROVE]
    #[arg(short, long)]
    yes: bool,
    /// Print the verdict; connect to nothing and log nothing
    #[arg(long)]
    dry_run: bool,
}

/// Moves SQL that begins with a comment behind a `--`. No option has a line break in its name.
pub fn shield_comment(words: &mut Vec<OsString>) {
    let is_commented = |word: &OsString| {
        let text = word.to_str().and_then(|word| word.strip_prefix("--")).unwrap_or_default();
        let is_option = ["param=", "database=", "task="].iter().any(|name| text.starts_with(name));
        text.contains('\n') && !is_option
    };
    let found = (1..words.len()).find(|at| is_commented(&words[*at]) && words[at - 1] != "--param");
    if let Some(at) = found.filter(|_| !words.iter().any(|word| word == "--")) {
        let text = words.remove(at);
        words.extend(["--".into(), text]);
    }
}

#[cfg(not(feature = "postgres"))]
pub fn main(_args: Args) -> Result<u8> {
    Err(unsupported())
}

#[cfg(not(feature = "postgres"))]
pub fn unsupported() -> anyhow::Error {
    anyhow::anyhow!("this sbx was built without PostgreSQL; build it with the `postgres` feature")
}

#[cfg(feature = "postgres")]
pub use supported::main;

#[cfg(feature = "postgres")]
mod supported {
    use std::io::{BufWriter, IsTerminal};

    use anyhow::{Context, ensure};

    use super::interrupt::{Interrupt, Stdin};
    use super::*;
    use crate::cli::check::report_verdict;
    use crate::cli::options::PolicyOptions;
    use crate::database::{JsonSink, TableSink};
    use crate::host::Place;
    use crate::output::terminal::say;
    use crate::policy::UNATTENDED_TIMEOUT;
    use crate::profile::Variables;
    use crate::service::check::{Approval, Ask};
    use crate::service::sql::{self, Report, Request, Stop, Text};

    pub fn main(args: Args) -> Result<u8> {
        let prepared = prepare(&args);
        if let (Err(error), true) = (&prepared, args.json) {
            let failure = Report::stopped(Stop::unprepared(error), None).members();
            JsonSink::new(std::io::stdout(), None).finish(false, failure)?;
        }
        let (text, parameters, place, policy, approval) = prepared?;
        let name = args.file.as_ref().map(|file| file.to_string_lossy());
        let variable = || Some(Variables::PROCESS.get("SBX_TASK")?.to_string_lossy().into_owned());
        let task = args.task.or_else(variable);
        let (mut stdin, is_unattended) = (Stdin, !std::io::stdin().is_terminal());
        let interrupt = Interrupt::default();
        let request = Request {
            text: text.text(),
            dump: text.dump(),
            parameters: &parameters,
            no_transaction: args.no_transaction,
            file: name.as_deref(),
            database: args.database.as_deref(),
            task: task.as_deref(),
            default_timeout: is_unattended.then_some(UNATTENDED_TIMEOUT),
            max_rows: args.max_rows,
            read_write: args.read_write,
            input: (is_unattended && name.is_none()).then_some(&mut stdin),
            cancelled: Some(interrupt.cancelled.clone()),
            signal: Some(&interrupt.signal),
            on_admission: Some(&|| interrupt.listen()),
        };
        if args.dry_run {
            let judged = sql::judge(&request, &policy, &place)?;
            return report_verdict(crate::api::Assessment::internal_new(judged), args.json);
        }
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let report = match args.json {
            true => sql::run_to_json(request, &policy, &place, &approval, &mut out, None)?,
            false => sql::run(
                request,
                &policy,
                &place,
                &approval,
                &mut TableSink::new(out, |text| say(text)),
            ),
        };
        let Some(stop) = report.stop else { return Ok(0) };
        if !stop.is_closed_pipe {
            say(&stop.message);
        }
        interrupt.pass_on();
        Ok(stop.exit_code)
    }

    type Parameters = Vec<Option<String>>;

    fn prepare(args: &Args) -> Result<(Text, Parameters, Place, crate::policy::Policy, Approval)> {
        let encoding = sql::encoding(args.database.as_deref())?;
        let parameters = args.param.iter().map(|it| Text::of_argument(it, encoding).map(Some));
        let parameters = parameters.collect::<Result<_>>()?;
        let text = match &args.file {
            Some(file) if file.as_os_str() == "-" => {
                Text::of_stream(std::io::stdin(), encoding).context("cannot read stdin")?
            }
            Some(file) => Text::of_file(file, encoding)?,
            None => {
                Text::Whole(Text::of_argument(args.text.as_deref().unwrap_or_default(), encoding)?)
            }
        };
        ensure!(args.file.is_some() || !text.text().trim().is_empty(), "the SQL is empty");
        let place = Place::find(None)?;
        let (profile, timeout, level) = (args.profile.clone(), args.timeout, args.level);
        let options = PolicyOptions { profile, timeout, level, ..PolicyOptions::default() };
        let policy = options.resolve(&place)?.policy;
        let yes = args.yes || Variables::PROCESS.switch("SBX_AUTO_APPROVE")?.unwrap_or(false);
        let ids = args.approve.iter().cloned().collect();
        Ok((text, parameters, place, policy, Approval { yes, ids, ask: Ask::Terminal }))
    }
}
