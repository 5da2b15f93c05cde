//! Named sandboxes, which last between commands.
//!
//! Each has a keeper: sbx again, in the background, doing what a plain run's supervisor does for
//! its sandbox. A process that joins gets a line to a monitor inside, and attends its own command.

mod client;
mod keeper;
mod messages;
mod registry;
mod sources;
mod walls;

pub use client::{execute, root};
pub use keeper::run_if_asked;
pub use registry::{Name, Status};
