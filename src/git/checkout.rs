//! Which commit a work tree is at, read from git's files.
//!
//! A command can have written any of them, so only what has the form of a commit's name is taken
//! for one, and nothing but a regular file is read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::config::Config;
use super::{pointer, reftable};

const SMALL_FILE: u64 = 4096;
const LIST_OF_TABLES: u64 = 64 << 10;
const CONFIG: u64 = 256 << 10;
const PACKED_REFS: u64 = 64 << 20;
/// As in git.
const MOST_SYMBOLIC_STEPS: usize = 5;

/// A part is missing if it is not there, as before the first commit, or cannot be read.
pub struct Checkout {
    pub origin: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
}

struct Folders {
    own: PathBuf,
    common: PathBuf,
}

impl Checkout {
    /// `None` if `tree` is no work tree.
    pub fn at(tree: &Path) -> Option<Self> {
        let folders = Folders::of(tree)?;
        let mut value = read(&folders.own.join("HEAD"), SMALL_FILE).map(text)?;
        // This stands in `HEAD` where the references are in tables.
        let has_tables = value == "ref: refs/heads/.invalid";
        if has_tables {
            value = in_tables(&folders.own, "HEAD").unwrap_or_default();
        }
        let branch = value.strip_prefix("ref: refs/heads/").map(String::from);
        for _ in 0..MOST_SYMBOLIC_STEPS {
            let Some(name) = value.strip_prefix("ref: ").filter(|name| is_reference(name)) else {
                break;
            };
            let found = match has_tables {
                true => in_tables(&folders.common, name),
                false => in_files(&folders.common, name),
            };
            value = found.unwrap_or_default();
        }
        let is_commit =
            matches!(value.len(), 40 | 64) && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Self { origin: origin(&folders.common), branch, commit: is_commit.then_some(value) })
    }
}

impl Folders {
    fn of(tree: &Path) -> Option<Self> {
        let dot_git = tree.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(Self { common: dot_git.clone(), own: dot_git });
        }
        let own = tree.join(pointer::gitdir(&read(&dot_git, SMALL_FILE)?)?);
        let common = read(&own.join("commondir"), SMALL_FILE);
        let common = common.map_or_else(|| own.clone(), |text| own.join(pointer::path(&text)));
        Some(Self { own, common })
    }
}

fn is_reference(name: &str) -> bool {
    name.starts_with("refs/") && !name.contains("..")
}

fn in_files(common: &Path, name: &str) -> Option<String> {
    if let Some(loose) = read(&common.join(name), SMALL_FILE) {
        return Some(text(loose));
    }
    let mut lines = BufReader::new(open(&common.join("packed-refs"))?.take(PACKED_REFS));
    let ending = format!(" {name}\n");
    let mut line = Vec::new();
    while lines.read_until(b'\n', &mut line).ok()? > 0 {
        if let Some(commit) = line.strip_suffix(ending.as_bytes()) {
            return Some(text(commit.into()));
        }
        line.clear();
    }
    None
}

fn in_tables(folder: &Path, name: &str) -> Option<String> {
    let folder = folder.join("reftable");
    let list = text(read(&folder.join("tables.list"), LIST_OF_TABLES)?);
    let tables: Vec<_> = reftable::tables(&list).collect();
    for (table, _) in tables.into_iter().rev() {
        let table = read(&folder.join(table), reftable::MAX_BYTES)?;
        if let Some(value) = reftable::value_of(&table, name) {
            return Some(value);
        }
    }
    None
}

fn origin(common: &Path) -> Option<String> {
    let config = Config::parse(&read(&common.join("config"), CONFIG)?);
    let (_, entry) = config.entries().find(|(section, entry)| {
        let is_origin = section.subsection.as_deref() == Some(b"origin");
        section.name == "remote" && is_origin && entry.name == "url"
    })?;
    Some(without_login(&String::from_utf8_lossy(entry.text())))
}

/// A token can stand in the place of the user's name, or in the query.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let rest = rest.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{}", rest.split('?').next().unwrap_or_default())
}

fn open(path: &Path) -> Option<File> {
    // Opening a FIFO or a device that was left in its place could stall, or do more.
    path.metadata().ok().filter(|about| about.is_file())?;
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()
}

/// The start of the file.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(SMALL_FILE as usize);
    open(path)?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(bytes.trim_ascii()).into()
}
