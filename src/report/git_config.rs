//! The lines about a command's changes to git's config.

use std::path::Path;

use crate::git::settings::{Key, Values};
use crate::notice::GitConfig;
use crate::output::message::MASKED;
use crate::secrets::{Redactor, redact};

const MOST_COMMANDS: usize = 6;

pub fn line(path: &Path, event: &GitConfig) -> String {
    let text = String::from_utf8_lossy;
    match event {
        GitConfig::RemoteAdded { name, url } => {
            format!("the git remote {} was added, at {}", text(name), redact(&text(url)))
        }
        GitConfig::Refused(changes) if takes_work_tree_away(path, changes) => format!(
            "a command cannot remove a submodule's work tree, and git may have deleted a part of it; \
             to finish, run git submodule deinit --force on it outside the sandbox; not kept: {}",
            script(path, changes)
        ),
        GitConfig::Refused(changes) => format!(
            "a change to git's config is not kept, as sbx cannot rule out that it runs a program or \
             redirects a push; to make it, run outside the sandbox: {}",
            script(path, changes)
        ),
        GitConfig::NotKept(error) => {
            format!("the changes to {} are not kept: {error}", path.display())
        }
        GitConfig::NotRenewed(error) => {
            format!("cannot renew the sandbox's copy of {}: {error}", path.display())
        }
    }
}

/// git does that last, and ends well even if the work tree is still there.
fn takes_work_tree_away(config: &Path, changes: &[(Key, Values)]) -> bool {
    let is_work_tree = |key: &Key| key.section == "core" && key.name == "worktree";
    config.iter().any(|part| part == "modules")
        && changes.iter().any(|(key, values)| is_work_tree(key) && values.is_empty())
}

/// A shell line that makes the first of these changes.
pub fn script(path: &Path, changes: &[(Key, Values)]) -> String {
    let all = changes.iter().flat_map(|(key, values)| commands(path, key, values));
    let mut first: Vec<_> = all.take(MOST_COMMANDS + 1).collect();
    if let Some(rest) = first.get_mut(MOST_COMMANDS) {
        *rest = "and more".into();
    }
    let script = first.join("; ");
    if script.contains("***") { format!("{script} # {MASKED}") } else { script }
}

/// The commands that give `key` these values.
fn commands(path: &Path, key: &Key, values: &Values) -> Vec<String> {
    let command = |option: Option<&str>, value: Option<&[u8]>| {
        let mut words: Vec<std::ffi::OsString> = vec!["git".into(), "config".into()];
        if path.iter().any(|part| part == "modules") {
            words.extend(["--file".into(), path.into()]);
        }
        words.extend(option.map(Into::into));
        words.push(key.to_string().into());
        words.extend(value.map(|value| String::from_utf8_lossy(value).into_owned().into()));
        Redactor::default().argv(&words)
    };
    let text = |value: &'_ Option<Vec<u8>>| value.clone().unwrap_or("true".into());
    match values.split_first() {
        None => vec![command(Some("--unset-all"), None)],
        Some((only, [])) => vec![command(None, Some(&text(only)))],
        Some((first, rest)) => {
            let added = rest
                .iter()
                .take(MOST_COMMANDS)
                .map(|value| command(Some("--add"), Some(&text(value))));
            [command(Some("--replace-all"), Some(&text(first)))].into_iter().chain(added).collect()
        }
    }
}
