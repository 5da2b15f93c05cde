//! Files that only root can have written.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::look::Machine;
use super::resolve::resolve;

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// The real path of `path`, if nobody but root can change it, or a folder or a link on the way.
/// An access list that lets another user write shows in the group's bits.
pub fn roots_alone(path: &Path) -> Result<PathBuf> {
    let found = resolve(&Machine::default(), path)?;
    let ends = found.links.iter().map(|(link, _)| link).chain([&found.path]);
    for step in ends.flat_map(|end| end.ancestors()) {
        let shown = step.display();
        let about = step.symlink_metadata().with_context(|| format!("cannot look at {shown}"))?;
        ensure!(about.uid() == 0, "{shown} belongs to user {}, and not to root", about.uid());
        // In a sticky folder, such as Nix's store, others can only add entries of their own.
        let is_guarded = about.is_symlink() || (about.is_dir() && about.mode() & STICKY != 0);
        ensure!(
            is_guarded || about.mode() & WRITABLE_BY_OTHERS == 0,
            "{shown} can be written by users other than root"
        );
    }
    Ok(found.path)
}
