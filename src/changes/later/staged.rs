//! Which of a stage's changes will run later.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::part::Part;
use super::read::LARGEST_READ;
use super::table::{self, GIT_CONFIG, GIT_HOOK};
use super::watch::watched;
use crate::changes::change::{Change, Changes, Kind, Node, RunsLater, quoted};
use crate::changes::content;
use crate::changes::tree::Tree;
use crate::git::HOOKS;

/// `trees` are the workspace at `root`, and the stage's files.
pub fn in_stage(root: &Path, trees: [&Tree; 2], changes: &Changes) -> Vec<RunsLater> {
    let linked = link_targets(root, trees[1], changes);
    let mut found = Vec::new();
    for change in &changes.all {
        let path = change.path.as_path();
        let rule = || match (table::find(path), linked.get(path)) {
            (Some(row), _) => Some((row.part, row.when)),
            (None, Some(rule)) => Some(*rule),
            (None, None) => in_a_git_folder(trees, path),
        };
        let when = match change.after.map(|node| node.kind) {
            Some(Kind::File) => rule().filter(|(part, _)| gains(trees, change, *part)),
            // It may stand for a whole folder of the table's.
            Some(Kind::Link) => rule().or_else(|| folder_rule(path)),
            _ => None,
        };
        found.extend(when.map(|(_, when)| RunsLater { path: quoted(path), when: when.into() }));
    }
    for path in changes.withheld.iter().map(|one| &one.path) {
        let is_staged =
            trees[1].node(path).is_ok_and(|node| node.is_some_and(|node| node.kind == Kind::File));
        found.extend(table::find(path).filter(|_| is_staged).map(|row| RunsLater {
            path: quoted(path),
            when: format!("{}; apply withholds it", row.when),
        }));
    }
    found
}

fn gains([workspace, upper]: [&Tree; 2], change: &Change, part: Part) -> bool {
    if matches!(part, Part::All) || change.size > LARGEST_READ {
        return true;
    }
    let read = |tree| content::read(tree, &change.path, LARGEST_READ).ok();
    let was_file = matches!(change.before, Some(Node { kind: Kind::File, .. }));
    let old = was_file.then(|| read(workspace)).flatten();
    read(upper).is_none_or(|new| part.gains(old.as_deref(), &new))
}

/// git takes any folder with these files for a repository, whatever its name.
fn in_a_git_folder(trees: [&Tree; 2], path: &Path) -> Option<(Part, &'static str)> {
    let has = |folder: &Path, name| {
        trees.iter().any(|tree| matches!(tree.stat(&folder.join(name)), Ok(Some(_))))
    };
    let is_git_folder =
        |folder: &Path| has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir"));
    let folder = path.parent()?;
    if path.ends_with("config") && is_git_folder(folder) {
        return Some((Part::All, GIT_CONFIG));
    }
    let rule = if folder.ends_with("hooks") && HOOKS.iter().any(|hook| path.ends_with(hook)) {
        (Part::All, GIT_HOOK)
    } else {
        let is_it = |pattern: &&str| match pattern.strip_suffix('/') {
            Some(name) => folder.ends_with(name),
            None => path.ends_with(pattern),
        };
        let row = table::IN_A_GIT_FOLDER.iter().find(|row| row.paths.iter().any(is_it))?;
        (row.part, row.when)
    };
    is_git_folder(folder.parent()?).then_some(rule)
}

fn folder_rule(link: &Path) -> Option<(Part, &'static str)> {
    let name = link.file_name()?;
    let is_in_it = |pattern: &&str| {
        pattern.starts_with('.')
            && pattern.split_once('/').is_some_and(|(first, _)| name.eq_ignore_ascii_case(first))
    };
    table::TABLE.iter().find(|row| row.paths.iter().any(is_in_it)).map(|row| (Part::All, row.when))
}

/// The files that the workspace's hooks and the table's paths lead to, or will once this is applied.
fn link_targets(
    root: &Path,
    upper: &Tree,
    changes: &Changes,
) -> HashMap<PathBuf, (Part, &'static str)> {
    let mut starts: Vec<_> =
        watched(root).into_iter().map(|one| (one.path, (one.part, one.when))).collect();
    let new_links =
        changes.all.iter().filter(|one| one.after.is_some_and(|node| node.kind == Kind::Link));
    starts.extend(new_links.filter_map(|one| {
        table::find(&one.path).map(|row| (root.join(&one.path), (row.part, row.when)))
    }));
    let target = |path: &Path| {
        let staged = path.strip_prefix(root).ok().and_then(|inside| upper.link_target(inside).ok());
        let staged = staged.map(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec);
        staged.map(PathBuf::from).or_else(|| path.read_link().ok())
    };
    let mut targets = HashMap::new();
    for (start, rule) in starts {
        for path in follow(start, target) {
            targets.extend(path.strip_prefix(root).ok().map(|inside| (inside.to_owned(), rule)));
        }
    }
    targets
}

/// Each link on the way to `path`, and where it ends, which need not exist.
fn follow(mut path: PathBuf, target: impl Fn(&Path) -> Option<PathBuf>) -> Vec<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut passed = Vec::new();
    'links: while passed.len() < MOST_LINKS {
        let (mut real, mut parts) = (PathBuf::new(), path.components());
        while let Some(part) = parts.next() {
            match part {
                Component::ParentDir => drop(real.pop()),
                name => real.push(name),
            }
            if let Some(next) = target(&real) {
                path = real.with_file_name(next).join(parts.as_path());
                passed.push(real);
                continue 'links;
            }
        }
        passed.push(real);
        break;
    }
    passed
}
