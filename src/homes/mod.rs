//! Home folders that last. What is in one is a command's work, so no symlink there is followed.

#![cfg(target_os = "linux")]

mod furnish;
mod merge;
mod store;

pub use furnish::{Tenancy, mount_points};
#[cfg(any(fuzzing, test))]
pub use merge::merged;
pub use store::Home;
