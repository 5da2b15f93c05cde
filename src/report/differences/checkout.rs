//! Tracked files that git could not see, or could not replace.

use std::path::Path;

use sha2::Digest;

use super::history::{Changed, History, read};
use crate::git::index;
use crate::report::hints::Evidence;

/// The actions that write the work tree. `reset` and `commit` may change only the index.
const SWITCHES: &[&str] =
    &["checkout", "merge", "pull", "rebase", "cherry-pick", "revert", "am", "fast-forward"];
const MAX_NAMED: usize = 5;

impl Evidence<'_> {
    pub(super) fn about_the_checkout(&self, history: &History) -> Vec<String> {
        let top = self.plan.place.base();
        let has_switched =
            history.actions.iter().any(|action| SWITCHES.iter().any(|one| action.starts_with(one)));
        let is_meant = self.git_subcommands().iter().any(|name| ["rm", "reset"].contains(name));
        let stale =
            history.changed.iter().filter(|changed| self.has_mounts && !is_on_disk(top, changed));
        let (mut dropped, mut kept, mut removed) = (Vec::new(), Vec::new(), Vec::new());
        for Changed { path, object, is_hidden } in stale {
            match object {
                Some(_) if has_switched => kept.push(path.as_path()),
                None if has_switched => removed.push(path.as_path()),
                None if *is_hidden && !is_meant => dropped.push(path.as_path()),
                _ => {}
            }
        }
        let place = if top == self.plan.place.cwd {
            String::new()
        } else {
            format!(" in {}", top.display())
        };
        let mut lines = Vec::new();
        if !dropped.is_empty() {
            let is_committed = history.actions.iter().any(|action| action.starts_with("commit"));
            let amend = if is_committed { " && git commit --amend --no-edit" } else { "" };
            lines.push(format!(
                "git recorded {0} as deleted, since the sandbox hides it; it is still on disk, and \
                 `git add -f -- {0}{amend}` outside the sandbox{place} puts that right",
                self.list(&dropped)
            ));
        }
        if !kept.is_empty() || !removed.is_empty() {
            let cures = [("git restore --", &kept), ("git clean -f --", &removed)].into_iter();
            let cures = cures.filter(|(_, paths)| !paths.is_empty());
            let cures: Vec<_> =
                cures.map(|(cure, paths)| format!("{cure} {}", self.list(paths))).collect();
            lines.push(format!(
                "the tree is only half switched: git could not change {}, which the sandbox \
                 protects; read the new version, then run `{}` outside the sandbox{place}",
                self.list(&[kept, removed].concat()),
                cures.join(" && ")
            ));
        }
        lines
    }

    /// As words for a shell. Many files are named by the protected folders that hold them.
    fn list(&self, paths: &[&Path]) -> String {
        let top = self.plan.place.base();
        let folded = |path: &&Path| {
            let mount =
                self.plan.view.governing(&top.join(path)).filter(|_| paths.len() > MAX_NAMED);
            let name = mount.and_then(|(at, _)| at.strip_prefix(top).ok()).unwrap_or(path);
            shlex::try_quote(&name.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let mut words: Vec<_> = paths.iter().map(folded).collect();
        words.dedup();
        words.join(" ")
    }
}

/// Whether the file is what the index says.
fn is_on_disk(top: &Path, Changed { path, object, .. }: &Changed) -> bool {
    let file = top.join(path);
    let Some(object) = object else { return file.symlink_metadata().is_err() };
    let target = file.read_link().ok().map(|target| target.into_os_string().into_encoded_bytes());
    let Some(content) = target.or_else(|| read(&file, index::MAX_BYTES)) else { return false };
    let blob = [format!("blob {}\0", content.len()).as_bytes(), &content].concat();
    *object == *sha1::Sha1::digest(&blob) || *object == *sha2::Sha256::digest(&blob)
}
