//! Makes a plan true, and runs commands in the result.

#![cfg(target_os = "linux")]

pub mod attempt;
pub mod backend;
pub mod guard;
pub mod init;
pub mod kernel;
mod protocol;
pub mod supervisor;
mod tree;

pub use protocol::{Ending, Exceeded, Status};
