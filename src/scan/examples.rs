//! Tries a rule on its own examples. Nothing is run.

use std::path::PathBuf;

use super::{Rule, Subject, scan};
use crate::host::{Dirs, Place};
use crate::policy::{Policy, Sourced};

/// The examples that `rule` gets wrong, each with what is wrong.
pub fn failing_examples(rule: &Rule) -> Vec<String> {
    let (home, cwd) = (PathBuf::from("/home/example"), PathBuf::from("/home/example/code/app"));
    let dirs = Dirs { home: Some(home), ..Dirs::default() };
    let place = Place { workspace: Some(cwd.clone()), cwd, dirs, onto: None };
    let mut policy = Policy::default();
    if rule.enforces_commands() {
        policy.commands.deny.push(Sourced::new("git push".into(), Default::default()));
    }
    let finds = |example: &str| {
        let subject = match rule.id.starts_with("sql-") {
            true => Subject::Sql(example.into()),
            false => Subject::Shell(example.into()),
        };
        scan(&subject, &policy, &place, &place.files())
            .is_ok_and(|scan| scan.hits.iter().any(|hit| hit.rule.id == rule.id))
    };
    let missed = rule.matches.iter().filter(|example| !finds(example));
    let mistaken = rule.passes.iter().filter(|example| finds(example));
    let missed = missed.map(|example| format!("misses: {example}"));
    missed.chain(mistaken.map(|example| format!("wrongly finds: {example}"))).collect()
}
