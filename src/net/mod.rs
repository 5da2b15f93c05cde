//! Holes in a sandbox that has no network: an allowlist, single ports in and out, and the use of
//! secrets, of git's logins and of the ssh agent.
//!
//! The gateway outside makes every connection on the command's behalf. A sandbox with a network
//! namespace listens on its own loopback, and hands the listeners out. For one without, the monitor
//! takes each `connect`, and leads it through the gateway's door. [`LiveNetwork`] starts each part when it
//! is first needed.

#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod credentials;
pub mod decide;
#[cfg(target_os = "linux")]
pub mod diag;
pub mod downloads;
mod environment;
#[cfg(target_os = "linux")]
mod gateway;
#[cfg(target_os = "linux")]
mod git_helper;
#[cfg(target_os = "linux")]
pub mod git_login;
#[cfg(target_os = "linux")]
pub mod http;
#[cfg(target_os = "linux")]
pub mod inside;
#[cfg(target_os = "linux")]
mod link;
#[cfg(target_os = "linux")]
mod live;
#[cfg(target_os = "linux")]
pub mod mask;
#[cfg(target_os = "linux")]
pub mod names;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg(target_os = "linux")]
mod netlink;
#[cfg(target_os = "linux")]
pub mod odd_bytes;
mod openings;
#[cfg(target_os = "linux")]
mod outside;
#[cfg(target_os = "linux")]
mod published;
#[cfg(target_os = "linux")]
mod questions;
#[cfg(target_os = "linux")]
pub mod registry_login;
#[cfg(target_os = "linux")]
pub mod route;
#[cfg(target_os = "linux")]
mod secret;
#[cfg(target_os = "linux")]
mod servers;
#[cfg(target_os = "linux")]
pub mod ssh;
#[cfg(target_os = "linux")]
mod tls;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(target_os = "linux")]
pub use credentials::Credentials;
pub use decide::{Decision, decide};
pub use environment::{SSH_CONFIG, ca_paths};
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use gateway::read_socks_request;
#[cfg(target_os = "linux")]
pub use live::{LiveNetwork, News, Site};
#[cfg(target_os = "linux")]
pub use namespace::Namespace;
pub use openings::{MADE_UP, NAME_SERVICE_PORT, Openings};
#[cfg(target_os = "linux")]
pub use outside::Outside;
#[cfg(target_os = "linux")]
pub use servers::Servers;
pub use traffic::{Problem, Traffic};

/// No update of the gateway's state can be left half done, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
