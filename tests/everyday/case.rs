//! A table of cases, and what each must show.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::common::need;
use crate::world::{Outcome, World};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/everyday/cases");

#[derive(Deserialize)]
pub struct Table {
    needs: Vec<String>,
    /// Shell text that comes before each case's own `given`.
    #[serde(default)]
    given: String,
    /// For tools that are installed in the real home folder, which another user may not reach.
    #[serde(default)]
    as_caller: bool,
    #[serde(flatten)]
    pub cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// Shell text that prepares the home folder and the project.
    #[serde(default)]
    given: String,
    /// Shell text for the caller's own shell, such as `export` and `cd`.
    #[serde(default)]
    pub shell: String,
    #[serde(default)]
    flags: String,
    pub run: String,
    /// The status of the bare run, so that a case cannot pass by failing twice.
    #[serde(default)]
    status: i32,
    #[serde(default)]
    pub terminal: bool,
    /// Part of sbx's line. Without it, sbx must be silent.
    pub says: Option<String>,
    /// Part of a second line, where two things went otherwise.
    also: Option<String>,
}

pub fn load(name: &str) -> Table {
    let text = std::fs::read_to_string(format!("{FOLDER}/{name}.toml")).unwrap();
    toml::from_str(&text).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn run_table(name: &str) {
    let table = load(name);
    if table.needs.iter().any(|program| need(program).is_none()) {
        return;
    }
    let (wanted, mut faults) = (std::env::var("SBX_TEST_CASE").unwrap_or_default(), Vec::new());
    let world = std::cell::LazyCell::new(|| World::new(&table.given, table.as_caller));
    for (name, case) in table.cases.iter().filter(|(name, _)| name.contains(&wanted)) {
        faults.extend(case.check(&world).err().map(|fault| format!("[{name}] {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

impl Case {
    fn check(&self, world: &World) -> Result<(), String> {
        world.prepare(&self.given)?;
        let bare = world.run(self, None);
        if bare.ran.code != Some(self.status) {
            return Err(format!("the bare run gave {:?}", bare.ran));
        }
        let inside = world.run(self, Some(&self.flags));
        let Some(says) = &self.says else { return same_and_silent(&bare, &inside) };
        let lines = inside.lines();
        let line = match lines[..] {
            [line] if line.contains(says) && self.also.is_none() => line,
            [first, line]
                if line.contains(says) && self.also.iter().any(|it| first.contains(it)) =>
            {
                first
            }
            _ => return Err(format!("expected one line with {says:?}: {:?}", inside.ran)),
        };
        if bare.difference(&inside).is_none() {
            return Err(format!("the result is the same, so this is needless: {line}"));
        }
        // A flag that the line names must cure it.
        let mut cures = ["allow it with ", "pass it with ", "pass them with "].iter();
        let Some((_, cure)) = cures.find_map(|start| line.split_once(start)) else { return Ok(()) };
        let flags = format!("{} {}", self.flags, cure.split(" (").next().unwrap_or(cure).trim());
        same_and_silent(&bare, &world.run(self, Some(&flags)))
            .map_err(|fault| format!("with {flags}: {fault}"))
    }
}

fn same_and_silent(bare: &Outcome, inside: &Outcome) -> Result<(), String> {
    match (bare.difference(inside), inside.lines().first()) {
        (Some(difference), _) => Err(format!("{difference}; stderr: {}", inside.ran.stderr)),
        (None, Some(line)) => Err(format!("a needless line: {line}")),
        (None, None) => Ok(()),
    }
}
