//! What a staged run did to each path. Pure.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const OWNER_ALL: u32 = 0o700;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Link,
    Pipe,
    /// A socket or a device. The overlay marks a deletion with one.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// From the workspace, which is itself the empty path.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<Node>,
    pub after: Option<Node>,
    /// Identifies what `before` held. `None` if that was edited while the command ran.
    pub fingerprint: Option<String>,
    /// The same for `after`, with its length. Format 1 has neither.
    #[serde(default)]
    pub digest: Option<String>,
    #[serde(default)]
    pub size: u64,
}

/// A path of the workspace that a run kept read-only or hidden.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Protected(#[serde(with = "any_path")] pub PathBuf);

/// A changed file that some program will run, or take commands from, outside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunsLater {
    /// From the workspace, quoted as git does if it is not plain text.
    pub path: String,
    /// What runs it, and when.
    pub when: String,
}

impl std::fmt::Display for RunsLater {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "runs later: {}: {}", self.path, self.when)
    }
}

/// A path, with all below it, that `apply` leaves alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withheld {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    /// Sorted, so each folder comes just before what it holds.
    pub all: Vec<Change>,
    pub withheld: Vec<Withheld>,
    #[serde(default)]
    pub runs_later: Vec<RunsLater>,
}

impl Node {
    /// As a folder, it shuts its owner out.
    pub fn is_locked(self) -> bool {
        self.mode & OWNER_ALL != OWNER_ALL
    }
}

/// `path` as a file system that ignores case may read it. HFS+ also skips some invisible characters.
pub fn caseless(path: &Path) -> PathBuf {
    let is_skipped = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    match path.to_str() {
        Some(text) if text.is_ascii() => text.to_ascii_lowercase().into(),
        // By way of upper case, so that `ſ` and `K` become `s` and `k`.
        Some(text) => {
            let letters = text.chars().filter(|c| !is_skipped(c)).flat_map(char::to_uppercase);
            letters.flat_map(char::to_lowercase).collect::<String>().into()
        }
        None => path.as_os_str().to_ascii_lowercase().into(),
    }
}

pub fn is_folder(node: Option<Node>) -> bool {
    node.is_some_and(|node| node.kind == Kind::Folder)
}

/// The components of `path` after its first `.git`, if it has one.
pub fn within_git(path: &Path) -> Option<&Path> {
    let mut components = path.iter();
    components.find(|name| name.eq_ignore_ascii_case(".git"))?;
    Some(components.as_path())
}

impl Change {
    /// A read-only folder that stays as it is. It is listed because `apply` must open it for a while.
    pub fn is_passage(&self) -> bool {
        is_folder(self.before) && self.before == self.after
    }

    pub fn removes_folder(&self) -> bool {
        is_folder(self.before) && !is_folder(self.after)
    }

    /// It replaces or deletes something other than a folder.
    pub fn takes_file(&self) -> bool {
        self.before.is_some() && !is_folder(self.before)
    }

    pub fn reversed(&self) -> Self {
        let Self { path, before, after, fingerprint, digest, .. } = self.clone();
        Self {
            path,
            before: after,
            after: before,
            fingerprint: digest,
            digest: fingerprint,
            size: 0,
        }
    }
}

impl std::fmt::Display for Withheld {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "withheld {}: {}", quoted(&self.path), self.reason)
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.visible().next().is_none() && self.withheld.is_empty()
    }

    pub fn withholding(&self, path: &Path) -> Option<&Withheld> {
        self.withheld.iter().find(|one| path.starts_with(&one.path))
    }

    pub fn visible(&self) -> impl Iterator<Item = &Change> {
        self.all.iter().filter(|change| !change.is_passage())
    }
}

/// `path` as git shows it: in quotes, with C's escapes, unless it is plain text.
pub fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain =
        |text: &&str| !text.contains(['"', '\\']) && crate::output::terminal::escape(text) == *text;
    if let Some(text) = str::from_utf8(bytes).ok().filter(is_plain) {
        return if text.is_empty() { "." } else { text }.into();
    }
    let escaped = bytes.iter().map(|&byte| match byte {
        b'"' | b'\\' | b'\n' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Stores a path percent-encoded, since it need not be UTF-8.
pub mod any_path {
    use std::path::{Path, PathBuf};

    use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
    use serde::{Deserialize, Deserializer, Serializer};

    const ENCODED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(path.as_os_str().as_encoded_bytes(), ENCODED))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        let bytes: Vec<u8> = percent_decode_str(&String::deserialize(deserializer)?).collect();
        #[cfg(unix)]
        return Ok(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into());
        #[cfg(not(unix))]
        Ok(String::from_utf8_lossy(&bytes).into_owned().into())
    }
}
