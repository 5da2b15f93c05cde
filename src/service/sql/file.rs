//! Reads a SQL file or a pipe: whole if it is within the scanner's limit, or else in outline.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::database::Dump;
use crate::host;
use crate::scan::sql::{Outline, SIZE_LIMIT};

pub enum Text {
    Whole(String),
    Dump(Dump),
}

impl Text {
    pub fn of_file(path: &Path) -> Result<Self> {
        let read = || {
            let file = File::open(path)?;
            match file.metadata()? {
                found if found.is_file() && found.len() > SIZE_LIMIT => Self::in_outline(file),
                _ => Self::of_stream(file),
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Nothing runs until all is scanned, so a long stream is kept in a file with no name.
    pub fn of_stream(mut stream: impl Read) -> Result<Self> {
        let mut start = Vec::new();
        stream.by_ref().take(SIZE_LIMIT + 1).read_to_end(&mut start)?;
        if start.len() as u64 <= SIZE_LIMIT
            && let Ok(text) = host::decode_text(&start)
        {
            return Ok(Self::Whole(text));
        }
        let copy = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
        let both = Copying { from: io::Cursor::new(start).chain(stream), to: &copy };
        Ok(Self::Dump(Dump { outline: outline(both)?, file: copy }))
    }

    fn in_outline(mut file: File) -> Result<Self> {
        file.rewind()?;
        Ok(Self::Dump(Dump { outline: outline(&file)?, file }))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Whole(text) => text,
            Self::Dump(dump) => &dump.outline.text,
        }
    }

    pub fn dump(&self) -> Option<&Dump> {
        match self {
            Self::Whole(_) => None,
            Self::Dump(dump) => Some(dump),
        }
    }
}

fn outline(file: impl Read) -> Result<Outline> {
    let outline = Outline::read(BufReader::with_capacity(1 << 18, file))?;
    ensure!(!outline.text.contains('\0'), "it is not UTF-8 text; save the file as UTF-8");
    Ok(outline)
}

struct Copying<'a, R> {
    from: R,
    to: &'a File,
}

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.from.read(buffer)?;
        self.to.write_all(&buffer[..length]).map_err(|error| {
            io::Error::other(format!("cannot keep it in a temporary file ({error}); set TMPDIR"))
        })?;
        Ok(length)
    }
}
