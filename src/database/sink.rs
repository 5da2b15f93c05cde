//! Where results go, a row at a time.

use std::io;

use super::dates::DateStyle;
use super::value::Shape;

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
    fn copied(&mut self, line: &[u8]) -> io::Result<()>;
    /// `tag` is the server's summary, such as `UPDATE 3`, and `changed` the rows that it wrote.
    fn end(&mut self, tag: &str, changed: u64) -> io::Result<()>;
    /// One of the server's, of which there may be one for each row.
    fn notice(&mut self, text: &str);
    /// One of sbx's own. It is passed on once, however often it comes.
    fn warn(&mut self, text: &str);
}
