//! Plan and execute: from a policy to a command that ran.

#![cfg(target_os = "linux")]

pub mod attempt;
pub mod backend;
mod environment;
mod guard;
pub mod init;
pub mod kernel;
mod needs;
mod plan;
mod protocol;
mod reach;
pub mod supervisor;
mod survey;
mod tree;
pub mod view;
mod wildcard;

pub use plan::{Options, Overlay, Plan};
pub use protocol::{Ending, Exceeded, Status};
pub use reach::Reach;
#[cfg(any(fuzzing, test))]
pub use survey::git_config::parse as parse_git_config;
pub use survey::{GIT_CONTROL, NEVER_GRANTED};
