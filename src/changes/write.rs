//! Writes one change into the workspace. Each file appears whole, by a rename, or not at all.

use std::collections::HashMap;
use std::fs::{File, FileTimes};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, SeekFrom, XattrFlags};
use rustix::io::Errno;

use super::change::{Change, Kind, Node, OWNER_ALL, is_folder};
use super::tree::Tree;

/// The kernel's limit, both for a list of attributes and for a value.
const LARGEST_ATTRIBUTE: usize = 64 * 1024;

pub struct Writer<'a> {
    workspace: &'a Tree,
    upper: &'a Tree,
    /// The same at each attempt, so the next one clears away what an interruption left.
    draft: String,
    /// Where each staged inode with several names was first written.
    written: HashMap<u64, PathBuf>,
}

fn tolerate(result: rustix::io::Result<()>, harmless: Errno) -> io::Result<()> {
    Ok(result.or_else(|error| if error == harmless { Ok(()) } else { Err(error) })?)
}

impl<'a> Writer<'a> {
    pub fn new(workspace: &'a Tree, upper: &'a Tree, id: &str) -> Self {
        Self { workspace, upper, draft: format!(".sbx-{id}.tmp"), written: HashMap::new() }
    }

    /// Removes what is deleted, and what a rename cannot replace. A folder must be empty by now.
    pub fn clear(&self, change: &Change) -> io::Result<()> {
        let now = self.workspace.node(&change.path)?;
        if now.is_none() || change.after.is_some() && is_folder(now) == is_folder(change.after) {
            return Ok(());
        }
        let (parent, name) = self.workspace.parent(&change.path)?;
        let flags = if is_folder(now) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(rustix::fs::unlinkat(parent, name, flags)?)
    }

    /// A folder is left open to its owner.
    pub fn place(&mut self, change: &Change) -> io::Result<()> {
        let (path, Some(Node { kind, mode })) = (change.path.as_path(), change.after) else {
            return Ok(());
        };
        if kind == Kind::Folder {
            if !is_folder(change.before) {
                let (parent, name) = self.workspace.parent(path)?;
                tolerate(rustix::fs::mkdirat(parent, name, Mode::RWXU), Errno::EXIST)?;
            }
            return self.workspace.set_mode(path, mode | OWNER_ALL);
        }
        let (parent, name) = self.workspace.parent(path)?;
        let remove_draft = |draft: &str| rustix::fs::unlinkat(&parent, draft, AtFlags::empty());
        tolerate(remove_draft(&self.draft), Errno::NOENT)?;
        let drafted = match kind {
            Kind::Link => self.draft_link(path, &parent),
            Kind::Pipe => self.draft_pipe(path, &parent, mode),
            _ => self.draft_file(path, &parent, mode),
        };
        let placed =
            drafted.and_then(|()| Ok(rustix::fs::renameat(&parent, &self.draft, &parent, name)?));
        placed.inspect_err(|_| _ = remove_draft(&self.draft))
    }

    fn draft_link(&self, path: &Path, parent: &OwnedFd) -> io::Result<()> {
        Ok(rustix::fs::symlinkat(self.upper.link_target(path)?, parent, &self.draft)?)
    }

    fn draft_pipe(&self, path: &Path, parent: &OwnedFd, mode: u32) -> io::Result<()> {
        rustix::fs::mknodat(parent, &self.draft, FileType::Fifo, Mode::empty(), 0)?;
        self.workspace.set_mode(&path.with_file_name(&self.draft), mode)
    }

    fn draft_file(&mut self, path: &Path, parent: &OwnedFd, mode: u32) -> io::Result<()> {
        let source = self.upper.read(path)?;
        let metadata = source.metadata()?;
        if let Some(Ok((folder, name))) =
            self.written.get(&metadata.ino()).map(|first| self.workspace.parent(first))
            && rustix::fs::linkat(folder, name, parent, &self.draft, AtFlags::empty()).is_ok()
        {
            return Ok(());
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy =
            File::from(rustix::fs::openat(parent, &self.draft, flags, Mode::RUSR | Mode::WUSR)?);
        copy_data(&source, &copy)?;
        copy.set_len(metadata.len())?;
        // As with `cp -a`, an owner or an attribute that may not be set is no failure.
        let _ = std::os::unix::fs::fchown(&copy, Some(metadata.uid()), Some(metadata.gid()));
        let _ = copy_attributes(&source, &copy);
        rustix::fs::fchmod(&copy, Mode::from_raw_mode(mode))?;
        // Build tools compare these.
        copy.set_times(FileTimes::new().set_modified(metadata.modified()?))?;
        if metadata.nlink() > 1 {
            self.written.insert(metadata.ino(), path.into());
        }
        Ok(())
    }
}

/// Skips the holes of a sparse file.
fn copy_data(source: &File, mut copy: &File) -> io::Result<()> {
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(source, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return Ok(()),
            result => result?,
        };
        end = rustix::fs::seek(source, SeekFrom::Hole(start))?;
        for file in [source, copy] {
            rustix::fs::seek(file, SeekFrom::Start(start))?;
        }
        io::copy(&mut source.take(end - start), &mut copy)?;
    }
}

/// Access control lists and the user's own attributes, without the overlay's.
fn copy_attributes(source: &File, copy: &File) -> io::Result<()> {
    let mut names = vec![0; rustix::fs::flistxattr(source, &mut [0u8; 0])?];
    rustix::fs::flistxattr(source, &mut names[..])?;
    for name in names.split(|&byte| byte == 0) {
        let is_users = name.starts_with(b"user.") && !name.starts_with(b"user.overlay.");
        if is_users || name == b"system.posix_acl_access" {
            let mut value = vec![0; LARGEST_ATTRIBUTE];
            let length = rustix::fs::fgetxattr(source, name, &mut value[..])?;
            rustix::fs::fsetxattr(copy, name, &value[..length], XattrFlags::empty())?;
        }
    }
    Ok(())
}
