//! A table of cases, and what each must show.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::common::need;
use crate::mode::Mode;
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
    /// sbx gets the words of `run` after `--`, and not its text after `-c`.
    #[serde(default)]
    pub as_arguments: bool,
    /// The status of the bare run, so that a case cannot pass by failing twice.
    #[serde(default)]
    status: i32,
    /// All three streams are a terminal, bare and in every mode.
    #[serde(default)]
    pub terminal: bool,
    /// Part of sbx's line. Without it, sbx must be silent.
    pub says: Option<String>,
    /// Part of a second line, where two things went otherwise.
    also: Option<String>,
    /// The modes in which it goes otherwise.
    #[serde(default)]
    pub except: BTreeMap<Mode, Exception>,
}

/// What a case shows in one mode, in place of what it should. It fails once it is no longer true.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    why: String,
    /// As in a case.
    says: Option<String>,
    also: Option<String>,
    /// Whether the result is that of the bare run.
    #[serde(default)]
    same: bool,
}

pub fn load(name: &str) -> Table {
    let text = std::fs::read_to_string(format!("{FOLDER}/{name}.toml")).unwrap();
    toml::from_str(&text).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn run_table(name: &str) {
    let table = load(name);
    if table.needs.iter().any(|program| need(program).is_none()) || need("script").is_none() {
        return;
    }
    let wanted = std::env::var("SBX_TEST_CASE").unwrap_or_default();
    let mut faults = Vec::new();
    let world = std::cell::LazyCell::new(|| World::new(&table.given, table.as_caller));
    for (name, case) in table.cases.iter().filter(|(name, _)| name.contains(&wanted)) {
        faults.extend(case.faults(&world).iter().map(|fault| format!("[{name}] {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

impl Case {
    fn faults(&self, world: &World) -> Vec<String> {
        if let Err(fault) = world.prepare(&self.given) {
            return vec![fault];
        }
        let bare = world.run(self, None);
        if bare.ran.code != Some(self.status) {
            return vec![format!("the bare run gave {:?}", bare.ran)];
        }
        let mut faults = Vec::new();
        for mode in Mode::wanted() {
            if let Err(fault) = self.check(world, &bare, mode) {
                faults.push(format!("{mode:?}: {fault}"));
            }
        }
        faults
    }

    fn check(&self, world: &World, bare: &Outcome, mode: Mode) -> Result<(), String> {
        let inside = world.run(self, Some((mode, &self.flags)));
        if mode == Mode::Container {
            // Other walls bring other lines. There must be one exactly if the result differs.
            let differs = bare.difference(&inside).is_some();
            let has_line = !inside.lines().is_empty();
            println!(
                "in a container: {}",
                ["same", "needless", "unsaid", "told"]
                    [usize::from(differs) * 2 + usize::from(has_line)]
            );
            if differs == has_line && !self.except.contains_key(&mode) {
                return Ok(());
            }
        }
        let usual = || expect(bare, &inside, &self.says, &self.also, self.says.is_none());
        match self.except.get(&mode) {
            None => usual()?,
            Some(Exception { why, .. }) if usual().is_ok() => {
                return Err(format!("the exception is needless: {why}"));
            }
            Some(Exception { why, says, also, same }) => {
                expect(bare, &inside, says, also, *same)
                    .map_err(|fault| format!("the exception \"{why}\" is not true: {fault}"))?
            }
        }
        // A flag that the line names must cure it.
        let Some(line) = inside.lines().first().copied() else { return Ok(()) };
        let mut cures = ["allow it with ", "pass it with ", "pass them with "].iter();
        let Some((_, cure)) = cures.find_map(|start| line.split_once(start)) else { return Ok(()) };
        let flags = format!("{} {}", self.flags, cure.split(" (").next().unwrap_or(cure).trim());
        expect(bare, &world.run(self, Some((mode, &flags))), &None, &None, true)
            .map_err(|fault| format!("with {flags}: {fault}"))
    }
}

fn expect(
    bare: &Outcome,
    inside: &Outcome,
    says: &Option<String>,
    also: &Option<String>,
    same: bool,
) -> Result<(), String> {
    let parts: Vec<_> = also.iter().chain(says).collect();
    let lines = inside.lines();
    let has_lines = lines.len() == parts.len()
        && lines.iter().zip(&parts).all(|(line, part)| line.contains(*part));
    let difference = bare.difference(inside);
    if has_lines && difference.is_none() == same {
        return Ok(());
    }
    let wanted = if same { "the same result" } else { "another result" };
    let got = difference.unwrap_or("the same result".into());
    Err(format!("expected {wanted} and the lines {parts:?}, but got {got}; {:?}", inside.ran))
}
