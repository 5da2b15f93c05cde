//! The files that a glob names. Only the folders that it could match in are read.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::{Glob, GlobMatcher};

/// Each match is a mount, and bwrap's time grows with the square of their number.
pub const MAX_MATCHES: usize = 1000;

enum Step {
    Name(PathBuf),
    Pattern(GlobMatcher),
    AnyDepth,
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The paths under `root` that `pattern` matches. `**` does not follow symlinks.
pub fn expand(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let step = |part: &str| {
        Ok(match part {
            "**" => Step::AnyDepth,
            _ if is_glob(part) => Step::Pattern(Glob::new(part)?.compile_matcher()),
            _ => Step::Name(part.into()),
        })
    };
    let parts = pattern.split('/').filter(|part| !part.is_empty());
    let steps: Vec<Step> = parts.map(step).collect::<Result<_>>()?;
    let mut matches = Vec::new();
    let mut pending = vec![(root.to_owned(), 0)];
    while let Some((path, depth)) = pending.pop() {
        let entries = || path.read_dir().into_iter().flatten().flatten();
        let is_locked = || {
            path.read_dir().is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
        };
        match &steps[depth..] {
            [] | [Step::AnyDepth] => {
                matches.extend(path.try_exists().unwrap_or(true).then(|| path.clone()))
            }
            [Step::Name(name), ..] => pending.push((path.join(name), depth + 1)),
            // Whatever it holds may match, and its owner can unlock it.
            _ if is_locked() => matches.push(path.clone()),
            [Step::Pattern(glob), ..] => {
                let matching = entries().filter(|entry| glob.is_match(entry.file_name()));
                pending.extend(matching.map(|entry| (entry.path(), depth + 1)));
            }
            [Step::AnyDepth, Step::AnyDepth, ..] => pending.push((path.clone(), depth + 1)),
            [Step::AnyDepth, ..] => {
                let folders =
                    entries().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| (entry.path(), depth)));
                pending.push((path.clone(), depth + 1));
            }
        }
        ensure!(
            matches.len() <= MAX_MATCHES,
            "it matches more than the limit of {MAX_MATCHES} paths; hide the folder that holds them"
        );
    }
    Ok(matches)
}
