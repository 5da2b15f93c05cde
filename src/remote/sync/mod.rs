//! `--sync`: the workspace goes to a folder of its own on the target, and its changes come back.
//!
//! `near` and `far` talk over two streams of the link, in lines of JSON and tar archives:
//!
//! | `near` | `far` |
//! |---|---|
//! | | `Ready` |
//! | `Offer`: each path and its hash | `Wanted`: those that it lacks |
//! | an archive of them | `Ready`, and the command runs |
//! | `Collect` | `Deleted`, an archive of what changed, `Ready` |
//! | `Stored` | `Ready`, and it ends |

mod archive;
#[cfg(target_os = "linux")]
mod far;
mod listing;
#[cfg(target_os = "linux")]
mod mirror;
mod near;
mod wire;

pub use near::Near;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use {
    archive::read as read_archive,
    wire::{ToFar, ToNear, Wire},
};
#[cfg(target_os = "linux")]
pub use {far::serve_files, mirror::Mirror};
