//! The outside half: launches a sandbox, and attends each command in it.

mod asking;
mod background;
mod feed;
mod interrupts;
mod job;
mod joined;
mod launch;
mod live_lines;
mod network;
mod question;
mod read_only;
mod shell_link;
mod starter;
mod streams;
mod tap;
mod terminal;

pub use background::Background;
pub use interrupts::{Interrupts, ends_a_run};
pub use job::{Job, NotStarted};
pub use launch::{Launch, News, Supervisor, Unwatched, make_folders};
pub use live_lines::Speaker;
pub use question::{Asker, Choice};
pub use shell_link::Typed;
pub use starter::Starter;
pub use streams::Streams;
