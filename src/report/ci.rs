//! The words of `sbx ci`: its lines, and a job's summary.

use super::runs::AuditTotals;
use crate::notice::{Ci, NotCopied};
use crate::output::message::{self, escape};
use crate::policy::HostRule;
use crate::secrets::redact;

pub const HOW_TO_APPROVE: &str = "to run it, set SBX_AUTO_APPROVE=1 for this step";

const LONGEST_QUOTE: usize = 100;
/// GitHub drops a summary of more than 1 MiB whole.
const LONGEST_ACCOUNT: usize = 800 << 10;

pub fn line(notice: &Ci) -> String {
    message::line(&match notice {
        Ci::Carried(file) => format!(
            "what a step writes to {file} reaches only the commands of later sandboxed steps; to give \
             a value to an action or to an expression, write it to GITHUB_OUTPUT"
        ),
        Ci::StateDropped => "what a step writes to GITHUB_STATE is dropped".into(),
        Ci::Fresh(names) => format!(
            "this step is given {}, so it has a sandbox of its own, without the servers, /tmp and \
             home folder of the other steps",
            names.join(", ")
        ),
        Ci::OtherWalls => {
            "this step asks for other walls than the steps before it, so it does not \
            share their servers, /tmp and home folder"
                .into()
        }
        Ci::GitCannotStart => {
            "under landlock, git fails in this checkout, since it may not read the \
            file with the checkout's token; give actions/checkout `persist-credentials: false`"
                .into()
        }
        Ci::WritableOnPath(folder) => format!(
            "{} is on the runner's PATH and in the workspace, so a program that a step puts there \
             can run outside the sandbox; add it to GITHUB_PATH from a sandboxed step instead",
            folder.display()
        ),
        Ci::Unseen(path) => format!(
            "{0} was made outside the sandbox, and steps have a RUNNER_TEMP of their own; if they \
             need it, keep it in the workspace, or add --read {0} and name it by that path",
            path.display()
        ),
        Ci::NotCopied { path, why } => {
            let why = match why {
                NotCopied::Reserved => "the runner or a step outside could act on that name",
                NotCopied::Taken => "a step outside has put something there",
                NotCopied::Failed(cause) => cause,
            };
            format!("{} is not copied out of the steps' RUNNER_TEMP: {why}", path.display())
        }
        Ci::MoreNotCopied(count) => format!("and {count} more are not copied"),
    })
}

/// The workflow command that puts a warning on the job's page.
pub fn annotation(first_line: &str) -> String {
    let step = first_line.replace('%', "%25");
    format!("::warning title=sbx::This step ran outside the sandbox: {step}")
}

/// What names a step, safe to show.
pub fn first_line(script: &str) -> String {
    let line = script.trim_start().lines().next().unwrap_or_default();
    escape(&redact(line)).chars().take(LONGEST_QUOTE).collect()
}

pub struct Summary {
    /// The first line of each step. The log knows them only by the numbers of their scripts.
    pub steps: Vec<String>,
    /// That of each step that ran outside.
    pub escaped: Vec<String>,
    /// The log's account of the job, in Markdown.
    pub runs: String,
    pub totals: AuditTotals,
}

impl Summary {
    pub fn to_markdown(&self) -> String {
        let AuditTotals { hosts_reached: reached, hosts_refused: refused, .. } = &self.totals;
        let mut text = self.runs.clone();
        if text.len() > LONGEST_ACCOUNT {
            let start = &text[..text.floor_char_boundary(LONGEST_ACCOUNT)];
            text.truncate(start.rfind("\n#").unwrap_or(0));
            text += "\nThe later steps do not fit here.\n";
        }
        if !self.steps.is_empty() {
            text += "\n### Steps that came to sbx\n\n";
            // An indented block has no closing mark that a line could forge.
            for (step, number) in self.steps.iter().zip(1..) {
                text += &format!("    step-{number}: {step}\n");
            }
        }
        if !self.escaped.is_empty() {
            text += "\n### Steps that ran outside the sandbox\n\n";
            for step in &self.escaped {
                text += &format!("    {step}\n");
            }
        }
        text += "\n### The profile for this job\n\n";
        if reached.is_empty() && refused.is_empty() {
            return text + "No step asked for a host, so the job needs none.\n";
        }
        text += "Read the list, save it as `.github/sbx.toml` or another file, and name that as the \
                 job's profile in place of `*`.\n\n```toml\n[network]\nallow = [\n";
        for host in reached.iter().filter(|host| is_one_host(host)) {
            text += &format!("  \"{host}\",\n");
        }
        for host in refused.difference(reached).filter(|host| is_one_host(host)) {
            text += &format!("  # \"{host}\",  # was refused\n");
        }
        text += "]\n```\n";
        if !self.totals.incomplete.is_empty() {
            text += "\nThe record of this job is incomplete, so the list may lack a host.\n";
        }
        text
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
    let totals = AuditTotals { hosts_reached, hosts_refused, ..AuditTotals::default() };
    let text = Summary { steps: Vec::new(), escaped: Vec::new(), runs: String::new(), totals }
        .to_markdown();
    let list = "[\n  \"[::1]:80\",\n  \"a.example:443\",\n  # \"b.example:80\",  # was refused\n]";
    assert!(text.contains(list), "{text}");
}
