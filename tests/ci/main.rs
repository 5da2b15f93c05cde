//! `sbx ci`, the action and the check of workflows. `tests/runners` has them under real runners.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "tests/network uses the rest")]
#[path = "../network/server.rs"]
mod server;

mod action;
mod files;
mod lines;
mod runner;
mod steps;
mod summary;
mod workflows;
