//! The lines about what a run left in its private folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::host::Dirs;
use crate::notice::{Leftovers, Loss};
use crate::policy::units::format_size;

const MOST_NAMED: usize = 4;

pub fn line(event: &Leftovers, dirs: &Dirs) -> String {
    let home = dirs.home.as_deref().filter(|home| home.parent().is_some());
    let home = home.unwrap_or("/run/home".as_ref());
    match event {
        Leftovers::Kept { id, paths } => {
            let paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
            let command = match paths.len() {
                ..=MOST_NAMED => format!("restore {id} {}", words(&paths, home).join(" ")),
                _ => format!("list {id}"),
            };
            let (verb, them) = if paths.len() == 1 { ("was", "it") } else { ("were", "them") };
            format!(
                "{} {verb} written only in the sandbox; for 7 days, get {them} with: sbx leftovers {command}",
                some_of(&paths, home)
            )
        }
        Leftovers::NotKept { paths, why } => {
            let paths: Vec<&Path> = paths.iter().map(PathBuf::as_path).collect();
            format!("not kept: {} ({})", some_of(&paths, home), loss(why))
        }
        Leftovers::Evicted(ids) => {
            format!("to make room, the leftovers of {} were removed", ids.join(", "))
        }
    }
}

fn loss(why: &Loss) -> String {
    match why {
        Loss::CopiedSetting => "it is sbx's copy; make that change outside the sandbox".into(),
        Loss::Credential => "sbx hides your credentials, and keeps no new ones".into(),
        Loss::PastBytes(most) => format!("a run keeps at most {}", format_size(*most)),
        Loss::PastFiles(most) => format!("a run keeps at most {most} files"),
        Loss::StoreFull(most) => format!("the store is at its limit of {}", format_size(*most)),
        Loss::Failed(error) => error.clone(),
    }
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
