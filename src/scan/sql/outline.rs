//! A SQL file without the rows of its `COPY` statements, so that a dump of any size can be scanned.

#![cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "`sbx sql` uses the rest"))]

use std::io::{BufRead, Read};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::SIZE_LIMIT;
use super::encoding::ClientEncoding;
use super::lex::Dialect;
use super::split::pieces_from;
use super::tokens::is_among;

/// Bounds the cost of a statement in which many lines look like the end of a `COPY`.
const MOST_REREAD: u64 = 8 * SIZE_LIMIT;
const LONGEST_READ: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Outline {
    /// The statements. One line with their hash stands for each `COPY`'s rows, so a scan id covers them.
    pub text: String,
    pub rows: Vec<Rows>,
    /// That of the file's start.
    first: ClientEncoding,
    /// Each encoding that the file sets, with the place in `text` from which it was read in that.
    encodings: Vec<(usize, ClientEncoding)>,
    /// How much of the file `text` stands for.
    covered: u64,
}

/// The rows of one `COPY`.
#[derive(Debug)]
pub struct Rows {
    /// Where the line that stands for them begins in `Outline::text`.
    pub offset: usize,
    /// Where they are in the file.
    pub bytes: Range<u64>,
    pub sha256: [u8; 32],
    /// The number of the line that stands for them, and of the file's line after them.
    line: u64,
    next_line_in_file: u64,
}

impl Outline {
    /// The file is in the encoding `first`, until it sets another.
    pub fn read(file: impl BufRead, first: ClientEncoding) -> Result<Self> {
        let mut outline = Self { first, ..Self::default() };
        outline.fill(file)?;
        Ok(outline)
    }

    fn fill(&mut self, mut file: impl BufRead) -> Result<()> {
        let mut line = Vec::new();
        let mut may_set_encoding = false;
        let (mut position, mut number, mut number_in_file) = (0, 0, 0);
        let (mut unfinished, mut names_stdin, mut reread) = (0, false, 0);
        loop {
            line.clear();
            if (&mut file).take(SIZE_LIMIT + 1).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            (position, number, number_in_file) =
                (position + line.len() as u64, number + 1, number_in_file + 1);
            ensure!(
                (self.text.len() + line.len()) as u64 <= SIZE_LIMIT,
                "its statements are over the limit of {}; load rows with COPY, which has none",
                bytesize::ByteSize(SIZE_LIMIT)
            );
            let bytes = if number == 1 { crate::host::without_mark(&line) } else { &line };
            self.covered = position - bytes.len() as u64;
            // In no encoding is the byte of a semicolon a part of another character.
            for part in bytes.split_inclusive(|byte| *byte == b';') {
                let text = self.encoding_at(self.text.len()).decode(part);
                let text = text.with_context(|| {
                    format!(
                        "line {number_in_file} is not UTF-8; save the file as UTF-8, or name its \
                         encoding in PGCLIENTENCODING"
                    )
                })?;
                self.text += &text;
                self.covered += part.len() as u64;
                may_set_encoding |= names_encoding(&text);
                if part.ends_with(b";") && std::mem::take(&mut may_set_encoding) {
                    reread += (self.text.len() - unfinished) as u64;
                    ensure!(
                        reread <= MOST_REREAD,
                        "line {number_in_file} is in too long a statement"
                    );
                    let followed = self.follow_encoding(unfinished);
                    unfinished = followed.with_context(|| format!("line {number_in_file}"))?;
                }
            }
            names_stdin |= line.windows(5).any(|word| word.eq_ignore_ascii_case(b"stdin"));
            if !(bytes.contains(&b';') && std::mem::take(&mut names_stdin)) {
                continue;
            }
            reread += (self.text.len() - unfinished) as u64;
            ensure!(reread <= MOST_REREAD, "line {number_in_file} is in too long a statement");
            // Rows that began on an earlier line stay in the text, and are no statements.
            let last = pieces_from(&self.text, unfinished, Dialect::Postgres)
                .reduce(|kept, next| if kept.awaits_rows.is_some() { kept } else { next });
            let Some(last) = last else { continue };
            if last.awaits_rows != Some(self.text.len()) {
                unfinished = last.offset();
                continue;
            }
            let copy_line = number_in_file;
            let (sha256, length, lines, end) = skip_rows(&mut file)
                .with_context(|| format!("cannot read the rows after line {copy_line}"))?;
            self.rows.push(Rows {
                offset: self.text.len(),
                bytes: position..position + length,
                sha256,
                line: number + 1,
                next_line_in_file: copy_line + lines + 1,
            });
            self.text.extend(sha256.iter().map(|byte| format!("{byte:02x}")));
            self.text += "\n\\.\n";
            (position, number, number_in_file) =
                (position + length + end, number + 2, copy_line + lines + 1);
            (unfinished, self.covered) = (self.text.len(), position);
        }
    }

    /// Takes on the encoding that the last statement sets, if any. A piece begins at `start`, and
    /// it returns a later place of which that is true.
    fn follow_encoding(&mut self, start: usize) -> Result<usize> {
        let last = pieces_from(&self.text, start, Dialect::Postgres)
            .reduce(|kept, next| if kept.awaits_rows.is_some() { kept } else { next });
        let Some(last) = last else { return Ok(start) };
        let offset = last.offset();
        if let Some(encoding) = last.sets_encoding(self.first) {
            self.encodings.push((self.text.len(), encoding?));
        }
        Ok(offset)
    }

    /// The encoding in which what starts at `offset` of `text` was read.
    pub fn encoding_at(&self, offset: usize) -> ClientEncoding {
        let earlier = &self.encodings[..self.encodings.partition_point(|(at, _)| *at <= offset)];
        earlier.last().map_or(self.first, |(_, encoding)| *encoding)
    }

    /// The number that a line of `text` has in the file.
    pub fn line_in_file(&self, line: u64) -> u64 {
        let earlier = &self.rows[..self.rows.partition_point(|rows| rows.line < line)];
        earlier.last().map_or(line, |rows| rows.next_line_in_file + (line - rows.line - 1))
    }
}

/// The text of a file that sets its own encoding, with empty lines in place of rows.
pub fn in_own_encoding(file: &[u8]) -> Option<String> {
    if file.is_ascii() {
        return None;
    }
    let mut outline = Outline::default();
    if outline.fill(file).is_err() {
        // psql has run what came before the fault, and goes on with the rest.
        outline.text += &String::from_utf8_lossy(&file[outline.covered as usize..]);
    }
    if outline.encodings.iter().all(|(_, encoding)| encoding.is_utf8()) {
        return None;
    }
    let (mut text, mut from) = (String::new(), 0);
    for rows in &outline.rows {
        text += &outline.text[from..rows.offset];
        let bytes = &file[rows.bytes.start as usize..rows.bytes.end as usize];
        text.extend(bytes.iter().filter(|byte| **byte == b'\n').map(|_| '\n'));
        from = rows.offset + outline.text[rows.offset..].find('\n')? + 1;
    }
    Some(text + &outline.text[from..])
}

/// Spares most statements a second reading. One that it misses stops the run before any harm, since
/// the server says which encoding it reads.
fn names_encoding(text: &str) -> bool {
    let words =
        || text.split(|c: char| !c.is_ascii_alphabetic() && c != '_').filter(|it| !it.is_empty());
    let is_pair = |(verb, name): (&str, &str)| {
        (is_among(verb, "set|session|local") && is_among(name, "names"))
            || (is_among(verb, "reset|discard") && is_among(name, "all"))
    };
    words().any(|word| is_among(word, "client_encoding"))
        || words().zip(words().skip(1)).any(is_pair)
}

/// Reads through the line `\.`. Gives the rows' hash, length and count, and that line's length.
fn skip_rows(file: &mut impl BufRead) -> Result<([u8; 32], u64, u64, u64)> {
    let (mut hash, mut length, mut lines) = (Sha256::new(), 0, 0);
    let (mut line, mut is_line_start) = (Vec::new(), true);
    loop {
        line.clear();
        if file.take(LONGEST_READ).read_until(b'\n', &mut line)? == 0 {
            bail!("no line `\\.` ends them, so the file may have been cut short");
        }
        if is_line_start && matches!(&line[..], b"\\." | b"\\.\n" | b"\\.\r\n") {
            return Ok((hash.finalize().into(), length, lines, line.len() as u64));
        }
        hash.update(&line);
        is_line_start = line.ends_with(b"\n");
        (length, lines) = (length + line.len() as u64, lines + u64::from(is_line_start));
    }
}

#[cfg(test)]
mod tests {
    use super::super::split::statements;
    use super::*;

    #[test]
    fn a_later_fault_does_not_change_how_earlier_statements_read() {
        let start = b"SET client_encoding = 'SJIS';\nSELECT E'\x95\x5c'; SELECT 2;\n";
        let read = in_own_encoding(start).unwrap();
        assert!(!read.contains('\\'), "{read}");
        for fault in [
            &b"SET client_encoding = 'UTF8';\n-- \xe9\nSELECT 3;\n"[..],
            b"SET client_encoding = 'none';\nSELECT 3;\n",
            b"COPY t FROM stdin;\n1\n",
        ] {
            let whole = in_own_encoding(&[start, fault].concat()).unwrap();
            assert_eq!(whole, read.clone() + &String::from_utf8_lossy(fault));
        }
    }

    #[test]
    fn only_what_follows_a_real_copy_is_left_out() {
        let file = "SELECT $$\nCOPY t FROM stdin;\n$$; -- COPY t FROM stdin;\nCOPY t\nFROM STDIN\n(FORMAT csv); -- rows\n\
            a'\nb\nc\n\\.\r\nCOPY u FROM stdin;\n\\.\nSELECT 2;";
        let outline = Outline::read(file.as_bytes(), ClientEncoding::default()).unwrap();
        let rows = |at: usize| {
            let bytes = &outline.rows[at].bytes;
            &file[bytes.start as usize..bytes.end as usize]
        };
        assert_eq!((outline.rows.len(), rows(0), rows(1)), (2, "a'\nb\nc\n", ""));
        let texts = |text| statements(text).map(|piece| piece.text.to_owned()).collect::<Vec<_>>();
        assert_eq!(texts(&outline.text), texts(file));
        for (number, line) in outline.text.lines().enumerate().filter(|(_, line)| line.len() != 64)
        {
            let in_file = outline.line_in_file(number as u64 + 1) as usize;
            assert_eq!(file.lines().nth(in_file - 1), Some(line));
        }
        assert!(Outline::read(&b"COPY t FROM stdin;\n1\n"[..], ClientEncoding::default()).is_err());
    }
}
