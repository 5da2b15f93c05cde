//! Which of this machine's variables travel with a policy.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::policy::glob::{has_wildcard, wildcards_match};
use crate::policy::{Env, Origin, Sourced};
use crate::secrets::is_secret_variable;

/// These describe a machine or a login, so the target's own are the ones that are meant.
const OF_THE_MACHINE: &[&str] =
    &["HOME", "HOSTNAME", "LOGNAME", "PATH", "PWD", "SHELL", "SSH_AUTH_SOCK", "TMPDIR", "USER"];

/// Sets each of `variables` that the user's `pass` rules choose. The rules stay, and apply to the
/// target's variables as well.
pub fn carry(env: &mut Env, variables: &[(OsString, OsString)]) {
    let mut carried = Vec::new();
    for rule in env.pass.iter().filter(|rule| !matches!(rule.origin, Origin::BuiltIn { .. })) {
        let is_chosen = |name: &OsStr, value: &OsStr| {
            if !has_wildcard(&rule.value) {
                return *name == *rule.value;
            }
            wildcards_match(&rule.value, &name.to_string_lossy())
                && !is_secret_variable(name, value)
                && !Path::new(value).is_absolute()
        };
        let chosen = variables.iter().filter(|(name, value)| {
            is_chosen(name, value) && !OF_THE_MACHINE.iter().any(|own| name == own)
        });
        carried.extend(chosen.map(|variable| Sourced::new(variable.clone(), rule.origin.clone())));
    }
    // In front, since a later entry wins, and in one order, since the scan id covers them.
    carried.sort_by(|one, other| one.value.cmp(&other.value));
    env.set.splice(..0, carried);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carried(rule: &str, origin: Origin) -> Vec<OsString> {
        let variables =
            [("APP_MODE", "test"), ("APP_TOKEN", "abc"), ("APP_DIR", "/a"), ("PATH", "b")];
        let mut env = Env { pass: vec![Sourced::new(rule.into(), origin)], ..Env::default() };
        carry(&mut env, &variables.map(|(name, value)| (name.into(), value.into())));
        env.set.into_iter().map(|setting| setting.value.0).collect()
    }

    #[test]
    fn a_name_carries_even_a_secret_and_a_pattern_no_secret_or_path() {
        let flag = || Origin::Flag("--env".into());
        assert_eq!(carried("APP_TOKEN", flag()), ["APP_TOKEN"]);
        assert_eq!(carried("*", flag()), ["APP_MODE"]);
        assert!(carried("PATH", flag()).is_empty());
        assert!(carried("APP_*", Origin::BuiltIn { name: "rust".into(), line: 1 }).is_empty());
    }
}
