//! The library's public face. The command line, the hooks and the MCP server have no other way to
//! check, run, list or stop, or to handle a stage; `tests/manual/public_api.rs` holds that.

mod audit;
mod builder;
mod cancel;
mod check;
mod command;
mod error;
#[cfg(target_os = "linux")]
mod home;
mod input;
mod internals;
#[cfg(target_os = "linux")]
mod named;
mod output;
#[cfg(target_os = "linux")]
mod rewind;
mod sandbox;
#[cfg(unix)]
mod stage;

use std::sync::atomic::Ordering;

pub use audit::Audit;
pub use builder::Builder;
pub use cancel::Cancel;
pub use check::{Assessment, Checker};
pub use command::Command;
pub use error::{Error, ErrorKind};
#[cfg(target_os = "linux")]
pub use home::Home;
#[cfg(target_os = "linux")]
pub use named::{Named, Stopped};
pub use output::Stream;
#[cfg(target_os = "linux")]
pub use rewind::{Checkpoint, Rewind, Rewound};
pub use sandbox::Sandbox;
#[cfg(unix)]
pub use stage::{DiffOptions, Stage, StageEntry, StageList};

/// Call this first in `main`, before the program reads its arguments or starts a thread.
///
/// A sandbox's first process is your own program, started again from `/proc/self/exe`. In that
/// process this function supervises the command and never returns. In any other it returns at once.
/// [`Sandbox::run`] fails in a program that has not called it; [`Sandbox::check`] does not need it.
pub fn init() {
    #[cfg(target_os = "linux")]
    {
        crate::sandbox::init::run_if_asked();
        crate::service::run::named::run_if_asked();
    }
    sandbox::CAN_BE_INIT.store(true, Ordering::Relaxed);
}
