//! Variables that tell a tool in which folders to look for code.

use std::path::{Path, PathBuf};

use super::pointers::Pointer;
use crate::report::hints::Evidence;

const MOST_FOLDERS: usize = 32;
const MOST_ENTRIES: usize = 1000;
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "PYTHONPATH", "MYPYPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "PERL5LIB",
    "PERLLIB", "RUBYLIB", "GEM_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
    "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH", "R_LIBS", "JULIA_LOAD_PATH", "TEXINPUTS",
];

impl Evidence<'_> {
    /// Those that the command's text sets, and those passed in that hold something `missed`.
    pub(super) fn search_paths(&self, missed: &[&str]) -> Vec<Pointer> {
        let cwd = &self.plan.place.cwd;
        let mut found = Vec::new();
        for name in VARIABLES {
            let value = self.variables.get(name).into_iter();
            let passed = value.flat_map(std::env::split_paths).take(MOST_FOLDERS);
            let passed = passed.map(|folder| cwd.join(folder)).filter(|it| holds_any(it, missed));
            for target in self.set_in_the_text(name).into_iter().chain(passed) {
                found.push(Pointer {
                    source: name.into(),
                    target,
                    name: String::new(),
                    quiet_users: &[],
                });
            }
        }
        found
    }

    fn set_in_the_text(&self, name: &str) -> Vec<PathBuf> {
        let start = format!("{name}=");
        let texts = self.command.iter().filter_map(|word| word.to_str());
        let words = texts.flat_map(|text| text.split([' ', '\t', '\n', ';', '&', '|']));
        let values = words.filter_map(|word| word.trim_start_matches('(').strip_prefix(&start));
        let mut folders: Vec<&Path> = self.calls.iter().map(|call| call.cwd.as_ref()).collect();
        folders.dedup();
        let mut found = Vec::new();
        for entry in values.flat_map(|value| value.split(':')).take(MOST_FOLDERS) {
            let entry = entry.replace(['"', '\'', '{', '}', '*'], "");
            let entry = entry.replace("$PWD", ".").replace("$(pwd)", ".").replace("$HOME", "~");
            match entry.strip_prefix("~/") {
                Some(rest) => found.push(self.plan.home.join(rest)),
                None => found.extend(folders.iter().take(MOST_FOLDERS).map(|it| it.join(&entry))),
            }
        }
        found
    }
}

/// Whether a word of a complaint is the name of something in `folder`, but for its ending.
fn holds_any(folder: &Path, missed: &[&str]) -> bool {
    fn stem(name: &str) -> &str {
        let stem = name.split(['/', '.']).next().unwrap_or(name);
        stem.strip_prefix("lib").or(stem.strip_prefix("-l")).unwrap_or(stem)
    }
    let mut entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
    let is_missed = |name: &str| !name.is_empty() && missed.iter().any(|word| stem(word) == name);
    // An archive does not show its classes.
    (folder.is_file() && !missed.is_empty())
        || entries.any(|entry| is_missed(stem(&entry.file_name().to_string_lossy())))
}
