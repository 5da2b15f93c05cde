//! The work trees of one repository, which share their trust.

use std::path::{Path, PathBuf};

use crate::host::Place;
use crate::policy::{PathSpec, Policy, SecretSource};

/// A repository with more is not searched to the end.
const MOST_TREES: usize = 1000;

/// The git folder that the work trees share, or else where a `.git` would be.
pub fn repository(tree: &Path) -> PathBuf {
    #[cfg(unix)]
    if let Some(shared) = shared_git_folder(tree) {
        return shared;
    }
    tree.join(".git")
}

/// The other work trees of `tree`'s repository, of those that are `is_wanted`.
pub fn others(tree: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let shared = repository(tree);
    let mut trees = Vec::from_iter(shared.parent().map(Path::to_owned));
    let records = shared.join("worktrees").read_dir().into_iter().flatten().flatten();
    trees.extend(records.take(MOST_TREES).filter_map(|record| tree_of(&record.path())));
    trees.retain(|other| other != tree && is_wanted(other) && repository(other) == shared);
    trees
}

/// Any checkout can have a `.git` file that names another's folder, so the link counts only if that
/// folder names this work tree in turn.
#[cfg(unix)]
fn shared_git_folder(tree: &Path) -> Option<PathBuf> {
    let text = super::files::read(&tree.join(".git")).ok()?;
    let own = tree.join(crate::git::pointer::gitdir(&text)?).canonicalize().ok()?;
    let points_back = tree_of(&own)? == tree;
    let list = own.parent().filter(|list| points_back && list.ends_with("worktrees"))?;
    list.parent().map(Into::into)
}

/// The work tree that these `records` of a repository name.
#[cfg(unix)]
fn tree_of(records: &Path) -> Option<PathBuf> {
    let text = super::files::read(&records.join("gitdir")).ok()?;
    let dot_git = records.join(crate::git::pointer::path(&text));
    dot_git.parent().filter(|_| dot_git.ends_with(".git"))?.canonicalize().ok()
}

#[cfg(not(unix))]
fn tree_of(_: &Path) -> Option<PathBuf> {
    None
}

/// Whether each path of `policy` stays in this checkout, or leads where it does from `other`.
pub fn leads_to_the_same_places(policy: &Policy, place: &Place, other: &Path) -> bool {
    let there = Place { cwd: other.into(), workspace: Some(other.into()), ..place.clone() };
    let locate = |spec: &PathSpec, place: &Place| {
        spec.locate(place, &|name| std::env::var_os(name)).ok().map(|path| real_place(&path))
    };
    paths(policy).into_iter().all(|spec| {
        let here = locate(spec, place);
        here.as_ref().is_some_and(|path| path.starts_with(place.base()))
            || here == locate(spec, &there)
    })
}

fn paths(policy: &Policy) -> Vec<&PathSpec> {
    let files = &policy.filesystem;
    let mut paths = Vec::new();
    for grant in [&files.read, &files.write, &files.devices, &files.sockets].into_iter().flatten() {
        paths.push(&grant.value.source);
        paths.extend(&grant.value.target);
    }
    let process = [&policy.process.chdir, &policy.process.seccomp].into_iter().flatten();
    paths.extend(files.hide.iter().chain(&files.tmpfs).chain(process).map(|spec| &spec.value));
    for secret in &policy.network.secrets {
        if let SecretSource::File(file) = &secret.value.source {
            paths.push(file);
        }
    }
    paths
}

/// Where `path` leads, or will once its missing folders have been made.
fn real_place(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let mut pending: Vec<_> = path.iter().rev().map(ToOwned::to_owned).collect();
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(step) = pending.pop() {
        if step == ".." {
            real.pop();
            continue;
        }
        real.push(step);
        if let Ok(target) = real.read_link()
            && links < MOST_LINKS
        {
            links += 1;
            real.pop();
            pending.extend(target.iter().rev().map(ToOwned::to_owned));
        }
    }
    real
}
