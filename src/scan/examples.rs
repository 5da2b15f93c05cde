//! Tries a rule on its own examples. Nothing is run.

use std::path::PathBuf;

use super::files::NoFiles;
use super::{Rule, Subject, scan};
use crate::host::{Dirs, Place};
use crate::policy::{Policy, ScanRule, Sourced};

/// The examples that `rule` gets wrong, each with what is wrong.
pub fn failing_examples(rule: &Rule) -> Vec<String> {
    let mut policy = Policy::default();
    if rule.enforces_commands() {
        policy.commands.deny.push(Sourced::new("git push".into(), Default::default()));
    }
    let subject = |example: &str| match rule.id.split('-').next() {
        Some("sql") => Subject::Sql(example.into()),
        Some("workflow") => Subject::Workflow(example.into()),
        _ => Subject::Shell(example.into()),
    };
    failures(rule.id, [rule.matches, rule.passes], &policy, subject)
}

pub fn failing_profile_examples(rule: &ScanRule) -> Vec<String> {
    let mut policy = Policy::default();
    policy.scan.rules.push(Sourced::new(rule.clone(), Default::default()));
    failures(&rule.id, [&rule.matches, &rule.passes], &policy, |text| Subject::Shell(text.into()))
}

fn failures<T: AsRef<str>>(
    id: &str,
    [matches, passes]: [&[T]; 2],
    policy: &Policy,
    subject: impl Fn(&str) -> Subject,
) -> Vec<String> {
    let (home, cwd) = (PathBuf::from("/home/example"), PathBuf::from("/home/example/code/app"));
    let dirs = Dirs { home: Some(home), ..Dirs::default() };
    let place =
        Place { workspace: Some(cwd.clone()), cwd, dirs, onto: None, caller: Default::default() };
    let finds = |example: &&str| {
        scan(&subject(example), policy, &place, &NoFiles)
            .is_ok_and(|scan| scan.hits.iter().any(|hit| hit.id() == id))
    };
    let missed = matches.iter().map(T::as_ref).filter(|example| !finds(example));
    let mistaken = passes.iter().map(T::as_ref).filter(finds);
    let missed = missed.map(|example| format!("misses: {example}"));
    missed.chain(mistaken.map(|example| format!("wrongly finds: {example}"))).collect()
}
