//! git's table. Its files are read by `crate::git::config`, and the planner follows their includes.

use super::filter::Judged;
use super::rules::Rule::{Alias, Authority, Check, Command, Login, Plain, Proxy, Unusable};
use super::rules::{Rows, Table, is_among};
use super::{Context, Reason, Rule, Tool, address, command};
use crate::git::config::{Entry, Section};

pub const GIT: Tool = Tool {
    name: "git",
    programs: &["git"],
    files: &[],
    variable_prefix: None,
    downloads: false,
    // Who commits, what is committed, and what checks it on the way.
    safety: "user.name user.email user.useconfigonly author.* committer.* init.defaultbranch core.autocrlf \
        core.eol core.hookspath core.attributesfile pull.rebase safe.* filter.* hook.* *.fsckobjects http.*sslcainfo http.*sslcapath",
    rows: ROWS,
};

pub(super) const ROWS: Rows = &[
    (Alias, "alias.*"),
    (Check, "filter.*.clean filter.*.smudge filter.*.process hook.*.command"),
    (
        Login,
        "credential.* http.*extraheader http.*cookiefile http.*sslcert http.*sslkey sendemail.* imap.* \
         core.askpass",
    ),
    // The keys that git would sign with are out of reach, and so is the daemon that watches files.
    (
        Unusable,
        "*.gpgsign tag.forcesignannotated gpg.* user.signingkey core.fsmonitor core.sshcommand",
    ),
    (Proxy, "http.proxy http.*.proxy"),
    (Authority, "http.*sslcainfo http.*sslcapath"),
    (
        Command,
        "core.editor core.pager sequence.editor pager.* interactive.difffilter diff.external diff.*.command \
         diff.*.textconv difftool.*.cmd mergetool.*.cmd merge.*.driver tar.*.command trailer.*.cmd \
         trailer.*.command delta.pager",
    ),
    (
        Plain,
        "user.name user.email author.* committer.* add.* advice.* am.* apply.* attr.tree blame.* branch.* \
         checkout.* clone.* color.* column.* commit.cleanup commit.template completion.* core.abbrev \
         core.attributesfile core.autocrlf core.bigfilethreshold core.checkstat core.comment* core.eol \
         core.excludesfile core.fsync* core.hookspath core.logallrefupdates core.*limit core.packedgit* \
         core.safecrlf core.sharedrepository core.untrackedcache core.whitespace delta.* diff.algorithm \
         diff.*.algorithm diff.colormoved* diff.dirstat diff.*funcname diff.guitool diff.ignoresubmodules \
         diff.orderfile diff.*prefix diff.renames diff.submodule diff.tool diff.*wordregex \
         diff.wserrorhighlight difftool.*.path fetch.fsck.* fetch.negotiationalgorithm fetch.output \
         fetch.recursesubmodules format.* fsck.* gc.*expire* gc.*threshold grep.* help.autocorrect help.format \
         hook.*.event http.*postbuffer http.*version i18n.* index.* init.* lfs.fetch* log.* mailinfo.* mailmap.* \
         merge.conflictstyle merge.directoryrenames merge.ff merge.guitool merge.*.name merge.*.recursive \
         merge.suppressdest merge.tool mergetool.*.layout mergetool.*.path notes.* pack.* pretty.* \
         protocol.*allow pull.* push.default push.recursesubmodules rebase.* remote.pushdefault remote.*.tagopt \
         safe.* status.* submodule.* tag.sort tar.umask trailer.* transfer.credentialsinurl transfer.hiderefs \
         url.*.insteadof url.*.pushinsteadof versionsort.*",
    ),
];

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

/// The hooks by which git can be made to refuse something.
pub const REFUSING_HOOKS: &[&str] = &[
    "applypatch-msg",
    "commit-msg",
    "pre-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
];

/// What stands for each of those when the user's folder of hooks is not shown.
pub fn failing_hook(folder: &str) -> String {
    let folder = shlex::try_quote(folder).unwrap_or_default();
    let line = format!(
        "sbx: this profile leaves out your git hooks; run this outside, or allow them with --read {folder}"
    );
    format!("#!/bin/sh\necho {} >&2\nexit 1\n", shlex::try_quote(&line).unwrap_or_default())
}

/// What the copy has of one entry.
pub struct Decision {
    /// The entry's key, without any login in it.
    pub key: String,
    pub rule: Option<Rule>,
    /// `None` if it is left out. The inner value is `None` for a key that stands alone.
    pub value: Option<Option<Vec<u8>>>,
    pub lacks: Option<Reason>,
}

pub fn decide(table: &Table, section: &Section, entry: &Entry, context: Context) -> Decision {
    let subsection = section.subsection.as_deref().map(String::from_utf8_lossy);
    let middle = subsection.map(|middle| format!("{middle}.")).unwrap_or_default();
    let safe_middle = address::without_logins(&middle, &|_| false);
    let key = format!("{}.{safe_middle}{}", section.name, entry.name);
    let rule = table.rule(&key);
    let text = entry.value.as_deref().map_or("true".into(), String::from_utf8_lossy);
    let judged = match context.judge(GIT.name, rule, &key, &text) {
        _ if safe_middle != middle => Judged::Out(Reason::Login),
        _ if breaks_fetch(section, entry) => Judged::Out(Reason::Unusable),
        Judged::Out(reason) => Judged::Out(reason),
        _ if context.only_switches && !is_among(GIT.safety, &key) => Judged::Out(Reason::Profile),
        other => other,
    };
    let (value, lacks) = match judged {
        Judged::Kept => (Some(entry.value.clone()), None),
        Judged::Changed(text, reason) => (Some(Some(text.into())), Some(reason)),
        Judged::Out(reason) => (None, Some(reason)),
    };
    Decision { key, rule, value, lacks }
}

pub fn names_a_file(key: &str) -> bool {
    FILES.contains(&key)
}

/// What a key gets in place of a value that came in a variable which was dropped.
pub(super) fn stand_in(key: &str) -> Option<String> {
    let is_check = Table::new(ROWS).rule(key) == Some(Check);
    is_check.then(|| command::failing_command(GIT.name, key))
}

/// There is no ssh key inside, so a fetch that works by https must not be turned into one by ssh.
fn breaks_fetch(section: &Section, entry: &Entry) -> bool {
    let base = section.subsection.as_deref().unwrap_or_default();
    let is_ssh = !["http", "file:", "git:", "/"].iter().any(|one| base.starts_with(one.as_bytes()));
    section.name == "url"
        && entry.name == "insteadof"
        && is_ssh
        && entry.text().starts_with(b"http")
}
