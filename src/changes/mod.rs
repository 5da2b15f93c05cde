//! Staged runs: the workspace is an overlay, and what the command changed is held for review.
//!
//! When the run ends, `survey` turns the overlay's upper layer into a list of changes and `guard`
//! strikes out those that may never be applied. Everything later works from that list: `apply` and
//! `undo` go through it in `steps`, `swap` each file, and note in the `journal` how far they are.

mod change;
mod fault;
mod summary;

#[cfg(unix)]
mod apply;
#[cfg(target_os = "linux")]
mod baseline;
#[cfg(unix)]
mod content;
#[cfg(unix)]
mod diff;
#[cfg(unix)]
pub mod git;
#[cfg(unix)]
mod git_config;
#[cfg(unix)]
mod guard;
#[cfg(unix)]
mod ignored;
#[cfg(unix)]
mod import;
#[cfg(unix)]
mod journal;
#[cfg(unix)]
mod later;
#[cfg(unix)]
mod listing;
mod locate;
#[cfg(unix)]
mod patch;
#[cfg(unix)]
mod review;
#[cfg(target_os = "linux")]
mod stage;
#[cfg(unix)]
mod standing;
#[cfg(unix)]
mod steps;
#[cfg(unix)]
mod store;
#[cfg(target_os = "linux")]
mod survey;
#[cfg(unix)]
mod swap;
#[cfg(unix)]
mod tree;
#[cfg(unix)]
mod undo;
#[cfg(unix)]
mod write;

pub use change::RunsLater;
pub use fault::Fault;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use later::Part;
pub use summary::Summary;
#[cfg(unix)]
pub use {
    import::Import, journal::Doing, listing::Listing, patch::Look, review::Review, store::Stored,
};
#[cfg(target_os = "linux")]
pub use {later::Watch, stage::Stage};

/// The parts with which a workspace is copied to a target, or recorded in a checkpoint.
#[cfg(unix)]
pub mod files {
    pub use super::change::{Kind, Node, Protected, any_path, quoted, within_git};
    pub use super::content::{fingerprint, is_stamp};
    pub use super::git;
    pub use super::guard::steers_git;
    pub use super::import::is_plain;
    #[cfg(target_os = "linux")]
    pub use super::locate::locate;
    pub use super::summary::{counted, shortened};
    pub use super::tree::{Stat, Tree};
}

/// The stage that `--onto` names, for a run at `place`.
pub fn onto(place: &crate::host::Place, id: &str) -> anyhow::Result<crate::host::Onto> {
    #[cfg(target_os = "linux")]
    return Stored::to_go_on_from(&place.dirs, place.base(), id).map(|stored| crate::host::Onto {
        id: id.into(),
        workspace: place.base().into(),
        upper: stored.upper(),
    });
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("only Linux can go on from stage {id} of {}", place.base().display())
}
