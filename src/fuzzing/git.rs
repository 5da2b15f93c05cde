//! git's files, most of which a command can write.

use std::path::Path;

use super::{parts, texts};
use crate::changes::files::is_plain;
use crate::checkpoints::refs;
use crate::git::allowed::is_allowed;
use crate::git::config::Config;
use crate::git::settings::Settings;
use crate::git::{logins, patterns, reftable, risk, split_index};
use crate::host::memory::Memory;
use crate::host::{Dirs, Place};
use crate::net::git_login::GitLogins;
use crate::plan::{Options, Plan};
use crate::policy::{Access, Policy};

/// A config, a command's edit of it, and the user's meanwhile. The merge parses, and differs from
/// the user's only by the command's allowed changes.
pub fn merge(input: &[u8]) {
    let [base, edited, current] = parts(input);
    without_logins(base);
    risks(base, edited);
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

/// The copy of a config that git can read has no login, and git can read that too.
fn without_logins(config: &[u8]) {
    let _ = GitLogins::new(&"example.com:443".parse().expect("a host"), &logins::find(config));
    let copy = logins::leave_out(config);
    if !Config::parse(config).is_malformed {
        assert!(!Config::parse(&copy).is_malformed, "{}", copy.escape_ascii());
        assert!(logins::find(&copy).is_empty(), "{}", copy.escape_ascii());
    }
}

/// No other change excuses a new value of a key that names a program.
fn risks(before: &[u8], after: &[u8]) {
    const PROGRAMS: &[(&str, &[&str])] = &[
        ("core", &["editor", "hookspath", "sshcommand"]),
        ("credential", &["helper"]),
        ("filter", &["clean", "smudge"]),
        ("include", &["path"]),
        ("remote", &["receivepack", "uploadpack"]),
    ];
    let [before, after] = [before, after].map(|text| Settings::readable_part(&Config::parse(text)));
    let change =
        risk::Change { first: &before, before: &before, after: &after, can_write: &|_| true };
    let risks = change.risks();
    for key in before.changed_keys(&after).into_iter().filter(|key| key.is_in(PROGRAMS)) {
        // A remote takes its settings along when it is renamed.
        let has_moved =
            before.0.iter().any(|(old, values)| old.name == key.name && values == after.get(key));
        assert!(after.get(key).is_empty() || has_moved || risks.contains_key(key), "{}", key.name);
    }
}

/// An index, and the shared one that it may be split from. Each path in an index is one that a file
/// could have.
pub fn index(input: &[u8]) {
    let second = memchr::memmem::find_iter(input, b"DIRC").nth(1);
    let (own, shared) = input.split_at(second.unwrap_or(input.len()));
    let mut count = 0;
    let is_whole = crate::git::index::read(own, |entry| {
        assert!((1..4096).contains(&entry.path.len()) && !entry.path.contains(&0));
        count += 1;
    });
    let entries = split_index::entries(own, |name| {
        assert!(!name.contains('/'), "{name}");
        Some(shared.into())
    });
    if let Some(entries) = entries
        && is_whole == Some(true)
        && shared.is_empty()
    {
        assert_eq!(entries.len(), count);
    }
}

/// A reftable. Or else a file of refs, the stash's log, or a list of tables, and then ignore rules.
pub fn files(input: &[u8]) {
    if input.starts_with(b"REFT") {
        return table(input);
    }
    let [text, rules] = parts(input);
    let all: Vec<_> = refs::packed(text).collect();
    for name in all.iter().map(|(name, _)| *name).chain(refs::pointed_to(text)) {
        assert!(name.starts_with("refs") && is_plain(name), "{name:?}");
    }
    let goes = |name: &Path| name.starts_with("refs/tags");
    let kept = refs::packed_without(text, goes);
    assert!(refs::packed(&kept).eq(all.into_iter().filter(|(name, _)| !goes(name))));
    let stashes = refs::stashes(text);
    assert_eq!(refs::stashes(&refs::stash_log(&stashes)), stashes);
    for stash in stashes {
        stash.branch();
    }
    for (name, _) in reftable::tables(&String::from_utf8_lossy(text)) {
        assert!(is_plain(name.as_ref()) || name.contains('\0'), "{name}");
    }
    ignore_rules(&String::from_utf8_lossy(rules));
}

/// A reference names an object or another reference, and no update is later than the last.
fn table(table: &[u8]) {
    for name in ["HEAD", "refs/heads/main"] {
        let value = reftable::value_of(table, name).unwrap_or_default();
        assert!(value.starts_with("ref: ") || value.bytes().all(|byte| byte.is_ascii_hexdigit()));
    }
    let mut updates = reftable::Updates::default();
    reftable::add_updates(table, u64::MAX, &mut updates);
    assert!(updates.messages.is_empty() && !updates.has_tag);
    reftable::add_updates(table, 1, &mut updates);
}

/// No line keeps the later ones from being read.
fn ignore_rules(text: &str) {
    if text.is_empty() {
        return;
    }
    let rules = patterns::parse(".".as_ref(), &format!("{text}\n!/kept\n"), false);
    let rules = rules.unwrap_or_else(|error| panic!("{error}"));
    assert!(rules.matched("kept", false).is_whitelist());
    rules.matched("src/main.rs", false);
}

/// The user's config and the files of a checkout, on a host in memory. The copy of the settings
/// parses and logs in nowhere, no key is copied, and the repository's config stays protected.
pub fn plan(input: &[u8]) {
    const FILES: [&str; 12] = [
        ".gitconfig",
        "included",
        "work/.git/config",
        "work/.git/HEAD",
        "work/.gitmodules",
        "work/lib/.git",
        "work/.git/worktrees/other/gitdir",
        "work/package.json",
        "work/.pre-commit-config.yaml",
        "work/.yarnrc.yml",
        "work/.npmrc",
        "work/poetry.toml",
    ];
    let (home, key) = (Path::new("/h"), "quiet-otter-".repeat(8));
    let mut host = Memory::default();
    host.file("/h/.ssh/id_rsa", &key).file("/h/work/.git/modules/lib/config", "");
    host.file("/h/hooks/pre-commit", "").file("/h/ignore", "*.o\n");
    for name in ["yarn.lock", "poetry.lock", "pnpm-lock.yaml"] {
        host.file(&format!("/h/work/{name}"), "");
    }
    host.file("/h/.cache/pre-commit/db.db", "\0lint:av1/h/.cache/pre-commit/repo1");
    host.file("/h/.cache/pre-commit/repo1/hook", "");
    for (name, text) in FILES.iter().zip(texts::<12>(input)) {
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
