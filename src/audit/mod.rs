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
mod table;
mod tail;
mod verify;

pub use entry::{Command, End, Entry, Start, refusal, tolerate};
pub use files::Log;
pub use record::{Kind, Outcome};
pub use table::Table;
pub use tail::Filter;
pub use verify::Verification;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use {chain::Link, record::Record, verify::Checker};
