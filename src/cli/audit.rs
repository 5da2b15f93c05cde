//! `sbx audit`.

mod table;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use self::table::Table;
use crate::audit::{Filter, Log, Receiver, Verification, Watcher};
use crate::host::Dirs;
use crate::output::progress::Progress;
use crate::output::terminal::{escape, say};
use crate::policy::units::parse_duration;
use crate::report::runs::{self as words, AuditFormat};

const POLL: Duration = Duration::from_millis(200);
const DEFAULT_COUNT: usize = 20;
const DATABASE_VARIABLE: &str = "SBX_AUDIT_DATABASE_URL";

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  sbx audit tail --blocked --since 2h
  sbx audit show --task deploy-42
  sbx audit verify
  sbx audit prune --older-than 30d
  sbx audit ship --database postgres://audit@db.example.org/fleet --follow")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Show the latest runs and refusals
    #[command(after_help = "\
Examples:
  sbx audit tail -f
  sbx audit tail --task deploy-42 --json
  sbx audit tail --package left-pad@1.3.0 --since 30d")]
    Tail(Tail),
    /// Show what a run, or all of a task, was granted and what it did
    #[command(after_help = "\
Exit status:
  1 if there is no such run.

Examples:
  sbx audit show
  sbx audit show 5f0c2a91
  sbx audit show --task deploy-42 --format markdown")]
    Show(Show),
    /// Check that no record was edited, removed or reordered
    #[command(after_help = "\
Examples:
  sbx audit verify
  sbx audit verify --head \"$(cat head-of-last-week)\"")]
    Verify {
        /// Also require this earlier head to be in the log
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        /// Print the result as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Remove old records
    #[command(after_help = "\
Examples:
  sbx audit prune
  sbx audit prune --older-than 52w --database postgres:///fleet")]
    Prune {
        /// Remove what is older than this
        #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = parse_duration)]
        older_than: Duration,
        /// Prune the shipped table, and not this machine's log
        #[arg(long, value_name = "URL")]
        database: Option<String>,
    },
    /// Copy the log into PostgreSQL, each run once
    #[command(after_help = "\
Examples:
  sbx audit ship --database postgres://audit@db.example.org/fleet
  sbx audit ship --database 'host=db.example.org sslmode=verify-full' --follow")]
    Ship {
        /// A URL or key=value string, as psql takes [env: SBX_AUDIT_DATABASE_URL, SBX_DATABASE_URL]
        #[arg(long, value_name = "URL")]
        database: Option<String>,
        /// Keep shipping, and wait out a server that is down
        #[arg(short, long)]
        follow: bool,
    },
}

#[derive(Debug, clap::Args)]
struct Tail {
    /// How many to show [default: 20, or all with --since]
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<usize>,
    /// Keep showing new runs
    #[arg(short, long)]
    follow: bool,
    /// Show only refusals
    #[arg(long)]
    blocked: bool,
    /// Show only this task's runs
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Show only runs that reached, or tried to reach, this NAME, NAME:PORT or *.DOMAIN
    #[arg(long, value_name = "HOST", value_parser = parse_host)]
    host: Option<String>,
    /// Show only runs that started a program of this name or path
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    program: Option<String>,
    /// Show only runs in which this package ran an install script
    #[arg(long, value_name = "NAME[@VERSION]", value_parser = parse_package)]
    package: Option<String>,
    /// Show only the runs of the last 90s, 2h or 7d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Print a JSON object for each run
    #[arg(long)]
    json: bool,
    /// Read the shipped table, and not this machine's log
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

#[derive(Debug, clap::Args)]
struct Show {
    /// A run's id, or the start of it [default: the latest run]
    #[arg(conflicts_with = "task", value_parser = parse_id)]
    id: Option<String>,
    /// Show every run of this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// How to write it
    #[arg(long, value_enum, default_value_t)]
    format: AuditFormat,
    /// Read the shipped table, and not this machine's log
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

fn parse_id(text: &str) -> Result<String, &'static str> {
    match text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err("give 4 or more digits of an id from `sbx audit tail`, or use --task"),
    }
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
    let rest = text.strip_prefix('*').unwrap_or(text);
    // An advisory may write `evil[.]example`.
    match !text.is_empty() && rest.chars().all(is_part) && !text.contains("[.]") {
        true => Ok(text.into()),
        false => Err("give NAME, NAME:PORT or *.DOMAIN; the log holds no URLs"),
    }
}

/// A pattern would match nothing, which reads as "it never ran".
fn parse_name(text: &str) -> Result<String, &'static str> {
    match text.contains(['*', '?']) {
        false => Ok(text.into()),
        true => Err("give a whole name; patterns are not matched"),
    }
}

/// So would a range, as advisories write them.
fn parse_package(text: &str) -> Result<String, &'static str> {
    let is_exact = |version: &str| {
        version.starts_with(|c: char| c.is_ascii_digit())
            && !version.split('.').any(|part| part.eq_ignore_ascii_case("x"))
    };
    let version = text.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map(|it| it.1);
    match version.is_none_or(is_exact) && !text.contains(['<', '>', '=', '|', ',', ' ']) {
        true => parse_name(text),
        false => Err("give NAME@VERSION, or the name alone; ranges are not matched"),
    }
}

pub fn main(args: Args) -> Result<u8> {
    match args.action {
        Action::Tail(options) => tail(options)?,
        Action::Show(options) => return show(options),
        Action::Verify { head, json } => {
            let verification = log()?.verify(head.as_deref(), &mut Progress::new("verifying"))?;
            return report(&verification, json);
        }
        Action::Prune { older_than, database: None } => {
            let ships = own_database().is_some();
            let pruned = log()?.prune(ago(older_than), ships, &mut Progress::new("pruning"))?;
            let (runs, size) = (count(pruned.runs, "run"), bytesize::ByteSize(pruned.bytes));
            writeln!(std::io::stdout(), "removed {runs} ({size})")?;
        }
        Action::Prune { older_than, database: Some(url) } => shipped::prune(&url, ago(older_than))?,
        Action::Ship { database, follow } => {
            shipped::ship(database.or_else(own_database).as_deref(), follow)?
        }
    }
    Ok(0)
}

impl Watcher for Progress {
    fn progress(&mut self, done: u64, total: u64) {
        self.update(done, total);
    }

    fn warn(&mut self, text: &str) {
        self.erase();
        say(text);
    }
}

fn own_database() -> Option<String> {
    let url = std::env::var_os(DATABASE_VARIABLE).filter(|url| !url.is_empty())?;
    Some(url.to_string_lossy().into_owned())
}

fn log() -> Result<Log> {
    Log::new(&Dirs::from_env())
}

fn ago(duration: Duration) -> Timestamp {
    Timestamp::now().checked_sub(duration).unwrap_or(Timestamp::MIN)
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn tail(options: Tail) -> Result<()> {
    let Tail { lines, follow, blocked, task, host, program, package, since, json, database } =
        options;
    let count = lines.unwrap_or(if since.is_some() { usize::MAX } else { DEFAULT_COUNT });
    let filter = Filter { id: None, blocked, task, since: since.map(ago), host, program, package };
    let mut table = Table::new(json, database.is_some());
    if let Some(url) = database {
        shipped::tail(&url, &filter, count, follow, &mut table)?;
        return tell_of_unknown_hosts(&filter, Some(&url));
    }
    let log = log()?;
    let progress = &mut Progress::new("reading");
    let mut follower = log.tail(&filter, count, progress, &mut |runs| table.print(runs))?;
    if follow {
        loop {
            std::thread::sleep(POLL);
            table.print(&follower.poll()?)?;
        }
    } else if table.is_blank() && !json {
        say(format_args!("no such runs in {}", log.current().display()));
    }
    tell_of_unknown_hosts(&filter, None)
}

/// A search for a host cannot answer for the runs whose hosts were not recorded.
fn tell_of_unknown_hosts(filter: &Filter, database: Option<&str>) -> Result<()> {
    if filter.host.is_none() {
        return Ok(());
    }
    let filter = Filter { host: None, ..filter.clone() };
    let mut unknown = 0;
    let mut latest = String::new();
    let receive: Receiver = &mut |runs| {
        for run in runs.iter().filter(|run| words::may_lack_hosts(run)) {
            unknown += 1;
            latest.clone_from(&run.id);
        }
        Ok(())
    };
    let progress = &mut Progress::new("reading");
    match database {
        Some(url) => shipped::read(url, &filter, usize::MAX, progress, receive)?,
        None => log()?.tail(&filter, usize::MAX, progress, receive).map(drop)?,
    }
    if unknown > 0 {
        say(format_args!(
            "{} may have reached it unrecorded, as under --net; the latest is {latest:.8}",
            count(unknown, "run")
        ));
    }
    Ok(())
}

fn show(Show { id, task, format, database }: Show) -> Result<u8> {
    let count = if id.is_none() && task.is_none() { 1 } else { usize::MAX };
    let filter = Filter { id, task, ..Filter::default() };
    let mut warnings = Warnings::default();
    let source = &mut |receive: Receiver| match &database {
        Some(url) => shipped::read(url, &filter, count, &mut warnings, receive),
        None => log()?.tail(&filter, count, &mut warnings, receive).map(drop),
    };
    let out = &mut std::io::BufWriter::new(std::io::stdout().lock());
    if words::write(source, filter.task.as_deref(), format, out)? == 0 {
        say("there is no such run; `sbx audit tail` lists the latest");
        return Ok(1);
    }
    Ok(0)
}

/// Says each once, although a task's runs are read twice.
#[derive(Default)]
struct Warnings(Vec<String>);

impl Watcher for Warnings {
    fn progress(&mut self, _: u64, _: u64) {}

    fn warn(&mut self, text: &str) {
        if !self.0.iter().any(|said| said == text) {
            say(text);
            self.0.push(text.into());
        }
    }
}

fn report(verification: &Verification, json: bool) -> Result<u8> {
    let Verification { intact, records, torn_lines, head, problem } = verification;
    let mut text = match problem {
        Some(problem) => format!("broken: {}\n", escape(problem)),
        None => format!("intact: {}\n", count(*records, "record")),
    };
    if *torn_lines > 0 {
        text +=
            &format!("skipped: {} torn by a crash or a full disk\n", count(*torn_lines, "line"));
    }
    text.extend(head.iter().map(|head| format!("head: {head}\n")));
    if json {
        text = serde_json::to_string(verification)? + "\n";
    }
    // The status must tell of a broken log even if nobody reads the text.
    let written = std::io::stdout().write_all(text.as_bytes());
    if *intact { Ok(written.map(|()| 0)?) } else { Ok(1) }
}

#[cfg(feature = "postgres")]
mod shipped {
    use super::*;
    use crate::audit::fleet::Fleet;
    use crate::database::Settings;

    const POLL: Duration = Duration::from_secs(1);

    fn connect(settings: &Settings) -> Result<Fleet> {
        Fleet::connect(settings, &mut Progress::new("connecting"))
    }

    pub fn ship(database: Option<&str>, follow: bool) -> Result<()> {
        let (log, settings) = (log()?, Settings::from_env(database)?);
        let prepare = || {
            let mut fleet = connect(&settings)?;
            fleet.ensure_table().map(|()| fleet)
        };
        if !follow {
            let shipped = prepare()?.ship(&log, &mut Progress::new("shipping"))?;
            return Ok(writeln!(std::io::stdout(), "shipped {}", count(shipped, "run"))?);
        }
        let (mut fleet, mut complaint) = (None, None);
        loop {
            let connected = fleet.take().map_or_else(prepare, Ok);
            match connected.and_then(|mut fleet| {
                fleet.ship(&log, &mut Progress::new("shipping")).map(|_| fleet)
            }) {
                Ok(connected) => {
                    fleet = Some(connected);
                    complaint.take().inspect(|_| say("shipping again"));
                }
                Err(error) => {
                    let message = format!("{error:#}; still trying");
                    if complaint.replace(message.clone()).as_ref() != Some(&message) {
                        say(message);
                    }
                }
            }
            std::thread::sleep(POLL);
        }
    }

    pub fn tail(
        url: &str,
        filter: &Filter,
        count: usize,
        follow: bool,
        table: &mut Table,
    ) -> Result<()> {
        let mut fleet = connect(&Settings::from_env(Some(url))?)?;
        let mut following = fleet.tail(filter, count, &mut |runs| table.print(runs))?;
        if follow {
            loop {
                std::thread::sleep(POLL);
                fleet.poll(filter, &mut following, &mut |runs| table.print(runs))?;
            }
        }
        Ok(())
    }

    pub fn read(
        url: &str,
        filter: &Filter,
        count: usize,
        watcher: &mut dyn Watcher,
        receive: Receiver,
    ) -> Result<()> {
        let mut fleet = Fleet::connect(&Settings::from_env(Some(url))?, watcher)?;
        fleet.tail(filter, count, receive).map(drop)
    }

    pub fn prune(url: &str, before: Timestamp) -> Result<()> {
        let removed = connect(&Settings::from_env(Some(url))?)?.prune(before)?;
        Ok(writeln!(std::io::stdout(), "removed {}", count(removed, "run"))?)
    }
}

#[cfg(not(feature = "postgres"))]
mod shipped {
    use super::*;
    use crate::cli::sql::unsupported;

    pub fn ship(_: Option<&str>, _: bool) -> Result<()> {
        Err(unsupported())
    }

    pub fn tail(_: &str, _: &Filter, _: usize, _: bool, _: &mut Table) -> Result<()> {
        Err(unsupported())
    }

    pub fn read(_: &str, _: &Filter, _: usize, _: &mut dyn Watcher, _: Receiver) -> Result<()> {
        Err(unsupported())
    }

    pub fn prune(_: &str, _: Timestamp) -> Result<()> {
        Err(unsupported())
    }
}
