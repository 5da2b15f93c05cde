//! The files of a sandbox with no mounts, as its commands name them: `~` leads to a stand-in.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::plan::view::rebase;
use crate::scan::FileSystem;
use crate::scan::root::Root;

pub struct StandIns {
    pub host: Root,
    /// Each private folder, and the folder of the host that stands in for it.
    pub folders: Vec<(OsString, OsString)>,
    pub workspace: PathBuf,
}

impl StandIns {
    /// A command can also name the host's own path, so that is meant if the stand-in has none.
    fn place_of(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.workspace) {
            return path.into();
        }
        let folders = self.folders.iter();
        let mut places = folders.filter_map(|(at, to)| rebase(path, at.as_ref(), to.as_ref()));
        places.find(|place| place.symlink_metadata().is_ok()).unwrap_or(path.into())
    }
}

impl FileSystem for StandIns {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.host.real_path(&self.place_of(path))
    }

    fn is_link(&self, path: &Path) -> io::Result<bool> {
        self.host.is_link(&self.place_of(path))
    }

    fn is_file(&self, path: &Path) -> bool {
        self.host.is_file(&self.place_of(path))
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        self.host.open(&self.place_of(path))
    }
}
