//! Results as a table, in bounded memory.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::sink::{Column, Sink};
use super::value::Scalar;
use crate::output::terminal::escape;
use crate::scan::sql::ClientEncoding;

/// The first rows, up to this many bytes, set the widths of the columns.
const SAMPLE: usize = 1 << 17;
/// A wider value overflows its column, and does not widen every row.
const WIDEST: usize = 80;

pub struct TableSink<W> {
    out: W,
    columns: Option<Vec<Column>>,
    /// Known once the heading is printed.
    widths: Option<Vec<usize>>,
    held: Vec<Vec<String>>,
    held_bytes: usize,
    rows: u64,
    is_copying: bool,
    notify: fn(&str),
    warned: Vec<String>,
}

impl<W: Write> TableSink<W> {
    pub fn new(out: W, notify: fn(&str)) -> Self {
        Self {
            out,
            columns: None,
            widths: None,
            held: Vec::new(),
            held_bytes: 0,
            rows: 0,
            is_copying: false,
            notify,
            warned: Vec::new(),
        }
    }

    fn print_held(&mut self) -> io::Result<()> {
        let columns = self.columns.as_deref().unwrap_or_default();
        if self.widths.is_none() {
            let names: Vec<String> =
                columns.iter().map(|column| escape(&column.name).into()).collect();
            let width = |at: usize| {
                let cells = self.held.iter().chain([&names]).filter_map(|row| row.get(at));
                cells.map(|cell| cell.width().min(WIDEST)).max().unwrap_or(0)
            };
            let widths: Vec<_> = (0..names.len()).map(width).collect();
            let rules = widths.iter().map(|width| "-".repeat(*width)).collect();
            self.held.splice(..0, [names, rules]);
            self.widths = Some(widths);
        }
        let widths = self.widths.as_deref().unwrap_or_default();
        for row in self.held.drain(..) {
            for (at, ((cell, column), width)) in row.iter().zip(columns).zip(widths).enumerate() {
                let (gap, pad) =
                    (if at == 0 { "" } else { "  " }, width.saturating_sub(cell.width()));
                if matches!(column.shape.scalar, Scalar::Number | Scalar::Decimal) {
                    write!(self.out, "{gap}{:pad$}{cell}", "")?;
                } else {
                    let pad = if at + 1 == row.len() { 0 } else { pad };
                    write!(self.out, "{gap}{cell}{:pad$}", "")?;
                }
            }
            writeln!(self.out)?;
        }
        Ok(())
    }
}

impl<W: Write> Sink for TableSink<W> {
    fn reads_arrays(&self) -> bool {
        false
    }

    fn begin(&mut self, columns: Vec<Column>, _is_last: bool) -> io::Result<()> {
        (self.columns, self.widths, self.held_bytes, self.rows) = (Some(columns), None, 0, 0);
        Ok(())
    }

    fn row(&mut self, values: &[Option<&str>]) -> io::Result<()> {
        let cells: Vec<String> =
            values.iter().map(|value| escape(value.unwrap_or("NULL")).into()).collect();
        let bytes = cells.iter().map(|cell| cell.len() + 1).sum::<usize>() + 1;
        self.held_bytes = self.held_bytes.saturating_add(bytes);
        self.held.push(cells);
        self.rows += 1;
        if self.held_bytes > SAMPLE { self.print_held() } else { Ok(()) }
    }

    fn begin_copy(&mut self, _is_last: bool) -> io::Result<()> {
        self.is_copying = true;
        Ok(())
    }

    fn copied(&mut self, line: &[u8], _encoding: ClientEncoding) -> io::Result<()> {
        self.out.write_all(line)
    }

    fn end(&mut self, tag: &str, _changed: u64) -> io::Result<()> {
        if self.columns.is_some() {
            self.print_held()?;
            writeln!(self.out, "({} row{})", self.rows, if self.rows == 1 { "" } else { "s" })?;
        } else if !self.is_copying && !tag.is_empty() {
            writeln!(self.out, "{}", escape(tag))?;
        }
        (self.columns, self.is_copying) = (None, false);
        self.out.flush()
    }

    fn notice(&mut self, text: &str) {
        (self.notify)(text);
    }

    fn warn(&mut self, text: &str) {
        if !self.warned.iter().any(|said| said == text) {
            self.warned.push(text.into());
            (self.notify)(text);
        }
    }
}
