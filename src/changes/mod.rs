//! Staged runs: the workspace is an overlay, and what the command changed is held for review.
//!
//! When the run ends, [`survey`] turns the overlay's upper layer into a list of changes and
//! [`guard`] strikes out those that may never be applied. Everything later works from that list.

#[cfg(target_os = "linux")]
mod apply;
mod change;
#[cfg(target_os = "linux")]
mod content;
#[cfg(target_os = "linux")]
mod diff;
#[cfg(target_os = "linux")]
mod guard;
#[cfg(target_os = "linux")]
mod patch;
#[cfg(target_os = "linux")]
mod review;
#[cfg(target_os = "linux")]
mod stage;
#[cfg(target_os = "linux")]
mod store;
mod summary;
#[cfg(target_os = "linux")]
mod survey;
#[cfg(target_os = "linux")]
mod tree;
#[cfg(target_os = "linux")]
mod write;

#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use content::index_entries;
pub use summary::Summary;
#[cfg(target_os = "linux")]
pub use {patch::Look, review::Review, stage::Stage, store::Header, store::Stored};
