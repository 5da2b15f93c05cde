//! Runs a script in one transaction, under guards that the server enforces.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::connection::{Connection, Event, Field};
use super::error::Failure;
use super::settings::Settings;
use super::sink::{Column, Sink};
use super::value::{Scalar, Shape};
use crate::scan::sql::{Piece, statements};

const QUERY_CANCELED: &str = "57014";
const NEEDS_NO_TRANSACTION: &str = "25001";
/// Counts what triggers, cascades, routines and `WITH` wrote, which no statement's tag shows.
const ROWS_WRITTEN: &str = "SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)
    FROM pg_catalog.pg_stat_xact_user_tables HAVING pg_catalog.current_setting('track_counts')::bool";
const ELEMENT_OF: &str =
    "SELECT typdelim::text || CASE typbasetype WHEN 0 THEN oid ELSE typbasetype END
    FROM pg_catalog.pg_type WHERE typarray = $1";

pub struct Script<'a> {
    pub text: &'a str,
    /// Whether it may hold several statements. If not, the server refuses a second one.
    pub may_stack: bool,
    /// The rows for a `COPY … FROM STDIN` that has none after it.
    pub input: Option<&'a mut dyn Read>,
    /// Another thread sets it to stop the statement and roll back.
    pub cancelled: Option<Arc<AtomicBool>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub read_only: bool,
    pub timeout: Option<Duration>,
    pub max_rows: Option<u64>,
}

/// Commits only if all of `script` succeeds. Any error drops the connection, which rolls back.
pub fn execute(
    settings: &Settings,
    script: Script,
    guards: Guards,
    sink: &mut dyn Sink,
) -> Result<()> {
    let plan = Plan::of(&script)?;
    let deadline = guards.timeout.map(|timeout| Instant::now() + timeout);
    let mut connection = Connection::open_before(settings, deadline)?;
    connection.wire.cancelled = script.cancelled.clone();
    let mut session = Session { connection, sink, guards, shapes: HashMap::new(), changed: 0 };
    let Err(error) = session.transaction(script, &plan) else { return Ok(()) };
    let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
    if Failure::code(&error).is_none() {
        // If this fails too, the server still stops at its own timeout or at the closed socket.
        let _ = session.connection.cancel();
    }
    match is_late && Failure::code(&error) == Some(QUERY_CANCELED) {
        true => Err(Failure::TimedOut.into()),
        false => Err(error),
    }
}

/// What is known of a script before a connection is opened.
struct Plan {
    count: usize,
    /// The index of the last statement that is not about the transaction.
    last: usize,
}

impl Plan {
    fn of(script: &Script) -> Result<Self> {
        let mut plan = Self { count: 0, last: 0 };
        for piece in statements(script.text) {
            if piece.is_client_command() || piece.after("prepare transaction").is_some() {
                let word = piece.text.split_whitespace().next().unwrap_or_default();
                let line = line_of(script.text, &piece);
                bail!(Failure::Stopped(format!(
                    "line {line}: `{word}` cannot be run by sbx sql; use psql"
                )));
            }
            if Control::of(&piece).is_none() {
                plan.last = plan.count;
            }
            plan.count += 1;
        }
        Ok(plan)
    }
}

/// A script's own transaction becomes a savepoint, so that it cannot commit early.
enum Control<'a> {
    /// With its modes, such as `READ ONLY`.
    Begin(&'a str),
    Commit,
    Rollback,
}

impl<'a> Control<'a> {
    fn of(piece: &'a Piece) -> Option<Self> {
        let after = |verbs| {
            piece.after(&format!("{verbs} work|transaction")).or_else(|| piece.after(verbs))
        };
        let to_savepoint = ["rollback to", "rollback work|transaction to"];
        if piece.after("commit|rollback prepared").is_some() {
            None
        } else if let Some(modes) = after("begin|start") {
            Some(Self::Begin(modes))
        } else if after("commit|end").is_some() {
            Some(Self::Commit)
        } else {
            let is_partial = to_savepoint.iter().any(|pattern| piece.after(pattern).is_some());
            after("rollback|abort").filter(|_| !is_partial).map(|_| Self::Rollback)
        }
    }
}

struct Session<'a> {
    connection: Connection,
    sink: &'a mut dyn Sink,
    guards: Guards,
    shapes: HashMap<u32, Shape>,
    /// The rows that statements' tags report as written.
    changed: u64,
}

impl Session<'_> {
    fn transaction(&mut self, script: Script, plan: &Plan) -> Result<()> {
        // With this the server stops when sbx is killed. Older and Windows servers lack it.
        if let Err(error) = self.connection.run("SET client_connection_check_interval = '1s'")
            && Failure::code(&error).is_none()
        {
            return Err(error);
        }
        self.connection.run(if self.guards.read_only { "BEGIN READ ONLY" } else { "BEGIN" })?;
        self.configure("LOCAL")?;
        let before = self.rows_written()?;
        let text = script.text;
        let result = match plan.count {
            2.. if !script.may_stack => self.statement(text, None, true),
            _ => self.each_statement(script, plan),
        };
        // VACUUM, CREATE INDEX CONCURRENTLY and the like refuse to run in a transaction.
        if let Err(error) = &result
            && Failure::code(error) == Some(NEEDS_NO_TRANSACTION)
            && plan.count == 1
            && !self.guards.read_only
            && statements(text).all(|piece| piece.after("do|call|select|with").is_none())
        {
            self.connection.run("ROLLBACK")?;
            self.configure("SESSION")?;
            return self.statement(text, None, true);
        }
        result?;
        self.commit(before)
    }

    fn configure(&mut self, scope: &str) -> Result<()> {
        if let Some(timeout) = self.guards.timeout {
            let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
            self.connection.run(&format!("SET {scope} statement_timeout = {milliseconds}"))?;
        }
        self.connection.run(&format!("SET {scope} bytea_output = hex"))
    }

    fn each_statement(&mut self, mut script: Script, plan: &Plan) -> Result<()> {
        let mut in_block = false;
        for (index, piece) in statements(script.text).enumerate() {
            let result = if let Some(control) = Control::of(&piece) {
                self.control(control, &mut in_block)
            } else if let Some(rows) = piece.data {
                self.statement(piece.text, Some(&mut rows.as_bytes()), index == plan.last)
            } else {
                let input = script.input.as_mut().map(|input| input as &mut dyn Read);
                self.statement(piece.text, input, index == plan.last)
            };
            match plan.count {
                1 => result?,
                _ => result.with_context(|| format!("line {}", line_of(script.text, &piece)))?,
            }
        }
        if in_block {
            bail!(Failure::Stopped("BEGIN has no COMMIT, so all was rolled back".into()));
        }
        Ok(())
    }

    fn control(&mut self, control: Control, in_block: &mut bool) -> Result<()> {
        let was_in_block = std::mem::replace(in_block, matches!(control, Control::Begin(_)));
        match (control, was_in_block) {
            (Control::Begin(modes), false) => {
                // The level of isolation can only be set outside a savepoint, and then lasts.
                if !modes.is_empty() {
                    self.connection.run(&format!("SET TRANSACTION {modes}"))?;
                }
                self.connection.run("SAVEPOINT sbx_block")
            }
            (Control::Commit, true) => self.connection.run("RELEASE sbx_block"),
            (Control::Rollback, true) => self.connection.run("ROLLBACK TO sbx_block"),
            (Control::Rollback, false) => bail!(Failure::Stopped("ROLLBACK has no BEGIN".into())),
            (Control::Begin(_), true) | (Control::Commit, false) => Ok(()),
        }
    }

    fn statement(&mut self, text: &str, input: Option<&mut dyn Read>, is_last: bool) -> Result<()> {
        if self.sink.reads_arrays() {
            for (_, type_oid) in self.connection.describe(text)? {
                self.learn_shape(type_oid)?;
            }
        }
        let (sink, shapes, mut copies_out) = (&mut *self.sink, &self.shapes, false);
        let column = |(name, type_oid): Field| {
            let plain = Shape { scalar: Scalar::of(type_oid), delimiter: None };
            Column { name, shape: shapes.get(&type_oid).copied().unwrap_or(plain) }
        };
        let tag = self.connection.stream(text, &[], input, &mut |event| {
            match event {
                Event::Fields(fields) => {
                    sink.begin(fields.into_iter().map(column).collect(), is_last)?
                }
                Event::Row(values) => sink.row(values)?,
                Event::CopyBegins => {
                    copies_out = true;
                    sink.begin_copy(is_last)?;
                }
                Event::Copied(line) => sink.copied(line)?,
                Event::Notice(notice) => {
                    sink.notice(&format!("{}: {}", notice.severity, notice.message))
                }
            }
            Ok(())
        })?;
        let writes =
            ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| tag.starts_with(verb))
                || tag.starts_with("COPY") && !copies_out;
        let count = tag.rsplit(' ').next().and_then(|count| count.parse().ok());
        let changed = count.filter(|_| writes).unwrap_or(0);
        self.changed += changed;
        Ok(self.sink.end(&tag, changed)?)
    }

    fn learn_shape(&mut self, type_oid: u32) -> Result<()> {
        if Scalar::of(type_oid) != Scalar::Text || self.shapes.contains_key(&type_oid) {
            return Ok(());
        }
        let found = self.connection.column(ELEMENT_OF, &[Some(&type_oid.to_string())])?.concat();
        let mut found = found.chars();
        let delimiter = found.next();
        let scalar = found.as_str().parse().map_or(Scalar::Text, Scalar::of);
        self.shapes.insert(type_oid, Shape { scalar, delimiter });
        Ok(())
    }

    /// The server's count so far, if there is a limit to keep.
    fn rows_written(&mut self) -> Result<u64> {
        if self.guards.max_rows.is_none() || self.guards.read_only {
            return Ok(0);
        }
        let count = self.connection.column(ROWS_WRITTEN, &[])?.concat().parse().ok();
        count.context("--max-rows needs the server's track_counts, which is off")
    }

    fn commit(&mut self, written_before: u64) -> Result<()> {
        if let Some(limit) = self.guards.max_rows {
            // Deferred triggers would otherwise write after the count.
            self.connection.run("SET CONSTRAINTS ALL IMMEDIATE")?;
            let touched = self.rows_written()?.saturating_sub(written_before).max(self.changed);
            if touched > limit {
                bail!(Failure::Stopped(format!(
                    "rolled back: it touched {touched} rows, over --max-rows {limit}"
                )));
            }
        }
        self.connection.run("COMMIT").map_err(|error| match Failure::code(&error) {
            None if !self.guards.read_only => {
                error.context("it is unknown whether COMMIT took effect")
            }
            _ => error,
        })
    }
}

fn line_of(text: &str, piece: &Piece) -> usize {
    text[..piece.offset()].split('\n').count()
}
