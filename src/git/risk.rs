//! Which changes to a repository's config could run a program or redirect a push.
//!
//! This judges a change that is probably the user's, and may be a command's. So it lets more stand
//! than [`allowed`](super::allowed), which judges what is certainly a command's. The tables follow
//! git-config(1), and a key that they do not know counts as a risk.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::allowed::{is_https_or_ssh, is_plain_switch, is_word};
use super::settings::{Key, Settings, Values};

/// Keys with no subsection, besides the plain switches. No names means every name.
#[rustfmt::skip]
const HARMLESS: &[(&str, &[&str])] = &[
    ("add", &["ignoreerrors"]),
    ("am", &["keepcr", "threeway"]),
    ("apply", &["ignorewhitespace", "whitespace"]),
    ("blame", &[
        "blankboundary", "coloring", "date", "markignoredlines", "markunblamablelines",
        "showemail", "showroot",
    ]),
    ("checkout", &["defaultremote", "guess", "thresholdforparallelism", "workers"]),
    ("column", &[]),
    ("commit", &["gpgsign", "status"]),
    ("commitgraph", &[]),
    ("core", &[
        "bigfilethreshold", "checkroundtripencoding", "checkstat", "commentchar", "commentstring",
        "deltabasecachelimit", "excludesfile", "filesreflocktimeout", "fsync", "fsyncmethod",
        "fsyncobjectfiles", "hidedotfiles", "ignorestat", "logallrefupdates", "longpaths",
        "loosecompression", "maxtreedepth", "multipackindex", "notesref", "packedgitlimit",
        "packedgitwindowsize", "packedrefstimeout", "splitindex", "symlinks", "trustctime",
        "usereplacerefs", "warnambiguousrefs",
    ]),
    ("diff", &[
        "autorefreshindex", "colormovedws", "context", "dirstat", "dstprefix", "ignoresubmodules",
        "indentheuristic", "interhunkcontext", "mnemonicprefix", "noprefix", "orderfile",
        "relative", "renamelimit", "srcprefix", "statgraphwidth", "statnamewidth", "submodule",
        "suppressblankempty", "wordregex", "wserrorhighlight",
    ]),
    ("feature", &["experimental", "manyfiles"]),
    ("fetch", &[
        "all", "negotiationalgorithm", "output", "parallel", "prunetags", "recursesubmodules",
        "showforcedupdates", "unpacklimit", "writecommitgraph",
    ]),
    ("format", &[
        "attach", "coverfromdescription", "coverletter", "encodeemailheaders", "filenamemaxlength",
        "from", "noprefix", "notes", "numbered", "pretty", "signature", "signoff", "subjectprefix",
        "thread", "useautobase",
    ]),
    ("gc", &[
        "aggressivedepth", "aggressivewindow", "auto", "autodetach", "autopacklimit",
        "bigpackthreshold", "cruftpacks", "logexpiry", "maxcruftsize", "packrefs", "pruneexpire",
        "reflogexpire", "reflogexpireunreachable", "rerereresolved", "rerereunresolved",
        "worktreepruneexpire", "writecommitgraph",
    ]),
    ("gpg", &["format"]),
    ("grep", &[]),
    ("gui", &[
        "blamehistoryctx", "commitmsgwidth", "copyblamethreshold", "diffcontext",
        "displayuntracked", "encoding", "fastcopyblame", "geometry", "matchtrackingbranch",
        "newbranchtemplate", "pruneduringfetch", "trustmtime", "wmstate",
    ]),
    ("http", &["lowspeedlimit", "lowspeedtime", "maxrequests", "postbuffer", "version"]),
    ("i18n", &["commitencoding", "logoutputencoding"]),
    ("index", &["recordendofindexentries", "recordoffsettable", "skiphash", "threads"]),
    ("interactive", &["singlekey"]),
    ("log", &[
        "abbrevcommit", "diffmerges", "excludedecoration", "graphcolors", "initialdecorationset",
        "mailmap", "showroot", "showsignature",
    ]),
    ("maintenance", &["auto", "autodetach", "strategy"]),
    ("merge", &[
        "autostash", "branchdesc", "defaulttoupstream", "directoryrenames", "log", "renamelimit",
        "renames", "renormalize", "stat", "suppressdest", "verbosity",
    ]),
    ("mergetool", &["hideresolved", "keepbackup", "keeptemporaries", "writetotemp"]),
    ("notes", &["displayref", "mergestrategy", "rewritemode", "rewriteref"]),
    ("pack", &[
        "compression", "deltacachelimit", "deltacachesize", "depth", "indexversion",
        "packsizelimit", "threads", "usebitmaps", "usesparse", "window", "windowmemory",
        "writereverseindex",
    ]),
    ("pretty", &[]),
    ("protocol", &["version"]),
    ("push", &[
        "autosetupremote", "default", "followtags", "gpgsign", "negotiate", "usebitmaps",
        "useforceifincludes",
    ]),
    ("rebase", &[
        "abbreviatecommands", "backend", "forkpoint", "maxlabellength", "missingcommitscheck",
        "rebasemerges", "reschedulefailedexec", "stat",
    ]),
    ("repack", &["packkeptobjects", "updateserverinfo", "usedeltabaseoffset", "writebitmaps"]),
    ("revert", &["reference"]),
    ("stash", &["showincludeuntracked", "showpatch", "showstat"]),
    ("status", &[]),
    ("submodule", &["fetchjobs", "propagatebranches", "recurse"]),
    ("tag", &["forcesignannotated", "gpgsign"]),
    ("user", &["signingkey", "useconfigonly"]),
    ("versionsort", &["suffix"]),
    ("worktree", &["guessremote", "userelativepaths"]),
];

/// The same, for keys that have a subsection.
#[rustfmt::skip]
const HARMLESS_IN_A_SUBSECTION: &[(&str, &[&str])] = &[
    ("branch", &[
        "description", "gh-merge-base", "github-pr-base-branch", "github-pr-owner-number", "merge",
        "rebase", "vscode-merge-base",
    ]),
    ("color", &[]),
    ("diff", &["binary", "wordregex", "xfuncname"]),
    ("lfs", &["access", "locksverify"]),
    ("maintenance", &["auto", "enabled", "schedule"]),
    ("remote", &[
        "fetch", "followremotehead", "gh-resolved", "partialclonefilter", "promisor", "prune",
        "prunetags", "skipdefaultupdate", "skipfetchall", "tagopt",
    ]),
    ("submodule", &["active", "branch", "fetchrecursesubmodules", "ignore", "shallow"]),
];

/// The commands that take no program as an argument, and so can have an alias.
const PLAIN_COMMANDS: &[&str] =
    &["add", "branch", "checkout", "commit", "diff", "log", "show", "stash", "status", "switch"];

/// A config before and after a change.
pub struct Change<'a> {
    /// As it was when the run began.
    pub first: &'a Settings,
    pub before: &'a Settings,
    pub after: &'a Settings,
    /// Whether a command can write the repository at a path. A push there runs its hooks.
    pub can_write: &'a dyn Fn(&Path) -> bool,
}

impl Change<'_> {
    /// The keys whose values could now run a program or redirect a push, each with values that do not.
    pub fn risks(&self) -> BTreeMap<Key, Values> {
        let mut risks = BTreeMap::new();
        // A remote can also come to get the pushes because the others have gone.
        for (remote, url) in self.new_destinations() {
            if as_path(url).is_some_and(self.can_write) {
                risks.insert(Key::url_of(remote), Values::new());
            }
        }
        for key in self.before.changed_keys(self.after) {
            if self.is_risky(key) {
                risks.insert(key.clone(), self.before.get(key).clone());
            }
        }
        risks
    }

    /// Each remote that now gets pushes, with an address that did not, and was not there at first.
    pub fn new_destinations(&self) -> Vec<(&[u8], &[u8])> {
        let mut old: BTreeSet<_> = self.first.addresses().map(|(_, url)| url).collect();
        let earlier = self.before.addresses().filter(|(remote, _)| self.before.pushes_to(remote));
        old.extend(earlier.map(|(_, url)| url));
        let is_new =
            |(remote, url): &(&[u8], &[u8])| !old.contains(url) && self.after.pushes_to(remote);
        self.after.addresses().filter(is_new).collect()
    }

    fn is_risky(&self, key: &Key) -> bool {
        let table = if key.subsection.is_some() { HARMLESS_IN_A_SUBSECTION } else { HARMLESS };
        if is_plain_switch(key) || key.is_in(table) {
            return false;
        }
        let values = self.after.get(key);
        if values.is_empty() {
            return self.is_risky_to_remove(key);
        }
        let all =
            |test: &dyn Fn(&[u8]) -> bool| values.iter().all(|it| it.as_deref().is_some_and(test));
        let is_harmless = match (&*key.section, key.subsection.as_deref(), &*key.name) {
            ("alias", None, _) => all(&is_plain_alias),
            ("branch", Some(branch), _) if self.is_copied_branch(branch, key) => true,
            ("branch", Some(_), "remote") => all(&|remote| self.may_track(key, remote)),
            ("branch", Some(_), "pushremote") | ("remote", None, "pushdefault") => {
                all(&|remote| self.follows_a_rename(key, remote))
            }
            ("remote", Some(remote), _) if self.is_renamed_remote(remote, key) => true,
            ("remote", Some(remote), "url") => all(&|url| self.may_add(remote, url)),
            ("submodule", Some(_), "update") => all(&is_word),
            ("submodule", Some(_), "url") => all(&|url| is_address(url) || as_path(url).is_some()),
            _ => false,
        };
        !is_harmless
    }

    /// A key that is gone runs nothing, but it may have been what kept a push from somewhere.
    fn is_risky_to_remove(&self, key: &Key) -> bool {
        match (&*key.section, key.subsection.as_deref(), &*key.name) {
            ("remote", Some(remote), "url" | "pushurl" | "push") => {
                self.after.has("remote", remote) && !self.has_moved_away(remote)
            }
            ("url", ..) => true,
            _ => false,
        }
    }

    /// Whether the remote's address now belongs to a name that did not have it.
    fn has_moved_away(&self, remote: &[u8]) -> bool {
        let urls = self.before.urls(remote);
        let has_got_it =
            |other: &[u8]| self.after.urls(other) == urls && self.before.urls(other) != urls;
        self.after.urls(remote) != urls && self.after.remotes().any(has_got_it)
    }

    fn is_renamed_remote(&self, remote: &[u8], key: &Key) -> bool {
        is_remote_name(remote)
            && self.before.remotes().any(|old| {
                self.before.urls(old) == self.after.urls(remote)
                    && self.has_moved_away(old)
                    && self.before.get(&key.with_subsection(old)) == self.after.get(key)
            })
    }

    fn is_copied_branch(&self, branch: &[u8], key: &Key) -> bool {
        let is_source = |old: &Key| old.section == "branch" && old.name == key.name;
        let mut keys = self.before.0.iter();
        !self.before.has("branch", branch)
            && keys.any(|(old, values)| is_source(old) && values == self.after.get(key))
    }

    fn may_add(&self, remote: &[u8], url: &[u8]) -> bool {
        let is_new = !self.before.has_remote(remote) || self.has_moved_away(remote);
        is_new && is_remote_name(remote) && (is_address(url) || as_path(url).is_some())
    }

    fn may_track(&self, key: &Key, remote: &[u8]) -> bool {
        if remote == b"." {
            return true;
        }
        let is_redirected = self.names_a_remote_before(key) && !self.before.has_remote(remote);
        !is_redirected && self.may_push_to(key, remote)
    }

    /// `git remote rename` moves the section first, and then each key that names it.
    fn follows_a_rename(&self, key: &Key, remote: &[u8]) -> bool {
        !self.before.get(key).is_empty()
            && !self.names_a_remote_before(key)
            && self.may_push_to(key, remote)
    }

    /// Whether the old value of `key` names a remote that is still what it was.
    fn names_a_remote_before(&self, key: &Key) -> bool {
        let mut names = self.before.get(key).iter().flatten();
        names.any(|name| {
            self.before.has_remote(name)
                && self.after.has_remote(name)
                && !self.has_moved_away(name)
        })
    }

    fn may_push_to(&self, key: &Key, remote: &[u8]) -> bool {
        let urls = self.after.urls(remote);
        let is_writable = urls.iter().flatten().filter_map(|url| as_path(url)).any(self.can_write);
        // After a rename, a push goes where it went before.
        let is_left_dangling = !self.before.get(key).is_empty() && !self.names_a_remote_before(key);
        let went_there = is_left_dangling || self.before.pushes_to(remote);
        self.after.has_remote(remote) && (!is_writable || went_there)
    }
}

/// A name that looks like an address or a path would stand in for it.
fn is_remote_name(name: &[u8]) -> bool {
    name.split(|byte| *byte == b'/').all(is_word)
}

fn is_plain_alias(text: &[u8]) -> bool {
    let command = text.split(|byte| *byte == b' ').next().unwrap_or_default();
    PLAIN_COMMANDS.iter().any(|plain| plain.as_bytes() == command)
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b" -".contains(byte))
}

/// One that git reaches with no helper program.
fn is_address(url: &[u8]) -> bool {
    match url.strip_prefix(b"http://").or(url.strip_prefix(b"git://")) {
        Some(rest) => is_https_or_ssh(&[b"https://", rest].concat()),
        None => is_https_or_ssh(url),
    }
}

/// git takes it for a path unless a colon comes before the first slash.
fn as_path(url: &[u8]) -> Option<&Path> {
    // git decodes the percent signs of a URL, so such a one could lead anywhere.
    let path = url.strip_prefix(b"file://").filter(|path| !path.contains(&b'%'));
    let path = path.filter(|path| path.starts_with(b"/")).unwrap_or(url);
    let first_part = path.split(|byte| *byte == b'/').next()?;
    if path.is_empty() || path.starts_with(b"-") || first_part.contains(&b':') {
        return None;
    }
    Some(Path::new(OsStr::from_bytes(path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::config::Config;

    const ORIGIN: &str = "[remote \"origin\"]\nurl = https://h.test/a\npushurl = h.test:a\n";
    const MAIN: &str = "[branch \"main\"]\nremote = origin\npushRemote = origin\n";

    fn settings(text: &str) -> Settings {
        Settings::of(&Config::parse(text.as_bytes())).unwrap()
    }

    fn risky_since(first: &str, before: &str, after: &str) -> Vec<String> {
        let [first, before, after] = [first, before, after].map(settings);
        let can_write = |path: &Path| path.starts_with("/work");
        let change =
            Change { first: &first, before: &before, after: &after, can_write: &can_write };
        change.risks().keys().map(Key::to_string).collect()
    }

    fn risky(before: &str, after: &str) -> Vec<String> {
        risky_since(before, before, after)
    }

    #[test]
    fn everyday_additions_stand() {
        let base = format!("{ORIGIN}{MAIN}");
        for added in [
            "[user]\nsigningKey = A1\n[commit]\ngpgSign\n[push]\ndefault = current",
            "[alias]\nst = status -sb",
            "[remote \"up\"]\nurl = git@h.test:b\nfetch = +refs/*:refs/*",
            "[remote \"up\"]\nurl = /work/not-a-destination",
            "[remote \"up\"]\nurl = /srv/b\n[branch \"b\"]\nremote = up\nmerge = refs/heads/b",
            "[branch \"copy\"]\nremote = origin\npushRemote = origin",
            "[submodule \"m\"]\nurl = ../m\nupdate = rebase",
        ] {
            assert_eq!(risky(&base, &format!("{base}{added}")), [""; 0], "{added}");
        }
    }

    #[test]
    fn a_rename_and_a_removal_stand_whichever_of_their_steps_are_seen() {
        let moved = ORIGIN.replace("origin", "up");
        let rename = [
            format!("{ORIGIN}{MAIN}"),
            format!("{moved}{MAIN}"),
            format!("{moved}{}", MAIN.replacen("origin", "up", 1)),
            format!("{moved}{}", MAIN.replace("origin", "up")),
            format!("{moved}{}[remote \"origin\"]\nurl = h.test:b", MAIN.replace("origin", "up")),
        ];
        let removal = [format!("{ORIGIN}{MAIN}"), ORIGIN.into(), String::new()];
        for steps in [&rename[..], &removal] {
            for (index, before) in steps.iter().enumerate() {
                for after in &steps[index..] {
                    assert_eq!(risky(before, after), [""; 0], "{before} to {after}");
                }
            }
        }
    }

    #[test]
    fn what_runs_a_program_or_redirects_a_push_or_is_unknown_is_a_risk() {
        let base = format!("{ORIGIN}{MAIN}");
        let other = "[remote \"b\"]\nurl = https://h.test/b\n";
        for (added, key) in [
            ("[core]\nfsmonitor = x", "core.fsmonitor"),
            ("[core]\nworktree = /", "core.worktree"),
            ("[include]\npath = x", "include.path"),
            ("[alias]\nst = !x", "alias.st"),
            ("[alias]\nst = rebase -x y", "alias.st"),
            ("[filter \"f\"]\nclean = x", "filter.f.clean"),
            ("[invented]\nkey = 1", "invented.key"),
            ("[url \"x\"]\npushInsteadOf = h", "url.x.pushinsteadof"),
            ("[remote \"origin\"]\nurl = https://h.test/b", "remote.origin.url"),
            ("[remote \"origin\"]\nreceivepack = x", "remote.origin.receivepack"),
            ("[remote \"up\"]\nurl = ext::x", "remote.up.url"),
            ("[remote \"up\"]\nurl = helper://x", "remote.up.url"),
            ("[remote \"up\"]\nurl = file:///%77ork", "remote.up.url"),
            ("[branch \"b\"]\nremote = /work/b", "branch.b.remote"),
            ("[branch \"main\"]\nmergeoptions = -sx", "branch.main.mergeoptions"),
            ("[submodule \"m\"]\nupdate = !x", "submodule.m.update"),
            (&format!("{other}[remote]\npushDefault = b"), "remote.pushdefault"),
            (&format!("{other}[branch \"main\"]\nremote = b"), "branch.main.remote"),
            (&format!("{other}[branch \"main\"]\npushRemote = b"), "branch.main.pushremote"),
        ] {
            assert_eq!(risky(&base, &format!("{base}{added}")), [key], "{added}");
        }
        let without_pushurl = base.replace("pushurl = h.test:a\n", "");
        assert_eq!(risky(&base, &without_pushurl), ["remote.origin.pushurl"]);
    }

    #[test]
    fn a_path_that_a_command_can_write_does_not_become_where_a_push_goes() {
        let near = "[remote \"near\"]\nurl = /work/r\n";
        assert_eq!(risky("", near), ["remote.near.url"]);
        assert_eq!(risky("", &near.replace("/work", "/srv")), [""; 0]);
        let both = format!("{ORIGIN}{near}");
        let tracked = format!("{both}[branch \"b\"]\nremote = near");
        assert_eq!(risky(&both, &tracked), ["branch.b.remote"]);
        assert_eq!(risky_since(ORIGIN, &both, near), ["remote.near.url"]);
        assert_eq!(risky(&both, near), [""; 0], "the user's own was there at first");
    }

    #[test]
    fn only_an_address_that_is_new_and_gets_pushes_is_a_new_destination() {
        let first = settings(ORIGIN);
        let added = settings(&format!("{ORIGIN}[remote \"b\"]\nurl = h.test:b"));
        let only = settings("[remote \"b\"]\nurl = h.test:b");
        let count = |first, before, after| {
            Change { first, before, after, can_write: &|_| false }.new_destinations().len()
        };
        assert_eq!(count(&first, &first, &added), 0);
        assert_eq!(count(&first, &added, &only), 1);
        assert_eq!(count(&added, &added, &only), 0);
    }
}
