//! Holes in a sandbox that has no network: an allowlist, and single ports in and out.
//!
//! The sandbox keeps its own network namespace. Its init listens on the loopback there and hands
//! the listeners to the [`Gateway`] outside, which makes every connection on the command's behalf.

#[cfg(target_os = "linux")]
mod channel;
mod decide;
mod environment;
#[cfg(target_os = "linux")]
mod gateway;
#[cfg(target_os = "linux")]
pub mod inside;
mod openings;
mod traffic;

pub use decide::{Decision, decide};
pub use environment::ca_paths;
#[cfg(target_os = "linux")]
pub use gateway::Gateway;
#[cfg(all(any(fuzzing, test), target_os = "linux"))]
pub use gateway::request::{Request, closing_response, may_start_request};
pub use openings::Openings;
pub use traffic::Traffic;
