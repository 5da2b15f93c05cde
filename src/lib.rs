//! Runs a command in a sandbox, under a timeout, after a sanitizer has read it.

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "only Linux runs commands")
)]

mod agent;
mod audit;
mod changes;
mod cli;
#[cfg(feature = "postgres")]
mod database;
mod host;
mod net;
mod policy;
mod profile;
mod remote;
mod report;
mod sandbox;
mod scan;
mod secrets;
mod service;
mod sys;
mod verdict;

#[doc(hidden)]
pub use cli::main;
