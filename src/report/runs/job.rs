//! A CI job's summary: what needs the reader first, the grants once, and then each step.
//!
//! It quotes no command and no finding, since the runner may have written a secret into those.

use std::path::Path;

use jiff::tz::TimeZone;

use super::layout::{Section, markdown};
use super::sections::{GRANTS, add_activity, add_left, of_task, result, took};
use super::totals::AuditTotals;
use crate::audit::Run;
use crate::policy::HostRule;
use crate::secrets::Veil;

/// GitHub drops a summary of more than 1 MiB whole.
const LONGEST: usize = 800 << 10;

pub struct Summary<'a> {
    pub task: &'a str,
    /// What names each step that came to sbx, besides its number.
    pub steps: &'a [String],
    /// What names each that ran outside.
    pub escaped: &'a [String],
    pub runs: &'a [Run],
    pub totals: &'a AuditTotals,
    /// It holds the steps' scripts, and the grants in it are only plumbing.
    pub own_folder: &'a Path,
    pub veil: &'a Veil,
}

impl Summary<'_> {
    pub fn to_markdown(&self) -> String {
        let mut text = String::new();
        if !self.escaped.is_empty() {
            text += "### Steps that ran outside the sandbox\n\n";
            // An indented block has no closing mark that a line could forge.
            for step in self.escaped {
                text += &format!("    {step}\n");
            }
            text += "\n";
        }
        text += "### The profile for this job\n\n";
        text += &self.profile();
        let Some(first) = self.runs.first() else { return text };
        let mut task = of_task(self.task, self.totals);
        task.words("Profile", &first.profile);
        task.words("Backend", self.runs.iter().find_map(|run| run.backend.as_ref()));
        self.add_grants(&mut task, first, true);
        let zone = TimeZone::system();
        let steps = self.runs.iter().map(|run| self.step(run, &zone));
        for mut section in [task].into_iter().chain(steps) {
            section.change_values(|value| self.veil.apply(value));
            let part = markdown(&section);
            if text.len() + part.len() > LONGEST {
                return text + "\nThe later steps do not fit here.\n";
            }
            text.extend(["\n", &part]);
        }
        text
    }

    fn step(&self, run: &Run, zone: &TimeZone) -> Section {
        let number = run.command.rsplit_once("/step-").and_then(|(_, it)| it.split('.').next());
        let number = number.and_then(|digits| digits.parse::<usize>().ok());
        let named = number.and_then(|it| Some((it, self.steps.get(it.checked_sub(1)?)?)));
        let (heading, name) = match named {
            Some((number, name)) if name.is_empty() => ("Step", number.to_string()),
            Some((number, name)) => ("Step", format!("{number}: {name}")),
            None => ("Run", run.id.clone()),
        };
        let mut section = Section { heading, name, rows: Vec::new() };
        let took =
            run.duration_ms.filter(|_| !run.blocked).map(|it| format!(" after {}", took(it)));
        section.words("Result", [result(run) + &took.unwrap_or_default()]);
        section.words("Findings", run.findings.iter().map(|it| format!("{} {}", it.tier, it.rule)));
        self.add_grants(&mut section, run, false);
        add_activity(&mut section, run, zone);
        add_left(&mut section, &run.left);
        section
    }

    /// Adds the grants of `run` that all the steps have, or else the others.
    fn add_grants(&self, section: &mut Section, run: &Run, of_all: bool) {
        for (kind, label) in GRANTS {
            let is_shown = |grant: &&String| {
                let has_it = |run: &Run| run.grants.get(kind).is_some_and(|it| it.contains(grant));
                !Path::new(grant).starts_with(self.own_folder)
                    && self.runs.iter().all(has_it) == of_all
            };
            section.words(label, run.grants.get(kind).into_iter().flatten().filter(is_shown));
        }
    }

    fn profile(&self) -> String {
        let AuditTotals { hosts_reached: reached, hosts_refused: refused, .. } = self.totals;
        let unreached = &self.totals.hosts_unreached;
        let doubt = if self.totals.runs == 0 {
            Some("No step ran in the sandbox")
        } else if !self.totals.incomplete.is_empty() {
            Some("The record of this job is incomplete")
        } else if self.totals.refused + self.totals.failed > 0 {
            Some("A step failed or was refused")
        } else {
            None
        };
        let doubt =
            doubt.map(|why| format!("{why}, so the job may need a host that is not listed.\n"));
        if reached.is_empty() && refused.is_empty() && unreached.is_empty() {
            return doubt.unwrap_or("No step asked for a host, so the job needs none.\n".into());
        }
        let mut text = String::from(
            "Read the list, save it as `.github/sbx.toml` or another file, and name that as the \
             job's profile in place of `*`.\n\n```toml\n[network]\nallow = [\n",
        );
        for host in
            reached.iter().chain(refused.union(unreached).filter(|it| !reached.contains(*it)))
        {
            let shown = self.veil.apply(host);
            if !is_one_host(host) {
                continue;
            }
            text += &if shown != *host {
                format!("  # \"{shown}\",  # may be part of a secret in a script\n")
            } else if reached.contains(host) {
                format!("  \"{host}\",\n")
            } else if refused.contains(host) {
                format!("  # \"{host}\",  # was refused\n")
            } else {
                format!("  # \"{host}\",  # could not be reached\n")
            };
        }
        text + "]\n```\n" + &doubt.map(|doubt| format!("\n{doubt}")).unwrap_or_default()
    }
}

/// A command chose the name. It must not become a wildcard, or end its quotes.
fn is_one_host(host: &str) -> bool {
    host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
        && host.parse::<HostRule>().is_ok()
}

#[test]
fn a_name_that_a_command_chose_is_one_host_or_is_left_out() {
    let hosts = ["a.example:443", "*.example:443", "*", "10.0.0.0/8", "a\", \"*", "[::1]:80"];
    let hosts_reached = hosts.map(String::from).into();
    let hosts_refused = ["b.example:80".into(), "a.example:443".into()].into();
    let totals = &AuditTotals { hosts_reached, hosts_refused, ..AuditTotals::default() };
    let (own_folder, veil) = ("/job".as_ref(), &Veil::default());
    let summary =
        Summary { task: "", steps: &[], escaped: &[], runs: &[], totals, own_folder, veil };
    let list = "[\n  \"[::1]:80\",\n  \"a.example:443\",\n  # \"b.example:80\",  # was refused\n]";
    assert!(summary.to_markdown().contains(list), "{}", summary.to_markdown());
}
