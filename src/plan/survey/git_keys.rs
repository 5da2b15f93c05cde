//! Which of the user's git settings are copied in.

use crate::git::config::{Entry, Section};

/// What every profile with toolchains gets. None of these names a program or holds a secret.
const IDENTITY: &[(&str, &[&str])] = &[
    ("user", &["name", "email"]),
    ("author", &["name", "email"]),
    ("committer", &["name", "email"]),
    ("init", &["defaultbranch"]),
    ("core", &["autocrlf", "eol"]),
    ("pull", &["rebase"]),
    ("safe", &["directory"]),
];

/// Sections about how git works on the files at hand. None is about logging in anywhere.
#[rustfmt::skip]
const SECTIONS: &[&str] = &[
    "absorb", "add", "advice", "alias", "am", "apply", "attr", "blame", "branch", "checkout",
    "clean", "clone", "color", "column", "commit", "commitgraph", "completion", "delta", "diff",
    "difftool", "feature", "fetch", "filter", "format", "fsck", "gc", "grep", "help", "i18n",
    "index", "init", "interactive", "log", "mailinfo", "mailmap", "merge", "mergetool", "notes",
    "pack", "pager", "pretty", "protocol", "pull", "push", "rebase", "repack", "rerere", "revert",
    "safe", "sequence", "sparse", "stash", "status", "submodule", "tag", "tar", "trailer",
    "transfer", "versionsort", "worktree",
];

#[rustfmt::skip]
const KEYS: &[(&str, &[&str])] = &[
    ("user", &["useconfigonly"]),
    ("core", &[
        "abbrev", "attributesfile", "bigfilethreshold", "checkstat", "commentchar",
        "commentstring", "commitgraph", "compression", "editor", "excludesfile", "filemode",
        "fsync", "hookspath", "ignorecase", "logallrefupdates", "pager", "preloadindex",
        "quotepath", "safecrlf", "sharedrepository", "symlinks", "trustctime", "untrackedcache",
        "whitespace",
    ]),
    ("remote", &["prune", "prunetags", "pushdefault", "tagopt"]),
    ("http", &["postbuffer", "sslcainfo", "sslcapath", "version"]),
    ("lfs", &["concurrenttransfers", "fetchexclude", "fetchinclude", "locksverify"]),
];

/// The keys that git would sign with are out of reach, so with these each commit would fail.
const SIGNING: &[&str] = &["gpgsign", "forcesignannotated"];

/// Each names a file that git only reads.
const FILES: &[&str] = &[
    "blame.ignorerevsfile",
    "commit.template",
    "core.attributesfile",
    "core.excludesfile",
    "diff.orderfile",
    "format.signaturefile",
    "mailmap.file",
];

/// Each names a folder of hooks, or certificates.
const PLACES: &[&str] = &["core.hookspath", "http.sslcainfo", "http.sslcapath", "init.templatedir"];

/// `section.subsection.name`
pub fn key(section: &Section, entry: &Entry) -> String {
    let middle = section.subsection.as_deref().map(String::from_utf8_lossy);
    let middle = middle.map(|middle| format!("{middle}.")).unwrap_or_default();
    format!("{}.{middle}{}", section.name, entry.name)
}

pub fn is_identity(section: &Section, entry: &Entry) -> bool {
    section.subsection.is_none() && is_among(IDENTITY, section, entry)
}

pub fn is_allowed(section: &Section, entry: &Entry) -> bool {
    let is_listed = SECTIONS.contains(&&*section.name)
        || is_among(KEYS, section, entry)
        || is_usable_rewrite(section, entry);
    // An alias may be called anything.
    let is_named_secret = section.name != "alias"
        && crate::secrets::is_secret_variable(entry.name.as_ref(), "x".as_ref());
    is_listed
        && !SIGNING.contains(&&*entry.name)
        && !is_named_secret
        && !section.subsection.as_deref().is_some_and(holds_secret)
        && !holds_secret(entry.text())
}

pub fn names_a_file(key: &str) -> bool {
    FILES.contains(&key)
}

pub fn names_a_place(key: &str) -> bool {
    PLACES.contains(&key)
}

pub fn holds_secret(text: &[u8]) -> bool {
    super::redacted::holds_secret(&String::from_utf8_lossy(text))
}

fn is_among(table: &[(&str, &[&str])], section: &Section, entry: &Entry) -> bool {
    table.iter().any(|(name, keys)| section.name == *name && keys.contains(&&*entry.name))
}

/// There is no ssh key inside, so a fetch that works by https must not be turned into one by ssh.
fn is_usable_rewrite(section: &Section, entry: &Entry) -> bool {
    let base = section.subsection.as_deref().unwrap_or_default();
    let is_ssh = !["http", "file:", "git:", "/"].iter().any(|one| base.starts_with(one.as_bytes()));
    let breaks_fetch = is_ssh && entry.text().starts_with(b"http");
    section.name == "url"
        && (entry.name == "pushinsteadof" || (entry.name == "insteadof" && !breaks_fetch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::config::Config;

    #[test]
    fn what_logs_in_or_looks_secret_is_left_out() {
        let allowed = |text: &str| {
            let config = Config::parse(text.as_bytes());
            config.entries().all(|(section, entry)| is_allowed(section, entry))
        };
        for text in [
            "[alias]\ntoken = log -p -u --format=%an:%s",
            "[filter \"lfs\"]\nprocess = git-lfs filter-process",
            "[url \"git@example.org:\"]\ninsteadOf = ex:\npushInsteadOf = https://example.org/",
        ] {
            assert!(allowed(text), "{text}");
        }
        for text in [
            "[credential]\nhelper = store",
            "[http]\nextraHeader = X: y",
            "[github]\nuser = me",
            "[commit]\ngpgSign = true",
            "[filter \"crypt\"]\npassword = hunter2",
            "[alias]\npr = !curl -H 'Authorization: token hunter2' https://example.org",
            "[alias]\nup = push https://me:hunter2@example.org/r",
            "[url \"https://hunter2@example.org/\"]\ninsteadOf = https://example.org/",
            "[url \"git@example.org:\"]\ninsteadOf = https://example.org/",
        ] {
            assert!(!allowed(text), "{text}");
        }
    }
}
