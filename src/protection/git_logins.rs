//! Keeps logins out of those files of a repository's config that git cannot save inside: the ones
//! that it includes, and all in a read-only repository.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::git::logins;
use crate::notice::Notice;
use crate::plan::{Plan, Reason};
use crate::policy::{Access, Backend};
use crate::sandbox::mounts::{Cover, Covers};
use crate::sandbox::private_copy::PrivateCopy;
use crate::verdict::matrix::{Capability, enforces};

const FOLDER: &str = "/run/sbx/git";

/// Gives a copy without its logins to each such file that `covers` keeps read-only for git's sake.
/// Nothing is merged back from these. Call it before the other configs get their copies.
pub fn copies(plan: &Plan, covers: &mut Covers) -> Vec<PrivateCopy> {
    let mut copies = Vec::new();
    for (path, text) in &plan.git_login_files {
        let is_main = plan.git_configs.iter().any(|(config, _)| config == path);
        if is_main && path.parent().is_some_and(|up| plan.view.access(up) == Access::Write) {
            continue;
        }
        let mut hasher = DefaultHasher::new();
        path.hash(&mut hasher);
        let link = Path::new(FOLDER).join(format!("read-only-{:x}", hasher.finish()));
        if let Some(cover @ Cover::ReadOnly) = covers.get_mut(path)
            && plan.view.at(path).is_some_and(|it| it.cause.reason == Reason::VersionControl)
            && plan.view.is_private(&link)
        {
            *cover = Cover::Copy(link.clone());
            let bytes = logins::leave_out(text);
            copies.push(PrivateCopy { link, version: 0, bytes, mode: 0o444 });
        }
    }
    copies
}

/// Names each file whose login a command can read all the same, unless the user granted that very file.
pub fn still_readable(plan: &Plan, backend: Backend, covers: &Covers) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (path, _) in &plan.git_login_files {
        let notice = Notice::GitLoginReadable { path: path.clone(), backend };
        if enforces(backend, Capability::Files)
            && plan.reach(path).access >= Access::Read
            && !matches!(covers.get(path), Some(Cover::Copy(_)))
            && !plan.view.at(path).is_some_and(|mount| mount.cause.is_asked())
            && !notices.contains(&notice)
        {
            notices.push(notice);
        }
    }
    notices
}
