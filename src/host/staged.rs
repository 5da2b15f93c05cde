//! Files as a run will see them, which under `--onto` is through an earlier stage.

use std::io;
use std::path::{Component, Path, PathBuf};

const MOST_LINKS: usize = 40;

/// The stage that a run goes on from.
#[derive(Clone, Debug)]
pub struct Onto {
    pub id: String,
    pub workspace: PathBuf,
    /// The overlay's upper layer.
    pub upper: PathBuf,
}

/// The machine's files, with a stage's laid over its workspace if there is one.
#[derive(Clone, Copy, Debug)]
pub struct Files<'a>(pub Option<&'a Onto>);

impl Files<'_> {
    /// Like `fs::canonicalize`: the absolute `path` with no links in it, as the run would name it.
    pub fn canonicalize(self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        if self.0.is_none() {
            return std::fs::canonicalize(path);
        }
        let mut path = path.as_ref().to_owned();
        'links: for _ in 0..MOST_LINKS {
            let (mut real, mut parts) = (PathBuf::new(), path.components());
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    name => real.push(name),
                }
                let stored = self.stored_at(&real)?;
                if stored.symlink_metadata()?.is_symlink() {
                    path = real.with_file_name(stored.read_link()?).join(parts.as_path());
                    continue 'links;
                }
            }
            return Ok(real);
        }
        Err(io::Error::other("too many links"))
    }

    pub fn is_file(self, path: impl AsRef<Path>) -> bool {
        self.canonicalize(path)
            .and_then(|real| self.stored_at(&real))
            .is_ok_and(|file| file.is_file())
    }

    /// Like `fs::symlink_metadata`.
    pub fn entry(self, path: impl AsRef<Path>) -> io::Result<std::fs::Metadata> {
        let path = path.as_ref();
        match (self.0, path.parent().zip(path.file_name())) {
            (Some(_), Some((parent, name))) => {
                self.stored_at(&self.canonicalize(parent)?.join(name))?.symlink_metadata()
            }
            _ => path.symlink_metadata(),
        }
    }

    /// Where the file is kept that the run sees at `real`, whose parents are no links.
    pub fn stored_at(self, real: &Path) -> io::Result<PathBuf> {
        let Some((onto, inside)) =
            self.0.and_then(|onto| Some((onto, real.strip_prefix(&onto.workspace).ok()?)))
        else {
            return Ok(real.into());
        };
        let (mut staged, mut is_covered) = (onto.upper.clone(), false);
        for name in inside {
            is_covered |= is_opaque(&staged);
            staged.push(name);
            match staged.symlink_metadata() {
                Ok(found) if is_deletion(&found) => return Err(io::ErrorKind::NotFound.into()),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound && !is_covered => {
                    return Ok(real.into());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(staged)
    }
}

#[cfg(target_os = "linux")]
fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

#[cfg(target_os = "linux")]
fn is_deletion(found: &std::fs::Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_char_device(&found.file_type())
}

#[cfg(not(target_os = "linux"))]
fn is_opaque(_: &Path) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn is_deletion(_: &std::fs::Metadata) -> bool {
    false
}
