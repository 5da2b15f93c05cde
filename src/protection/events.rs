//! What happens to the names in some folders of the host, from inotify.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// A busy command must not keep us here.
const MOST_AT_ONCE: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Another file was renamed to this name.
    Replaced,
    Removed,
    Created,
    FolderCreated,
    /// It was closed, after it had been opened for writing.
    Written,
    /// Its mode or its times.
    Attributes,
    /// Events were lost, or there are none to be had.
    Unknown,
}

pub struct Events {
    queue: OwnedFd,
    folders: HashMap<i32, PathBuf>,
}

impl Change {
    /// Whether the name may now lead to another file.
    pub fn is_of_the_name(self) -> bool {
        !matches!(self, Self::Written | Self::Attributes)
    }
}

impl Events {
    pub fn new() -> io::Result<Self> {
        // Lets the tests stand in for a user with no instance left. A release build does not read it.
        if cfg!(debug_assertions) && std::env::var_os("SBX_TEST_NO_INOTIFY").is_some() {
            return Err(rustix::io::Errno::MFILE.into());
        }
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { queue, folders: HashMap::new() })
    }

    /// Watches `folder`, or the nearest folder above it, where it would appear.
    pub fn watch(&mut self, folder: &Path) -> io::Result<()> {
        use rustix::io::Errno;
        let wanted =
            WatchFlags::MOVE | WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::CLOSE_WRITE;
        let flags = wanted | WatchFlags::ATTRIB | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        match (inotify::add_watch(&self.queue, folder, flags), folder.parent()) {
            (Err(Errno::NOENT | Errno::NOTDIR), Some(above)) => {
                self.watch(above)?;
                // It may have appeared just before that watch began.
                if let Ok(watch) = inotify::add_watch(&self.queue, folder, flags) {
                    self.folders.insert(watch, folder.into());
                }
            }
            (watch, _) => drop(self.folders.insert(watch?, folder.into())),
        }
        Ok(())
    }

    /// Calls `note` for each event that waits. False if some were lost.
    pub fn read(&self, mut note: impl FnMut(&Path, Change)) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 8 << 10];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        let mut is_whole = true;
        for count in 0.. {
            if count > MOST_AT_ONCE && reader.is_buffer_empty() {
                return false;
            }
            let Ok(event) = reader.next() else { break };
            is_whole &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            let change = match event.events() {
                flags if flags.contains(ReadFlags::MOVED_TO) => Change::Replaced,
                flags if flags.contains(ReadFlags::CREATE | ReadFlags::ISDIR) => {
                    Change::FolderCreated
                }
                flags if flags.contains(ReadFlags::CREATE) => Change::Created,
                flags if flags.contains(ReadFlags::CLOSE_WRITE) => Change::Written,
                flags if flags.contains(ReadFlags::ATTRIB) => Change::Attributes,
                _ => Change::Removed,
            };
            if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                note(&folder.join(OsStr::from_bytes(name.to_bytes())), change);
            }
        }
        is_whole
    }

    /// Closing the queue waits for the kernel to let go of the watches, unless that began earlier.
    pub fn stop(&self) {
        for watch in self.folders.keys() {
            // The kernel has removed the watch of a folder that is gone.
            let _ = inotify::remove_watch(&self.queue, *watch);
        }
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}
