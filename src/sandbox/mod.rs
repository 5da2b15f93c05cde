//! Makes a plan true, and runs commands in the result.

#![cfg(target_os = "linux")]

pub mod attempt;
pub mod backend;
pub mod cgroup;
pub mod channel;
mod inherited;
pub mod init;
pub mod inside;
pub mod journal;
pub mod kernel;
pub mod late_mount;
pub mod monitor;
pub mod mounts;
pub mod overlay;
pub mod private_copy;
mod protocol;
pub mod supervisor;
pub mod tree;

pub use protocol::{Ending, Exceeded, Label, LeftRunning, Seed, Service, Spec, Status};
