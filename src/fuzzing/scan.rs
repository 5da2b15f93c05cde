//! Commands, scripts and SQL.

use std::collections::BTreeSet;

use serde_json::json;

use super::{MOST_RENDERED, PLACE, renders_safely, texts};
use crate::policy::{Origin, Policy, Sourced};
use crate::profile::Layer;
use crate::scan;

/// Shell text, with and without lists of commands.
pub fn shell(input: &[u8]) {
    let mut policy = Policy::default();
    if input.len() % 2 == 1 {
        policy.commands.deny.push(Sourced::new("git push".into(), Origin::default()));
        policy.scan.allow.push(Sourced::new("make clean".into(), Origin::default()));
    }
    code("sh", input, &policy);
}

/// The same text as Python, JavaScript and Perl.
pub fn script(input: &[u8]) {
    for interpreter in ["python", "node", "perl"] {
        code(interpreter, input, &Policy::default());
    }
}

/// An entry of `[[scan.rules]]` and shell text. The entry may only add findings.
pub fn rules(input: &[u8]) {
    let [command, options, message, text] = texts(input);
    let options: Vec<_> = options.split_terminator(' ').collect();
    let rule = json!({
        "id": "own", "tier": "HIGH", "command": command, "options": options, "message": message
    });
    let profile = json!({ "scan": { "rules": [rule] } }).to_string();
    let Layer { settings, problems } = Layer::parse(&profile, &PLACE.cwd.join("sbx.json"));
    if !problems.is_empty() {
        return;
    }
    let mut policy = Policy::default();
    let without = code("sh", text.as_bytes(), &policy);
    settings.into_iter().for_each(|(_, setting)| setting.apply(&mut policy, Origin::default()));
    assert!(without.is_subset(&code("sh", text.as_bytes(), &policy)));
}

/// Returns the rules that it broke.
fn code(interpreter: &str, input: &[u8], policy: &Policy) -> BTreeSet<&'static str> {
    let found = scan::scan_text(interpreter, &String::from_utf8_lossy(input), policy, &PLACE);
    for (index, hit) in found.hits.iter().enumerate() {
        let text = &found.sources[hit.source].text;
        assert!(text.get(hit.span.clone()).is_some(), "{:?} is not in its source", hit.span);
        if index < MOST_RENDERED {
            renders_safely(&hit.message, text, &hit.span);
        }
    }
    found.hits.iter().map(|hit| hit.rule.id).collect()
}

/// One statement, or a file of them.
pub fn sql(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let found = scan::sql::scan(&text, input.len() % 2 == 1);
    for finding in &found.findings {
        assert!(finding.tier <= found.tier);
        assert!(finding.line as usize <= text.split('\n').count());
    }
    let mut end = 0;
    for section in scan::down_sections("/migration.sql".as_ref(), &text) {
        assert!(end <= section.start && text.get(section.clone()).is_some());
        end = section.end;
    }
}
