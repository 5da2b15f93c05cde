//! Runs on an SSH target, against a real sshd.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/sshd.rs"]
mod sshd;

mod faults;
mod run;
mod sync;
mod terminal;
mod verdicts;
