//! Files on their way, as a tar archive. It is never unpacked by name: the reader checks each entry.

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tar::{Archive, Builder, EntryType, Header};

use crate::changes::files::{Kind, Node, Tree, is_plain, quoted};
use crate::output::progress::Progress;

pub struct Entry<'a> {
    pub path: PathBuf,
    pub node: Node,
    pub modified: Option<SystemTime>,
    /// A file's bytes, or a link's target.
    pub content: &'a mut dyn Read,
}

pub fn write(out: &mut impl Write, tree: &Tree, files: &[(&Path, Node)]) -> Result<()> {
    let (mut archive, mut progress) = (Builder::new(out), Progress::new("sending"));
    for (done, &(path, node)) in (0..).zip(files) {
        append(&mut archive, tree, path, node)
            .with_context(|| format!("cannot send {}", quoted(path)))?;
        progress.update(done, files.len() as u64);
    }
    Ok(archive.into_inner()?.flush()?)
}

fn append(
    archive: &mut Builder<impl Write>,
    tree: &Tree,
    path: &Path,
    node: Node,
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_mode(node.mode & 0o777);
    let (kind, size, content): (_, _, Box<dyn Read>) = match node.kind {
        Kind::Folder => (EntryType::Directory, 0, Box::new(io::empty())),
        // As content, since the header's own field would have its spelling tidied.
        Kind::Link => {
            let target = tree.link_target(path)?;
            (EntryType::Symlink, target.len() as u64, Box::new(io::Cursor::new(target)))
        }
        _ => {
            let file = tree.read(path)?;
            let about = file.metadata()?;
            header.set_mtime(about.mtime().try_into().unwrap_or(0));
            // A file that shrinks meanwhile must not put the archive out of step.
            (EntryType::Regular, about.len(), Box::new(file.chain(io::repeat(0)).take(about.len())))
        }
    };
    header.set_entry_type(kind);
    header.set_size(size);
    archive.append_data(&mut header, path, content)
}

pub fn read(input: impl Read, mut take: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    for entry in Archive::new(input).entries()? {
        let mut entry = entry?;
        let path = PathBuf::from(std::ffi::OsStr::from_bytes(&entry.path_bytes()));
        ensure!(is_plain(&path), "{} is not a path in the workspace", quoted(&path));
        let kind = match entry.header().entry_type() {
            EntryType::Regular => Kind::File,
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Link,
            _ => bail!("{} is no file, folder or link", quoted(&path)),
        };
        let node = Node { kind, mode: entry.header().mode()? & 0o777 };
        let seconds = entry.header().mtime().ok().map(Duration::from_secs);
        let modified = seconds.and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(seconds));
        take(Entry { path, node, modified, content: &mut entry })?;
    }
    Ok(())
}
