//! A script, and what is known of it before a connection is opened.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::error::Failure;
use crate::scan::sql::{Outline, Piece, statements};

pub struct Script<'a> {
    pub text: &'a str,
    /// If `text` is an outline, the file that holds its rows.
    pub dump: Option<&'a Dump>,
    /// Whether it may hold several statements. If not, the server refuses a second one.
    pub may_stack: bool,
    /// The values of `$1`, `$2`…
    pub parameters: &'a [Option<String>],
    /// The rows for a `COPY … FROM STDIN` that has none after it.
    pub input: Option<&'a mut dyn Read>,
    /// Another thread sets it to stop the statement and roll back.
    pub cancelled: Option<Arc<AtomicBool>>,
}

/// A file too large to hold. Its statements run from the outline that was scanned, and only rows
/// are read again.
pub struct Dump {
    pub outline: Outline,
    pub file: File,
}

impl Script<'_> {
    pub(super) fn line_at(&self, offset: usize) -> u64 {
        let line = self.text[..offset].split('\n').count() as u64;
        self.dump.map_or(line, |dump| dump.outline.line_in_file(line))
    }
}

impl Dump {
    /// The rows that the outline's line at `offset` stands for, if it stands for any.
    pub(super) fn rows_at(&self, offset: usize) -> io::Result<Option<impl Read>> {
        let all = &self.outline.rows;
        let Ok(at) = all.binary_search_by_key(&offset, |rows| rows.offset) else { return Ok(None) };
        let (rows, mut file) = (&all[at], &self.file);
        file.seek(SeekFrom::Start(rows.bytes.start))?;
        let part = file.take(rows.bytes.end - rows.bytes.start);
        Ok(Some(Checked { part, hash: Sha256::new(), expected: rows.sha256 }))
    }
}

/// Fails in place of ending, if the bytes are not those that were scanned.
struct Checked<'a> {
    part: Take<&'a File>,
    hash: Sha256,
    expected: [u8; 32],
}

impl Read for Checked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.part.read(buffer)?;
        self.hash.update(&buffer[..length]);
        match length == 0 && self.hash.clone().finalize()[..] != self.expected {
            true => Err(io::Error::other("the file has changed since it was scanned")),
            false => Ok(length),
        }
    }
}

/// The pieces that go to the server.
pub fn steps(text: &str) -> impl Iterator<Item = Piece<'_>> {
    statements(text).filter(|piece| !asks_nothing_new(piece))
}

/// sbx always stops at an error, and runs no backslash command that `\restrict` would forbid.
fn asks_nothing_new(piece: &Piece) -> bool {
    piece.is_client_command()
        && matches!(
            piece.text.split_whitespace().collect::<Vec<_>>()[..],
            ["\\restrict" | "\\unrestrict", _]
                | ["\\set", "ON_ERROR_STOP"]
                | ["\\set", "ON_ERROR_STOP", "on" | "1" | "true"]
        )
}

#[derive(Default)]
pub struct Plan {
    pub count: usize,
    /// The index of the last statement that is not about the transaction.
    pub last: usize,
    /// Whether it begins or ends transactions of its own.
    pub has_control: bool,
    /// Whether it is one transaction of its own, from its first statement to its last.
    pub is_one_block: bool,
}

impl Plan {
    pub fn of(script: &Script, is_atomic: bool) -> Result<Self> {
        let (mut plan, mut controls, mut highest) = (Self::default(), Vec::new(), 0);
        for piece in steps(script.text) {
            if piece.is_client_command() || is_atomic && piece.begins("prepare transaction") {
                let word = piece.text.split_whitespace().next().unwrap_or_default();
                let cure = if piece.is_client_command() { "psql" } else { "--no-transaction" };
                let line = script.line_at(piece.offset());
                bail!(Failure::Stopped(format!(
                    "line {line}: `{word}` cannot be run by sbx sql; use {cure}"
                )));
            }
            match Control::of(&piece) {
                Some(control) => controls.push((plan.count, control)),
                None => plan.last = plan.count,
            }
            highest = highest.max(piece.parameters().pop_last().unwrap_or(0));
            plan.count += 1;
        }
        let given = script.parameters.len();
        ensure!(
            given == highest || given == 0,
            "the SQL takes {highest} parameters, and is given {given}"
        );
        plan.has_control = !controls.is_empty();
        plan.is_one_block = matches!(
            controls[..],
            [(0, Control::Begin(_)), (end, Control::End { chains: false, .. })] if end + 1 == plan.count
        );
        Ok(plan)
    }
}

pub enum Control {
    /// With its modes, such as `read only`.
    Begin(String),
    End {
        commits: bool,
        chains: bool,
    },
}

impl Control {
    pub fn of(piece: &Piece) -> Option<Self> {
        if piece.begins("begin|start") {
            let modes = piece.words_after("begin|start work|transaction");
            modes.or_else(|| piece.words_after("begin|start")).map(Self::Begin)
        } else if piece.begins("commit|end|rollback|abort") && !piece.has("to|prepared") {
            Some(Self::End { commits: piece.begins("commit|end"), chains: piece.has("and chain") })
        } else {
            None
        }
    }
}
