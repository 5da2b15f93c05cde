//! `sbx rules`.

use std::io::Write;

use anyhow::{Result, bail};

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

pub fn main(args: Args) -> Result<u8> {
    let rules: Vec<&Rule> = match &args.id {
        Some(id) => vec![find(id)?],
        None => scan::rules().collect(),
    };
    let out = &mut std::io::stdout().lock();
    if args.self_test {
        return self_test(&rules, out);
    }
    if args.markdown {
        write!(out, "{PAGE_START}")?;
    }
    let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or_default();
    for rule in rules {
        let Rule { id, tier, reason, safer, .. } = rule;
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

fn find(id: &str) -> Result<&'static Rule> {
    if let Some(rule) = scan::rules().find(|rule| rule.id.eq_ignore_ascii_case(id)) {
        return Ok(rule);
    }
    let likeness = |known: &&str| (strsim::jaro_winkler(known, id) * 1000.0) as u32;
    let nearest = scan::rule_ids().max_by_key(likeness).unwrap_or_default();
    bail!("there is no rule `{id}`; the nearest is `{nearest}`, and `sbx rules` lists them all")
}

fn examples(rule: &Rule, out: &mut impl Write) -> std::io::Result<()> {
    for (label, examples) in [("finds ", rule.matches), ("passes", rule.passes)] {
        for example in examples {
            writeln!(out, "{label}  {}", example.replace('\n', "\n        "))?;
        }
    }
    Ok(())
}

fn self_test(rules: &[&Rule], out: &mut impl Write) -> Result<u8> {
    let (mut examples, mut failures) = (0, 0);
    for rule in rules {
        examples += rule.matches.len() + rule.passes.len();
        for failure in scan::failing_examples(rule) {
            writeln!(out, "{} {failure}", rule.id)?;
            failures += 1;
        }
    }
    writeln!(out, "{} rules, {examples} examples, {failures} failed", rules.len())?;
    Ok(u8::from(failures > 0))
}
