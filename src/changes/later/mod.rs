//! What a command leaves in the workspace that will run later, outside the sandbox.

mod gitlinks;
mod part;
mod read;
mod repositories;
mod staged;
mod table;
mod watch;

#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use part::Part;
pub use staged::in_stage;
pub use watch::Watch;
