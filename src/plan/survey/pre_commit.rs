//! The hooks that the user's pre-commit has installed for this project.
//!
//! Its store also holds patches of other projects' work, and pre-commit writes its own there. So it
//! gets a copy of the index, and of the rest only the clones that this project names.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::cache::REBUILT;
use super::downloads::{CLONE, WHY, users_cache};
use super::inputs::{Inputs, SMALL_FILE};

/// The address and the revision that the index has for hooks that a project defines itself.
const LOCAL: (&str, &str) = ("local", "1");
/// No row of the index is longer.
const LONGEST_ROW: usize = 4096;

pub fn show(inputs: &Inputs, cache: Option<&Path>) -> Additions {
    let mut added = Additions::default();
    let config = inputs.place.base().join(".pre-commit-config.yaml");
    let Some(config) = inputs.read_setting(&config) else { return added };
    let named = inputs.variables.path("PRE_COMMIT_HOME");
    let store = named.map_or(users_cache(inputs).join("pre-commit"), Into::into);
    let Ok(Some(index)) = inputs.host.read(&store.join("db.db"), SMALL_FILE) else { return added };
    let text = String::from_utf8_lossy(&index);
    if crate::settings::holds_login(&text)
        || crate::secrets::is_secret_variable("".as_ref(), text.as_ref().as_ref())
    {
        return added;
    }
    let is_clone = |name: &PathBuf| name.as_os_str().as_bytes().starts_with(b"repo");
    let clones = inputs.names(&store).into_iter().filter(is_clone);
    let clones: Vec<_> = clones.map(|name| store.join(name)).collect();
    let mut addresses = values(&config, "repo:");
    addresses.retain(|address| ![LOCAL.0, "meta"].contains(address));
    let mut wanted: Vec<_> = addresses.into_iter().zip(values(&config, "rev:")).collect();
    if values(&config, "repo:").contains(&LOCAL.0) {
        wanted.push(LOCAL);
    }
    let mut found = Vec::new();
    let mut has_all = true;
    for hooks in wanted {
        let before = found.len();
        found.extend(clones.iter().filter(|clone| is_listed(&index, hooks, clone, &config)));
        // Most local hooks need no clone.
        has_all &= found.len() > before || hooks == LOCAL;
    }
    // What is missing has to be fetched, and only the workspace's own store would keep that.
    let own = cache.map(|cache| inputs.names(&cache.join(REBUILT).join("pre-commit")));
    if !has_all && (inputs.policy.network.is_open() || own.iter().flatten().any(is_clone)) {
        return added;
    }
    for clone in found {
        if added.show_if_present(inputs, clone, WHY) {
            added.hide_folder(inputs, &clone.join(".git"), CLONE);
        }
    }
    if !added.rules.mounts.is_empty() {
        let inside = named.map_or(inputs.home.join(".cache/pre-commit"), Into::into);
        added.seed(inside.join("db.db"), index);
    }
    added
}

/// The word after each `key`, outside comments.
fn values<'a>(config: &'a str, key: &str) -> Vec<&'a str> {
    let lines = config.lines().filter_map(|line| line.split('#').next());
    let words = lines.filter_map(|line| line.split_once(key)?.1.split_whitespace().next());
    words.map(|word| word.trim_matches(['"', '\'', ',', '}'])).collect()
}

/// Whether `clone` holds that revision of that address, and no package that `config` does not name.
/// SQLite stores a row's texts end to end: `ADDRESS[:PACKAGE,…]`, the revision, the path.
fn is_listed(index: &[u8], (address, revision): (&str, &str), clone: &Path, config: &str) -> bool {
    let end = [revision.as_bytes(), clone.as_os_str().as_bytes()].concat();
    memchr::memmem::find_iter(index, &end).any(|at| {
        let before = &index[at.saturating_sub(LONGEST_ROW)..at];
        let start = before.rsplit(u8::is_ascii_control).next().unwrap_or_default();
        let start = String::from_utf8_lossy(start);
        start.match_indices(address).any(|(at, _)| {
            let rest = &start[at + address.len()..];
            let packages = rest.strip_prefix(':');
            rest.is_empty()
                || packages.is_some_and(|all| all.split(',').all(|it| config.contains(it)))
        })
    })
}

#[test]
fn a_clone_belongs_to_an_address_a_revision_and_its_packages() {
    let index = b"\x04\x21a.test/lintv1/s/repo1\x04\x21a.test/privatev1/s/repo2\x04\x21a.test/lint:x,yv1/s/repo3";
    let shown = |config: &str| {
        let clones = ["/s/repo1", "/s/repo2", "/s/repo3"];
        clones.map(|clone| is_listed(index, ("a.test/lint", "v1"), clone.as_ref(), config))
    };
    assert_eq!(shown("[x]"), [true, false, false]);
    assert_eq!(shown("[x, y]"), [true, false, true]);
}
