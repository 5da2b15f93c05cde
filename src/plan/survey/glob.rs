//! The files that a glob names. Only the folders that it could match in are read.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::{Glob, GlobMatcher};

use super::find::cannot_read;
use crate::host::look::{FileKind, Host};

/// Each match is a mount, and the kernel allows 100,000 in all.
pub const MAX_MATCHES: usize = 10_000;

enum Step {
    Name(PathBuf),
    Pattern(GlobMatcher),
    AnyDepth,
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// The paths under `root` that `pattern` matches, and the folders on the way that cannot be
/// listed. `**` does not follow symlinks.
pub fn expand(host: &dyn Host, root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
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
        match &steps[depth..] {
            // After an error it may be there, and whoever hides it looks again.
            [] | [Step::AnyDepth] => {
                matches.extend((!matches!(host.entry(&path), Ok(None))).then_some(path))
            }
            [Step::Name(name), ..] => pending.push((path.join(name), depth + 1)),
            [Step::AnyDepth, Step::AnyDepth, ..] => pending.push((path, depth + 1)),
            [step, ..] => match host.list(&path) {
                Ok(names) => {
                    for (name, kind) in names {
                        match step {
                            Step::Pattern(glob) if glob.is_match(&name) => {
                                pending.push((path.join(name), depth + 1));
                            }
                            Step::AnyDepth if kind == FileKind::Folder => {
                                pending.push((path.join(name), depth));
                            }
                            _ => {}
                        }
                    }
                    pending.extend(matches!(step, Step::AnyDepth).then_some((path, depth + 1)));
                }
                // Whatever it holds may match, and its owner can unlock it or walk into it.
                Err(error) if is_closed(&error) => matches.push(path),
                Err(error) => return Err(error).with_context(|| cannot_read(&path)),
            },
        }
        ensure!(
            matches.len() <= MAX_MATCHES,
            "it matches more than the limit of {MAX_MATCHES} paths; hide the folder that holds them"
        );
    }
    Ok(matches)
}

fn is_closed(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename)
        || error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error())
}
