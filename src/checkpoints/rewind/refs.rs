//! git's files of refs, as gitrepository-layout(5) describes them. Pure.
//!
//! A command may have written them, so a name counts only if it stays below `refs`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::changes::files::is_plain;

pub const STASH: &str = "refs/stash";
pub const STASH_LOG: &str = "logs/refs/stash";

/// A line of the stash's log, without the commit before it, which changes when one is dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stash {
    pub commit: Vec<u8>,
    rest: Vec<u8>,
}

fn first_word(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = line.iter().position(|byte| *byte == b' ')?;
    Some((&line[..end], &line[end + 1..]))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn name(bytes: &[u8]) -> Option<&Path> {
    let path = Path::new(OsStr::from_bytes(bytes.trim_ascii()));
    (is_plain(path) && bytes.trim_ascii().starts_with(b"refs/")).then_some(path)
}

/// The ref that a symbolic one names.
pub fn pointed_to(value: &[u8]) -> Option<&Path> {
    name(value.strip_prefix(b"ref:")?)
}

fn packed_line(line: &[u8]) -> Option<(&Path, &[u8])> {
    let (value, rest) = first_word(line)?;
    Some((name(rest)?, value)).filter(|_| value.iter().all(u8::is_ascii_hexdigit))
}

/// Each name in `packed-refs`, with its value.
pub fn packed(text: &[u8]) -> impl Iterator<Item = (&Path, &[u8])> {
    lines(text).filter_map(packed_line)
}

pub fn packed_without(text: &[u8], goes: impl Fn(&Path) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut is_going = false;
    for line in lines(text) {
        // Such a line gives the commit of the tag above it.
        if !line.starts_with(b"^") {
            is_going = packed_line(line).is_some_and(|(name, _)| goes(name));
        }
        if !is_going {
            kept.extend(line);
        }
    }
    kept
}

pub fn stashes(log: &[u8]) -> Vec<Stash> {
    let stash = |line| {
        let (commit, rest) = first_word(first_word(line)?.1)?;
        Some(Stash { commit: commit.into(), rest: rest.trim_ascii_end().into() })
    };
    lines(log).filter_map(stash).collect()
}

pub fn stash_log(stashes: &[Stash]) -> Vec<u8> {
    let mut log = Vec::new();
    let mut before = vec![b'0'; stashes.first().map_or(0, |first| first.commit.len())];
    for Stash { commit, rest } in stashes {
        log.extend([&before[..], b" ", commit, b" ", rest, b"\n"].concat());
        before.clone_from(commit);
    }
    log
}

impl Stash {
    /// The ref of the branch that it was made on, as its message says.
    pub fn branch(&self) -> Option<std::path::PathBuf> {
        let message = self.rest.splitn(2, |byte| *byte == b'\t').nth(1)?;
        let rest = message.strip_prefix(b"WIP on ").or(message.strip_prefix(b"On "))?;
        let branch = rest.split(|byte| *byte == b':').next()?;
        Some(Path::new("refs/heads").join(OsStr::from_bytes(branch)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_name_stays_below_refs_and_goes_with_its_peeled_line() {
        let text = b"# pack-refs with: sorted\na1 refs/../hooks/x\na2 /refs/x\na3 config\n\
            a4 refs/tags/one\n^b4\na5 refs/tags/two\n^b5\n";
        let names: Vec<_> = packed(text).map(|(name, _)| name).collect();
        assert_eq!(names, ["refs/tags/one", "refs/tags/two"].map(Path::new));
        let kept = packed_without(text, |name| name.ends_with("one"));
        assert!(kept.ends_with(b"a3 config\na5 refs/tags/two\n^b5\n"));
    }
}
