//! What git would have done to a commit outside: signed it, or run a hook.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::history::{History, local_config};
use crate::git::config::Config;
use crate::report::denial::Denial;
use crate::report::hints::{Evidence, Hint};

const COMMIT_HOOKS: &[&str] = &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const TAG_LISTING: &[&str] =
    &["-l", "--list", "-d", "--delete", "-v", "--contains", "--points-at", "--no-sign"];

impl Evidence<'_> {
    pub(super) fn about_commits(&self, history: &History) -> Vec<Hint> {
        let settings = &self.plan.git_settings;
        let has_word = |words: &[&str]| self.words().any(|word| words.contains(&word));
        let called_without = |name: &str, options: &[&str]| {
            let mut calls = self.calls.iter().filter(|call| call.git_subcommand() == Some(name));
            calls.any(|call| !call.words().any(|word| options.contains(&word)))
        };
        // In a repository other than the workspace's, only the command tells.
        let did = |name: &str| {
            self.has_succeeded() && called_without(name, &["--dry-run", "--help", "-h"])
        };
        let has_committed =
            did("commit") || history.actions.iter().any(|action| makes_a_commit(action));
        let only_lists_tags =
            self.git_subcommands().contains(&"tag") && !called_without("tag", TAG_LISTING);
        let has_tagged = history.has_new_tag && !only_lists_tags;
        let has_pushed = did("push");
        if !(has_committed || has_tagged || has_pushed) {
            return Vec::new();
        }
        let local = local_config(self.plan);
        let is_asked_for = |section: &str| {
            let is_on_the_line =
                |word: &str| word.to_lowercase().starts_with(&format!("{section}.gpgsign="));
            local.values(section, "gpgsign").next().is_none() && !self.words().any(is_on_the_line)
        };
        let mut lines = Vec::<String>::new();
        if has_committed
            && settings.signs_commits
            && is_asked_for("commit")
            && !has_word(&["--no-gpg-sign"])
        {
            lines.push(
                "the commit is not signed, despite commit.gpgsign: your keys are out of the \
                 sandbox's reach; `git commit --amend --no-edit -S` outside it signs the last one"
                    .into(),
            );
        }
        if has_tagged && settings.signs_tags && is_asked_for("tag") {
            lines.push(
                "the tag is not signed, despite tag.gpgsign: your keys are out of the sandbox's \
                 reach; make it again outside, with `git tag -f -s`"
                    .into(),
            );
        }
        let hooks =
            COMMIT_HOOKS.iter().filter(|_| has_committed).chain(has_pushed.then_some(&"pre-push"));
        let mut hints: Vec<_> = lines.into_iter().map(Hint::from).collect();
        if !has_word(&["--no-verify"]) {
            hints.extend(hooks.filter_map(|name| self.skipped_hook(name, &local)).take(1));
        }
        hints
    }

    fn skipped_hook(&self, name: &str, local: &Config) -> Option<Hint> {
        let (plan, settings) = (self.plan, &self.plan.git_settings);
        let own =
            local.values("core", "hookspath").last().map(|text| match text.strip_prefix(b"~/") {
                Some(rest) => plan.home.join(OsStr::from_bytes(rest)),
                None => PathBuf::from(OsStr::from_bytes(text)),
            });
        let usual = || Some(plan.repository.as_ref()?.common.join("hooks"));
        let folder = plan.place.base().join(own.or(settings.hooks.clone()).or_else(usual)?);
        let hook = folder.join(name);
        rustix::fs::access(&hook, rustix::fs::Access::EXEC_OK).ok()?;
        let denial = Denial::of(plan, &folder, false).or_else(|| Denial::of(plan, &hook, false))?;
        let line = format!(
            "git skipped the hook {}, which the sandbox hides; {}",
            hook.display(),
            denial.cure(plan)
        );
        Some(Hint::curing(&denial, line))
    }
}

fn makes_a_commit(action: &str) -> bool {
    let step = action.rsplit_once(" (").map(|(_, step)| step);
    match action.split(' ').next() {
        Some("commit" | "cherry-pick" | "revert" | "am") => true,
        Some("merge" | "pull" | "rebase") => {
            !matches!(step, Some("start)" | "finish)" | "abort)" | "reset)"))
        }
        _ => false,
    }
}
