//! Runs on another machine, over ssh.
//!
//! The client sends the policy and the command to `sbx serve` on the target. That side judges them
//! against its own files, runs the command, and sends back the streams and the report.

mod client;
mod connection;
mod install;
mod link;
mod opening;
mod protocol;
#[cfg(target_os = "linux")]
mod pty;
mod queries;
#[cfg(target_os = "linux")]
mod server;
mod settings;
mod signals;
mod ssh;
#[cfg(unix)]
mod sync;
#[cfg(unix)]
mod terminal;
#[cfg(not(unix))]
mod unsupported;
mod variables;
mod verdict;

pub use client::run;
pub use install::install;
pub use queries::{examine, judge};
pub use settings::Target;
#[cfg(not(unix))]
use unsupported::{sync, terminal};
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use {
    link::Link,
    protocol::{ToClient, ToServer, read_greeting},
    sync::{ToFar, ToNear, Wire, read_archive},
};
#[cfg(target_os = "linux")]
pub use {server::serve, sync::serve_files};
