//! The whole log as it stood at one moment, read across its files.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::chain::{Hash, Link};
use super::files::{Log, if_found};
use super::lines::{Backward, Forward};

pub struct Snapshot {
    /// Oldest first. The last is the current file.
    pub paths: Vec<PathBuf>,
    /// Held open with its size, since it may grow or be rotated.
    current: Option<Opened>,
    /// The rotated file last read. It stays open so that an offset found in it outlasts a prune.
    recent: RefCell<Option<(usize, Opened)>>,
}

/// A file and its size.
type Opened = Rc<(File, u64)>;

/// Where a line ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// An index into `Snapshot::paths`.
    pub file: usize,
    pub offset: u64,
}

/// Lets a visitor of lines stop early, or fail.
pub type Visit = Result<ControlFlow<()>>;
pub const GO_ON: Visit = Ok(ControlFlow::Continue(()));
pub const STOP: Visit = Ok(ControlFlow::Break(()));

impl Log {
    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        let take = || {
            let _lock = self.lock_shared()?;
            let mut paths = self.rotated_files()?;
            paths.push(self.current());
            io::Result::Ok(Snapshot {
                paths,
                current: open(&self.current())?,
                recent: RefCell::default(),
            })
        };
        take().with_context(|| unreadable(&self.current()))
    }
}

impl Snapshot {
    /// `None` if it has been pruned since.
    fn open(&self, index: usize) -> Result<Option<Opened>> {
        if index + 1 == self.paths.len() {
            return Ok(self.current.clone());
        }
        let (mut recent, path) = (self.recent.borrow_mut(), &self.paths[index]);
        if recent.as_ref().is_none_or(|(held, _)| *held != index) {
            *recent = open(path).with_context(|| unreadable(path))?.map(|opened| (index, opened));
        }
        Ok(recent.as_ref().map(|(_, opened)| opened.clone()))
    }

    pub fn forward(
        &self,
        from: Position,
        visit: &mut dyn FnMut(&[u8], Position) -> Visit,
    ) -> Result<()> {
        for index in from.file..self.paths.len() {
            let Some(opened) = self.open(index)? else { continue };
            let failed = || unreadable(&self.paths[index]);
            let start = if index == from.file { from.offset } else { 0 };
            let mut lines = Forward::new(&opened.0, start..opened.1).with_context(failed)?;
            while let Some(line) = lines.next_line().with_context(failed)? {
                if visit(line.text, Position { file: index, offset: line.end })?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn backward(&self, visit: &mut dyn FnMut(&[u8], Position) -> Visit) -> Result<()> {
        self.backward_from(None, visit)
    }

    /// Starts with the line that ends at `from`, or else with the last.
    pub fn backward_from(
        &self,
        from: Option<Position>,
        visit: &mut dyn FnMut(&[u8], Position) -> Visit,
    ) -> Result<()> {
        for index in (0..from.map_or(self.paths.len(), |from| from.file + 1)).rev() {
            let Some(opened) = self.open(index)? else { continue };
            let end = from.filter(|from| from.file == index).map_or(opened.1, |from| from.offset);
            let mut lines = Backward::new(&opened.0, end.min(opened.1));
            while let Some(line) =
                lines.next_line().with_context(|| unreadable(&self.paths[index]))?
            {
                if visit(line.text, Position { file: index, offset: line.end })?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The hash of the last record.
    pub fn head(&self) -> Result<Option<Hash>> {
        let mut head = None;
        self.backward(&mut |line, _| {
            head = Link::of(line).map(|link| link.hash);
            if head.is_some() { STOP } else { GO_ON }
        })?;
        Ok(head)
    }

    /// Visits the records after the one that has hash `seen`, or all if it is gone. A hash marks
    /// the place, since rotating and pruning change names and offsets.
    pub fn records_after(
        &self,
        seen: Option<Hash>,
        visit: &mut dyn FnMut(&[u8], Link) -> Result<()>,
    ) -> Result<()> {
        let mut from = Position::default();
        if seen.is_some() {
            self.backward(&mut |line, position| {
                if Link::of(line).map(|link| link.hash) != seen {
                    return GO_ON;
                }
                from = position;
                STOP
            })?;
        }
        self.forward(from, &mut |line, _| {
            Link::of(line).map_or(Ok(()), |link| visit(line, link)).and(GO_ON)
        })
    }

    #[cfg(feature = "postgres")]
    pub fn last_seq(&self) -> Result<u64> {
        let mut last = None;
        self.backward(&mut |line, _| {
            last = Link::of(line).map(|link| link.seq);
            if last.is_some() { STOP } else { GO_ON }
        })?;
        Ok(last.unwrap_or_default())
    }

    pub fn size(&self) -> u64 {
        self.paths.iter().filter_map(|path| path.metadata().ok()).map(|found| found.len()).sum()
    }
}

fn open(path: &Path) -> io::Result<Option<Opened>> {
    let sized = |file: File| file.metadata().map(|found| Rc::new((file, found.len())));
    if_found(File::open(path))?.map(sized).transpose()
}

fn unreadable(path: &Path) -> String {
    format!("cannot read the audit log {}", path.display())
}
