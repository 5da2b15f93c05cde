//! Runs a script in one transaction, whatever transactions it has of its own.

use anyhow::{Context, Result, bail};

use super::boundary::{Defaults, Deferred, Passing};
use super::error::Failure;
use super::script::{Control, steps};
use super::session::Session;
use crate::scan::sql::Piece;

/// Counts what triggers, cascades, routines and `WITH` wrote, which no statement's tag shows.
const ROWS_WRITTEN: &str = "SELECT coalesce(sum(n_tup_ins + n_tup_upd + n_tup_del), 0)
    FROM pg_catalog.pg_stat_xact_user_tables HAVING pg_catalog.current_setting('track_counts')::bool";
/// These take no snapshot, so `SET TRANSACTION` may still follow them.
const BEFORE_ANY_QUERY: &str = "set|reset|show|lock";
const MAY_WRITE_ROWS: &str = "insert|update|delete|merge|copy|with|select|do|call|execute|explain";

/// One of the script's own transactions. It becomes a savepoint, so that it cannot commit early.
#[derive(Default)]
struct Block {
    is_read_only: bool,
    /// `None` until its first statement, since a savepoint would fix the level of isolation.
    passing: Option<Passing>,
}

pub struct Atomic<'s, 'a> {
    session: &'s mut Session<'a>,
    block: Option<Block>,
    deferred: Deferred,
    /// Whether rows were written since the deferred checks last ran.
    has_written: bool,
    /// The server's count of written rows before the first query.
    written_before: Option<u64>,
    /// Cleared when a script that is one transaction ends with `ROLLBACK`.
    commits: bool,
    defaults: Defaults,
}

impl<'s, 'a> Atomic<'s, 'a> {
    /// Commits only if all succeeds. After an error the caller drops the connection, which rolls back.
    pub fn run(session: &'s mut Session<'a>) -> Result<()> {
        session.begin()?;
        let (text, count) = (session.script.text, session.plan.count);
        if count > 1 && !session.script.may_stack {
            return session.connection.run(text);
        }
        let deferred = Deferred::default();
        let mut this = Self {
            session,
            block: None,
            deferred,
            has_written: false,
            written_before: None,
            commits: true,
            defaults: Defaults::default(),
        };
        for (index, piece) in steps(text).enumerate() {
            this.step(&piece, index).map_err(|error| this.session.place(error, &piece))?;
        }
        if this.block.is_some() {
            bail!(Failure::Stopped("BEGIN has no COMMIT, so all was rolled back".into()));
        }
        this.finish()
    }

    fn step(&mut self, piece: &Piece, index: usize) -> Result<()> {
        let plan = &self.session.plan;
        let (is_one_block, has_control) = (plan.is_one_block, plan.has_control);
        if !is_one_block && self.block.is_none() {
            self.defaults.follow(&mut self.session.connection)?;
        }
        self.defaults.note(piece);
        match Control::of(piece) {
            Some(Control::Begin(modes)) if is_one_block => self.set_transaction(&modes),
            Some(Control::End { commits, .. }) if is_one_block => {
                self.commits = commits;
                Ok(())
            }
            Some(Control::Begin(_)) if self.block.is_some() => Ok(()),
            Some(Control::Begin(modes)) => self.open(&modes),
            Some(Control::End { commits, chains }) => self.close(commits, chains, index),
            None if is_one_block => self.statement(piece, index),
            None if self.block.is_some() => self.within_block(piece, index),
            None if has_control => self.between_blocks(piece, index),
            None => self.with_no_blocks(piece, index),
        }
    }

    fn set_transaction(&mut self, modes: &str) -> Result<()> {
        match modes.trim() {
            "" => Ok(()),
            modes => self.session.connection.run(&format!("SET TRANSACTION {modes}")),
        }
    }

    /// `READ ONLY` can end with a savepoint. The level of isolation cannot.
    fn open(&mut self, modes: &str) -> Result<()> {
        let block = self.block.get_or_insert_default();
        block.is_read_only =
            modes.contains("read only") || block.is_read_only && !modes.contains("read write");
        if modes.contains("serializable") || modes.contains("repeatable") {
            self.session.sink.warn(
                "a level of isolation holds to the end of the file; --no-transaction ends it at COMMIT",
            );
        }
        let dropped = ["read only", "not deferrable", "deferrable"];
        self.set_transaction(
            &dropped.iter().fold(modes.into(), |modes: String, mode| modes.replace(mode, "")),
        )
    }

    fn within_block(&mut self, piece: &Piece, index: usize) -> Result<()> {
        let (block, connection) =
            (self.block.get_or_insert_default(), &mut self.session.connection);
        let passing = match (&mut block.passing, piece.words_after("set transaction")) {
            (Some(passing), _) => passing,
            (None, Some(modes)) if !piece.has("snapshot") => return self.open(&modes),
            (None, Some(_)) => return self.session.statement(piece, index),
            (unopened, None) => {
                connection.run("SAVEPOINT sbx_block")?;
                if block.is_read_only {
                    connection.run("SET TRANSACTION READ ONLY")?;
                }
                unopened.insert(Passing::watching(connection)?)
            }
        };
        passing.note(piece, connection)?;
        self.statement(piece, index)
    }

    fn close(&mut self, commits: bool, chains: bool, index: usize) -> Result<()> {
        let Some(block) = self.block.take() else {
            return match commits {
                true => Ok(()),
                false => Err(Failure::Stopped("ROLLBACK has no BEGIN".into()).into()),
            };
        };
        self.block = chains.then_some(Block { is_read_only: block.is_read_only, passing: None });
        let Some(passing) = block.passing else { return Ok(()) };
        if !commits {
            self.deferred = Deferred::default();
            self.session.connection.run("ROLLBACK TO sbx_block")?;
        } else if index < self.session.plan.last {
            self.fire_deferred()?;
            passing.end(&mut self.session.connection)?;
        }
        self.session.connection.run("RELEASE sbx_block")
    }

    /// psql would commit it at once.
    fn between_blocks(&mut self, piece: &Piece, index: usize) -> Result<()> {
        if piece.begins("set local|transaction|constraints") {
            self.session
                .sink
                .warn("a SET that lasts for one transaction does nothing outside BEGIN");
            return Ok(());
        }
        let mut passing = Passing::default();
        passing.note(piece, &mut self.session.connection)?;
        self.statement(piece, index)?;
        if self.has_written {
            self.fire_deferred()?;
        }
        passing.end(&mut self.session.connection)
    }

    /// As `psql --single-transaction` would.
    fn with_no_blocks(&mut self, piece: &Piece, index: usize) -> Result<()> {
        if piece.assignments().iter().any(|assignment| assignment.is_local)
            && index < self.session.plan.last
        {
            self.session.sink.warn(
                "SET LOCAL holds to the end of the file; under --no-transaction it does nothing",
            );
        }
        // The server refuses these on a table whose checks are still waiting.
        let needs_checks_done = piece.begins("alter|drop table")
            || piece.begins("create index|unique")
            || piece.begins("truncate|cluster|reindex");
        if self.has_written && needs_checks_done {
            self.fire_deferred()?;
        }
        self.statement(piece, index)
    }

    fn fire_deferred(&mut self) -> Result<()> {
        self.has_written = false;
        self.deferred.fire(&mut self.session.connection)
    }

    fn statement(&mut self, piece: &Piece, index: usize) -> Result<()> {
        if self.written_before.is_none() && !piece.begins(BEFORE_ANY_QUERY) {
            self.written_before = Some(self.rows_written()?);
        }
        self.deferred.note(piece);
        self.has_written |= piece.begins(MAY_WRITE_ROWS) && !self.session.guards.read_only;
        self.session.statement(piece, index)
    }

    /// The server's count so far, if there is a limit to keep.
    fn rows_written(&mut self) -> Result<u64> {
        if self.session.guards.max_rows.is_none() || self.session.guards.read_only {
            return Ok(0);
        }
        let count = self.session.connection.column(ROWS_WRITTEN, &[])?.concat().parse().ok();
        count.context("--max-rows needs the server's track_counts, which is off")
    }

    fn finish(mut self) -> Result<()> {
        if !self.commits {
            return self.session.connection.run("ROLLBACK");
        }
        if let (Some(limit), Some(before)) = (self.session.guards.max_rows, self.written_before) {
            // Deferred triggers would otherwise write after the count.
            self.session.connection.run("SET CONSTRAINTS ALL IMMEDIATE")?;
            let touched = self.rows_written()?.saturating_sub(before).max(self.session.changed);
            if touched > limit {
                bail!(Failure::Stopped(format!(
                    "rolled back: it touched {touched} rows, over --max-rows {limit}"
                )));
            }
        }
        self.session.connection.run("COMMIT").map_err(|error| match Failure::code(&error) {
            None if !self.session.guards.read_only => {
                error.context("it is unknown whether COMMIT took effect")
            }
            _ => error,
        })
    }
}
