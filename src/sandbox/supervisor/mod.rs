//! The outside half: launches a sandbox, attends each command in it, and settles what they left.

mod interrupts;
mod job;
mod launch;
mod starter;
mod streams;

pub use interrupts::{Interrupts, ends_a_run};
pub use job::Job;
pub use launch::{Launch, Sandbox};
pub use starter::Starter;
pub use streams::Streams;
