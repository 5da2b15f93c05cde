//! Verdicts and their findings, for people.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::Write;

use owo_colors::Style;

use crate::output::diagnostic::{self, Diagnostic, Severity};
use crate::output::terminal::{Painter, escape};
use crate::policy::Tier;
use crate::scan::{Finding, Hit};
use crate::secrets::redact;
use crate::verdict::{Decision, Judged};

/// A refusal or a prompt shows the gravest, so that its last line stays on the screen.
const MOST_SHOWN: usize = 10;

pub const WAY_BACK: &str = "`sbx rewind` can take back what this does to the workspace, except to \
    ignored folders and large ignored files";

/// The findings that `is_shown` picks by their index, each under its source text.
pub fn diagnostics(judged: &Judged, is_shown: impl Fn(usize) -> bool) -> Vec<Diagnostic> {
    let index = |source: &'_ crate::scan::Source| source.file.clone().unwrap_or("command".into());
    let names: Vec<String> = judged.sources.iter().map(index).collect();
    let sources = names.iter().zip(&judged.sources);
    let sources: Vec<_> =
        sources.map(|(name, source)| diagnostic::Source::new(name, &source.text)).collect();
    let diagnostic = |(finding, hit): (&Finding, &Hit)| {
        let severity = if finding.asks() { Severity::Error } else { Severity::Warning };
        let contained = if finding.contained { ", contained by the sandbox" } else { "" };
        let message = format!("{}{contained}: {}", finding.tier, finding.message);
        let mut diagnostic = Diagnostic::new(&names[hit.source], severity, &finding.rule, message);
        // A file that does not parse may be no script, but data that the sandbox would hide.
        if finding.rule == "unparsed" && judged.sources[hit.source].is_run() {
            (diagnostic.line, diagnostic.column) = (finding.line, finding.column);
            diagnostic.message += &format!(" (line {})", finding.line);
        } else {
            diagnostic = diagnostic.at(&sources[hit.source], hit.span.clone());
            diagnostic.line = finding.line; // The outline of a dump has fewer lines than its file.
        }
        diagnostic.help(hit.rule.safer.to_owned())
    };
    let all = judged.verdict.findings.iter().zip(&judged.hits).enumerate();
    all.filter(|(index, _)| is_shown(*index)).map(|(_, pair)| diagnostic(pair)).collect()
}

/// The indexes of the findings that led to an `ask` or a `block`, and a line about any more.
fn most_grave(judged: &Judged) -> (Vec<usize>, String) {
    let findings = &judged.verdict.findings;
    let mut shown: Vec<usize> =
        (0..findings.len()).filter(|index| findings[*index].asks()).collect();
    shown.sort_by_key(|index| Reverse(findings[*index].tier));
    let more = match shown.split_off(MOST_SHOWN.min(shown.len())).len() {
        0 => String::new(),
        hidden => format!("and {hidden} more; --dry-run lists them all\n"),
    };
    shown.sort_unstable();
    (shown, more)
}

fn gravest(judged: &Judged, painter: Painter) -> String {
    let (shown, more) = most_grave(judged);
    let mut text = String::new();
    for diagnostic in diagnostics(judged, |index| shown.contains(&index)) {
        let _ = writeln!(text, "{}", diagnostic.render(painter));
    }
    text + &more
}

/// The same findings for a refusal: a line each, without secrets.
pub fn brief(judged: &Judged) -> String {
    let (shown, more) = most_grave(judged);
    let mut text = String::new();
    for (index, diagnostic) in shown.iter().zip(diagnostics(judged, |it| shown.contains(&it))) {
        let (finding, hit) = (&judged.verdict.findings[*index], &judged.hits[*index]);
        if let Some(file) = &finding.file {
            let _ = write!(text, "{}:{}: ", escape(&redact(file)), finding.line);
        }
        if let Some(marked) = diagnostic.marked().filter(|marked| !marked.is_empty()) {
            let _ = write!(text, "`{}`: ", redact(marked));
        }
        // A rule's own words, such as "reads credentials: ", would pass for the name of a secret.
        let (own, rest) = match finding.message.strip_prefix(hit.rule.reason) {
            Some(rest) => (hit.rule.reason, rest),
            None => ("", finding.message.as_str()),
        };
        // Most rules add only the program's name, which the quote has.
        let program = diagnostic.marked().and_then(|marked| marked.split(' ').next());
        let rest = if program.is_some() && rest.strip_prefix(": ") == program { "" } else { rest };
        let _ = writeln!(text, "{own}{}; {}", escape(&redact(rest)), hit.rule.safer);
    }
    text + &more
}

/// Plain and without secrets, since it may end up in a log or with an agent.
pub fn render(judged: &Judged) -> String {
    let text = gravest(judged, Painter { enabled: false });
    // A rule's own words, such as "reads credentials: ", would pass for the name of a secret.
    let own_words = |(finding, hit): (&Finding, &Hit)| {
        format!("error[{}]: {}: {}", finding.rule, finding.tier, hit.rule.reason)
    };
    let findings = judged.verdict.findings.iter().zip(&judged.hits);
    let own: BTreeSet<_> = findings.map(own_words).collect();
    let (mut clean, mut rest) = (String::new(), &text[..]);
    while let Some((at, words)) = own.iter().filter_map(|one| Some((rest.find(one)?, one))).min() {
        clean.extend([&redact(&rest[..at])[..], words]);
        rest = &rest[at + words.len()..];
    }
    clean + &redact(rest)
}

pub fn question(judged: &Judged) -> String {
    let findings = gravest(judged, Painter::for_stream(&std::io::stderr()));
    let sandboxed =
        if judged.verdict.backend == "direct" { "with no sandbox" } else { "in the same sandbox" };
    let way_back = if judged.can_be_rewound { format!("sbx: {WAY_BACK}\n") } else { String::new() };
    format!("{findings}{way_back}sbx: run it anyway, {sandboxed}? [y/N] ")
}

/// The last line of `check`: the tier, the decision and what follows from it.
pub fn summary(judged: &Judged, painter: Painter) -> String {
    let verdict = &judged.verdict;
    let (style, decision) = match verdict.decision {
        Decision::Allow => (Style::new().green(), format!("allow, on {}", verdict.backend)),
        Decision::Ask => {
            (Style::new().yellow(), format!("ask; --approve {} passes it", verdict.scan_id))
        }
        Decision::Block => {
            let cause = judged.blocked_by.as_ref().map(|cause| format!(", because {cause}"));
            (Style::new().red(), format!("block{}", cause.unwrap_or_default()))
        }
    };
    format!("{}: {decision}", painter.paint(verdict.tier, style.bold()))
}

/// The tier and the rules that led to an `ask` or a `block`, on one line.
pub fn cause(judged: &Judged) -> String {
    judged.blocked_by.clone().unwrap_or_else(|| {
        format!("{} ({})", judged.verdict.tier, deciding_rules(judged).join(", "))
    })
}

pub fn cure_for_block(judged: &Judged) -> String {
    let critical = judged.hits.iter().filter(|hit| hit.rule.tier == Tier::Critical);
    let mut causes = critical.map(|hit| &hit.message).chain(&judged.blocked_by);
    let cure = if causes.any(|cause| cause.contains(crate::profile::admin::PATH)) {
        "only an administrator can allow it"
    } else if judged.blocked_by.is_some() {
        "change [routing], or choose another profile"
    } else if judged
        .hits
        .iter()
        .any(|hit| hit.rule.enforces_commands() && hit.rule.tier == Tier::Critical)
    {
        "change [commands], or choose another profile"
    } else {
        "if this is a false alarm, list it under [scan] allow in the profile"
    };
    format!("no approval lifts a block; {cure}")
}

fn deciding_rules(judged: &Judged) -> Vec<&str> {
    let verdict = &judged.verdict;
    let deciding =
        verdict.findings.iter().filter(|finding| finding.tier == verdict.tier && finding.asks());
    let mut rules: Vec<&str> = deciding.map(|finding| finding.rule.as_str()).collect();
    rules.sort_unstable();
    rules.dedup();
    rules
}
