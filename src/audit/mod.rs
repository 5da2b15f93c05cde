//! The log of runs: hash-chained JSON Lines in the state folder.

mod append;
mod chain;
mod entry;
mod files;
mod lines;
mod record;

pub use entry::{Command, End, Entry, Start, refusal, tolerate};
pub use record::{Kind, Outcome};
