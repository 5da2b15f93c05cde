//! `sbx profile validate` for an administrator's file, and for a profile that must keep to one.

use std::path::Path;

use super::{AdminRules, read_text};
use crate::output::diagnostic::{Diagnostic, Severity, Source};
use crate::policy::{Excess, Origin, PathSpec, Permitted, Policy, SecretSource, Sourced};
use crate::profile::chain::Chain;
use crate::profile::document::{self, Problem};

/// The rules in an administrator's file, or what is wrong with it.
pub fn validate(path: &Path) -> Result<AdminRules, Vec<Diagnostic>> {
    let label = path.display().to_string();
    let error = |rule, message| Diagnostic::new(&label, Severity::Error, rule, message);
    let text = read_text(path).map_err(|cause| vec![error("unreadable", format!("{cause:#}"))])?;
    let rules = AdminRules::parse(&text, &label)?;
    let mut found = Vec::new();
    for rule in &rules.restrictions.scan.rules {
        for failure in crate::scan::failing_profile_examples(&rule.value) {
            found.push(error("rule-example", format!("`{}` {failure}", rule.value.id)));
        }
    }
    if found.is_empty() { Ok(rules) } else { Err(found) }
}

/// An error for each thing that a run under `rules` would refuse in this profile.
pub fn validate_against(chain: &Chain, rules: &AdminRules) -> Vec<Diagnostic> {
    let mut policy = chain.merge();
    let mut excesses = rules.impose(&mut policy);
    excesses.extend(sockets_beyond(&policy, rules));
    excesses.extend(hidden_secrets(&policy, rules));
    excesses.iter().flat_map(|excess| report(excess, chain)).collect()
}

/// Where a path with a variable leads shows only on the machine that runs it.
fn sockets_beyond(policy: &Policy, rules: &AdminRules) -> Vec<Excess> {
    let ceiling = &rules.ceiling.value;
    let permits_none = ceiling.sockets.value == Permitted::default();
    let mut found = Vec::new();
    for grant in &policy.filesystem.sockets {
        let PathSpec::Template(path) = &grant.value.source else { continue };
        if permits_none || (path.starts_with('/') && !path.contains('$')) {
            found.extend(ceiling.check_socket(path.as_ref(), &grant.origin).err());
        }
    }
    found
}

/// Those whose spelling shows it. A run follows links and globs too.
fn hidden_secrets(policy: &Policy, rules: &AdminRules) -> Vec<Excess> {
    let mut found = Vec::new();
    for Sourced { value: secret, origin } in &policy.network.secrets {
        let SecretSource::File(file) = &secret.source else { continue };
        let file = file.to_string();
        let mut hidden = rules.restrictions.filesystem.hide.iter();
        if let Some(rule) = hidden.find(|it| Path::new(&file).starts_with(it.value.to_string())) {
            found.push(Excess::new(
                format!("{file} as a secret"),
                origin,
                "hides it",
                &rule.origin,
            ));
        }
    }
    found
}

fn report(Excess { asked, rule }: &Excess, chain: &Chain) -> Vec<Diagnostic> {
    let problem = |span, what: &str| {
        let message = format!("{what} is refused: {rule}");
        [Problem::new("above-ceiling", span, message)]
    };
    if let Origin::File { path, line } = &asked.origin
        && let Some(profile) = chain.profiles.iter().find(|profile| profile.label == *path)
    {
        let source = Source::new(path, &profile.text);
        let on_the_line = |span: &&document::Span| source.line_of(span.start) == *line;
        let spans = profile.layer.settings.iter().map(|(span, _)| span).filter(on_the_line);
        let whole = spans.cloned().reduce(|all, it| all.start.min(it.start)..all.end.max(it.end));
        return profile.report(&problem(&whole.unwrap_or_default(), &asked.value), Severity::Error);
    }
    let inherited = format!("{} ({})", asked.value, asked.origin);
    chain.top().report(&problem(&(0..0), &inherited), Severity::Error)
}
