//! Removing a folder that a sandboxed command has filled.

use std::fs::{self, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MOST_LEVELS: usize = 8;
/// With one more name of the greatest length, such a path is still one that the kernel takes.
const LONGEST_PATH: usize = 3800;

/// Copes with any modes and any depth. A folder that lies too deep is moved up to `root`.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    let mut moved = Vec::new();
    empty(root, 0, root, &mut moved)?;
    while let Some(folder) = moved.pop() {
        empty(&folder, 1, root, &mut moved)?;
        fs::remove_dir(folder)?;
    }
    fs::remove_dir(root)
}

fn empty(folder: &Path, level: usize, root: &Path, moved: &mut Vec<PathBuf>) -> io::Result<()> {
    unlock(folder)?;
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let path = entry.path();
        if !entry.file_type()?.is_dir() {
            fs::remove_file(path)?;
        } else if fs::remove_dir(&path).is_ok() {
            // Most are empty, and so need no look inside.
        } else if level < MOST_LEVELS && path.as_os_str().len() <= LONGEST_PATH {
            empty(&path, level + 1, root, moved)?;
            fs::remove_dir(path)?;
        } else {
            unlock(&path)?;
            // A command could have taken any name that it can foresee.
            let place = root.join(format!("{:016x}", RandomState::new().hash_one(0)));
            match fs::rename(&path, &place) {
                Ok(()) => moved.push(place),
                // So it is for init, once the monitor that answers its renames has gone.
                Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                    fs::remove_dir_all(path)?;
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

fn unlock(folder: &Path) -> io::Result<()> {
    match fs::set_permissions(folder, Permissions::from_mode(0o700)) {
        // Under landlock that call went with the monitor too, and few folders need it.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use rustix::fs::{Mode, OFlags, fchmod, mkdirat, openat};

    use super::*;

    #[test]
    fn a_locked_tree_that_is_deeper_than_any_path_goes_and_what_it_links_to_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| scratch.path().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir_all(outside.join("kept")).unwrap();
        let name = "n".repeat(255);
        let mut folder = fs::File::open(&root).unwrap().into();
        for _ in 0..40 {
            mkdirat(&folder, &name, Mode::RWXU).unwrap();
            rustix::fs::symlinkat(&outside, &folder, "link").unwrap();
            let inner = openat(&folder, &name, OFlags::RDONLY, Mode::empty()).unwrap();
            fchmod(std::mem::replace::<std::os::fd::OwnedFd>(&mut folder, inner), Mode::empty())
                .unwrap();
        }
        remove_tree(&root).unwrap();
        assert!(!root.exists() && outside.join("kept").exists());
    }
}
