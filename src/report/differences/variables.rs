//! Variables that were dropped for looking secret, and that the command seems to want.

use std::ffi::OsStr;

use crate::output::terminal::escape;
use crate::policy::NetworkMode;
use crate::report::hints::Evidence;
use crate::secrets::is_secret_variable;

const PROXIES: &[&str] = &["http_proxy", "https_proxy", "all_proxy"];
/// To these, a name among the arguments is only text.
const TEXT_TOOLS: &[&str] = &["ag", "echo", "git", "grep", "printf", "rg", "sed"];

impl Evidence<'_> {
    /// For any backend, as each of them filters the variables.
    pub fn dropped_variables(&self) -> Option<String> {
        let outside = self.plan.options.variables.0.iter();
        let dropped = outside.filter(|(name, value)| {
            !self.variables.0.contains_key(*name) && is_secret_variable(name, value)
        });
        // A socket is out of reach whatever its variable says.
        let names =
            dropped.filter_map(|(name, _)| name.to_str()).filter(|name| *name != "SSH_AUTH_SOCK");
        let names: Vec<_> = names.filter(|name| self.wants(name)).collect();
        let flags: Vec<_> = names
            .iter()
            .map(|name| format!("-e {}", shlex::try_quote(name).unwrap_or_default()))
            .collect();
        let verbs = match names.len() {
            0 => return None,
            1 => "looks secret, so the command did not get it; pass it",
            _ => "look secret, so the command did not get them; pass them",
        };
        Some(escape(&format!("{} {verbs} with {}", names.join(" and "), flags.join(" "))).into())
    }

    pub(super) fn wants(&self, name: &str) -> bool {
        let is_online = self.plan.policy.network.mode.value == NetworkMode::Host;
        let is_text = self.runs_only(TEXT_TOOLS);
        let in_command = |word: &OsStr| {
            let text = word.to_string_lossy();
            mentions(&text, name).any(|(before, after)| {
                let is_expanded = before.ends_with('$') || before.ends_with("${");
                is_expanded || !(is_text || after.starts_with('='))
            }) && !mentions(&text, name)
                .any(|(before, after)| after.starts_with('=') && !before.ends_with(['$', '{']))
        };
        (is_online && PROXIES.contains(&&*name.to_lowercase()))
            || self.command.iter().any(|word| in_command(word))
            || self.scripts.iter().any(|lines| in_command(lines.as_ref()))
            || (!self.has_succeeded()
                && self.stderr.is_some_and(|text| mentions(text, name).next().is_some()))
    }
}

/// The text before and after each place where `name` is a whole word.
pub(super) fn mentions<'t>(
    text: &'t str,
    name: &'t str,
) -> impl Iterator<Item = (&'t str, &'t str)> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let places = text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
    places.filter(move |(before, after)| !before.ends_with(is_part) && !after.starts_with(is_part))
}
