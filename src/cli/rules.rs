//! `sbx rules`.

use std::ffi::OsString;
use std::io::Write;

use anyhow::{Result, bail};

use super::options::PolicyOptions;
use crate::host::Place;
use crate::output::terminal::{escape, say};
use crate::policy::{ScanRule, Tier};
use crate::scan::{self, Rule};

const EXAMPLES: &str = "\
Examples:
  sbx rules
  sbx rules git-reset-hard
  sbx rules --self-test";

const PAGE_START: &str = "\
# Rules

What the [sanitizer](sanitizer.md) looks for. `sbx rules --markdown` writes this page, and
`sbx rules --self-test` scans every example on it. The examples assume a workspace inside the home
folder, and those of the two `command-` rules assume `deny = [\"git push\"]`.
";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show this rule in full, with its examples
    id: Option<String>,
    /// List this profile's own rules too [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", value_hint = clap::ValueHint::FilePath)]
    profile: Option<OsString>,
    /// Print each rule as a line of JSON
    #[arg(long, group = "output")]
    json: bool,
    /// Print the manual's page of rules
    #[arg(long, group = "output", hide = true)]
    markdown: bool,
    /// Scan each rule's examples, and say which fail; nothing is run
    #[arg(long, group = "output")]
    self_test: bool,
}

/// A rule of either kind, as it is shown.
#[derive(serde::Serialize)]
struct Listed<'a> {
    id: &'a str,
    tier: Tier,
    reason: String,
    safer: &'a str,
    matches: Vec<&'a str>,
    passes: Vec<&'a str>,
    #[serde(skip)]
    failures: Box<dyn Fn() -> Vec<String> + 'a>,
}

impl<'a> Listed<'a> {
    fn built_in(rule: &'static Rule) -> Self {
        let Rule { id, tier, reason, safer, matches, passes } = *rule;
        let (reason, matches, passes) = (reason.into(), matches.into(), passes.into());
        let failures = Box::new(|| scan::failing_examples(rule));
        Self { id, tier, reason, safer, matches, passes, failures }
    }

    fn of_profile(rule: &'a ScanRule) -> Self {
        let [matches, passes] =
            [&rule.matches, &rule.passes].map(|list| list.iter().map(String::as_str).collect());
        let (reason, safer) = (scan::message_of(rule), scan::rule_for_tier(rule.tier).safer);
        let failures = Box::new(|| scan::failing_profile_examples(rule));
        Self { id: &rule.id, tier: rule.tier, reason, safer, matches, passes, failures }
    }
}

/// A profile that nobody named is no reason to withhold the built-in rules.
fn profile_rules(args: &Args) -> Result<Vec<ScanRule>> {
    let options = PolicyOptions { profile: args.profile.clone(), ..PolicyOptions::default() };
    match Place::find(None).and_then(|place| options.resolve(&place)) {
        Ok(resolved) => Ok(resolved.policy.scan.rules.into_iter().map(|rule| rule.value).collect()),
        Err(error) if args.profile.is_some() => Err(error),
        Err(error) => {
            say(format_args!("warning: the profile's own rules are left out: {error:#}"));
            Ok(Vec::new())
        }
    }
}

pub fn main(args: Args) -> Result<u8> {
    let own = if args.markdown { Vec::new() } else { profile_rules(&args)? };
    let all = scan::rules().map(Listed::built_in).chain(own.iter().map(Listed::of_profile));
    let rules = match &args.id {
        Some(id) => find(all.collect(), id)?,
        None => all.collect(),
    };
    let out = &mut std::io::stdout().lock();
    if args.self_test {
        return self_test(&rules, out);
    }
    if args.markdown {
        write!(out, "{PAGE_START}")?;
    }
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default();
    for rule in &rules {
        let Listed { id, tier, reason, safer, .. } = rule;
        if args.json {
            writeln!(out, "{}", serde_json::to_string(rule)?)?;
        } else if args.markdown {
            writeln!(out, "\n## {id}\n\n{tier}: {reason}. Instead, {safer}.\n\n```text")?;
            examples(rule, out)?;
            writeln!(out, "```")?;
        } else if args.id.is_some() {
            writeln!(out, "{id} ({tier}): {reason}.\nInstead, {safer}.\n")?;
            examples(rule, out)?;
        } else {
            writeln!(out, "{id:width$}  {tier:8}  {reason}")?;
        }
    }
    Ok(0)
}

fn find<'a>(mut rules: Vec<Listed<'a>>, id: &str) -> Result<Vec<Listed<'a>>> {
    let likeness = |known: &&str| (strsim::jaro_winkler(known, id) * 1000.0) as u32;
    let nearest = rules.iter().map(|rule| rule.id).max_by_key(likeness).unwrap_or_default();
    rules.retain(|rule| rule.id.eq_ignore_ascii_case(id));
    if !rules.is_empty() {
        return Ok(rules);
    }
    bail!("there is no rule `{id}`; the nearest is `{nearest}`, and `sbx rules` lists them all")
}

fn examples(rule: &Listed, out: &mut impl Write) -> std::io::Result<()> {
    for (label, examples) in [("finds ", &rule.matches), ("passes", &rule.passes)] {
        for example in examples {
            let lines: Vec<_> = example.split('\n').map(escape).collect();
            writeln!(out, "{label}  {}", lines.join("\n        "))?;
        }
    }
    Ok(())
}

fn self_test(rules: &[Listed], out: &mut impl Write) -> Result<u8> {
    let (mut examples, mut failures) = (0, 0);
    for rule in rules {
        examples += rule.matches.len() + rule.passes.len();
        for failure in (rule.failures)() {
            writeln!(out, "{} {}", rule.id, escape(&failure))?;
            failures += 1;
        }
    }
    writeln!(out, "{} rules, {examples} examples, {failures} failed", rules.len())?;
    Ok(u8::from(failures > 0))
}
