//! Builds a stage from changes that were made to a copy of the workspace elsewhere, or from a checkpoint.
//!
//! They are a command's work, told by a machine that it may have misled. So each path is checked,
//! each file is hashed here, and what a path held before is known only from this side's own list.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::change::{
    Change, Changes, Kind, Node, OWNER_ALL, Protected, Withheld, caseless, is_folder, quoted,
};
use super::content::fingerprint;
use super::review::open_tree;
use super::store::{GitFolder, Header, Stored};
use super::tree::Tree;
use super::{Summary, guard, later};
use crate::host::Dirs;

const LONGEST_PATH: usize = 4095;
const FOLDER: Node = Node { kind: Kind::Folder, mode: 0o755 };

/// Each path of the copy as it was sent, with its fingerprint.
pub type Sent = BTreeMap<PathBuf, (Node, String)>;

pub struct Import<'a> {
    stored: Stored,
    header: Header,
    upper: Tree,
    sent: &'a Sent,
    after: BTreeMap<PathBuf, Option<Node>>,
    /// Those that `upper` has.
    folders: BTreeSet<PathBuf>,
    /// What the guard is not asked about.
    vouched: BTreeSet<PathBuf>,
    is_saved: bool,
    _lock: File,
}

/// Whether `path` names something below a folder, in one way only.
pub fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.len() <= LONGEST_PATH
        && !bytes.contains(&0)
        && bytes.split(|&byte| byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

impl<'a> Import<'a> {
    pub fn begin(dirs: &Dirs, workspace: &Path, command: &str, sent: &'a Sent) -> Result<Self> {
        let (stored, _lock) = Stored::create(dirs, workspace, command)?;
        stored.set_running(true)?;
        std::fs::set_permissions(stored.upper(), workspace.metadata()?.permissions())?;
        let (header, upper) = (stored.header()?, open_tree(&stored.upper())?);
        let (after, folders) = (BTreeMap::new(), [PathBuf::new()].into());
        let vouched = BTreeSet::new();
        Ok(Self { stored, header, upper, sent, after, folders, vouched, is_saved: false, _lock })
    }

    /// Has `apply` and `undo` refuse if they cannot be logged.
    pub fn require_record(&mut self) -> Result<()> {
        self.header.requires_record = true;
        self.stored.save_header(&self.header)
    }

    /// `content` is a file's bytes or a link's target. A folder comes before what it holds.
    pub fn put(&mut self, path: &Path, node: Node, content: &mut dyn Read) -> Result<()> {
        let node =
            Node { mode: if node.kind == Kind::Link { 0o777 } else { node.mode & 0o777 }, ..node };
        self.put_back(path, node, None, content)
    }

    /// The same for what the workspace once held, which keeps its whole mode and, for root, its owner.
    pub fn put_back(
        &mut self,
        path: &Path,
        node: Node,
        owner: Option<(u32, u32)>,
        content: &mut dyn Read,
    ) -> Result<()> {
        self.note(path, Some(node))?;
        let open = if node.kind == Kind::Folder { OWNER_ALL } else { 0o400 };
        let made = self.upper.create(path, Node { mode: node.mode | open, ..node }, content);
        let file = made.with_context(|| format!("cannot stage {}", quoted(path)))?;
        if let Some((file, (user, group))) = file.zip(owner) {
            // As with `cp -a`, an owner that may not be set is no failure.
            let _ = std::os::unix::fs::fchown(file, Some(user), Some(group));
        }
        self.folders.extend((node.kind == Kind::Folder).then(|| path.into()));
        Ok(())
    }

    /// For a path that is the user's own work, and so is not withheld even if it decides what git runs.
    pub fn vouch_for(&mut self, path: &Path) {
        self.vouched.insert(path.into());
    }

    /// Says where the paths below `.git` lie, if that is not in the workspace.
    pub fn use_git_folder(&mut self, folder: Option<&Path>) {
        self.header.git_folder = folder.map(|folder| GitFolder(folder.into()));
    }

    /// Call it after every `put`. What was never sent is never deleted.
    pub fn delete(&mut self, path: &Path) -> Result<()> {
        if !self.sent.contains_key(path) {
            return Ok(());
        }
        let is_gone = |folder: &Path| self.after.get(folder).is_some_and(|node| !is_folder(*node));
        if path.ancestors().skip(1).any(is_gone) {
            self.after.insert(path.into(), None);
            return Ok(());
        }
        self.note(path, None)?;
        // The overlay's mark for a deletion, so that `--onto` can go on from here.
        #[cfg(target_os = "linux")]
        {
            let (parent, name) = self.upper.parent(path)?;
            let kind = rustix::fs::FileType::CharacterDevice;
            (rustix::fs::mknodat(parent, name, kind, rustix::fs::Mode::empty(), 0))
                .with_context(|| format!("cannot stage the deletion of {}", quoted(path)))?;
        }
        Ok(())
    }

    /// Checks `path`, and makes its parents.
    fn note(&mut self, path: &Path, node: Option<Node>) -> Result<()> {
        ensure!(is_plain(path), "{} is not a path in the workspace", quoted(path));
        ensure!(self.after.insert(path.into(), node).is_none(), "{} came twice", quoted(path));
        let missing = path.ancestors().skip(1).take_while(|folder| !self.folders.contains(*folder));
        for folder in missing.collect::<Vec<_>>().into_iter().rev() {
            let node = self.sent.get(folder).map_or(FOLDER, |(node, _)| *node);
            ensure!(
                node.kind == Kind::Folder && !self.after.contains_key(folder),
                "{} lies below something that is no folder",
                quoted(path)
            );
            let open = Node { mode: node.mode | OWNER_ALL, ..node };
            self.upper.create(folder, open, &mut io::empty())?;
            self.after.insert(folder.into(), Some(node));
            self.folders.insert(folder.into());
        }
        Ok(())
    }

    /// `None` if nothing changed. The workspace's `protected` paths are withheld, as are those that
    /// were `left_out` of the copy.
    pub fn finish(
        mut self,
        protected: &[PathBuf],
        left_out: &[PathBuf],
    ) -> Result<Option<Summary>> {
        let unsent: BTreeSet<PathBuf> = left_out.iter().map(|path| caseless(path)).collect();
        let holders: BTreeSet<&Path> = left_out.iter().flat_map(|path| path.ancestors()).collect();
        let mut changes = Changes::default();
        for (path, after) in &self.after {
            let change = self
                .change(path, *after)
                .with_context(|| format!("cannot read {}", quoted(path)))?;
            let is_same = change.before == change.after && change.fingerprint == change.digest;
            let is_unsent = change.before.is_none() && unsent.contains(&caseless(path));
            let reason = match changes.withheld.last() {
                // What a folder held can go though the folder stays.
                Some(last) if path.starts_with(&last.path) && after.is_some() => continue,
                _ if is_same && !(is_folder(*after) && after.is_some_and(Node::is_locked)) => {
                    continue;
                }
                _ if is_unsent => "there is one here that was not sent",
                _ if change.removes_folder() && holders.contains(path.as_path()) => {
                    "it holds a path that was not sent"
                }
                _ => {
                    changes.all.push(change);
                    continue;
                }
            };
            changes.withheld.push(Withheld { path: path.clone(), reason: reason.into() });
        }
        let vouched: Vec<_> =
            changes.all.extract_if(.., |it| self.vouched.contains(&it.path)).collect();
        let mut changes =
            guard::withhold(changes, &protected.iter().map(PathBuf::as_path).collect::<Vec<_>>());
        changes.all.extend(vouched);
        changes.all.sort_by(|one, other| one.path.cmp(&other.path));
        self.header
            .git_folder
            .take_if(|_| changes.all.iter().all(|it| !it.path.starts_with(".git")));
        if changes.is_empty() {
            return Ok(None);
        }
        let root = &self.header.workspace;
        let trees = [&self.header.open_workspace()?, &self.upper];
        changes.runs_later = later::in_stage(root, trees, &changes);
        let folds = super::ignored::folds(root, trees, &changes);
        self.header.protected =
            Some(protected.iter().chain(left_out).cloned().map(Protected).collect());
        self.stored.save_header(&self.header)?;
        self.stored.save(&changes)?;
        self.stored.set_running(false)?;
        self.is_saved = true;
        Ok(Some(Summary::of(&self.stored.id, &changes, &folds)))
    }

    fn change(&self, path: &Path, after: Option<Node>) -> io::Result<Change> {
        let sent = self.sent.get(path);
        let staged = if after.is_some() { self.upper.stat(path)? } else { None };
        let digest = staged.map(|stat| fingerprint(&self.upper, path, &stat)).transpose()?;
        Ok(Change {
            path: path.into(),
            before: sent.map(|(node, _)| *node),
            after,
            fingerprint: Some(sent.map(|(_, fingerprint)| fingerprint.clone()).unwrap_or_default()),
            digest: Some(digest.unwrap_or_default()),
            size: staged.filter(|_| !is_folder(after)).map_or(0, |stat| stat.size),
        })
    }
}

impl Drop for Import<'_> {
    fn drop(&mut self) {
        if !self.is_saved {
            let _ = self.stored.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: Node = Node { kind: Kind::File, mode: 0o4644 };
    const LINK: Node = Node { kind: Kind::Link, mode: 0o777 };

    fn with_import(test: impl FnOnce(Import)) {
        let root = tempfile::tempdir().unwrap();
        let [work, state] =
            ["work", "state"].map(|name| root.path().canonicalize().unwrap().join(name));
        std::fs::create_dir(&work).unwrap();
        let sent = [("sent".into(), (FILE, "x".into())), ("way".into(), (LINK, "y".into()))].into();
        let dirs = Dirs { state: Some(state), ..Dirs::default() };
        test(Import::begin(&dirs, &work, "x", &sent).unwrap());
    }

    #[test]
    fn no_path_leads_out_or_through_a_link() {
        with_import(|mut import| {
            import.put("link".as_ref(), LINK, &mut &b".."[..]).unwrap();
            for path in
                ["", ".", "..", "../x", "a/../../x", "a//b", "a/", "link/x", "way/x", "link"]
            {
                assert!(import.put(path.as_ref(), FILE, &mut io::empty()).is_err(), "{path}");
            }
            let absolute = import.stored.upper().with_file_name("outside");
            assert!(import.put(&absolute, FILE, &mut io::empty()).is_err());
            import.put("a/b".as_ref(), FILE, &mut io::empty()).unwrap();
        });
    }

    #[test]
    fn only_what_was_sent_is_deleted_and_the_rest_is_checked_as_any_stage() {
        with_import(|mut import| {
            for path in [".GIT/Hooks/x", "KEY", "Ignored/x", "new"] {
                import.put(path.as_ref(), FILE, &mut io::empty()).unwrap();
            }
            ["sent", "unsent"].iter().for_each(|path| import.delete(path.as_ref()).unwrap());
            let summary = import.finish(&["key".into()], &["ignored".into()]).unwrap().unwrap();
            assert_eq!(summary.withheld, [".GIT/Hooks", "Ignored", "KEY"]);
            assert_eq!(summary.lines()[..3], ["added    .GIT/", "added    new", "deleted  sent"]);
        });
    }
}
