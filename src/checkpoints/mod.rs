//! Checkpoints: what the workspace held at a moment, kept where no command can reach it.
//!
//! `walk` lists the workspace, `take` puts new content in the `packs`, and a record in the `store`
//! names the `manifest` that describes each path. `rewind` makes a stage from one of them.

#![cfg(target_os = "linux")]

mod difference;
mod expiry;
mod folders;
mod ignored;
mod manifest;
mod packs;
mod rewind;
mod store;
mod take;
mod walk;

pub use difference::{Listed, list};
pub use expiry::forget;
pub use manifest::{LeftOut, Why};
#[cfg(any(fuzzing, test))]
pub use rewind::refs;
pub use rewind::{Rewind, Rewound, Target, no_checkpoint};
pub use store::{GitPlace, History, LARGEST_STORE, Moment, Run};
pub use take::{LARGEST_WITHOUT_GIT, Recorder};
pub use walk::Coverage;
