//! Reads a SQL file or a pipe: whole if it is Unicode within the scanner's limit, or else in outline.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::database::Dump;
use crate::host;
use crate::scan::sql::{ClientEncoding, Outline, SIZE_LIMIT, statements};

pub enum Text {
    Whole(String),
    Dump(Dump),
}

impl Text {
    pub fn of_file(path: &Path, encoding: ClientEncoding) -> Result<Self> {
        let read = || {
            let file = File::open(path)?;
            match file.metadata()? {
                found if found.is_file() && found.len() > SIZE_LIMIT => {
                    Self::in_outline(file, encoding)
                }
                _ => Self::of_stream(file, encoding),
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// A statement or a value, as the command line has it.
    pub fn of_argument(argument: &OsStr, encoding: ClientEncoding) -> Result<String> {
        let text = encoding.decode(argument.as_encoded_bytes()).map(Into::into);
        text.context("an argument is not UTF-8; name its encoding in PGCLIENTENCODING")
    }

    /// Nothing runs until all is scanned, so a long stream is kept in a file with no name.
    pub fn of_stream(mut stream: impl Read, encoding: ClientEncoding) -> Result<Self> {
        let mut start = Vec::new();
        stream.by_ref().take(SIZE_LIMIT + 1).read_to_end(&mut start)?;
        if start.len() as u64 <= SIZE_LIMIT
            && let Ok(text) = host::decode_text(&start)
            && (text.is_ascii() || is_utf16(&start) || stays_utf8(&text, encoding))
        {
            return Ok(Self::Whole(text));
        }
        let copy = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
        let both = Copying { from: io::Cursor::new(start).chain(stream), to: &copy };
        Ok(Self::Dump(Dump { outline: outline(both, encoding)?, file: copy }))
    }

    fn in_outline(mut file: File, encoding: ClientEncoding) -> Result<Self> {
        file.rewind()?;
        Ok(Self::Dump(Dump { outline: outline(&file, encoding)?, file }))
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

/// For bytes that have been read as text.
fn is_utf16(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err()
}

fn stays_utf8(text: &str, first: ClientEncoding) -> bool {
    let mut later = statements(text).filter_map(|piece| piece.sets_encoding(first));
    first.is_utf8() && later.all(|encoding| encoding.is_ok_and(ClientEncoding::is_utf8))
}

fn outline(file: impl Read, encoding: ClientEncoding) -> Result<Outline> {
    let outline = Outline::read(BufReader::with_capacity(1 << 18, file), encoding)?;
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
