//! The lines of one file, from either end, in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;

/// No record comes near this. A longer line is read in pieces, none of which is a record.
pub const LINE_LIMIT: usize = 1 << 20;
const FIRST_READ: usize = 2048;

pub struct Line<'a> {
    /// Without its line ending, or what an editor may have added.
    pub text: &'a [u8],
    /// The offset after its line ending.
    pub end: u64,
    pub is_terminated: bool,
}

impl<'a> Line<'a> {
    fn new(bytes: &'a [u8], end: u64) -> Option<Self> {
        let text = crate::host::without_mark(bytes).trim_ascii_end();
        Some(Self { text, end, is_terminated: *bytes.last()? == b'\n' })
    }
}

pub struct Forward<'a> {
    reader: BufReader<Take<&'a File>>,
    line: Vec<u8>,
    offset: u64,
}

impl<'a> Forward<'a> {
    pub fn new(mut file: &'a File, part: Range<u64>) -> io::Result<Self> {
        file.seek(SeekFrom::Start(part.start))?;
        let part_of_file = file.take(part.end.saturating_sub(part.start));
        let reader = BufReader::with_capacity(1 << 16, part_of_file);
        Ok(Self { reader, line: Vec::new(), offset: part.start })
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        self.line.clear();
        let length =
            (&mut self.reader).take(LINE_LIMIT as u64).read_until(b'\n', &mut self.line)?;
        self.offset += length as u64;
        Ok(Line::new(&self.line, self.offset))
    }
}

pub struct Backward<'a> {
    file: &'a File,
    /// The file's bytes from `start`. The first `unread` have not been returned yet.
    buffer: Vec<u8>,
    start: u64,
    unread: usize,
    next_read: usize,
}

impl<'a> Backward<'a> {
    pub fn new(file: &'a File, end: u64) -> Self {
        Self { file, buffer: Vec::new(), start: end, unread: 0, next_read: FIRST_READ }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let from = loop {
            let before_ending = &self.buffer[..self.unread.saturating_sub(1)];
            match before_ending.iter().rposition(|byte| *byte == b'\n') {
                Some(newline) => break newline + 1,
                None if self.start == 0 || self.unread > LINE_LIMIT => break 0,
                None => self.read_more()?,
            }
        };
        let (line, end) = (&self.buffer[from..self.unread], self.start + self.unread as u64);
        self.unread = from;
        Ok(Line::new(line, end))
    }

    fn read_more(&mut self) -> io::Result<()> {
        let length = self.start.min(self.next_read as u64);
        self.start -= length;
        self.next_read = (self.next_read * 4).min(1 << 17);
        let mut buffer = vec![0; length as usize];
        self.file.seek(SeekFrom::Start(self.start))?;
        self.file.read_exact(&mut buffer)?;
        buffer.extend(&self.buffer[..self.unread]);
        (self.unread, self.buffer) = (buffer.len(), buffer);
        Ok(())
    }
}
