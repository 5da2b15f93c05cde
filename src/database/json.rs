//! Results as one JSON object, in bounded memory.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::sink::{Column, HAS_GAPS, Sink, readable};
use super::value::Shape;
use crate::scan::sql::ClientEncoding;

/// A result up to this size is held back, so that `success` can lead and a failure can replace it.
/// In a larger one `success` comes last.
const HELD_BACK: usize = 1 << 20;

pub struct JsonSink<W> {
    out: W,
    /// Members of the object, each led by a comma.
    pending: Vec<u8>,
    has_streamed: bool,
    /// How many more bytes of rows to keep.
    room: usize,
    truncated: bool,
    /// The columns of the result being written, and whether it is the last.
    open: Option<(Vec<Column>, bool)>,
    /// Whether the list `earlier` is open.
    in_earlier: bool,
    has_last: bool,
    rows: u64,
    changed: u64,
    notices: Vec<String>,
}

impl<W: Write> JsonSink<W> {
    /// Rows past `limit` bytes are counted but left out, and `truncated` says so.
    pub fn new(out: W, limit: Option<usize>) -> Self {
        Self {
            out,
            pending: Vec::new(),
            has_streamed: false,
            room: limit.unwrap_or(usize::MAX),
            truncated: false,
            open: None,
            in_earlier: false,
            has_last: false,
            rows: 0,
            changed: 0,
            notices: Vec::new(),
        }
    }

    /// Ends the object. `members` say how it ended.
    pub fn finish(mut self, succeeded: bool, mut members: Map<String, Value>) -> io::Result<W> {
        self.close_result();
        self.close_earlier();
        let success = format!("\"success\":{succeeded}");
        if !succeeded && !self.has_streamed {
            self.pending.clear();
        } else if succeeded && !self.has_last {
            write!(self.pending, ",\"columns\":[],\"rows\":[],\"row_count\":{}", self.changed)?;
        }
        members.extend(self.truncated.then(|| ("truncated".into(), true.into())));
        members.extend((!self.notices.is_empty()).then(|| ("notices".into(), self.notices.into())));
        for (name, value) in members {
            write!(self.pending, ",\"{name}\":{value}")?;
        }
        if self.has_streamed {
            write!(self.pending, ",{success}")?;
        } else {
            write!(self.out, "{{{success}")?;
        }
        self.pending.extend(b"}\n");
        self.out.write_all(&self.pending)?;
        self.out.flush().map(|()| self.out)
    }

    fn close_result(&mut self) {
        if let Some((_, is_last)) = self.open.take() {
            self.pending.extend(format!("],\"row_count\":{}", self.rows).bytes());
            self.pending.extend((!is_last).then_some(b'}'));
        }
    }

    fn close_earlier(&mut self) {
        self.pending.extend(std::mem::take(&mut self.in_earlier).then_some(b']'));
    }
}

impl<W: Write> Sink for JsonSink<W> {
    fn reads_arrays(&self) -> bool {
        true
    }

    fn begin(&mut self, columns: Vec<Column>, is_last: bool) -> io::Result<()> {
        if is_last {
            self.close_earlier();
            self.pending.push(b',');
        } else {
            let is_first = !std::mem::replace(&mut self.in_earlier, true);
            self.pending.extend(if is_first { ",\"earlier\":[{" } else { ",{" }.as_bytes());
        }
        let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
        write!(self.pending, "\"columns\":{},\"rows\":[", Value::from(names))?;
        self.open = Some((columns, is_last));
        (self.rows, self.has_last) = (0, is_last);
        Ok(())
    }

    fn row(&mut self, values: &[Option<&str>]) -> io::Result<()> {
        self.rows += 1;
        let (Some((columns, _)), false) = (&self.open, self.truncated) else { return Ok(()) };
        let start = self.pending.len();
        self.pending.extend(if self.rows == 1 { "[" } else { ",[" }.as_bytes());
        for (index, (value, column)) in values.iter().zip(columns).enumerate() {
            self.pending.extend((index > 0).then_some(b','));
            column.shape.write_json(*value, &column.dates, &mut self.pending);
        }
        self.pending.push(b']');
        match self.room.checked_sub(self.pending.len() - start) {
            Some(room) => self.room = room,
            None => {
                self.pending.truncate(start);
                self.truncated = true;
            }
        }
        if self.pending.len() > HELD_BACK {
            if !std::mem::replace(&mut self.has_streamed, true) {
                self.pending[0] = b'{';
            }
            self.out.write_all(&self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn begin_copy(&mut self, is_last: bool) -> io::Result<()> {
        self.begin(
            vec![Column { name: "copy".into(), shape: Shape::TEXT, dates: Default::default() }],
            is_last,
        )
    }

    fn copied(&mut self, line: &[u8], encoding: ClientEncoding) -> io::Result<()> {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let text = encoding.decode(line).unwrap_or_else(|| {
            self.warn(HAS_GAPS);
            String::from_utf8_lossy(line)
        });
        let text = readable(&text, encoding, self);
        self.row(&[Some(&text)])
    }

    fn end(&mut self, _tag: &str, changed: u64) -> io::Result<()> {
        self.changed += changed;
        self.close_result();
        Ok(())
    }

    fn notice(&mut self, text: &str) {
        const MOST_KEPT: usize = 100;
        if self.notices.len() < MOST_KEPT {
            self.notices.push(text.into());
        }
    }

    fn warn(&mut self, text: &str) {
        if !self.notices.iter().any(|said| said == text) {
            self.notices.push(text.into());
        }
    }
}
