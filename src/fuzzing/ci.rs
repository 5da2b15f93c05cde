//! A checkout's workflows, and the files that a step writes.

use std::collections::BTreeSet;
use std::path::Path;

use super::{MOST_RENDERED, PLACE, renders_safely, texts};
use crate::ci::{Carried, Workflows, names_in, respell};
use crate::plan::Variables;
use crate::policy::Policy;
use crate::report::ci::{annotation, name_outside};
use crate::scan::{self, Subject, WrittenStep};
use crate::secrets::Veil;

/// It does not look random, so only its place in a script tells that it is a secret.
const SECRET: &str = "quietotterpass";

/// A workflow, and what a step has written.
pub fn job(input: &[u8]) {
    let [workflow, written] = texts(input);
    findings(&workflow);
    for step in scan::written_steps(&workflow).into_iter().take(4) {
        assert!(step.line <= workflow.split('\n').count());
        with_secrets(step, &written);
    }
    variables(&written);
    paths(&written);
    let warning = annotation(&name_outside(1, Some(written.into())));
    assert!(!warning.contains(['\r', '\n']), "a file's name began a workflow command");
}

/// The folder of `PLACE` is gone, so no path of a local action leads to a file.
fn findings(workflow: &str) {
    let subject = Subject::Workflow(workflow.into());
    let Ok(found) = scan::scan(&subject, &Policy::default(), &PLACE, &PLACE.files()) else {
        return;
    };
    for (index, hit) in found.hits.iter().enumerate() {
        let text = &found.sources[hit.source].text;
        assert!(text.get(hit.span.clone()).is_some(), "{:?} is not in its source", hit.span);
        if index < MOST_RENDERED {
            renders_safely(&hit.message, text, &hit.span);
        }
    }
}

/// The step is found again once the runner has filled it in, and no text uncovers its secret.
fn with_secrets(step: WrittenStep, before: &str) {
    let (pieces, end) = scan::split_at_expressions(&step.script);
    let has_secret = pieces.iter().any(|(_, expression)| expression.trim().starts_with("secrets."));
    let script = pieces.iter().flat_map(|(text, _)| [*text, SECRET]).collect::<String>() + end;
    let workflows = Workflows(vec![("ci.yml".into(), step)]);
    let found = workflows.find(&script);
    assert!(found.place().is_some(), "{script}");
    let mut veil = Veil::default();
    found.add_to(&mut veil);
    let shown = veil.apply(&format!("{before} {SECRET}"));
    assert!(!has_secret || !shown.contains(SECRET), "{script}");
}

/// Each variable is one that a process can have. Any value comes out as it went in, and counts as a
/// secret if it quotes one.
fn variables(text: &str) {
    let outside = Variables::default();
    let mut secrets = Variables::default();
    secrets.set("GIVEN", SECRET);
    let mut carried = Carried::default();
    let _ = carried.add_variables(text, &outside, &secrets);
    for (name, value, _) in carried.variables(&outside) {
        assert!(!name.is_empty() && !name.contains(['=', '\n', '\0']) && !value.contains('\0'));
    }
    if !text.contains('\0') && text.split('\n').all(|line| line != "END") {
        let value = format!("{text}{SECRET}");
        let mut carried = Carried::default();
        carried
            .add_variables(&format!("A<<END\n{value}\nEND\n"), &outside, &secrets)
            .expect("a value");
        assert_eq!(carried.variables(&outside), [("A", &*value, true)]);
    }
}

/// `GITHUB_PATH` only adds folders, and no text before a path keeps it from being respelt.
fn paths(text: &str) {
    let mut carried = Carried::default();
    let first_lines: Vec<_> = text.lines().take(8).collect();
    if carried.add_folders(&first_lines.join("\n"), &Variables::default()).is_ok() {
        let folders = carried.search_path("/usr/bin:/bin".as_ref());
        assert!(["/usr/bin", "/bin"].iter().all(|it| folders.iter().any(|folder| folder == *it)));
    }
    let temp = Path::new("/t");
    let respelt = respell(format!("{text} /t/a").as_bytes(), temp, "/p".as_ref(), &BTreeSet::new());
    assert!(respelt.ends_with(b" /p/a") && respelt.len() == text.len() + " /p/a".len());
    for name in names_in(text.as_bytes(), temp) {
        assert!(!name.as_encoded_bytes().contains(&b'/'));
    }
}
