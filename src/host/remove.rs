//! Removing a folder that a sandboxed command has filled.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Copes with any modes and any depth, by moving each folder up to `root` before it is emptied.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    fs::set_permissions(root, Permissions::from_mode(0o700))?;
    let mut waiting = vec![root.to_owned()];
    while let Some(folder) = waiting.pop() {
        for entry in fs::read_dir(&folder)?.collect::<io::Result<Vec<_>>>()? {
            let mut path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs::remove_file(path)?;
                continue;
            }
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
            if folder != root {
                path = root.join(std::os::unix::fs::DirEntryExt::ino(&entry).to_string());
                match fs::rename(entry.path(), &path) {
                    // So it is for init, once the monitor that answers its renames has gone.
                    Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                        fs::remove_dir_all(entry.path())?;
                        continue;
                    }
                    renamed => renamed?,
                }
            }
            waiting.push(path);
        }
        if folder != root {
            fs::remove_dir(folder)?;
        }
    }
    fs::remove_dir(root)
}
