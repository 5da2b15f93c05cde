//! Whole jobs under act and gitlab-ci-local. `scripts/test --slow` installs them.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod github;
mod gitlab;
mod project;
