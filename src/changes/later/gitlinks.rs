//! Notices a repository that a run adds to the index. `git status` enters it, and obeys its config.

use std::fs::{File, Metadata};
use std::io::{Read, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::changes::git;

const MOST_REPOSITORIES: usize = 200;

pub struct Gitlinks {
    /// Held open, so that it is read only if git puts another in its place.
    index: Option<(File, Metadata)>,
}

fn open_index(root: &Path) -> Option<(File, Metadata)> {
    let path = Some(git::folder(root).join("index")).filter(|path| path.is_file())?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().map(|about| (file, about))
}

fn repositories_in(index: Option<&(File, Metadata)>) -> Vec<PathBuf> {
    let read = |mut file: &File| {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.take(crate::git::index::MAX_BYTES).read_to_end(&mut bytes))
            .ok()?;
        Some(git::repositories(&bytes))
    };
    index.and_then(|(file, _)| read(file)).unwrap_or_default()
}

impl Gitlinks {
    pub fn begin(root: &Path) -> Self {
        Self { index: open_index(root) }
    }

    /// The work trees that are new in the index, and those in theirs.
    pub fn gained(&self, root: &Path) -> Vec<PathBuf> {
        let Some(now) = open_index(root) else { return Vec::new() };
        let stamp = |about: &Metadata| (about.ino(), about.ctime(), about.ctime_nsec());
        if self.index.as_ref().is_some_and(|(_, old)| stamp(old) == stamp(&now.1)) {
            return Vec::new();
        }
        let mut new = repositories_in(Some(&now));
        if !new.is_empty() {
            // One that was written in place no longer shows what it held.
            let old = self.index.as_ref().filter(|(_, old)| old.ino() != now.1.ino());
            let old = repositories_in(old);
            new.retain(|path| !old.contains(path));
        }
        let mut waiting: Vec<_> = new.iter().map(|path| root.join(path)).collect();
        let mut found = Vec::new();
        for _ in 0..MOST_REPOSITORIES {
            let Some(tree) = waiting.pop() else { break };
            let inner = repositories_in(open_index(&tree).as_ref());
            waiting.extend(inner.iter().map(|path| tree.join(path)));
            found.push(tree);
        }
        found
    }
}
