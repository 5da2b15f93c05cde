//! The files that a glob names. Only the folders that it could match in are read.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::inputs::{Inputs, cannot_read};
use crate::host::look::{FileKind, Host};
use crate::policy::PathSpec;
use crate::policy::glob::{InvalidGlob, PathGlob, is_path_glob};

/// Each match is a mount, and the kernel allows 100,000 in all.
const MAX_MATCHES: usize = 10_000;

enum Step {
    Name(PathBuf),
    Pattern(PathGlob),
    AnyDepth,
}

/// What `spec` matches, or `None` if it is no glob.
///
/// The folders before the first wildcard are taken as they are, whatever their names hold.
pub fn matches(inputs: &Inputs, spec: &PathSpec) -> Result<Option<Vec<PathBuf>>> {
    let (text, respell): (&str, fn(&str) -> PathSpec) = match spec {
        PathSpec::Template(text) => (text, |text| PathSpec::Template(text.into())),
        PathSpec::Literal(text) => {
            (text.to_str().unwrap_or_default(), |text| PathSpec::Literal(text.into()))
        }
    };
    let parts = text.split_inclusive('/');
    let plain = parts.take_while(|part| !is_path_glob(&part.replace("${", "")));
    let (root, pattern) = text.split_at(plain.map(str::len).sum());
    if pattern.is_empty() {
        return Ok(None);
    }
    let root = inputs.absolute(&respell(root))?;
    let pattern =
        respell(pattern).expand(None, &|name| inputs.variables.get(name).map(Into::into))?;
    match expand(inputs.host, &root, &pattern.to_string_lossy()) {
        // A file may have that very name, which need not be a valid glob.
        Err(error)
            if error.is::<InvalidGlob>() && inputs.optional(&inputs.absolute(spec)?).is_some() =>
        {
            Ok(Some(Vec::new()))
        }
        found => found.map(Some),
    }
}

/// The paths under `root` that `pattern` matches, and the folders on the way that cannot be
/// listed. `**` does not follow symlinks.
pub fn expand(host: &dyn Host, root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let step = |part: &str| {
        Ok(match part {
            "**" => Step::AnyDepth,
            _ if is_path_glob(part) => Step::Pattern(PathGlob::new(part)?),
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
                if !matches!(host.entry(&path), Ok(None)) {
                    matches.push(path);
                }
            }
            [Step::Name(name), ..] => pending.push((path.join(name), depth + 1)),
            [Step::AnyDepth, Step::AnyDepth, ..] => pending.push((path, depth + 1)),
            [step, ..] => match host.list(&path) {
                Ok(names) => {
                    for (name, kind) in names {
                        match step {
                            Step::Pattern(glob) if glob.matches(&name) => {
                                pending.push((path.join(name), depth + 1));
                            }
                            Step::AnyDepth if kind == FileKind::Folder => {
                                pending.push((path.join(name), depth));
                            }
                            _ => {}
                        }
                    }
                    if matches!(step, Step::AnyDepth) {
                        pending.push((path, depth + 1));
                    }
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
