//! Verdicts and their findings, for people.

use crate::policy::Tier;
use crate::report::terminal::escape;
use crate::service::check::Judged;

/// The findings, each with its place.
pub fn render(judged: &Judged) -> String {
    let findings = judged.verdict.findings.iter();
    findings.map(|f| format!("{}[{}]: {}\n", f.tier, f.rule, escape(&f.message))).collect()
}

pub fn question(judged: &Judged) -> String {
    format!("{}sbx: run it anyway, in the same sandbox? [y/N] ", render(judged))
}

/// The tier and the rules that led to an `ask` or a `block`, on one line.
pub fn cause(judged: &Judged) -> String {
    judged.blocked_by.clone().unwrap_or_else(|| {
        format!("{} ({})", judged.verdict.tier, deciding_rules(judged).join(", "))
    })
}

pub fn cure_for_block(judged: &Judged) -> String {
    let rules = deciding_rules(judged);
    if judged.blocked_by.is_some() {
        "no approval lifts a block; change [routing], or choose another profile".into()
    } else if rules.iter().any(|rule| rule.starts_with("command-")) {
        "no approval lifts a block; change [commands], or choose another profile".into()
    } else {
        "no approval lifts a block; if it is a false alarm, list the command under [scan] allow \
         or the rule under [scan] ignore in the profile"
            .into()
    }
}

fn deciding_rules(judged: &Judged) -> Vec<&str> {
    let verdict = &judged.verdict;
    let deciding = (verdict.findings.iter())
        .filter(|finding| finding.tier == verdict.tier.max(Tier::High) && !finding.contained);
    let mut rules: Vec<&str> = deciding.map(|finding| finding.rule.as_str()).collect();
    rules.sort_unstable();
    rules.dedup();
    rules
}
