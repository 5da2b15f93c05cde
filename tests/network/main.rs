//! The ways out of a sandbox, against servers that the tests start on loopback.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/https.rs"]
mod https;
#[path = "../common/postgres.rs"]
mod postgres;
#[path = "../common/sshd.rs"]
mod sshd;

#[path = "../common/tmux.rs"]
mod tmux;

mod allowlist;
mod api;
mod asked;
mod client;
mod direct;
mod git_login;
mod git_server;
mod grants;
mod group_clients;
mod groups;
mod held;
mod late_paths;
mod messages;
mod namespaces;
mod opened;
mod ports;
mod protocol;
mod refused_logins;
mod registry;
mod requests;
mod secrets;
mod server;
mod settings;
mod shims;
mod ssh_agent;
mod tools;
mod upstream;

use client::{python, sandboxed};
