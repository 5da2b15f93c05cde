//! The copy of the user's git settings.

use std::path::Path;

use super::Survey;
use crate::git::config::{self, Config};
use crate::plan::wildcard;

/// git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 100;

/// The user's settings that shape a commit. None of them names a program or holds a secret.
const IDENTITY: &[(&str, &[&str])] = &[
    ("user", &["name", "email"]),
    ("author", &["name", "email"]),
    ("committer", &["name", "email"]),
    ("init", &["defaultbranch"]),
    ("core", &["autocrlf", "eol"]),
    ("pull", &["rebase"]),
    ("safe", &["directory"]),
];

#[derive(Default)]
struct Copy {
    text: Vec<u8>,
    excludes: Option<Vec<u8>>,
    files: usize,
}

impl Survey<'_> {
    pub(super) fn add_git_settings(&mut self) {
        let mut copy = Copy::default();
        self.users_git_files().iter().for_each(|file| self.copy_git_file(file, 0, &mut copy));
        // Without the user's ignore list, `git add -A` would take in other files than outside.
        let home = self.home.clone();
        let named = copy.excludes.and_then(|path| self.git_path(&path, &home).ok()?);
        if let Some(ignored) =
            self.read_setting(&named.unwrap_or(self.settings_folder().join("git/ignore")))
        {
            copy.text.extend(b"[core]\n\texcludesfile = ~/.gitignore\n");
            self.seeds.push((home.join(".gitignore"), ignored.into()));
        }
        if !copy.text.is_empty() {
            self.seeds.push((home.join(".gitconfig"), copy.text));
        }
    }

    fn copy_git_file(&mut self, file: &Path, depth: usize, copy: &mut Copy) {
        copy.files += 1;
        let is_in_bounds = depth <= MAX_INCLUDE_DEPTH && copy.files <= MAX_FILES;
        let text = is_in_bounds.then(|| self.optional_text(file)).flatten().unwrap_or_default();
        let folder = file.parent().unwrap_or(file);
        for (section, entry) in Config::parse(text.as_bytes()).entries() {
            let is_listed = |(name, keys): &(&str, &[&str])| {
                section.name == *name
                    && section.subsection.is_none()
                    && keys.contains(&&*entry.name)
            };
            if section.includes(entry) {
                if section.subsection.as_ref().is_none_or(|condition| self.holds(condition, folder))
                    && let Ok(Some(included)) = self.git_path(entry.text(), folder)
                {
                    self.copy_git_file(&included, depth + 1, copy);
                }
            } else if IDENTITY.iter().any(is_listed) {
                copy.text.extend(config::header(&section.name, None));
                copy.text.extend(config::line(&entry.name, entry.value.as_deref()));
            } else if is_listed(&("core", &["excludesfile"])) {
                copy.excludes = entry.value.clone();
            }
        }
    }

    /// Only `gitdir:` conditions are judged.
    fn holds(&self, condition: &[u8], folder: &Path) -> bool {
        let condition = String::from_utf8_lossy(condition);
        let (Some((kind, pattern)), Some(repository)) =
            (condition.split_once(':'), &self.repository)
        else {
            return false;
        };
        let mut pattern = match (pattern.strip_prefix("./"), pattern.strip_prefix("~/")) {
            (Some(rest), _) => format!("{}/{rest}", folder.display()),
            (_, Some(rest)) => format!("{}/{rest}", self.home.display()),
            _ if pattern.starts_with('/') => pattern.into(),
            _ => format!("*/{pattern}"),
        };
        if pattern.ends_with('/') {
            pattern.push('*');
        }
        let text = repository.own.to_string_lossy();
        match kind {
            "gitdir" => wildcard::matches(&pattern, &text),
            "gitdir/i" => wildcard::matches(&pattern.to_lowercase(), &text.to_lowercase()),
            _ => false,
        }
    }
}
