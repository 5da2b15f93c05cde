//! sbx without namespaces, under the seccomp rules and the capabilities of a default Docker
//! container: the network's tests and the walls' once more, and what is particular to `landlock`.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/https.rs"]
mod https;
#[path = "../common/postgres.rs"]
mod postgres;
#[path = "../common/sshd.rs"]
mod sshd;

#[path = "../network/allowlist.rs"]
mod allowlist;
#[path = "../network/api.rs"]
mod api;
#[path = "../network/client.rs"]
mod client;
#[path = "../network/direct.rs"]
mod direct;
#[path = "../network/git_login.rs"]
mod git_login;
#[path = "../network/git_server.rs"]
mod git_server;
#[path = "../network/grants.rs"]
mod grants;
#[path = "../network/held.rs"]
mod held;
#[path = "../network/opened.rs"]
mod opened;
#[path = "../network/ports.rs"]
mod ports;
#[path = "../network/protocol.rs"]
mod protocol;
#[path = "../network/requests.rs"]
mod requests;
#[path = "../network/secrets.rs"]
mod secrets;
#[path = "../network/server.rs"]
mod server;
#[path = "../network/settings.rs"]
mod settings;
#[path = "../network/ssh_agent.rs"]
mod ssh_agent;
#[path = "../network/tools.rs"]
mod tools;
#[path = "../network/upstream.rs"]
mod upstream;
#[path = "../run/walls.rs"]
mod walls;

mod fallback;
mod modes;
mod sharing;
mod sockets;

use client::{python, sandboxed};
