//! Which changes to a repository's config may come out of a sandbox: none that makes git run a
//! program, read another config, or push somewhere else.

use super::settings::{Key, Settings, Values};

/// Keys with no subsection that only switch git's own behaviour. No names means every name.
#[rustfmt::skip]
const HARMLESS: &[(&str, &[&str])] = &[
    ("advice", &[]),
    ("color", &[]),
    ("author", &["name", "email"]),
    ("committer", &["name", "email"]),
    ("user", &["name", "email"]),
    ("blame", &["ignorerevsfile"]),
    ("commit", &["cleanup", "verbose"]),
    ("branch", &["autosetupmerge", "autosetuprebase", "sort"]),
    ("core", &[
        "abbrev", "autocrlf", "commitgraph", "compression", "eol", "filemode", "ignorecase",
        "precomposeunicode", "preloadindex", "quotepath", "repositoryformatversion", "safecrlf",
        "sparsecheckout", "sparsecheckoutcone", "untrackedcache", "whitespace",
    ]),
    ("diff", &["algorithm", "colormoved", "renames"]),
    ("extensions", &["worktreeconfig"]),
    ("fetch", &["prune"]),
    ("index", &["sparse", "version"]),
    ("init", &["defaultbranch"]),
    ("lfs", &["repositoryformatversion"]),
    ("log", &["date", "decorate", "follow"]),
    ("merge", &["conflictstyle", "ff"]),
    ("pull", &["ff", "rebase"]),
    ("rebase", &["autosquash", "autostash", "updaterefs"]),
    ("rerere", &["autoupdate", "enabled"]),
    ("status", &["branch", "short"]),
    ("submodule", &["active"]),
    ("tag", &["sort"]),
];

const OF_A_BRANCH: &[&str] =
    &["merge", "rebase", "description", "gh-merge-base", "vscode-merge-base"];

/// Whether `key` may go from its values in `before` to those in `after`.
pub fn is_allowed(key: &Key, before: &Settings, after: &Settings) -> bool {
    let values = after.get(key);
    let all =
        |test: &dyn Fn(&[u8]) -> bool| values.iter().all(|one| one.as_deref().is_some_and(test));
    let Some(subsection) = key.subsection.as_deref() else { return is_plain_switch(key) };
    match (&*key.section, &*key.name) {
        ("branch", name) if values.is_empty() || OF_A_BRANCH.contains(&name) => {
            // Without it, a push would go to the remote that the branch fetches from.
            name != "pushremote" || !after.has(&key.section, subsection)
        }
        ("branch", _) if comes_from_a_renamed_branch(key, values, before, after) => true,
        ("branch", "remote") => all(&|name| name == b"." || before.has_remote(name)),
        ("remote", "url") => is_new_remote(subsection, before, after),
        ("remote", "fetch" | "tagopt" | "gh-resolved") => {
            let stays = before.has_remote(subsection) && after.has_remote(subsection);
            (stays || is_new_remote(subsection, before, after))
                && (key.name != "fetch" || all(&|refspec| only_tracks(refspec, subsection)))
        }
        ("submodule", "active") => true,
        // `.gitmodules`, which any command can write, has the same say.
        ("submodule", "url") => {
            (before.get(key).is_empty() || values.is_empty())
                && all(&|url| !url.starts_with(b"-") && !url.windows(2).any(|pair| pair == b"::"))
        }
        ("lfs", "access" | "locksverify") | ("color", _) => true,
        _ => false,
    }
}

pub fn is_plain_switch(key: &Key) -> bool {
    key.subsection.is_none() && key.is_in(HARMLESS)
}

fn comes_from_a_renamed_branch(
    key: &Key,
    values: &Values,
    before: &Settings,
    after: &Settings,
) -> bool {
    let is_new = key.subsection.as_ref().is_some_and(|name| !before.has("branch", name));
    is_new
        && before.0.iter().any(|(old, old_values)| {
            (old.section == "branch" && old.name == key.name && old_values == values)
                && old.subsection.as_ref().is_some_and(|name| !after.has("branch", name))
        })
}

/// A push to a path runs that repository's hooks, and a name that looks like an address or a path
/// would stand in for it.
fn is_new_remote(name: &[u8], before: &Settings, after: &Settings) -> bool {
    let urls = after.get(&Key::url_of(name));
    is_word(name)
        && !before.has("remote", name)
        && matches!(&urls[..], [Some(url)] if is_https_or_ssh(url))
}

pub fn is_https_or_ssh(url: &[u8]) -> bool {
    let Ok(url) = std::str::from_utf8(url) else { return false };
    let authority = match url.split_once("://") {
        Some(("https" | "ssh", rest)) => rest.split('/').next(),
        Some(_) => None,
        // As `user@host:path`. Two colons name a helper program.
        None => url.split_once(':').filter(|(_, path)| !path.starts_with(':')).map(|parts| parts.0),
    };
    url.bytes().all(|byte| byte.is_ascii_graphic())
        && authority.is_some_and(|text| text.split(['@', ':']).all(|part| is_word(part.as_bytes())))
}

pub fn is_word(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphanumeric)
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
}

/// Any other refspec could overwrite the user's branches at the next fetch.
fn only_tracks(refspec: &[u8], remote: &[u8]) -> bool {
    let mut sides = refspec.splitn(2, |byte| *byte == b':').skip(1);
    sides.all(|to| to.starts_with(&[b"refs/remotes/", remote, b"/"].concat()))
}
