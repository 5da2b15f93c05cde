//! git's files, most of which a command can write.

use std::path::Path;

use super::{parts, texts};
use crate::git::allowed::is_allowed;
use crate::git::config::Config;
use crate::git::settings::Settings;
use crate::host::memory::Memory;
use crate::host::{Dirs, Place};
use crate::plan::{Options, Plan};
use crate::policy::{Access, Policy};

/// A config, a command's edit of it, and the user's meanwhile. The merge parses, and differs from
/// the user's only by the command's allowed changes.
pub fn merge(input: &[u8]) {
    let [base, edited, current] = parts(input);
    let current = if current.is_empty() { base } else { current };
    let Some(merged) = crate::git::merge::merge(base, edited, current) else { return };
    let shown = merged.text.escape_ascii();
    let read = |text| Settings::of(&Config::parse(text)).unwrap_or_else(|| panic!("{shown}"));
    let [before, after, now, result] = [base, edited, current, &merged.text].map(read);
    for key in [&before, &after, &now, &result].into_iter().flat_map(|one| one.0.keys()) {
        let is_carried = after.get(key) != before.get(key)
            && now.get(key) == before.get(key)
            && is_allowed(key, &before, &after);
        assert_eq!(result.get(key), if is_carried { &after } else { &now }.get(key), "{shown}");
    }
}

/// Each path in an index is one that a file could have.
pub fn index(input: &[u8]) {
    crate::git::index::read(input, |entry| {
        assert!((1..4096).contains(&entry.path.len()) && !entry.path.contains(&0));
    });
}

/// The user's config and the repository's files, on a host in memory. The copy of the settings
/// parses and logs in nowhere, no key is copied, and the repository's config stays protected.
pub fn plan(input: &[u8]) {
    const FILES: [&str; 7] = [
        ".gitconfig",
        "included",
        "work/.git/config",
        "work/.git/HEAD",
        "work/.gitmodules",
        "work/lib/.git",
        "work/.git/worktrees/other/gitdir",
    ];
    let (home, key) = (Path::new("/h"), "quiet-otter-".repeat(8));
    let mut host = Memory::default();
    host.file("/h/.ssh/id_rsa", &key).file("/h/work/.git/modules/lib/config", "");
    host.file("/h/hooks/pre-commit", "").file("/h/ignore", "*.o\n");
    for (name, text) in FILES.iter().zip(texts::<7>(input)) {
        host.file(&format!("/h/{name}"), &text.replace("otter", ""));
    }
    let mut policy = Policy::default();
    let files = &mut policy.filesystem;
    (files.workspace.value, files.toolchains.value) = (Access::Write, true);
    files.user_tools.value = input.len() % 2 == 1;
    let (cwd, dirs) = (home.join("work"), Dirs { home: Some(home.into()), ..Dirs::default() });
    let place =
        Place { workspace: Some(cwd.clone()), cwd, dirs, onto: None, caller: Default::default() };
    let Ok(plan) = Plan::new(&policy, &place, Options::default(), &host) else { return };
    for (path, bytes) in &plan.seeds {
        assert!(!String::from_utf8_lossy(bytes).contains(&key), "{path:?}");
        if *path == home.join(".gitconfig") {
            let copy = Config::parse(bytes);
            let logs_in = copy.entries().any(|(section, entry)| {
                section.name == "credential"
                    || (section.name == "http" && entry.name == "extraheader")
            });
            assert!(!copy.is_malformed && !logs_in, "{}", bytes.escape_ascii());
        }
    }
    let access = |path: &str| plan.reach_on(&host, &home.join(path)).access;
    assert_eq!(access(".ssh/id_rsa"), Access::None);
    assert_ne!(access("work/.git/config"), Access::Write);
}
