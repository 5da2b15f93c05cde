//! The files in which git keeps one path: a work tree's `.git`, `commondir` and `gitdir`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The folder that a `.git` file names. A relative one starts beside the file.
pub fn gitdir(text: &[u8]) -> Option<&Path> {
    text.strip_prefix(b"gitdir:").map(path)
}

/// The path in a file that holds nothing else.
pub fn path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text.trim_ascii()))
}
