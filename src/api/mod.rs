//! The library's public face. The command line, the hooks and the MCP server go through it too.

mod builder;
mod cancel;
mod command;
mod input;
mod sandbox;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

pub use builder::Builder;
pub use cancel::Cancel;
pub use command::Command;
pub use sandbox::Sandbox;

static CAN_BE_INIT: AtomicBool = AtomicBool::new(false);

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
    CAN_BE_INIT.store(true, Ordering::Relaxed);
}

/// Why a policy could not be loaded or a command could not be checked. It reads as a whole sentence.
#[derive(Debug)]
pub struct Error(anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
