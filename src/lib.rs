//! Runs a command in a sandbox, under a timeout, after a sanitizer has read it.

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
