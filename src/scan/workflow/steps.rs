//! The `run:` steps of a workflow, each with its shell and whether that leads to sbx.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::expressions::{members, split_at_expressions, written_variables};
use super::yaml::Node;
use crate::scan::text::base_name;

/// The shells that the runner knows by name on Linux. `sbx ci start` stands in for each.
pub const COVERED_SHELLS: [&str; 4] = ["bash", "sh", "python", "pwsh"];

/// Aliases can make a small file hold any number.
const MOST_STEPS: usize = 20_000;

#[derive(Default)]
pub struct Found<'a> {
    pub steps: Vec<Step<'a>>,
    /// Each value whose expression reads a variable that a sandboxed step wrote, with its name.
    pub unseen_variables: Vec<(&'a Node, &'a str)>,
    /// The starts of the values that have been searched for those, since aliases repeat them.
    searched: BTreeSet<usize>,
}

pub struct Step<'a> {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub whole: &'a Node,
    pub is_sandboxed: bool,
    /// The key `run`.
    pub key: &'a Node,
    pub script: &'a Node,
    /// The program that reads the script.
    pub program: String,
    /// Why it runs outside the sandbox.
    pub escapes: Option<String>,
}

/// Whether the stand-ins are on `PATH` when a step starts.
#[derive(Clone, Copy, PartialEq)]
enum Cover {
    None,
    Conditional,
    All,
    /// A later action has probably put another Python before them.
    AllButPython,
}

/// `None` if the document is neither a workflow nor an action. `is_sbx` judges a local action.
pub fn of<'a>(document: &'a Node, is_sbx: &dyn Fn(&str) -> bool) -> Result<Option<Found<'a>>> {
    let mut jobs = Vec::new();
    if let Some(runs) = document.get("runs") {
        // The workflow that uses an action decides whether sbx has started.
        jobs.push((runs, Cover::All));
    } else if let Some(all) = document.get("jobs") {
        jobs.extend(all.pairs().map(|(_, job)| (job, Cover::None)));
    } else {
        return Ok(None);
    }
    let mut found = Found::default();
    let mut scripts = BTreeSet::new();
    let mut count = 0;
    for (job, mut cover) in jobs {
        let is_windows = job.get("runs-on").is_some_and(|it| it.text.starts_with("windows"));
        let usual = default_shell(job).or(default_shell(document));
        let usual = usual.unwrap_or(if is_windows { "pwsh" } else { "bash" });
        let mut written = BTreeSet::new();
        for step in job.get("steps").map_or(&[][..], |steps| &steps.items) {
            count += 1;
            ensure!(count <= MOST_STEPS, "it has more than {MOST_STEPS} steps");
            let mut starts_sbx = false;
            found.search(step, &written);
            for inner in ["with", "env"].into_iter().filter_map(|key| step.get(key)) {
                found.search(inner, &written);
            }
            if let Some((key, script)) = step.pair("run") {
                let shell = step.get("shell").map_or(usual, |shell| &shell.text);
                let (program, mut escapes) = judge_shell(shell, cover);
                let mut is_sandboxed = escapes.is_none();
                if let Some(subcommand) = sole_call_of_sbx_ci(&script.text) {
                    starts_sbx = subcommand == "start" && escapes.is_some();
                    escapes = None;
                    is_sandboxed = false;
                }
                if is_sandboxed && scripts.insert(script.start) {
                    written.extend(written_variables(&script.text));
                }
                found.steps.push(Step { whole: step, is_sandboxed, key, script, program, escapes });
            } else if let Some(uses) = step.get("uses") {
                let action = uses.text.split('@').next().unwrap_or_default().to_lowercase();
                starts_sbx =
                    is_sbx_or_a_fork(&action) || (action.starts_with("./") && is_sbx(&uses.text));
                let has_python =
                    ["python", "conda", "mamba", "pixi"].iter().any(|it| action.contains(it));
                if has_python && cover == Cover::All {
                    cover = Cover::AllButPython;
                }
            }
            if starts_sbx {
                cover = if step.get("if").is_some() { Cover::Conditional } else { Cover::All };
            }
        }
        if let Some(outputs) = job.get("outputs") {
            found.search(outputs, &written);
        }
    }
    Ok(Some(found))
}

impl<'a> Found<'a> {
    /// Notes the values of `mapping` that read one of the variables in `written`.
    fn search(&mut self, mapping: &'a Node, written: &BTreeSet<&str>) {
        for (key, value) in mapping.pairs() {
            if written.is_empty() || value.text.is_empty() || !self.searched.insert(value.start) {
                continue;
            }
            let mut expressions = vec![value.text.as_str()];
            if key.text != "if" {
                expressions = split_at_expressions(&value.text).0.iter().map(|it| it.1).collect();
            }
            let mut names = expressions.into_iter().flat_map(|it| members(it, "env"));
            if let Some(name) = names.find(|name| written.contains(name)) {
                self.unseen_variables.push((value, name));
            }
        }
    }
}

/// `OWNER/REPOSITORY/action`, where `sbx` is a word of the repository's name.
fn is_sbx_or_a_fork(action: &str) -> bool {
    let parts: Vec<_> = action.split('/').collect();
    let [owner, repository, "action"] = parts[..] else { return false };
    owner != "." && repository.split(['-', '_', '.']).any(|word| word == "sbx")
}

fn default_shell(scope: &Node) -> Option<&str> {
    Some(&scope.get("defaults")?.get("run")?.get("shell")?.text)
}

/// The program that reads the script, and why the step escapes.
fn judge_shell(shell: &str, cover: Cover) -> (String, Option<String>) {
    let words: Vec<_> = shell.split_whitespace().collect();
    let first = words.first().copied().unwrap_or("bash");
    if base_name(first) == "sbx" && matches!(words[1..], ["run", ..] | ["ci", "step", ..]) {
        let inner = words.iter().skip_while(|word| **word != "--").nth(1);
        return (base_name(inner.unwrap_or(&"bash")).into(), None);
    }
    let why = match cover {
        _ if shell.contains("${{") => Some("its shell is known only when it runs".into()),
        Cover::None => {
            Some("sbx's action does not come before it, and sbx is not its shell".into())
        }
        _ if !COVERED_SHELLS.contains(&first) => Some(format!("sbx does not stand in for {first}")),
        Cover::Conditional => Some("the step that starts sbx has an `if`".into()),
        Cover::AllButPython if first == "python" => {
            Some("an action after sbx's puts its own python first on PATH".into())
        }
        Cover::All | Cover::AllButPython => None,
    };
    let program = if first.starts_with("${{") { "bash" } else { base_name(first) };
    (program.into(), why)
}

/// The subcommand, if the script is nothing but one call of `sbx ci`, which belongs outside.
pub fn sole_call_of_sbx_ci(script: &str) -> Option<&str> {
    let script = script.trim();
    let is_one_command = !script.contains(['\n', ';', '&', '|', '`', '(']);
    script.strip_prefix("sbx ci ").filter(|_| is_one_command)?.split_whitespace().next()
}
