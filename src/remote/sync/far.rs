//! The target's end of a transfer. It runs in a sandbox, since the copy is an earlier command's work.
//!
//! Its working folder holds the copy, `index.json` and `unreturned/`. Commands see only the copy.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::archive::{self, Entry};
use super::listing::{File, Files, Lister, Listing, Name};
use super::wire::{self, Offer, ToFar, ToNear, Wire};
use crate::changes::files::{Kind, Node, Tree, is_plain, quoted};

const VERSION: u32 = 1;
const INDEX: &str = "index.json";
/// There from before a command runs until its changes are stored on the other side.
const UNCOLLECTED: &str = "uncollected";
const PLAIN_CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n";
const SHA256_CONFIG: &str =
    "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n";

/// The copy as it was last seen.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    version: u32,
    files: Files,
}

struct Far {
    root: PathBuf,
    tree: Tree,
    offer: Offer,
    /// As saved.
    index: Files,
}

/// Serves one transfer on stdin and stdout.
pub fn serve_files() -> Result<()> {
    let own = |fd: std::os::fd::BorrowedFd| fd.try_clone_to_owned().map(fs::File::from);
    let mut wire = Wire::new(own(io::stdin().as_fd())?, own(io::stdout().as_fd())?);
    converse(&mut wire).or_else(|error| wire.send(&ToNear::Failed(format!("{error:#}"))))
}

fn converse(wire: &mut Wire) -> Result<()> {
    wire.send(&ToNear::Ready)?;
    let ToFar::Offer(offer) = wire.receive()? else { bail!("no list of files came") };
    let mut far = Far::open(offer)?;
    let before = far.receive(wire)?;
    fs::write(UNCOLLECTED, "").context("cannot write beside the copy")?;
    wire.send(&ToNear::Ready)?;

    ensure!(matches!(wire.receive()?, ToFar::Collect), "the changes were not asked for");
    let after = far.list(&before)?;
    let deleted = before.keys().filter(|name| !after.files.contains_key(*name));
    // What cannot be seen is not known to be gone.
    let deleted =
        deleted.filter(|name| !after.unreadable.iter().any(|path| name.0.starts_with(path)));
    wire.send(&ToNear::Deleted(deleted.cloned().collect()))?;
    archive::write(&mut wire.output, &far.tree, &changed(&before, &after))?;
    wire.send(&match after.unreadable.first() {
        Some(path) => ToNear::Failed(format!("cannot read {}", quoted(path))),
        None => ToNear::Ready,
    })?;

    ensure!(matches!(wire.receive()?, ToFar::Stored), "the changes were not stored");
    far.save(&after.files)?;
    fs::remove_file(UNCOLLECTED)?;
    wire.send(&ToNear::Ready)
}

/// A new folder that holds only build products is one itself.
fn changed<'a>(before: &Files, after: &'a Listing) -> Vec<(&'a Path, Node)> {
    let files = after.files.iter().filter(|(_, file)| file.node.kind != Kind::Folder);
    let has_files: HashSet<&Path> = files.flat_map(|(name, _)| name.0.ancestors()).collect();
    let has_products: HashSet<&Path> =
        after.ignored.iter().flat_map(|path| path.ancestors()).collect();
    let is_changed = |(name, file): &(&Name, &File)| match before.get(*name) {
        Some(old) => !old.is_like(file),
        None => has_files.contains(&*name.0) || !has_products.contains(&*name.0),
    };
    after
        .files
        .iter()
        .filter(is_changed)
        .map(|(name, file)| (name.0.as_path(), file.node))
        .collect()
}

/// In the copy nothing shuts its owner out, and nothing is set-user-ID.
fn in_copy(Node { kind, mode }: Node) -> Node {
    Node { kind, mode: mode & 0o777 | if kind == Kind::Folder { 0o700 } else { 0o400 } }
}

impl Far {
    fn open(offer: Offer) -> Result<Self> {
        let paths = offer
            .files
            .keys()
            .chain([&offer.root])
            .chain(Some(&offer.cwd).filter(|cwd| cwd.0 != Path::new("")));
        if let Some(name) = paths.into_iter().find(|name| !is_plain(&name.0)) {
            bail!("{} is not a path in the workspace", quoted(&name.0));
        }
        let root = std::env::current_dir()?.join(&offer.root.0);
        let open = || {
            crate::host::create_private(&root)?;
            let tree = Tree::open(&root)?;
            tree.set_mode(Path::new(""), 0o755).map(|()| tree)
        };
        let tree = open().with_context(|| format!("cannot open {}", root.display()))?;
        // Without it, each file is read again.
        let index =
            fs::read(INDEX).ok().and_then(|bytes| serde_json::from_slice::<Index>(&bytes).ok());
        let index = index.filter(|index| index.version == VERSION).unwrap_or_default().files;
        Ok(Self { root, tree, offer, index })
    }

    fn list(&self, known: &Files) -> Result<Listing> {
        let Self { root, tree, offer, .. } = self;
        let kept = offer.files.keys().chain(known.keys()).map(|name| name.0.clone()).collect();
        let (excludes, hidden) = (&offer.excludes, &HashSet::new());
        Lister { root, tree, excludes, hidden, kept, known, unlocks: true }.list()
    }

    fn save(&mut self, files: &Files) -> Result<()> {
        if self.index != *files {
            let index = Index { version: VERSION, files: files.clone() };
            wire::save(Path::new(".").join(INDEX).as_path(), &index)?;
            self.index = index.files;
        }
        Ok(())
    }

    /// Makes the copy what is offered, apart from its build products, and returns its files.
    fn receive(&mut self, wire: &mut Wire) -> Result<Files> {
        let found = self.list(&self.index)?;
        let is_right = |name: &Name, file: &File| {
            self.offer.files.get(name).is_some_and(|offered| {
                (in_copy(offered.node), &offered.digest) == (in_copy(file.node), &file.digest)
            })
        };
        let (right, wrong): (Files, Files) =
            found.files.into_iter().partition(|(name, file)| is_right(name, file));
        let set_aside = self.set_aside(&wrong).context("cannot keep an earlier run's changes")?;
        // They would keep an earlier run's repository in place, where the next wants to make one.
        let is_orphan = |path: &&PathBuf| {
            path.parent().is_some_and(|folder| {
                wrong.contains_key(folder) && !self.offer.files.contains_key(folder)
            })
        };
        for path in found.barred.iter().filter(is_orphan) {
            self.remove(path).with_context(|| format!("cannot remove {}", quoted(path)))?;
        }
        for name in wrong.keys().rev() {
            self.clear(&name.0).with_context(|| format!("cannot remove {}", quoted(&name.0)))?;
        }
        let wanted: Vec<Name> =
            self.offer.files.keys().filter(|name| !right.contains_key(*name)).cloned().collect();
        wire.send(&ToNear::Wanted(wanted.clone(), set_aside))?;
        archive::read(&mut wire.input, |entry| {
            let path = entry.path.clone();
            self.place(entry).with_context(|| format!("cannot write {}", quoted(&path)))
        })?;
        self.furnish().context("cannot prepare the copy")?;

        let mut files =
            if wanted.is_empty() && wrong.is_empty() { right } else { self.list(&right)?.files };
        if let Some(name) =
            wanted.iter().find(|name| !files.get(*name).is_some_and(|file| is_right(name, file)))
        {
            bail!("{} changed while it was being sent; run the command again", quoted(&name.0));
        }
        files.values_mut().for_each(|file| file.node = in_copy(file.node));
        self.save(&files)?;
        Ok(files)
    }

    /// After a lost connection, moves away those of the `wrong` files that only the copy has.
    fn set_aside(&self, wrong: &Files) -> Result<Option<String>> {
        if !Path::new(UNCOLLECTED).try_exists()? {
            return Ok(None);
        }
        let is_new = |(name, file): &(&Name, &File)| {
            file.node.kind != Kind::Folder
                && self.index.get(*name).is_none_or(|old| !old.is_like(file))
        };
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f").to_string();
        let (folder, mut is_used) = (std::env::current_dir()?.join("unreturned").join(time), false);
        for (name, _) in wrong.iter().filter(is_new) {
            let to = folder.join(&name.0);
            fs::create_dir_all(to.parent().unwrap_or(&folder))?;
            fs::rename(self.root.join(&name.0), to)?;
            is_used = true;
        }
        fs::remove_file(UNCOLLECTED)?;
        Ok(is_used.then(|| folder.display().to_string()))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        match self.tree.node(path)?.map(|node| node.kind) {
            None => Ok(()),
            Some(Kind::Folder) => crate::host::remove_tree(&self.root.join(path)),
            Some(_) => fs::remove_file(self.root.join(path)),
        }
    }

    /// A folder stays if it is still wanted, or holds build products.
    fn clear(&self, path: &Path) -> io::Result<()> {
        let wanted = self.offer.files.get(path).map(|file| file.node.kind);
        match (self.tree.node(path)?.map(|node| node.kind), wanted) {
            (Some(Kind::Folder), Some(Kind::Folder)) => Ok(()),
            (Some(Kind::Folder), None) => match fs::remove_dir(self.root.join(path)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
                result => result,
            },
            _ => self.remove(path),
        }
    }

    fn place(&self, Entry { path, node, modified, content }: Entry) -> io::Result<()> {
        // The listing leaves out pipes and sockets, and one may be in the way.
        self.clear(&path)?;
        if self.tree.node(&path)?.is_some() {
            return self.tree.set_mode(&path, in_copy(node).mode);
        }
        let file = self.tree.create(&path, in_copy(node), content)?;
        // Later ones must look newer than the build products, whatever their times were.
        match file.zip(modified).filter(|_| self.index.is_empty()) {
            Some((file, modified)) => file.set_modified(modified),
            None => Ok(()),
        }
    }

    /// The working folder, which may be an ignored one, and a config for git to start from.
    fn furnish(&self) -> io::Result<()> {
        let folders: Vec<&Path> = self.offer.cwd.0.ancestors().collect();
        for folder in folders.into_iter().rev() {
            if self.tree.node(folder)?.is_none() {
                self.tree.create(
                    folder,
                    Node { kind: Kind::Folder, mode: 0o755 },
                    &mut io::empty(),
                )?;
            }
        }
        let config = Path::new(".git/config");
        if self.offer.files.contains_key(Path::new(".git")) && self.tree.node(config)?.is_none() {
            let node = Node { kind: Kind::File, mode: 0o644 };
            let text = if self.offer.uses_sha256 { SHA256_CONFIG } else { PLAIN_CONFIG };
            self.tree.create(config, node, &mut text.as_bytes())?;
        }
        Ok(())
    }
}
