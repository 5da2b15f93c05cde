//! The repositories in a folder, down to a fixed depth and at a bounded cost.

use std::io;
use std::path::{Path, PathBuf};

use super::config::{self, Config};
use crate::host::look::{FileKind, Host};

/// `~/code/project` and `~/code/team/project` are both found from `~/code`.
const DEPTH: usize = 2;

/// Of one search. Each folder costs two looks, and each name a tenth of one.
#[derive(Clone, Copy)]
pub struct Limits {
    folders: usize,
    names: usize,
}

impl Limits {
    pub const THOROUGH: Self = Self { folders: 3000, names: 20_000 };
    /// For a search that every run pays for.
    pub const QUICK: Self = Self { folders: 300, names: 2000 };
}

#[derive(Default)]
pub struct Search {
    /// Folders that hold a `.git`.
    pub work_trees: Vec<PathBuf>,
    pub bare: Vec<PathBuf>,
    /// Folders that could not be looked in.
    pub closed: Vec<(PathBuf, io::Error)>,
    /// Folders that were not read to their end.
    pub unfinished: Vec<PathBuf>,
}

/// Looks at `top` and the folders below it, nearest first, and follows no link.
pub fn search(host: &dyn Host, top: &Path, limits: Limits) -> Search {
    let mut found = Search::default();
    let mut level = vec![top.to_owned()];
    let mut folders_left = limits.folders;
    let mut names_left = limits.names;
    for depth in 0..=DEPTH {
        let mut listings = Vec::new();
        for folder in level {
            if let Err(error) = found.look_at(host, &folder) {
                found.closed.push((folder, error));
            } else if depth < DEPTH {
                // One crowded folder must leave some names for the others.
                match host.subfolders(&folder, names_left / 2) {
                    Ok(listing) => {
                        names_left -= listing.read;
                        listings.push((folder, listing));
                    }
                    Err(error) => found.closed.push((folder, error)),
                }
            }
        }
        // If some must be left out, let it be those of a folder such as `node_modules`.
        listings.sort_by_key(|(_, listing)| listing.names.len());
        level = Vec::new();
        for (folder, mut listing) in listings {
            listing.names.retain(|name| name != ".git");
            listing.names.sort();
            let count = listing.names.len().min(folders_left);
            folders_left -= count;
            level.extend(listing.names[..count].iter().map(|name| folder.join(name)));
            if !listing.is_whole || count < listing.names.len() {
                found.unfinished.push(folder);
            }
        }
    }
    found
}

impl Search {
    fn look_at(&mut self, host: &dyn Host, folder: &Path) -> io::Result<()> {
        if host.entry(&folder.join(".git"))?.is_some() {
            self.work_trees.push(folder.into());
        }
        if is_bare(host, folder)? {
            self.bare.push(folder.into());
        }
        Ok(())
    }
}

/// One run could move `HEAD` away for the next, so what the config says counts too.
pub fn is_bare(host: &dyn Host, folder: &Path) -> io::Result<bool> {
    let file = folder.join("config");
    if host.entry(&file)?.is_none_or(|entry| entry.kind == FileKind::Folder) {
        return Ok(false);
    }
    if host.entry(&folder.join("HEAD"))?.is_some() && host.entry(&folder.join("refs"))?.is_some() {
        return Ok(true);
    }
    // A protected repository has this folder, which no command can move.
    if host.entry(&folder.join("hooks"))?.is_none() {
        return Ok(false);
    }
    let config = Config::parse(&host.read(&file, config::MAX_BYTES)?.unwrap_or_default());
    Ok(["bare", "repositoryformatversion"].iter().any(|key| config.values("core", key).count() > 0))
}
