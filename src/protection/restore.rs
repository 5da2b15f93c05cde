//! Putting the user's version of a path back. What took its place is set aside, never deleted.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{CWD, RenameFlags};
use sha2::{Digest, Sha256};

use crate::host::look::{FileKind, Host, Machine, unless_absent};
use crate::host::{Dirs, create_private};
use crate::notice::{Notice, Protected};
use crate::plan::Content;

/// A run may have read a path this long before it counts as started, and file times are coarse.
const SLACK: Duration = Duration::from_secs(2);
const MAX_ASIDE: usize = 1000;

pub struct Restore<'a> {
    pub path: &'a Path,
    pub known: &'a Content,
    /// Beside it, under another name, no rule would hide it.
    pub is_secret: bool,
    pub dirs: &'a Dirs,
}

/// `None` for what is no file or link, or cannot be read.
pub fn content_at(path: &Path) -> Option<Content> {
    let host = Machine::default();
    match host.entry(path).ok()?.map(|entry| entry.kind) {
        None => Some(Content::Absent),
        Some(FileKind::Link) => host.link(path).ok().map(Content::Link),
        Some(_) => host.read(path, crate::git::config::MAX_BYTES).ok()?.map(Content::File),
    }
}

impl Restore<'_> {
    pub fn run(&self) -> Notice {
        let event = match self.put_back() {
            Ok(None) => Protected::PutBack,
            Ok(Some(aside)) => Protected::SetAside(aside),
            Err(error) => Protected::NotPutBack(error.to_string()),
        };
        Notice::Protected { path: self.path.into(), event }
    }

    /// A run that starts while another's command has a path changed takes that for the user's.
    pub fn was_undone_by_another_run(&self, now: &Content, start: SystemTime) -> bool {
        let written =
            self.note(self.known, now).and_then(|note| note.metadata().ok()?.modified().ok());
        written.is_some_and(|written| written + SLACK >= start)
    }

    /// An empty file whose name says that `refused` was replaced by `restored` here.
    fn note(&self, refused: &Content, restored: &Content) -> Option<PathBuf> {
        let mut digest = Sha256::new_with_prefix(Sha256::digest(self.path.as_os_str().as_bytes()));
        for content in [refused, restored] {
            let (kind, bytes) = match content {
                Content::Absent => (0, &[][..]),
                Content::Link(target) => (1, target.as_os_str().as_bytes()),
                Content::File(bytes) => (2, &bytes[..]),
            };
            digest.update([kind]);
            digest.update(Sha256::digest(bytes));
        }
        let name: String =
            digest.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Some(self.dirs.state.as_ref()?.join("undone").join(format!("v1-{name}")))
    }

    fn put_back(&self) -> io::Result<Option<PathBuf>> {
        let folder = self.path.parent().unwrap_or(self.path);
        if folder.canonicalize()? != folder {
            return Err(io::Error::other("a symlink now leads to it"));
        }
        let mode = folder.metadata()?.permissions().mode();
        if mode & 0o700 != 0o700 {
            fs::set_permissions(folder, PermissionsExt::from_mode(mode | 0o700))?;
        }
        if let Some(note) = content_at(self.path).and_then(|now| self.note(&now, self.known)) {
            // Without the note, another run sets the user's version aside, and says so.
            let _ =
                create_private(note.parent().unwrap_or(&note)).and_then(|()| fs::write(note, ""));
        }
        let before = unless_absent(self.path.symlink_metadata())?;
        let Some(before) = before else { return self.write_known(self.path, None).map(|()| None) };
        let aside = self.free_name()?;
        if !self.swap_with(&aside, &before)? {
            self.move_to(&aside)?;
            self.write_known(self.path, Some(&before))?;
        }
        Ok(Some(aside))
    }

    /// The user's git or editor may read it at any moment, and must find one whole version.
    fn swap_with(&self, aside: &Path, before: &Metadata) -> io::Result<bool> {
        if self.is_secret || *self.known == Content::Absent {
            return Ok(false);
        }
        self.write_known(aside, Some(before))?;
        // Not every file system can.
        let swapped = rustix::fs::renameat_with(CWD, self.path, CWD, aside, RenameFlags::EXCHANGE);
        swapped.map(|()| true).or_else(|_| fs::remove_file(aside).map(|()| false))
    }

    fn write_known(&self, path: &Path, before: Option<&Metadata>) -> io::Result<()> {
        match self.known {
            Content::Link(target) => std::os::unix::fs::symlink(target, path),
            Content::File(bytes) => {
                let usual = if self.is_secret { 0o600 } else { 0o644 };
                let mode = before
                    .filter(|one| one.is_file())
                    .map_or(usual, |one| one.permissions().mode());
                let mode = (mode & 0o755 & (usual | 0o111)) | 0o600;
                File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(bytes)
            }
            Content::Absent => Ok(()),
        }
    }

    fn free_name(&self) -> io::Result<PathBuf> {
        let mut stem = self.path.to_owned();
        if let Some(state) = self.dirs.state.as_ref().filter(|_| self.is_secret) {
            create_private(&state.join("set-aside"))?;
            stem = state.join("set-aside").join(self.path.file_name().unwrap_or_default());
        }
        for count in 0..MAX_ASIDE {
            let suffix = if count == 0 { String::new() } else { format!("-{count}") };
            let aside =
                stem.with_added_extension(format!("refused-{}{suffix}", std::process::id()));
            if unless_absent(aside.symlink_metadata())?.is_none() {
                return Ok(aside);
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    fn move_to(&self, aside: &Path) -> io::Result<()> {
        match rustix::fs::renameat_with(CWD, self.path, CWD, aside, RenameFlags::NOREPLACE) {
            // Not every file system knows the flag.
            Err(rustix::io::Errno::INVAL) => fs::rename(self.path, aside),
            Err(rustix::io::Errno::XDEV) => {
                let Some(Content::File(bytes)) = content_at(self.path) else {
                    return Err(io::ErrorKind::CrossesDevices.into());
                };
                File::create_new(aside)?.write_all(&bytes)?;
                fs::remove_file(self.path)
            }
            other => Ok(other?),
        }
    }
}
