//! The log of runs: hash-chained JSON Lines in the state folder.

mod append;
mod chain;
mod entry;
mod files;
#[cfg(feature = "postgres")]
pub mod fleet;
mod lines;
mod prune;
mod read;
mod record;
mod shipped;
mod tail;
mod verify;
mod watcher;

pub use entry::{Command, End, Entry, Start, refusal, tolerate};
pub use files::Log;
pub use record::{Counts, Kind, Outcome, Run};
pub use tail::Filter;
pub use verify::Verification;
pub use watcher::Watcher;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use {chain::Link, record::Record, verify::Checker};
