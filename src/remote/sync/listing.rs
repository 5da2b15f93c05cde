//! Which files of a tree travel, and their hashes. Both ends list theirs the same way.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};

use crate::changes::files::{
    Kind, Node, Stat, Tree, any_path, fingerprint, git, is_stamp, quoted, steers_git, within_git,
};

/// A file changed so lately could change again with no sign in its times.
const SETTLED_SECONDS: i64 = 2;
const LARGEST_RULES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(#[serde(with = "any_path")] pub PathBuf);

impl std::borrow::Borrow<Path> for Name {
    fn borrow(&self) -> &Path {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub node: Node,
    pub digest: String,
    /// While this stays the same, the file need not be read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
}

impl File {
    pub fn is_like(&self, other: &Self) -> bool {
        (self.node, &self.digest) == (other.node, &other.digest)
    }
}

pub type Files = BTreeMap<Name, File>;

#[derive(Default)]
pub struct Listing {
    pub files: Files,
    /// Each with all below it.
    pub ignored: Vec<PathBuf>,
    /// What is hidden, is git's config or hooks, is a pipe or the like, or cannot be read.
    pub barred: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

/// What git is told to ignore, apart from the tree's own `.gitignore` files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Excludes {
    pub lines: String,
    pub ignores_case: bool,
}

pub struct Lister<'a> {
    pub root: &'a Path,
    pub tree: &'a Tree,
    pub excludes: &'a Excludes,
    pub hidden: &'a HashSet<PathBuf>,
    /// Listed even if they are ignored, as are the files that git tracks.
    pub kept: HashSet<PathBuf>,
    pub known: &'a Files,
    /// Give the owner back any rights that are missing. Only for the copy.
    pub unlocks: bool,
}

struct Visit {
    folder: PathBuf,
    /// The last outranks the others.
    rules: Vec<std::rc::Rc<Gitignore>>,
    is_ignored: bool,
}

impl Lister<'_> {
    pub fn list(mut self) -> Result<Listing> {
        let mut listing = Listing::default();
        let rules = vec![self.parse(Path::new(""), &self.excludes.lines)?.into()];
        let mut waiting = vec![Visit { folder: PathBuf::new(), rules, is_ignored: false }];
        while let Some(visit) = waiting.pop() {
            let folder = visit.folder.clone();
            (self.visit(visit, &mut listing, &mut waiting))
                .with_context(|| format!("cannot list {}", quoted(&folder)))?;
        }
        Ok(listing)
    }

    fn visit(
        &mut self,
        mut visit: Visit,
        listing: &mut Listing,
        waiting: &mut Vec<Visit>,
    ) -> Result<()> {
        let names = self.tree.names(&visit.folder)?;
        if names.iter().any(|name| name == ".git") {
            for path in git::tracked(&self.root.join(&visit.folder)) {
                let path = visit.folder.join(path);
                let new = path.ancestors().take_while(|one| !self.kept.contains(*one));
                self.kept.extend(new.map(Path::to_owned).collect::<Vec<_>>());
            }
            let own = visit.folder.join(".git/info/exclude");
            visit.rules.extend(self.read_rules(&visit.folder, &own)?);
        }
        if names.iter().any(|name| name == ".gitignore") {
            visit.rules.extend(self.read_rules(&visit.folder, &visit.folder.join(".gitignore"))?);
        }
        for name in names {
            let path = visit.folder.join(name);
            if self.hidden.contains(&path) {
                listing.barred.push(path);
                continue;
            }
            let Ok(stat) = self.tree.stat(&path) else {
                listing.unreadable.push(path);
                continue;
            };
            let Some(stat) = stat else { continue };
            let is_folder = stat.node.kind == Kind::Folder;
            if matches!(stat.node.kind, Kind::Pipe | Kind::Special) || steers_git(&path, stat.node)
            {
                listing.barred.push(path);
                continue;
            }
            let verdict = || {
                let mut verdicts = visit
                    .rules
                    .iter()
                    .rev()
                    .map(|rules| rules.matched(self.root.join(&path), is_folder));
                verdicts
                    .find(|verdict| !verdict.is_none())
                    .is_some_and(|verdict| verdict.is_ignore())
            };
            let is_ignored = visit.is_ignored || within_git(&path).is_none() && verdict();
            if is_ignored && !self.kept.contains(&path) {
                listing.ignored.push(path);
                continue;
            }
            match self.describe(&path, &stat) {
                Ok(file) => drop(listing.files.insert(Name(path.clone()), file)),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    listing.unreadable.push(path);
                    continue;
                }
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot read {}", quoted(&path)));
                }
            }
            waiting.extend(is_folder.then(|| Visit {
                folder: path,
                rules: visit.rules.clone(),
                is_ignored,
            }));
        }
        Ok(())
    }

    fn describe(&self, path: &Path, stat: &Stat) -> io::Result<File> {
        let Stat { node, inode, size, modified, changed, .. } = *stat;
        let needed = if node.kind == Kind::Folder { 0o700 } else { 0o400 };
        if self.unlocks && node.mode & needed != needed {
            self.tree.set_mode(path, node.mode | needed)?;
        }
        if node.kind == Kind::Folder {
            return self.tree.read(path).map(|_| File { node, digest: String::new(), stamp: None });
        }
        let stamp = format!(
            "{inode:x} {size:x} {:x}.{:x} {:x}.{:x}",
            modified.0, modified.1, changed.0, changed.1
        );
        if let Some(known) =
            self.known.get(path).filter(|known| known.stamp.as_ref() == Some(&stamp))
        {
            return Ok(File { node, ..known.clone() });
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let stamp = (changed.0 < now.cast_signed() - SETTLED_SECONDS).then_some(stamp);
        match fingerprint(self.tree, path, stat)? {
            digest if is_stamp(&digest) => Err(ErrorKind::PermissionDenied.into()),
            digest => Ok(File { node, digest, stamp }),
        }
    }

    /// As for git, a link holds no rules. Rules that cannot be read are an error: they keep secrets here.
    fn read_rules(&self, folder: &Path, file: &Path) -> Result<Option<std::rc::Rc<Gitignore>>> {
        let Some(node) = self.tree.node(file)?.filter(|node| node.kind == Kind::File) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        (self
            .tree
            .read_locked(file, node)
            .and_then(|file| file.take(LARGEST_RULES).read_to_end(&mut bytes)))
        .with_context(|| format!("cannot read {}", quoted(file)))?;
        Ok(Some(self.parse(folder, &crate::host::decode_lossy(&bytes))?.into()))
    }

    fn parse(&self, folder: &Path, text: &str) -> Result<Gitignore> {
        Ok(crate::git::patterns::parse(&self.root.join(folder), text, self.excludes.ignores_case)?)
    }
}
