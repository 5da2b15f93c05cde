//! What a command did not get although the project's files mention it, said once for each workspace.
//!
//! A program that lacks `DATABASE_URL` uses its default database, and succeeds.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::history::read;
use super::settings::{lacks, name_in_projects};
use super::variables::mentions;
use crate::report::hints::Evidence;
use crate::secrets::is_secret_variable;
use crate::settings::Reason;

/// The search is for a hint, so it may stop early.
const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_BYTES: usize = 8 << 20;
/// How long it is believed that the project does not mention a name.
const SEARCH_AGAIN: Duration = Duration::from_secs(3600);
const SAID: &[u8] = b"said\n";

struct Candidate<'a> {
    name: &'a str,
    line: String,
    /// It is empty after a search that found nothing, and holds [`SAID`] after one that did.
    mark: PathBuf,
}

impl Evidence<'_> {
    pub(super) fn mentioned_by_the_project(&self) -> Vec<String> {
        let place = &self.plan.place;
        let (Some(workspace), Some(state)) = (&place.workspace, &place.dirs.state) else {
            return Vec::new();
        };
        let mut candidates = Vec::new();
        for (name, line) in self.withheld() {
            let digest = Sha256::digest(
                [workspace.as_os_str().as_encoded_bytes(), name.as_bytes()].join(&0),
            );
            let file: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
            let mark = state.join("mentioned").join(file);
            if is_due(&mark) {
                candidates.push(Candidate { name, line, mark });
            }
        }
        if candidates.is_empty() {
            return Vec::new();
        }
        let found = search(workspace, &candidates);
        let mut lines = Vec::new();
        for (candidate, is_found) in candidates.into_iter().zip(found) {
            // If the mark cannot be written, the line only comes again.
            let _ = std::fs::create_dir_all(state.join("mentioned"));
            let _ = std::fs::write(&candidate.mark, if is_found { SAID } else { b"" });
            if is_found {
                lines.push(candidate.line);
            }
        }
        lines
    }

    /// Each name with its line.
    fn withheld(&self) -> Vec<(&str, String)> {
        let mut all = Vec::new();
        for (name, value) in &self.plan.options.variables.0 {
            // A program that lacks a token says so itself. One that lacks an address has a default.
            if !self.variables.0.contains_key(name)
                && is_secret_variable(name, value)
                && !is_secret_variable(name, "x".as_ref())
                && let Some(name) = name.to_str().filter(|name| !self.wants(name))
            {
                let flag = shlex::try_quote(name).unwrap_or_default();
                let line = format!(
                    "{name} holds a password, so the command did not get it, though this project \
                     mentions it; pass it with -e {flag}"
                );
                all.push((name, line));
            }
        }
        for file in &self.plan.copied_files {
            if file.tool.name != "git" && file.tool.programs.iter().any(|name| self.runs(name)) {
                for setting in file.left_out.iter().filter(|it| it.reason == Reason::FreeText) {
                    all.push((name_in_projects(&setting.key), lacks(file, setting)));
                }
            }
        }
        all
    }
}

fn is_due(mark: &Path) -> bool {
    let Ok(about) = mark.metadata() else { return true };
    let age = about.modified().ok().and_then(|time| time.elapsed().ok());
    about.len() == 0 && age.is_none_or(|age| age > SEARCH_AGAIN)
}

/// For each candidate, whether a file that git would not ignore mentions it.
fn search(workspace: &Path, candidates: &[Candidate]) -> Vec<bool> {
    let mut found = vec![false; candidates.len()];
    let mut bytes = 0;
    let mut folders = std::collections::VecDeque::from([workspace.to_owned()]);
    let mut ignored = ignore::gitignore::GitignoreBuilder::new(workspace);
    // The library would open the file itself, and a command may have left a FIFO in its place.
    let patterns = read(&workspace.join(".gitignore"), MAX_FILE_BYTES).unwrap_or_default();
    for line in String::from_utf8_lossy(&patterns).lines() {
        let _ = ignored.add_line(None, line);
    }
    let ignored = ignored.build().unwrap_or_else(|_| ignore::gitignore::Gitignore::empty());
    let mut seen = 0;
    while let Some(folder) = folders.pop_front() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            seen += 1;
            if seen > MAX_FILES || bytes > MAX_BYTES || !found.contains(&false) {
                return found;
            }
            let path = entry.path();
            let Ok(kind) = entry.file_type() else { continue };
            if path.ends_with(".git") || ignored.matched(&path, kind.is_dir()).is_ignore() {
                continue;
            }
            if kind.is_dir() {
                folders.push_back(path);
            } else if kind.is_file()
                && let Some(content) = read(&path, MAX_FILE_BYTES)
            {
                bytes += content.len();
                let text = String::from_utf8_lossy(&content);
                for (candidate, is_found) in candidates.iter().zip(&mut found) {
                    *is_found |= mentions(&text, candidate.name).next().is_some();
                }
            }
        }
    }
    found
}
