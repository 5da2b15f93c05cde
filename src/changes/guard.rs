//! Strikes out the changes that would let a command act outside its sandbox later. Pure.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::change::{Change, Changes, Kind, Node, Withheld, caseless, is_folder, within_git};

/// In a git folder, these name programs to run or another folder to use.
const GIT_CONTROLS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
const NESTED_GIT_FOLDERS: [&str; 2] = ["modules", "worktrees"];

/// `protected` paths start at the workspace. Case is ignored, as some file systems do.
pub fn withhold(changes: Changes, protected: &[&Path]) -> Changes {
    let Changes { all, mut withheld, runs_later } = changes;
    let protected: Vec<PathBuf> = protected.iter().map(|path| caseless(path)).collect();
    let leads_to_protected: HashSet<&Path> =
        protected.iter().flat_map(|path| path.ancestors()).collect();
    let protected: HashSet<&Path> = protected.iter().map(PathBuf::as_path).collect();
    let mut holds_survivor: HashSet<PathBuf> =
        withheld.iter().flat_map(|one| one.path.ancestors()).map(Path::to_owned).collect();
    let mut kept = Vec::new();
    let (mut struck, mut deleted): (Option<PathBuf>, Option<PathBuf>) = (None, None);
    for change in all {
        let path = change.path.as_path();
        let is_under =
            |root: &Option<PathBuf>| root.as_ref().is_some_and(|root| path.starts_with(root));
        if change.removes_folder() && !is_under(&deleted) {
            deleted = Some(path.into());
        }
        // A nested repository may be deleted whole, settings and all.
        let takes_repository = is_under(&deleted)
            && !path.starts_with(".git")
            && deleted
                .as_deref()
                .and_then(within_git)
                .is_none_or(|rest| rest.as_os_str().is_empty())
            && change.after.is_none();
        let folded = caseless(path);
        let reason = if folded.ancestors().any(|folder| protected.contains(folder)) {
            Some("the run kept it read-only or hidden")
        } else if is_link(&change) && leads_to_protected.contains(folded.as_path()) {
            Some("the link would redirect a protected path")
        } else if controls_git(&folded, &change) && !takes_repository {
            Some("it decides what git runs")
        } else {
            None
        };
        if !is_under(&struck) {
            let Some(reason) = reason.filter(|_| !change.is_passage()) else {
                kept.push(change);
                continue;
            };
            withheld.push(Withheld { path: path.into(), reason: reason.into() });
            struck = Some(path.into());
        }
        if change.before.is_some() {
            holds_survivor.extend(path.ancestors().map(Path::to_owned));
        }
    }
    let stays =
        |change: &mut Change| change.removes_folder() && holds_survivor.contains(&change.path);
    let reason = "it holds a path that must stay";
    withheld.extend(
        kept.extract_if(.., stays).map(|one| Withheld { path: one.path, reason: reason.into() }),
    );
    withheld.sort_by(|one, other| one.path.cmp(&other.path));
    Changes { all: kept, withheld, runs_later }
}

fn is_link(change: &Change) -> bool {
    change.after.is_some_and(|node| node.kind == Kind::Link)
}

/// Whether `node`, put at `path`, would decide what git runs.
pub fn steers_git(path: &Path, node: Node) -> bool {
    controls_git(
        &caseless(path),
        &Change { path: path.into(), after: Some(node), ..Change::default() },
    )
}

/// `path` is the change's, without case.
fn controls_git(path: &Path, change: &Change) -> bool {
    let is_any =
        |name: &OsStr, names: &[&str]| names.iter().any(|one| name.eq_ignore_ascii_case(one));
    // Each `.git` on the way counts: one repository may lie in another's git folder.
    std::iter::successors(within_git(path), |rest| within_git(rest)).any(|rest| {
        let mut names = rest.iter();
        match names.next() {
            // As a file or a link, `.git` points git elsewhere; so does putting a folder in its place.
            None => {
                !is_folder(change.after) || change.before.is_some() && !is_folder(change.before)
            }
            Some(_) if is_link(change) => true,
            Some(first) if is_any(first, &NESTED_GIT_FOLDERS) => {
                names.any(|name| is_any(name, &GIT_CONTROLS))
            }
            Some(first) => is_any(first, &GIT_CONTROLS),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each change is `PATH BEFORE AFTER`, with `f`, `d`, `l` or `-` for the kind.
    fn applied(changes: &[&str], protected: &[&str]) -> Vec<String> {
        let node = |letter: &str| {
            let kinds = [("f", Kind::File), ("d", Kind::Folder), ("l", Kind::Link)];
            kinds
                .iter()
                .find(|(own, _)| *own == letter)
                .map(|&(_, kind)| Node { kind, mode: 0o700 })
        };
        let change = |text: &&str| {
            let words: Vec<&str> = text.split(' ').collect();
            Change {
                path: words[0].into(),
                before: node(words[1]),
                after: node(words[2]),
                ..Change::default()
            }
        };
        let changes = Changes { all: changes.iter().map(change).collect(), ..Changes::default() };
        let protected: Vec<&Path> = protected.iter().map(Path::new).collect();
        withhold(changes, &protected).all.iter().map(|one| one.path.display().to_string()).collect()
    }

    #[test]
    fn what_steers_git_is_withheld() {
        for change in [
            ".git/hooks/pre-commit - f",
            ".git/config f f",
            ".git/config f -",
            ".git/commondir - f",
            ".git/modules - l",
            ".git/modules/a/b/config f f",
            ".git/worktrees/w/config.worktree - f",
            ".git/x/.git/config - f",
            ".git f f",
            ".git f d",
            "sub/.git - l",
            "sub/.GIT/Config - f",
            ".g\u{200c}it/hoo\u{212a}\u{17f}/x - f",
        ] {
            assert_eq!(applied(&[change], &[]), [""; 0], "{change}");
        }
        for change in [".git/index f f", ".git/refs/heads/config - f", "config - f", "a/.git - d"] {
            assert_eq!(applied(&[change], &[]).len(), 1, "{change}");
        }
    }

    #[test]
    fn only_a_nested_repository_may_be_deleted() {
        assert_eq!(applied(&["a d -", "a/.git d -", "a/.git/config f -"], &[]).len(), 3);
        assert_eq!(applied(&[".git d -", ".git/HEAD f -", ".git/config f -"], &[]), [""; 0]);
        assert_eq!(applied(&["a/.git/hooks d -", "a/.git/hooks/x f -"], &[]), [""; 0]);
    }

    #[test]
    fn a_protected_path_keeps_its_parents() {
        let deleted = ["a d -", "a/b d -", "a/b/key f -", "a/other f -"];
        assert_eq!(applied(&deleted, &["a/b/key"]), ["a/other"]);
        assert_eq!(applied(&["a d l", "a/other f -", "b - l"], &["a/key"]), ["b"]);
        assert_eq!(applied(&["a - d", "a/key - d", "a/key/x - f"], &["a/key"]), ["a"]);
        assert_eq!(applied(&["A/KEY - f", "É - f", "b - f"], &["a/key", "é"]), ["b"]);
    }
}
