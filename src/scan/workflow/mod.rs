//! GitHub's workflows and composite actions: each step's script, and the steps that escape sbx.

mod expressions;
mod steps;
mod yaml;

use std::collections::BTreeSet;

use anyhow::Result;

use super::language::Language;
use super::scanner::Scanner;
use super::{Needs, Rule, Source};
use crate::policy::Tier;
pub use expressions::split_at_expressions;
use steps::Step;
pub use steps::{COVERED_SHELLS, sole_call_of_sbx_ci};

pub static UNSANDBOXED: Rule = Rule {
    id: "workflow-unsandboxed",
    tier: Tier::High,
    reason: "runs a step of a workflow outside the sandbox",
    safer: "put sbx's action before it, or give it `shell: sbx ci step {0} -- PROGRAM`",
    matches: &[
        "jobs: {test: {steps: [{run: make}]}}",
        "jobs: {test: {steps: [{uses: me/sbx/action@v1}, {run: make, shell: '/bin/bash {0}'}]}}",
    ],
    passes: &[
        "jobs: {test: {steps: [{uses: me/sbx/action@v1}, {run: make, shell: bash}]}}",
        "jobs: {test: {steps: [{run: make, shell: 'sbx ci step {0}'}]}}",
    ],
};

pub static SECRET_IN_SCRIPT: Rule = Rule {
    id: "workflow-secret-in-script",
    tier: Tier::High,
    reason: "has a secret written into a step's script, which an earlier step's process can read",
    safer: "give it in the step's `env:`, and name that variable in the action's input `env`",
    matches: &["jobs: {a: {steps: [{uses: me/sbx/action@v1}, {run: 'login ${{ secrets.KEY }}'}]}}"],
    passes: &[
        "jobs: {a: {steps: [{uses: me/sbx/action@v1}, {run: login, env: {KEY: '${{ secrets.KEY }}'}}]}}",
    ],
};

pub static UNSEEN_VARIABLE: Rule = Rule {
    id: "workflow-unseen-variable",
    tier: Tier::High,
    reason: "reads a variable in an expression, which does not see what a sandboxed step wrote to GITHUB_ENV",
    safer: "write it to GITHUB_OUTPUT, and read `steps.ID.outputs.NAME`",
    matches: &[
        "jobs: {a: {steps: [{uses: me/sbx/action@v1}, {run: echo V=1 >>$GITHUB_ENV}, {if: env.V, run: make}]}}",
    ],
    passes: &[
        "jobs: {a: {steps: [{uses: me/sbx/action@v1}, {run: echo V=1 >>$GITHUB_ENV}, {run: make $V}]}}",
    ],
};

pub static RULES: [&Rule; 3] = [&UNSANDBOXED, &SECRET_IN_SCRIPT, &UNSEEN_VARIABLE];

/// A `run:` step as its file has it, before the runner has filled in the expressions.
#[cfg(target_os = "linux")]
pub struct WrittenStep {
    pub line: usize,
    pub script: String,
    /// The names in its own `env:`.
    pub variables: Vec<String>,
}

/// Those of a workflow or a composite action. Any other text has none.
#[cfg(target_os = "linux")]
pub fn written_steps(file: &str) -> Vec<WrittenStep> {
    let Ok(document) = yaml::parse(file) else { return Vec::new() };
    let mut seen = BTreeSet::new();
    let mut written = Vec::new();
    for step in steps::of(&document, &|_| false).ok().flatten().unwrap_or_default().steps {
        if seen.insert(step.script.start) {
            let names = step.whole.get("env").into_iter().flat_map(yaml::Node::pairs);
            written.push(WrittenStep {
                line: file.bytes().take(step.key.start).filter(|byte| *byte == b'\n').count() + 1,
                script: step.script.text.clone(),
                variables: names.map(|(name, _)| name.text.clone()).collect(),
            });
        }
    }
    written
}

impl Scanner<'_> {
    /// Reads the frame, which is a whole file of YAML. False if that is no workflow and no action.
    pub fn workflow(&mut self) -> Result<bool> {
        let file = self.frame.text.clone();
        let document = yaml::parse(&file)?;
        let is_sbx = |folder: &str| self.is_sbx_action(folder);
        let Some(found) = steps::of(&document, &is_sbx)? else { return Ok(false) };
        let mut scanned = BTreeSet::new();
        for (node, name) in found.unseen_variables {
            let message = format!("{}: {name}", UNSEEN_VARIABLE.reason);
            let span = node.start..file.ceil_char_boundary(node.start + 1);
            self.at(&span, |it| it.report(&UNSEEN_VARIABLE, message, Needs::Nothing));
        }
        for step in found.steps {
            if let Some(why) = &step.escapes {
                let message = format!("{}: {why}", UNSANDBOXED.reason);
                self.at(&step.key.span(), |it| it.report(&UNSANDBOXED, message, Needs::Nothing));
            }
            if scanned.insert((step.script.start, step.program.clone())) {
                if step.is_sandboxed && expressions::has_a_secret(&step.script.text) {
                    let message = SECRET_IN_SCRIPT.reason.into();
                    let span = step.key.span();
                    self.at(&span, |it| it.report(&SECRET_IN_SCRIPT, message, Needs::Nothing));
                }
                self.step_script(&step, &file);
            }
        }
        Ok(true)
    }

    /// Scans the script as a source of its own, and then moves the findings to their places in `file`.
    fn step_script(&mut self, step: &Step, file: &str) {
        let language = Language::of_interpreter(super::names::canonical(&step.program));
        let language = Language::of_file(Some(language.unwrap_or(Language::Other)));
        let text = without_expressions(&step.script.text, language);
        let first_hit = self.found.hits.len();
        let frame = self.add_source(Source::typed(&text));
        self.in_frame(frame, |it| it.subshell(|it| it.read_frame(language, "")));
        let offsets = step.script.offsets(file);
        let place =
            |at: usize| offsets.get(at).or(offsets.last()).map_or(step.script.start, |it| *it);
        for hit in &mut self.found.hits[first_hit..] {
            let start = place(hit.span.start);
            let end = file.ceil_char_boundary(place(hit.span.end.saturating_sub(1)) + 1);
            hit.source = 0;
            hit.span = start..end.max(start);
        }
    }

    /// Whether `uses: ./FOLDER` names a copy of sbx's action.
    fn is_sbx_action(&self, folder: &str) -> bool {
        // The path starts at the workflow's own checkout, wherever it is checked from.
        let file = self.found.sources[self.frame.source].file.as_deref().unwrap_or_default();
        let file = self.place.cwd.join(file);
        let checkout =
            file.ancestors().find(|up| up.ends_with(".github")).and_then(|it| it.parent());
        let path = checkout.unwrap_or(self.place.base()).join(folder).join("action.yml");
        let text = path.is_file().then(|| crate::host::read_text(&path, 1 << 20));
        let Some(Ok(text)) = text else { return false };
        yaml::parse(&text).is_ok_and(|it| it.get("name").is_some_and(|name| name.text == "sbx"))
    }
}

/// Puts a variable of the same length in the place of each `${{ … }}`, whose value is unknown.
fn without_expressions(script: &str, language: Language) -> String {
    let mut text = String::new();
    let (pieces, rest) = split_at_expressions(script);
    for (before, expression) in pieces {
        let name = "_".repeat(expression.len() + 2);
        text += before;
        text += &if language == Language::Shell { format!("${{{name}}}") } else { name + "___" };
    }
    text + rest
}
