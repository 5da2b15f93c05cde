//! Sends a script's statements, and hands their results to a sink.

use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;

use anyhow::{Result, bail};

use super::connection::{Connection, Event, Field, Values};
use super::error::Failure;
use super::script::{Control, Plan, Script, steps};
use super::sink::{Column, Sink, readable};
use super::value::{Scalar, Shape};
use crate::scan::sql::{ClientEncoding, Piece};

const ELEMENT_OF: &str =
    "SELECT typdelim::text || CASE typbasetype WHEN 0 THEN oid ELSE typbasetype END
    FROM pg_catalog.pg_type WHERE typarray = $1";
/// With this the server stops when sbx is killed. Older and Windows servers lack it.
const WATCH_CLIENT: &str = "client_connection_check_interval = '1s'";

#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub read_only: bool,
    /// All of the script is committed, or none.
    pub is_atomic: bool,
    pub timeout: Option<Duration>,
    pub max_rows: Option<u64>,
}

/// How far a script that is not atomic has come.
#[derive(Debug, Default)]
pub struct Committed {
    pub statements: usize,
    pub of: usize,
    /// Where the last of them ends.
    pub line: u64,
}

pub struct Session<'a> {
    pub connection: Connection,
    /// That of the login, and of the script unless it is a file that sets another.
    pub encoding: ClientEncoding,
    pub script: Script<'a>,
    pub plan: Plan,
    pub sink: &'a mut dyn Sink,
    pub guards: Guards,
    /// The rows that statements' tags report as written.
    pub changed: u64,
    pub shapes: HashMap<u32, Shape>,
}

impl Session<'_> {
    /// Opens a transaction whose settings end with it, so that no pooler hands them on.
    pub fn begin(&mut self) -> Result<()> {
        let begin = if self.guards.read_only { "BEGIN READ ONLY" } else { "BEGIN" };
        self.connection.run(begin)?;
        if !self.try_set("LOCAL", WATCH_CLIENT)? {
            self.connection.run("ROLLBACK")?;
            self.connection.run(begin)?;
        }
        self.configure("LOCAL")
    }

    fn try_set(&mut self, scope: &str, setting: &str) -> Result<bool> {
        match self.connection.run(&format!("SET {scope} {setting}")) {
            Err(error) if Failure::code(&error).is_none() => Err(error),
            result => Ok(result.is_ok()),
        }
    }

    fn configure(&mut self, scope: &str) -> Result<()> {
        if let Some(timeout) = self.guards.timeout {
            let milliseconds = timeout.as_millis().clamp(1, i32::MAX as u128);
            self.connection.run(&format!("SET {scope} statement_timeout = {milliseconds}"))?;
        }
        Ok(())
    }

    /// Commits as psql does, and stops at the first error.
    pub fn one_by_one(&mut self, committed: &mut Committed) -> Result<()> {
        committed.of = self.plan.count;
        // Behind a pooler the session is shared, and sbx's own deadline has to do.
        if !self.connection.is_pooled()? {
            self.try_set("SESSION", WATCH_CLIENT)?;
            self.configure("SESSION")?;
        }
        let mut end = 0;
        let result = steps(self.script.text).enumerate().try_for_each(|(index, piece)| {
            self.guarded(&piece, index).map_err(|error| self.place(error, &piece))?;
            let chains = matches!(Control::of(&piece), Some(Control::End { chains: true, .. }));
            if !self.connection.in_transaction || chains {
                (committed.statements, end) = (index + 1, piece.offset() + piece.text.len());
            }
            anyhow::Ok(())
        });
        committed.line = self.script.line_at(end);
        if result.is_ok() && self.connection.in_transaction {
            bail!(Failure::Stopped("BEGIN has no COMMIT, so it was rolled back".into()));
        }
        result
    }

    /// Keeps a SAFE script read-only, with no setting that outlasts a transaction.
    fn guarded(&mut self, piece: &Piece, index: usize) -> Result<()> {
        let is_control = Control::of(piece).is_some();
        let wraps = self.guards.read_only && !is_control && !self.connection.in_transaction;
        if wraps {
            self.connection.run("BEGIN READ ONLY")?;
        }
        self.statement(piece, index)?;
        if wraps {
            self.connection.run("COMMIT")?;
        } else if self.guards.read_only && is_control && self.connection.in_transaction {
            self.connection.run("SET TRANSACTION READ ONLY")?;
        }
        Ok(())
    }

    /// Adds the line, where there is more than one statement to choose from.
    pub fn place(&self, error: anyhow::Error, piece: &Piece) -> anyhow::Error {
        match self.plan.count {
            1 => error,
            _ => error.context(format!("line {}", self.script.line_at(piece.offset()))),
        }
    }

    /// Stops unless the server would read `piece`, with its `values`, as the scanner did.
    fn ensure_same_reading(&self, piece: &Piece, values: &[Option<&str>]) -> Result<()> {
        let Connection { encoding, has_standard_strings, .. } = self.connection;
        let read_as =
            self.script.dump.map_or(self.encoding, |it| it.outline.encoding_at(piece.offset()));
        let rows = piece.data.map_or("", |(_, rows)| rows);
        let reason = if read_as != encoding && !(piece.text.is_ascii() && rows.is_ascii()) {
            format!(
                "it was scanned as {read_as}, and the server now reads {encoding}; change that \
                 only with `SET client_encoding` in a file"
            )
        } else if self.encoding != encoding && !values.iter().flatten().all(|it| it.is_ascii()) {
            format!("its values are in {}, and the server now reads {encoding}", self.encoding)
        } else if encoding.has_twins() && piece.has_foreign_tag() {
            format!("in {encoding}, a `$tag$` must be ASCII")
        } else if !has_standard_strings && piece.has_escaped_quote() {
            "standard_conforming_strings is off, so a backslash before a quote would not be read \
             as it was scanned; write the string as E'…'"
                .into()
        } else {
            return Ok(());
        };
        bail!(Failure::Stopped(format!("the statement was not sent: {reason}")))
    }

    pub fn statement(&mut self, piece: &Piece, index: usize) -> Result<()> {
        let given = self.script.parameters;
        let mut used = if given.is_empty() { Default::default() } else { piece.parameters() };
        used.remove(&0);
        let values: Vec<_> =
            given.iter().take(used.last().copied().unwrap_or(0)).map(Option::as_deref).collect();
        let unused: Vec<_> = (1..=values.len()).map(|number| !used.contains(&number)).collect();
        self.ensure_same_reading(piece, &values)?;
        let values = Values { values: &values, unused: &unused };
        if self.sink.reads_arrays() {
            for (_, type_oid) in self.connection.describe(piece.text, values)? {
                self.learn_shape(type_oid)?;
            }
        }
        let mut from_file = match (piece.data, self.script.dump) {
            (Some((offset, _)), Some(dump)) => dump.rows_at(offset)?,
            _ => None,
        };
        let encoding = self.connection.encoding;
        let rows = piece.data.map(|(_, rows)| encoding.encode(rows)).transpose()?;
        let mut from_text = rows.as_deref();
        let dates = self.connection.dates.clone();
        let input = (from_file.as_mut().map(|rows| rows as &mut dyn Read))
            .or(from_text.as_mut().map(|rows| rows as &mut dyn Read))
            .or(self.script.input.as_mut().map(|input| input as &mut dyn Read));
        let is_last = index == self.plan.last;
        let (sink, shapes, mut copies_out) = (&mut *self.sink, &self.shapes, false);
        let column = |(name, type_oid): Field| {
            let plain = Shape { scalar: Scalar::of(type_oid), delimiter: None };
            Column {
                name,
                shape: shapes.get(&type_oid).copied().unwrap_or(plain),
                dates: dates.clone(),
            }
        };
        let tag = self.connection.stream(piece.text, values, input, &mut |event| {
            match event {
                Event::Fields(fields) => {
                    sink.begin(fields.into_iter().map(column).collect(), is_last)?
                }
                Event::Row(values) if encoding.is_utf8() => sink.row(values)?,
                Event::Row(values) => show_row(values, encoding, sink)?,
                Event::CopyBegins => {
                    copies_out = true;
                    sink.begin_copy(is_last)?;
                }
                Event::Copied(line) => sink.copied(line, encoding)?,
                Event::Notice(notice) => {
                    let first = format!("{}: {}", notice.severity, notice.message);
                    sink.notice(&[vec![first], notice.notes].concat().join("\n"))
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
}

fn show_row(values: &[Option<&str>], encoding: ClientEncoding, sink: &mut dyn Sink) -> Result<()> {
    let values = Vec::from_iter(values.iter().map(|it| it.map(|it| readable(it, encoding, sink))));
    Ok(sink.row(&Vec::from_iter(values.iter().map(Option::as_deref)))?)
}
