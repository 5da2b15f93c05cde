//! Every problem of a profile, the same on every machine.

use std::path::Path;

use super::admin::{self, AdminRules};
use super::chain::{Chain, Purpose};
use super::document::Problem;
use super::keys::Setting;
use super::lint;
use super::resolve::unenforceable_host_rule;
use crate::host::Place;
use crate::output::diagnostic::{Diagnostic, Severity};

/// The errors of `file` and of what it extends, and the lints of `file` itself. Under the rules
/// of `against`, what they refuse is an error too.
pub fn validate(file: &Path, against: Option<&AdminRules>, place: &Place) -> Vec<Diagnostic> {
    let chain = match Chain::load(file.as_ref(), Purpose::Validation, place) {
        Ok(chain) => chain,
        Err(error) => {
            let (file, message) = (file.display().to_string(), format!("{error:#}"));
            return vec![Diagnostic::new(&file, Severity::Error, "unreadable", message)];
        }
    };
    let (top, policy) = (chain.top(), chain.merge());
    let mut found = chain.errors();
    found.extend(against.iter().flat_map(|rules| admin::validate_against(&chain, rules)));
    if let Some(message) = unenforceable_host_rule(&policy) {
        let mut own = top.layer.settings.iter();
        let cause = own.rfind(|(_, setting)| {
            matches!(setting, Setting::Mode(_) | Setting::AllowHost(_) | Setting::DenyHost(_))
        });
        let problem = Problem::new("unenforceable", cause.map_or(&(0..0), |one| &one.0), message);
        found.extend(top.report(&[problem], Severity::Error));
    }
    for (span, setting) in &top.layer.settings {
        if let Setting::Rule(rule) = setting {
            let failures = crate::scan::failing_profile_examples(rule).into_iter();
            let problem =
                |failure| Problem::new("rule-example", span, format!("`{}` {failure}", rule.id));
            found.extend(top.report(&failures.map(problem).collect::<Vec<_>>(), Severity::Error));
        }
    }
    let mut lints = lint::lint(&chain, &policy);
    lints.retain(|lint| top.layer.problems.iter().all(|error| error.span != lint.span));
    found.extend(top.report(&lints, Severity::Warning));
    found.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
    found
}
