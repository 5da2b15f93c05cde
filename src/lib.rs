//! Runs a command in a sandbox, under a timeout, after a sanitizer has read it.
//!
//! This is the library behind the `sbx` program: the same profiles, verdicts and audit log.
//!
//! ```no_run
//! use sbx::{Command, Sandbox};
//!
//! fn main() -> Result<(), sbx::Error> {
//!     sbx::init();
//!     let sandbox = Sandbox::builder().profile("agent").read("/srv/data").load()?;
//!     let report = sandbox.run(Command::new(["make", "test"]));
//!     println!("{:?}: {}", report.outcome, report.stdout);
//!     Ok(())
//! }
//! ```

#![warn(missing_docs)]
#![cfg_attr(
    any(fuzzing, not(target_os = "linux")),
    allow(dead_code, unused_imports, reason = "only Linux runs commands, and no fuzzer does")
)]

mod agent;
mod api;
mod audit;
mod changes;
mod checkpoints;
#[cfg(target_os = "linux")]
mod ci;
mod cli;
#[cfg(feature = "postgres")]
mod database;
mod folders;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub mod fuzzing;
mod git;
mod host;
mod net;
mod notice;
mod output;
mod plan;
mod policy;
mod profile;
mod protection;
mod registries;
mod remote;
mod report;
mod sandbox;
mod scan;
mod secrets;
mod service;
mod settings;
#[cfg(target_os = "linux")]
mod shims;
mod sys;
mod verdict;

// A fuzzer builds much sooner when only its targets are reachable.
#[cfg(not(fuzzing))]
pub use api::{
    Assessment, Audit, Builder, Cancel, Checker, Command, Error, ErrorKind, Sandbox, Stream, init,
};
#[cfg(all(target_os = "linux", not(fuzzing)))]
pub use api::{Checkpoint, Home, Named, Rewind, Rewound, Stopped};
#[cfg(all(unix, not(fuzzing)))]
pub use api::{DiffOptions, Stage, StageEntry, StageList};
pub use audit::Outcome;
pub use changes::{RunsLater, Summary as Staged};
#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use cli::main;
pub use policy::{Backend, Level, Tier};
pub use report::denied::Denied;
pub use report::runs::{AuditFormat, AuditTotals};
pub use scan::Finding;
pub use service::run::{Leftovers, Report};
pub use verdict::{Decision, Verdict};
