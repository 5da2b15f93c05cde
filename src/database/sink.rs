//! Where results go, a row at a time.

use std::borrow::Cow;
use std::io;

use super::dates::DateStyle;
use super::value::Shape;
use crate::scan::sql::ClientEncoding;

pub const HAS_GAPS: &str = "warning: some bytes of the result are no text that sbx knows, and print \
    as \u{fffd}; for the bytes themselves, use COPY … TO STDOUT without --json";

pub struct Column {
    pub name: String,
    pub shape: Shape,
    pub dates: DateStyle,
}

/// Each statement calls `begin` if it gives rows, `row` or `copied` for each, and then `end`.
pub trait Sink {
    /// Whether arrays must be told from text, which costs a round trip for each statement.
    fn reads_arrays(&self) -> bool;
    /// `is_last` says that no later statement follows.
    fn begin(&mut self, columns: Vec<Column>, is_last: bool) -> io::Result<()>;
    fn row(&mut self, values: &[Option<&str>]) -> io::Result<()>;
    /// Takes the place of `begin` for `COPY … TO STDOUT`.
    fn begin_copy(&mut self, is_last: bool) -> io::Result<()>;
    fn copied(&mut self, line: &[u8], encoding: ClientEncoding) -> io::Result<()>;
    /// `tag` is the server's summary, such as `UPDATE 3`, and `changed` the rows that it wrote.
    fn end(&mut self, tag: &str, changed: u64) -> io::Result<()>;
    /// One of the server's, of which there may be one for each row.
    fn notice(&mut self, text: &str);
    /// One of sbx's own. It is passed on once, however often it comes.
    fn warn(&mut self, text: &str);
}

/// An unknown character is no error, since the statement may already be committed.
pub fn readable<'a>(text: &'a str, encoding: ClientEncoding, sink: &mut dyn Sink) -> Cow<'a, str> {
    encoding.readable(text).unwrap_or_else(|| {
        sink.warn(HAS_GAPS);
        ClientEncoding::with_gaps(text).into()
    })
}
