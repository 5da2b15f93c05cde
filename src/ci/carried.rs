//! What steps wrote to `GITHUB_ENV` and `GITHUB_PATH`. Only the commands of later steps get it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::digest::digest;
use crate::plan::Variables;
use crate::secrets::is_secret_variable;

#[derive(Default, Serialize, Deserialize)]
pub struct Carried {
    variables: BTreeMap<String, Written>,
    /// The oldest first.
    folders: Vec<Added>,
    /// A digest of each variable as the job began.
    at_start: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Written {
    value: String,
    /// A digest of the runner's value, which this one replaced.
    replaced: Option<String>,
    /// It came from a step that had a secret, and may hold that.
    is_secret: bool,
}

#[derive(Serialize, Deserialize)]
struct Added {
    folder: String,
    /// The runner's `PATH` at the time. What an action adds later goes before `folder`.
    ahead_of: OsString,
}

impl Carried {
    pub fn new() -> Self {
        let mut at_start = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            at_start.insert(name.to_string_lossy().into_owned(), digest(value.as_encoded_bytes()));
        }
        Self { at_start, ..Self::default() }
    }

    /// Takes in a step's `GITHUB_ENV`. `secrets` is what that step was given, if it had any.
    pub fn add_variables(
        &mut self,
        text: &str,
        outside: &Variables,
        secrets: &Variables,
    ) -> Result<()> {
        for (name, value) in parse(text)? {
            let quotes = |secret: &OsString| secret.to_str().is_some_and(|it| value.contains(it));
            let is_secret = !secrets.0.is_empty()
                && (is_secret_variable(name.as_ref(), value.as_ref())
                    || secrets.0.values().any(quotes));
            let replaced = outside.get(name).map(|value| digest(value.as_encoded_bytes()));
            self.variables.insert(name.into(), Written { value, replaced, is_secret });
        }
        Ok(())
    }

    pub fn add_folders(&mut self, text: &str, outside: &Variables) -> Result<()> {
        ensure!(!text.contains('\0'), "it holds a NUL byte");
        for folder in text.lines().filter(|line| !line.is_empty()) {
            self.folders.retain(|added| added.folder != folder);
            let ahead_of = outside.get("PATH").unwrap_or_default().into();
            self.folders.push(Added { folder: folder.into(), ahead_of });
        }
        Ok(())
    }

    /// Each name and value that a step gets, with whether that is a secret.
    pub fn variables(&self, outside: &Variables) -> Vec<(&str, &str, bool)> {
        let mut all = Vec::new();
        for (name, written) in &self.variables {
            // A value that is new to the runner comes from the step's own `env:` or from a later
            // action, and either outranks this one.
            let now = outside.get(name).map(|value| digest(value.as_encoded_bytes()));
            if now.is_none() || now == written.replaced || now.as_ref() == self.at_start.get(name) {
                all.push((name.as_str(), written.value.as_str(), written.is_secret));
            }
        }
        all
    }

    /// `path`, with each added folder where the runner would have put it.
    pub fn search_path(&self, path: &OsStr) -> Vec<PathBuf> {
        let mut entries: Vec<_> = std::env::split_paths(path).collect();
        let mut older = Vec::new();
        for Added { folder, ahead_of } in &self.folders {
            older.extend(std::env::split_paths(ahead_of));
            let at = entries.iter().position(|entry| older.contains(entry));
            entries.insert(at.unwrap_or(0), folder.into());
            older.push(folder.into());
        }
        entries
    }
}

/// Lines of `NAME=VALUE`, or `NAME<<END` with the value on the lines up to `END`.
fn parse(text: &str) -> Result<Vec<(&str, String)>> {
    ensure!(!text.contains('\0'), "it holds a NUL byte");
    let mut all = Vec::new();
    let mut lines = text.split('\n').zip(1..);
    while let Some((line, number)) = lines.next() {
        let (name, value) = match (line.split_once('='), line.split_once("<<")) {
            _ if line.is_empty() => continue,
            (Some((name, value)), _) if !name.contains("<<") => (name, value.into()),
            (_, Some((name, end))) if !end.is_empty() => {
                let mut value = Vec::new();
                loop {
                    match lines.next() {
                        Some((line, _)) if line == end => break,
                        Some((line, _)) => value.push(line),
                        None => bail!("the value that begins on line {number} has no closing line"),
                    }
                }
                (name, value.join("\n"))
            }
            _ => bail!("line {number} is neither NAME=VALUE nor NAME<<END"),
        };
        ensure!(!name.is_empty(), "line {number} has no name");
        all.push((name, value));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outside(pairs: &[(&str, &str)]) -> Variables {
        Variables(pairs.iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn both_forms_are_read_and_a_bad_line_is_named() {
        let read = parse("A=1=2<<x\n\nB<<E=\none\n\ntwo\nE=\nC=\nD<<E\nE").unwrap();
        let expected = [("A", "1=2<<x"), ("B", "one\n\ntwo"), ("C", ""), ("D", "")];
        assert_eq!(read, expected.map(|(name, value)| (name, value.to_owned())));
        for bad in ["A=1\nword", "A=1\nB<<E\nopen\n", "A=1\n=2", "A=1\nB<<"] {
            assert!(parse(bad).unwrap_err().to_string().contains("line 2"), "{bad}");
        }
    }

    #[test]
    fn a_written_value_beats_the_jobs_and_yields_to_a_steps() {
        let mut carried = Carried::default();
        carried.at_start.insert("A".into(), digest("job"));
        carried.add_variables("A=written", &outside(&[("A", "writer")]), &outside(&[])).unwrap();
        for (value, count) in [("job", 1), ("writer", 1), ("step", 0)] {
            assert_eq!(carried.variables(&outside(&[("A", value)])).len(), count, "{value}");
        }
    }

    #[test]
    fn the_folder_that_was_added_last_comes_first_whoever_added_it() {
        let mut carried = Carried::default();
        carried.add_folders("/a\n/b\n", &outside(&[("PATH", "/bin")])).unwrap();
        carried.add_folders("/c\n", &outside(&[("PATH", "/x:/bin")])).unwrap();
        let expected = ["/y", "/c", "/x", "/b", "/a", "/bin"].map(PathBuf::from);
        assert_eq!(carried.search_path("/y:/x:/bin".as_ref()), expected);
    }
}
