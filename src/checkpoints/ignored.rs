//! What git ignores and what it tracks, folder by folder. git itself is never run.

use std::cell::OnceCell;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::Gitignore;

use crate::changes::files::{Kind, Tree};
use crate::git::{index, patterns, split_index};

const LARGEST_RULES: u64 = 1 << 20;

/// The rules that hold in one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// Each with the folder that its patterns start at. The last outranks the others.
    patterns: Vec<Rc<(PathBuf, Gitignore)>>,
    index: Option<Rc<Index>>,
}

/// It is read when something ignored is first met.
struct Index {
    work_tree: PathBuf,
    git_folder: PathBuf,
    /// Sorted. It is `None` if there is an index that cannot be read.
    paths: OnceCell<Option<Vec<Vec<u8>>>>,
}

/// `None` for anything but a file that can be read.
pub fn read_small(tree: &Tree, path: &Path, limit: u64) -> Option<Vec<u8>> {
    tree.node(path).ok()?.filter(|node| node.kind == Kind::File)?;
    let mut bytes = Vec::new();
    tree.read(path).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

impl Rules {
    /// For a work tree whose index lies in `git_folder`. `users` are the user's own patterns.
    pub fn of_work_tree(work_tree: &Path, git_folder: &Path, users: &str) -> Self {
        let paths = OnceCell::new();
        let index = Index { work_tree: work_tree.into(), git_folder: git_folder.into(), paths };
        let mut rules = Self { patterns: Vec::new(), index: Some(index.into()) };
        rules.add(work_tree, users);
        rules
    }

    /// Rules that cannot be read ignore nothing, so more is covered and not less.
    pub fn add_file(&mut self, tree: &Tree, folder: &Path, file: &Path) {
        if let Some(bytes) = read_small(tree, file, LARGEST_RULES) {
            self.add(folder, &crate::host::decode_lossy(&bytes));
        }
    }

    fn add(&mut self, folder: &Path, text: &str) {
        if let Ok(parsed) = patterns::parse(Path::new("."), text, false)
            && !parsed.is_empty()
        {
            self.patterns.push((folder.into(), parsed).into());
        }
    }

    pub fn is_in_work_tree(&self) -> bool {
        self.index.is_some()
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        for (folder, patterns) in self.patterns.iter().rev().map(Rc::as_ref) {
            let verdict = patterns.matched(path.strip_prefix(folder).unwrap_or(path), is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        false
    }

    /// Whether git tracks `path`, or something below it. Where that cannot be told, it may.
    pub fn tracks(&self, tree: &Tree, path: &Path) -> bool {
        let Some(index) = &self.index else { return false };
        let Ok(path) = path.strip_prefix(&index.work_tree) else { return false };
        let paths = index.paths.get_or_init(|| {
            let read =
                |name: &str| read_small(tree, &index.git_folder.join(name), index::MAX_BYTES);
            if matches!(tree.node(&index.git_folder.join("index")), Ok(None)) {
                return Some(Vec::new());
            }
            let own = read("index")?;
            let mut paths = Vec::new();
            if index::read(&own, |entry| paths.push(entry.path.to_vec())) == Some(true) {
                return Some(paths);
            }
            paths = split_index::entries(&own, read)?.into_iter().map(|(path, _)| path).collect();
            paths.sort();
            Some(paths)
        });
        let Some(paths) = paths else { return true };
        let file = path.as_os_str().as_bytes().to_vec();
        let folder = [&file[..], b"/"].concat();
        let first_below = paths.get(paths.partition_point(|path| *path < folder));
        paths.binary_search(&file).is_ok() || first_below.is_some_and(|it| it.starts_with(&folder))
    }
}
