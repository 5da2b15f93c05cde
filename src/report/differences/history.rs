//! What a command did to the repository, told from git's files before and after it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::git::config::{self, Config};
use crate::git::{index, reftable, split_index};
use crate::plan::Plan;
use crate::plan::view::{Kind, rebase};

const MAX_NEW_LOG_BYTES: u64 = 1 << 20;

/// Taken just before a command starts.
#[derive(Default)]
pub struct Before {
    /// git replaces its index by a rename, so this stays as it was.
    index: Option<File>,
    log_length: u64,
    /// For a repository of reftables: the last update of the work tree's own, and of the common ones.
    last_updates: [u64; 2],
    pub time: Option<SystemTime>,
}

#[derive(Default)]
pub struct History {
    /// How each new entry of HEAD's log begins: `commit`, `checkout`, `rebase (pick)`.
    pub actions: Vec<String>,
    pub has_new_tag: bool,
    /// The paths that the sandbox hides or keeps, and whose entry in the index changed.
    pub changed: Vec<Changed>,
}

pub struct Changed {
    /// From the top of the work tree.
    pub path: PathBuf,
    /// The name of its content in the index now.
    pub object: Option<Vec<u8>>,
    pub is_hidden: bool,
}

impl Before {
    pub fn take(plan: &Plan) -> Self {
        let time = Some(SystemTime::now());
        let Some(repository) = &plan.repository else { return Self { time, ..Self::default() } };
        let log = current(plan, &repository.own.join("logs/HEAD")).metadata();
        Self {
            index: open(&current(plan, &repository.own.join("index"))),
            log_length: log.map_or(0, |about| about.len()),
            last_updates: [&repository.own, &repository.common].map(|folder| {
                tables(plan, folder).iter().map(|(_, last)| *last).max().unwrap_or(0)
            }),
            time,
        }
    }

    pub(super) fn compare(&self, plan: &Plan) -> History {
        let Some(repository) = &plan.repository else { return History::default() };
        let is_new = |name: &str| {
            let about = current(plan, &repository.common.join(name)).metadata();
            about.and_then(|about| about.modified()).ok() > self.time
        };
        let mut messages = self.logged(&current(plan, &repository.own.join("logs/HEAD")));
        messages.extend(updates(plan, &repository.own, self.last_updates[0]).messages);
        let has_tag = (is_new("refs/tags") && !is_new("packed-refs"))
            || updates(plan, &repository.common, self.last_updates[1]).has_tag;
        History {
            actions: messages.iter().map(|message| action(message)).collect(),
            has_new_tag: has_tag && !is_new("FETCH_HEAD"),
            changed: self.changed(plan, &repository.own).unwrap_or_default(),
        }
    }

    /// The messages that are new in a log.
    fn logged(&self, log: &Path) -> Vec<String> {
        let mut text = Vec::new();
        if let Some(mut log) = open(log)
            && log.seek(SeekFrom::Start(self.log_length)).is_ok()
        {
            // What could be read still says something.
            let _ = log.take(MAX_NEW_LOG_BYTES).read_to_end(&mut text);
        }
        let text = String::from_utf8_lossy(&text);
        text.lines().filter_map(|line| Some(line.split_once('\t')?.1.into())).collect()
    }

    fn changed(&self, plan: &Plan, own: &Path) -> Option<Vec<Changed>> {
        let workspace = plan.place.workspace.as_deref()?;
        let closed: Vec<(&[u8], bool)> = (plan.view.below(workspace))
            .filter(|(at, mount)| !at.starts_with(own) && !matches!(mount.kind, Kind::Write(_)))
            .filter_map(|(at, mount)| {
                let is_hidden = !matches!(mount.kind, Kind::Read(_));
                Some((at.strip_prefix(workspace).ok()?.as_os_str().as_bytes(), is_hidden))
            })
            .collect();
        let (old, new) = (self.index.as_ref()?, open(&current(plan, &own.join("index")))?);
        if closed.is_empty() || old.metadata().ok()?.ino() == new.metadata().ok()?.ino() {
            return None;
        }
        let closed: BTreeMap<_, _> = closed.into_iter().collect();
        let rule = |path: &[u8]| {
            let ends = path.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(at, _)| at);
            ends.chain([path.len()]).find_map(|end| closed.get(&path[..end]).copied())
        };
        let entries = |file: &File| {
            let mut bytes = Vec::new();
            file.take(index::MAX_BYTES).read_to_end(&mut bytes).ok()?;
            let beside = |name: &str| read(&current(plan, &own.join(name)), index::MAX_BYTES);
            let all = split_index::entries(&bytes, beside)?.into_iter();
            Some(BTreeMap::from_iter(all.filter(|(path, _)| rule(path).is_some())))
        };
        let (old, new) = (entries(old)?, entries(&new)?);
        let paths = old.keys().chain(new.keys().filter(|path| !old.contains_key(*path)));
        let changed = paths.filter(|path| old.get(*path) != new.get(*path)).map(|path| Changed {
            path: OsStr::from_bytes(path).into(),
            object: new.get(path).cloned(),
            is_hidden: rule(path) == Some(true),
        });
        Some(changed.collect())
    }
}

fn action(message: &str) -> String {
    match message.split_once(": ") {
        Some((_, rest)) if rest.eq_ignore_ascii_case("fast-forward") => "fast-forward".into(),
        split => split.map_or(message, |(action, _)| action).into(),
    }
}

/// The reftables of a git folder, each with the number of its last update.
fn tables(plan: &Plan, folder: &Path) -> Vec<(PathBuf, u64)> {
    let path = |name: &str| current(plan, &folder.join("reftable").join(name));
    let list = read(&path("tables.list"), MAX_NEW_LOG_BYTES).unwrap_or_default();
    reftable::tables(&String::from_utf8_lossy(&list))
        .map(|(name, last)| (path(name), last))
        .collect()
}

fn updates(plan: &Plan, folder: &Path, after: u64) -> reftable::Updates {
    let mut updates = reftable::Updates::default();
    for (table, _) in tables(plan, folder).iter().filter(|(_, last)| *last > after) {
        let table = read(table, reftable::MAX_BYTES).unwrap_or_default();
        // git itself complains of a damaged table.
        let _ = reftable::add_updates(&table, after, &mut updates);
    }
    updates
}

/// The repository's own config, without what it includes.
pub fn local_config(plan: &Plan) -> Config {
    let file = plan.repository.as_ref().map(|repository| repository.common.join("config"));
    Config::parse(&file.and_then(|file| read(&file, config::MAX_BYTES)).unwrap_or_default())
}

/// The start of a regular file that a command may have left.
pub fn read(file: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open(file)?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn open(file: &Path) -> Option<File> {
    file.metadata().ok().filter(|about| about.is_file())?;
    File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(file).ok()
}

/// Where `path` is as a command sees it, which under `--stage` may be in the stage.
fn current(plan: &Plan, path: &Path) -> PathBuf {
    let upper = plan.options.overlay.as_ref().map(|overlay| &overlay.upper);
    let staged = upper.and_then(|upper| rebase(path, plan.place.base(), upper));
    staged.filter(|path| path.symlink_metadata().is_ok()).unwrap_or(path.into())
}
