//! The outside half: launches a sandbox, attends each command in it, and settles what they left.

mod feed;
mod interrupts;
mod job;
mod joined;
mod lasting;
mod launch;
mod monitor;
mod starter;
mod streams;
mod terminal;

pub use interrupts::{Interrupts, ends_a_run};
pub use job::Job;
pub use lasting::News;
pub use launch::{Launch, Sandbox};
pub use starter::Starter;
pub use streams::Streams;
