//! GitHub's workflows and composite actions: each step's script, and the steps that escape sbx.

mod steps;
mod yaml;

use std::collections::BTreeSet;

use anyhow::Result;

use super::language::Language;
use super::scanner::Scanner;
use super::{Needs, Rule, Source};
use crate::policy::Tier;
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

impl Scanner<'_> {
    /// Reads the frame, which is a whole file of YAML. False if that is no workflow and no action.
    pub fn workflow(&mut self) -> Result<bool> {
        let file = self.frame.text.clone();
        let document = yaml::parse(&file)?;
        let is_sbx = |folder: &str| self.is_sbx_action(folder);
        let Some(steps) = steps::of(&document, &is_sbx)? else { return Ok(false) };
        let mut scanned = BTreeSet::new();
        for step in steps {
            if let Some(why) = &step.escapes {
                let message = format!("{}: {why}", UNSANDBOXED.reason);
                self.at(&step.key.span(), |it| it.report(&UNSANDBOXED, message, Needs::Nothing));
            }
            if scanned.insert((step.script.start, step.program.clone())) {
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
        let path = self.place.base().join(folder).join("action.yml");
        let text = path.is_file().then(|| crate::host::read_text(&path, 1 << 20));
        let Some(Ok(text)) = text else { return false };
        yaml::parse(&text).is_ok_and(|it| it.get("name").is_some_and(|name| name.text == "sbx"))
    }
}

/// Puts a variable of the same length in the place of each `${{ … }}`, whose value is unknown.
fn without_expressions(script: &str, language: Language) -> String {
    let mut text = String::new();
    let mut rest = script;
    while let Some((before, after)) = rest.split_once("${{")
        && let Some((expression, after)) = after.split_once("}}")
    {
        let name = "_".repeat(expression.len() + 2);
        text += before;
        text += &if language == Language::Shell { format!("${{{name}}}") } else { name + "___" };
        rest = after;
    }
    text + rest
}
