//! What all the connections of one gateway use.

use std::sync::Arc;

use super::dial::Dialer;
use super::relay::Relay;
use super::slots::Slots;
use crate::net::Credentials;
use crate::net::names::Names;

pub struct Shared {
    pub dialer: Dialer,
    pub credentials: Arc<Credentials>,
    /// Held while sbx asks a registry where its downloads come from.
    pub exploring: tokio::sync::Mutex<()>,
    pub names: Names,
    pub relay: Relay,
    pub slots: Arc<Slots>,
    /// Set if other processes can reach the ssh agent's socket too.
    pub is_inside: Option<IsInside>,
}

/// Whether the process with this id belongs to the sandbox.
pub type IsInside = Box<dyn Fn(i32) -> bool + Send + Sync>;
