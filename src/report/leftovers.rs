//! The lines about what a run left in its private folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::leftovers::Collected;

const MOST_NAMED: usize = 4;

pub fn lines(collected: &Collected, home: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(id) =
        collected.run.as_ref().map(|run| &run.id).filter(|_| !collected.paths.is_empty())
    {
        let paths: Vec<&Path> = collected.paths.iter().map(PathBuf::as_path).collect();
        let command = match paths.len() {
            ..=MOST_NAMED => format!("restore {id} {}", words(&paths, home).join(" ")),
            _ => format!("list {id}"),
        };
        let (verb, them) = if paths.len() == 1 { ("was", "it") } else { ("were", "them") };
        lines.push(format!(
            "{} {verb} written only in the sandbox; for 7 days, get {them} with: sbx leftovers {command}",
            some_of(&paths, home)
        ));
    }
    lines.extend(
        by_cause(&collected.lost)
            .map(|(why, paths)| format!("not kept: {} ({why})", some_of(&paths, home))),
    );
    if !collected.evicted.is_empty() {
        lines.push(format!(
            "to make room, the leftovers of {} were removed",
            collected.evicted.join(", ")
        ));
    }
    lines
}

pub fn by_cause(paths: &[(PathBuf, String)]) -> impl Iterator<Item = (&str, Vec<&Path>)> {
    let mut causes: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    paths.iter().for_each(|(path, why)| causes.entry(why).or_default().push(path));
    causes.into_iter()
}

pub fn some_of(paths: &[&Path], home: &Path) -> String {
    let named = words(&paths[..paths.len().min(MOST_NAMED)], home).join(", ");
    match paths.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// As a shell would take them.
fn words(paths: &[&Path], home: &Path) -> Vec<String> {
    let word = |path: &&Path| {
        let (start, rest) = path.strip_prefix(home).map_or(("", *path), |rest| ("~/", rest));
        format!("{start}{}", shlex::try_quote(&rest.to_string_lossy()).unwrap_or_default())
    };
    paths.iter().map(word).collect()
}
