//! Replaces one file of the workspace, so that neither an edit nor a kill can lose anything.
//!
//! No check made beforehand can see an edit that comes just after it. So the new file is exchanged
//! with whatever is there, and what came out is checked then, and put back if it is not as expected.
//! Meanwhile it lies beside its place under the change's *aside* name, where [`Swapper::settle`]
//! tells from its content alone what it is. That is also all that recovery from a kill takes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, RenameFlags, linkat, renameat, renameat_with, unlinkat};
use rustix::io::Errno;

use super::change::{Change, Node, quoted};
use super::tree::{Stat, Tree};
use super::write::{self, Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the stage's files. What they replace is kept.
    Apply,
    /// From what was kept. What that replaces is kept too, for a program that still has it open.
    Undo,
}

/// A change, as it goes in its direction, and its place in the stage's list.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub index: usize,
    pub change: &'a Change,
}

pub struct Swapper<'a> {
    id: &'a str,
    direction: Direction,
    workspace: &'a Tree,
    upper: &'a Tree,
    kept: &'a Tree,
    /// Where each staged inode with several names was first written.
    written: HashMap<u64, PathBuf>,
    /// Copied to another file system, and to be removed once the copies are on the disk.
    copied: Vec<PathBuf>,
    /// Each file that replaces another is flushed first.
    pub flushes_each: bool,
    /// A file has been replaced by a copy that may not be on the disk yet.
    pub needs_flush: bool,
    pub notes: Vec<String>,
}

pub fn kept_name(index: usize) -> PathBuf {
    index.to_string().into()
}

pub fn tolerate(result: rustix::io::Result<()>, harmless: Errno) -> io::Result<()> {
    Ok(result.or_else(|error| if error == harmless { Ok(()) } else { Err(error) })?)
}

fn name_of(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

fn remove(parent: &OwnedFd, path: &Path) -> io::Result<()> {
    tolerate(unlinkat(parent, name_of(path), AtFlags::empty()), Errno::NOENT)
}

/// NFS and many FUSE file systems take no flags to a rename.
fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

/// False if something is at `to` already.
fn rename_to_free(parent: &OwnedFd, from: &Path, to: &Path) -> io::Result<bool> {
    let (from, to) = (name_of(from), name_of(to));
    let result = match renameat_with(parent, from, parent, to, RenameFlags::NOREPLACE) {
        Err(error) if is_unsupported(error) => {
            match linkat(parent, from, parent, to, AtFlags::empty()) {
                Ok(()) => unlinkat(parent, from, AtFlags::empty()),
                Err(_) if rustix::fs::statat(parent, to, AtFlags::SYMLINK_NOFOLLOW).is_ok() => {
                    Err(Errno::EXIST)
                }
                Err(_) => renameat(parent, from, parent, to),
            }
        }
        result => result,
    };
    tolerate(result, Errno::EXIST).map(|()| result.is_ok())
}

impl<'a> Swapper<'a> {
    pub fn new(id: &'a str, direction: Direction, [workspace, upper, kept]: [&'a Tree; 3]) -> Self {
        let (written, copied, notes) = Default::default();
        let (flushes_each, needs_flush) = (false, false);
        Self {
            id,
            direction,
            workspace,
            upper,
            kept,
            written,
            copied,
            flushes_each,
            needs_flush,
            notes,
        }
    }

    /// Whatever has this name is half made, and can go.
    fn draft(&self, step: Step) -> PathBuf {
        step.change.path.with_file_name(format!(".sbx-{}.tmp", self.id))
    }

    fn aside(&self, step: Step) -> PathBuf {
        step.change.path.with_file_name(format!(".sbx-{}-{}.tmp", self.id, step.index))
    }

    /// `None` if the folder has gone, or is now a file or a link.
    fn parent(&self, step: Step) -> io::Result<Option<OwnedFd>> {
        let is_gone = |error: &io::Error| {
            matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
        };
        match self.workspace.parent(&step.change.path) {
            Err(error) if is_gone(&error) => Ok(None),
            result => Ok(Some(result?.0)),
        }
    }

    /// Takes the old file away. False if it has been edited, and stays.
    pub fn take(&mut self, step: Step) -> io::Result<bool> {
        let Some(parent) = self.parent(step)? else { return Ok(true) };
        let aside = self.aside(step);
        match renameat(&parent, name_of(&step.change.path), &parent, name_of(&aside)) {
            Err(Errno::NOENT) => Ok(true),
            result => result.map_err(Into::into).and_then(|()| self.settle(step, &parent)),
        }
    }

    /// Puts the new file in the old one's place, or where none is. False if there has been an edit.
    pub fn put(&mut self, step: Step, node: Node) -> io::Result<bool> {
        let Some(parent) = self.parent(step)? else { return Ok(false) };
        let (path, draft) = (&step.change.path, self.draft(step));
        let placed = self.write_draft(step, node, &parent, &draft).and_then(|()| {
            if !step.change.takes_file() {
                return rename_to_free(&parent, &draft, path);
            }
            let aside = self.aside(step);
            renameat(&parent, name_of(&draft), &parent, name_of(&aside))?;
            if self.exchange(step, &parent)? {
                return self.settle(step, &parent);
            }
            // Without an exchange, the name is free for a moment.
            renameat(&parent, name_of(&aside), &parent, name_of(&draft))?;
            let is_kept = self.workspace.stat(path)?.is_none() && self.is_kept(step)?;
            let is_there = self.workspace.stat(path)?.is_some();
            Ok((is_kept || is_there && self.take(step)?) && rename_to_free(&parent, &draft, path)?)
        });
        if !matches!(placed, Ok(true)) {
            remove(&parent, &draft)?;
        }
        placed
    }

    /// Whether the old file is safe elsewhere.
    fn is_kept(&self, step: Step) -> io::Result<bool> {
        Ok(self.direction == Direction::Undo || self.kept.stat(&kept_name(step.index))?.is_some())
    }

    /// False if there is nothing to exchange with, or the file system cannot.
    fn exchange(&self, step: Step, parent: &OwnedFd) -> io::Result<bool> {
        let (aside, name) = (self.aside(step), name_of(&step.change.path));
        match renameat_with(parent, name_of(&aside), parent, name, RenameFlags::EXCHANGE) {
            Err(error) if error == Errno::NOENT || is_unsupported(error) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    fn write_draft(
        &mut self,
        step: Step,
        node: Node,
        parent: &OwnedFd,
        draft: &Path,
    ) -> io::Result<()> {
        let link = |tree: &Tree, path: &Path| {
            tree.parent(path).is_ok_and(|(folder, name)| {
                linkat(folder, name, parent, name_of(draft), AtFlags::empty()).is_ok()
            })
        };
        let (path, kept_name) = (step.change.path.as_path(), kept_name(step.index));
        let (tree, source) = match self.direction {
            // The very file comes back, with its other names and all its attributes.
            Direction::Undo if link(self.kept, &kept_name) => return Ok(()),
            Direction::Undo => (self.kept, kept_name.as_path()),
            Direction::Apply => (self.upper, path),
        };
        if let Some(stat) = tree.stat(source)?.filter(|stat| stat.names > 1) {
            match self.written.get(&stat.inode) {
                Some(first)
                    if step.change.new_version().is_at(self.workspace, first)?
                        && link(self.workspace, first) =>
                {
                    return Ok(());
                }
                _ => self.written.insert(stat.inode, path.into()),
            };
        }
        let copy =
            write::copy(tree, source, node, &Spot { tree: self.workspace, path: draft, parent })?;
        let is_only_copy = step.change.takes_file() || self.direction == Direction::Undo;
        match copy.filter(|_| is_only_copy) {
            Some(copy) if self.flushes_each => copy.sync_data()?,
            Some(_) => self.needs_flush = true,
            None => {}
        }
        Ok(())
    }

    /// Clears away what a kill left of this step.
    pub fn recover(&mut self, step: Step) -> io::Result<()> {
        if step.change.path.file_name().is_some()
            && let Some(parent) = self.parent(step)?
        {
            if self.workspace.stat(&self.draft(step))?.is_some() {
                remove(&parent, &self.draft(step))?;
            }
            self.settle(step, &parent)?;
        }
        Ok(())
    }

    /// Deals with what has the aside name. True if that was the old file, as expected.
    fn settle(&mut self, step: Step, parent: &OwnedFd) -> io::Result<bool> {
        let (path, aside) = (&step.change.path, self.aside(step));
        let (old, new) = (step.change.old_version(), step.change.new_version());
        for may_exchange in [true, false] {
            let Some(found) = self.workspace.stat(&aside)? else { return Ok(false) };
            if old.matches(self.workspace, &aside, Some(&found))? {
                return self.keep(step, parent, found).map(|()| may_exchange);
            }
            if new.matches(self.workspace, &aside, Some(&found))? {
                return remove(parent, &aside).map(|()| false);
            }
            // It is the user's edit.
            if rename_to_free(parent, &aside, path)? {
                return Ok(false);
            }
            if !(may_exchange && new.is_at(self.workspace, path)? && self.exchange(step, parent)?) {
                break;
            }
        }
        self.rescue(step, parent).map(|()| false)
    }

    /// For an edit whose place has been taken by a later one.
    fn rescue(&mut self, step: Step, parent: &OwnedFd) -> io::Result<()> {
        let path = &step.change.path;
        let stem: String = name_of(path).to_string_lossy().chars().take(50).collect();
        for number in 1..1000 {
            let saved = path.with_file_name(format!("{stem}.sbx-saved-{number}"));
            if rename_to_free(parent, &self.aside(step), &saved)? {
                let (path, saved) = (quoted(path), quoted(&saved));
                self.notes
                    .push(format!("{path} was saved twice meanwhile; one version is in {saved}"));
                return Ok(());
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn keep(
        &mut self,
        step: Step,
        parent: &OwnedFd,
        Stat { node, names, .. }: Stat,
    ) -> io::Result<()> {
        let (aside, kept) = (self.aside(step), kept_name(step.index));
        let is_undo = self.direction == Direction::Undo;
        let kept = if is_undo { kept.with_extension("undone") } else { kept };
        let (folder, name) = self.kept.parent(&kept)?;
        match renameat(parent, name_of(&aside), &folder, name) {
            // The stage has the same file.
            Err(Errno::XDEV) if is_undo => return remove(parent, &aside),
            Err(Errno::XDEV) => {}
            // A rename between two names of one file does nothing.
            Ok(()) if names > 1 => return remove(parent, &aside),
            result => return Ok(result?),
        }
        let draft = Path::new("draft");
        remove(&folder, draft)?;
        write::copy(
            self.workspace,
            &aside,
            node,
            &Spot { tree: self.kept, path: draft, parent: &folder },
        )?;
        renameat(&folder, draft, &folder, name)?;
        self.copied.push(aside);
        Ok(())
    }

    /// Removes the old files that had to be copied to be kept.
    pub fn release(&mut self) -> io::Result<()> {
        if !self.copied.is_empty() {
            self.kept.flush()?;
        }
        (self.copied.drain(..)).try_for_each(|path| remove(&self.workspace.parent(&path)?.0, &path))
    }
}
