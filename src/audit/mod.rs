//! The log of runs: hash-chained JSON Lines in the state folder.

mod activity;
mod append;
mod chain;
mod entry;
mod files;
mod filter;
#[cfg(feature = "postgres")]
pub mod fleet;
mod follow;
pub mod grants;
mod lines;
mod prune;
mod read;
mod record;
mod runs;
mod shipped;
mod tail;
mod text;
mod trail;
mod verify;
mod watcher;

pub use activity::{Activity, Event, InstallScript, Left};
pub use entry::{Command, End, Entry, Start, refusal, tolerate};
pub use files::Log;
pub use filter::Filter;
pub use record::{Counts, Kind, Outcome, Run};
pub use tail::Receiver;
pub use trail::Trail;
pub use verify::Verification;
pub use watcher::Watcher;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use {chain::Link, record::Record, verify::Checker};
