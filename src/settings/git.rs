//! What becomes of each entry of git's config, which `crate::git::config` parses.

use super::filter::Judged;
use super::rules::{Table, is_among};
use super::tools::GIT;
use super::{Context, Reason, Rule, address, command};
use crate::git::config::{Entry, Section};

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
    /// Likewise.
    pub subsection: Option<Vec<u8>>,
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
        _ if breaks_fetch(section, entry) => Judged::Out(Reason::Unusable),
        // Without the rewrite, git would ask the public host in place of the user's mirror.
        Judged::Kept if safe_middle != middle && section.name == "url" => {
            Judged::Changed(text.to_string(), Reason::LoginInAddress)
        }
        _ if safe_middle != middle => Judged::Out(Reason::Login),
        Judged::Out(reason) => Judged::Out(reason),
        _ if context.only_switches && !is_among(GIT.safety, &key) => Judged::Out(Reason::Profile),
        other => other,
    };
    let (value, lacks) = match judged {
        Judged::Kept => (Some(entry.value.clone()), None),
        Judged::Changed(text, reason) => (Some(Some(text.into())), Some(reason)),
        Judged::Out(reason) => (None, Some(reason)),
    };
    let subsection = match safe_middle.strip_suffix('.') {
        Some(safe) if safe_middle != middle => Some(safe.into()),
        _ => section.subsection.clone(),
    };
    Decision { key, subsection, rule, value, lacks }
}

pub fn names_a_file(key: &str) -> bool {
    FILES.contains(&key)
}

/// What a key gets in place of a value that came in a variable which was dropped.
pub(super) fn stand_in(key: &str) -> Option<String> {
    let is_check = Table::new(GIT.rows).rule(key) == Some(Rule::Check);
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
