//! Stand-ins for the files that the caller has opened for reading only.
//!
//! A descriptor remembers the mount that it was opened through, and the caller's is writable.
//! Through it a command could open the file again for writing, or change its mode. So the command
//! gets the same file, opened through a read-only mount, or else a copy that cannot be changed.

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};

use anyhow::{Context, Result};
use rustix::fs::{CWD, MemfdFlags, OFlags, SealFlags};
use rustix::mount::{OpenTreeFlags, open_tree};

use crate::host::beneath::open_under;
use crate::sandbox::inside::Inside;
use crate::sys::join;

/// A larger file that cannot be opened again comes through a pipe.
const LARGEST_COPY: u64 = 64 << 20;

/// When dropped, each of the caller's descriptors goes on from where the command left off.
#[derive(Default)]
pub struct StandIns(Vec<StandIn>);

struct StandIn {
    callers: File,
    commands: File,
    /// `None` for what has no offset.
    start: Option<u64>,
}

impl StandIns {
    /// What the command gets as `number` in place of `fd`, unless that is `fd` itself.
    pub fn of(
        &mut self,
        fd: BorrowedFd,
        number: RawFd,
        inside: &Inside,
    ) -> Result<Option<OwnedFd>> {
        self.find_or_make(fd, inside).with_context(|| {
            format!(
                "cannot keep the file on descriptor {number} read-only; --keep-fd {number} passes \
                 it as it is"
            )
        })
    }

    fn find_or_make(&mut self, fd: BorrowedFd, inside: &Inside) -> io::Result<Option<OwnedFd>> {
        let flags = rustix::fs::fcntl_getfl(fd)?;
        if flags.intersects(OFlags::WRONLY | OFlags::RDWR) {
            return Ok(None);
        }
        let callers = File::from(fd.try_clone_to_owned()?);
        let about = callers.metadata()?;
        if !about.is_file() && !about.file_type().is_block_device() {
            return Ok(None);
        }
        if let Some(known) = self.0.iter().find(|known| share_an_offset(&known.callers, &callers)) {
            return Ok(Some(known.commands.try_clone()?.into()));
        }
        let commands = match reopen(&callers, &about, flags, inside) {
            Ok(file) => file,
            Err(_) if !could_be_changed(&callers, &about) => return Ok(None),
            Err(_) => match sealed_copy(&callers, &about)? {
                Some(copy) => copy,
                None => return piped(callers).map(Some),
            },
        };
        let start = (&callers).stream_position().ok();
        if let Some(start) = start {
            (&commands).seek(SeekFrom::Start(start))?;
        }
        let given = commands.try_clone()?.into();
        self.0.push(StandIn { callers, commands, start });
        Ok(Some(given))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // If the command read nothing, another reader of the caller's keeps its place.
        if let Ok(end) = self.commands.stream_position()
            && self.start != Some(end)
        {
            let _ = self.callers.seek(SeekFrom::Start(end));
        }
    }
}

fn link_to(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// As after `3<&0`. A status flag belongs to the open file, and this one means nothing to a reader.
fn share_an_offset(one: &File, other: &File) -> bool {
    let test = || {
        if !is_same_file(&one.metadata()?, &other.metadata()?) {
            return Ok(false);
        }
        let flags = rustix::fs::fcntl_getfl(one)?;
        let others = rustix::fs::fcntl_getfl(other)?;
        rustix::fs::fcntl_setfl(one, flags ^ OFlags::NONBLOCK)?;
        let has_changed = rustix::fs::fcntl_getfl(other) != Ok(others);
        rustix::fs::fcntl_setfl(one, flags)?;
        io::Result::Ok(has_changed)
    };
    test().unwrap_or(false)
}

/// It copies all of the host's mounts, and not just the file's, so that the file keeps its name
/// for a program that resolves `/dev/stdin`.
fn reopen(file: &File, about: &Metadata, flags: OFlags, inside: &Inside) -> io::Result<File> {
    if about.nlink() == 0 {
        return Err(io::ErrorKind::NotFound.into());
    }
    let path = std::fs::read_link(link_to(file))?;
    let mut reopened = None;
    join::as_owner_of(inside.mount_namespace.as_fd(), &mut || {
        join::copy_host_mounts()?;
        let whole = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        let root = open_tree(CWD, "/", whole)?;
        // Only once it is known to be the same, since opening something else could have effects.
        let place = File::from(open_under(root.as_fd(), &path, OFlags::PATH)?);
        if !is_same_file(&place.metadata()?, about) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let flags = (flags - OFlags::NOFOLLOW) | OFlags::CLOEXEC;
        let new = rustix::fs::open(link_to(&place), flags, rustix::fs::Mode::empty())?;
        // Afterwards, since this also closes the mount to devices.
        join::change_mount(root.as_fd(), join::MountAttributes::Closed)?;
        reopened = Some(new.into());
        Ok(())
    })?;
    reopened.ok_or(io::ErrorKind::NotFound.into())
}

fn could_be_changed(file: &File, about: &Metadata) -> bool {
    let refusal = rustix::fs::access(link_to(file), rustix::fs::Access::WRITE_OK);
    about.uid() == rustix::process::geteuid().as_raw() || refusal != Err(rustix::io::Errno::ACCESS)
}

/// `None` if it is too large.
fn sealed_copy(file: &File, about: &Metadata) -> io::Result<Option<File>> {
    if !about.is_file() || about.len() > LARGEST_COPY {
        return Ok(None);
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let copy = File::from(rustix::fs::memfd_create("sbx-input", flags)?);
    let mut chunk = vec![0; 64 << 10];
    let mut offset = 0;
    // The files of /proc have no length.
    loop {
        let length = file.read_at(&mut chunk, offset)?;
        if length == 0 {
            break;
        }
        copy.write_all_at(&chunk[..length], offset)?;
        offset += length as u64;
        if offset > LARGEST_COPY {
            return Ok(None);
        }
    }
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    rustix::fs::fcntl_add_seals(&copy, seals)?;
    File::open(link_to(&copy)).map(Some)
}

/// The thread ends with the file, or when the last reader has gone.
fn piped(mut file: File) -> io::Result<OwnedFd> {
    let (reader, mut writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        // They are for the command.
        crate::sys::signals::Mask::of(1..32).block();
        // It fails when the command has stopped reading.
        let _ = io::copy(&mut file, &mut writer);
    })?;
    Ok(reader.into())
}
