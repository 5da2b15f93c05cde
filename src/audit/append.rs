//! Adds a record, at a cost that does not depend on the size of the log.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};

use super::chain::Link;
use super::files::{Log, if_found, open_private};
use super::lines::Backward;
use super::record::Record;

const ROTATE_AT: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// Wait until the record is on the disk.
    pub durable: bool,
    /// Start a new file, however little the current one holds.
    pub rotate: bool,
}

impl Log {
    pub(super) fn append(&self, record: &Record, manner: Manner) -> Result<()> {
        let written = self.write(serde_json::to_vec(record)?, manner);
        written.with_context(|| format!("cannot write the audit log {}", self.current().display()))
    }

    fn write(&self, object: Vec<u8>, manner: Manner) -> io::Result<()> {
        let path = self.current();
        let lock = self.lock()?;
        let mut file = open_private(&path)?;
        let mut size = file.metadata()?.len();
        let (last, mut is_torn) = last_link(&file, size)?;
        if let Some(last) = last
            && (size >= ROTATE_AT || manner.rotate)
            && !self.rotated(last.seq).try_exists()?
        {
            std::fs::rename(&path, self.rotated(last.seq))?;
            (file, size, is_torn) = (open_private(&path)?, 0, false);
        }
        let mut line = last.map_or_else(|| self.last_rotated_link(), Ok)?.extend(object);
        if is_torn {
            line.insert(0, b'\n');
        }
        ensure_within_size_limit(size + line.len() as u64)?;
        file.write_all(&line)?;
        drop(lock);
        if manner.durable {
            file.sync_data()?;
            if size == 0 && cfg!(unix) {
                File::open(&self.folder)?.sync_all()?;
            }
        }
        Ok(())
    }

    fn last_rotated_link(&self) -> io::Result<Link> {
        for path in self.rotated_files()?.iter().rev() {
            if let Some(file) = if_found(File::open(path))?
                && let (Some(link), _) = last_link(&file, file.metadata()?.len())?
            {
                return Ok(link);
            }
        }
        Ok(Link::ORIGIN)
    }
}

/// The last whole record's link, and whether the file stops in the middle of a line.
fn last_link(file: &File, size: u64) -> io::Result<(Option<Link>, bool)> {
    let (mut lines, mut is_torn) = (Backward::new(file, size), false);
    while let Some(line) = lines.next_line()? {
        is_torn |= !line.is_terminated && line.end == size;
        if let Some(link) = Link::of(line.text) {
            return Ok((Some(link), is_torn));
        }
    }
    Ok((None, is_torn))
}

/// A write past `ulimit -f` would kill sbx with SIGXFSZ.
#[cfg(unix)]
fn ensure_within_size_limit(size: u64) -> io::Result<()> {
    match rustix::process::getrlimit(rustix::process::Resource::Fsize).current {
        Some(limit) if size > limit => Err(io::Error::other("it would pass `ulimit -f`")),
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
fn ensure_within_size_limit(_size: u64) -> io::Result<()> {
    Ok(())
}
