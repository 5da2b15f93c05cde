//! The rules of the workspace's profile and of the personal file that hold under every profile.

use super::builtin::default_policy;
use crate::policy::{Policy, Sourced};

/// A file whose restrictions `--profile default` has left out.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    /// Such as "the workspace's profile".
    pub whose: &'static str,
    /// `None` if it cannot be read.
    pub keys: Option<Vec<&'static str>>,
}

/// Adds those of `from` that `policy` lacks, and returns their keys.
pub fn add(policy: &mut Policy, from: &Policy) -> Vec<&'static str> {
    let grown = [
        ("filesystem.hide", extend(&mut policy.filesystem.hide, &from.filesystem.hide)),
        ("network.deny", extend(&mut policy.network.deny, &from.network.deny)),
        ("commands.deny", extend(&mut policy.commands.deny, &from.commands.deny)),
        ("scan.rules", extend(&mut policy.scan.rules, &from.scan.rules)),
    ];
    grown.into_iter().filter(|(_, has_grown)| *has_grown).map(|(key, _)| key).collect()
}

/// The default profile, with the restrictions of `policy` and nothing else of it.
pub fn alone(policy: &Policy) -> Policy {
    let mut alone = default_policy();
    add(&mut alone, policy);
    alone
}

/// Puts `rules` before the rest, in place of any that say the same, so that a refusal names them.
pub fn add_first<T: Clone + PartialEq>(list: &mut Vec<Sourced<T>>, rules: &[Sourced<T>]) {
    list.retain(|old| rules.iter().all(|rule| rule.value != old.value));
    list.splice(..0, rules.iter().cloned());
}

fn extend<T: Clone + PartialEq>(list: &mut Vec<Sourced<T>>, more: &[Sourced<T>]) -> bool {
    let before = list.len();
    for rule in more {
        if !list[..before].iter().any(|old| old.value == rule.value) {
            list.push(rule.clone());
        }
    }
    list.len() > before
}
