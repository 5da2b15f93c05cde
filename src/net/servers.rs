//! Tells a sandbox's own servers from the host's, where the two share one loopback.
//!
//! Every TCP socket of such a sandbox is tied to the loopback interface, and the host's are not.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;

use super::netlink::LOOPBACK;
use super::{diag, lock};

const NO_INTERFACE: u32 = 0;
/// Each worker of a server may listen on the port by itself.
const MOST_ON_A_PORT: usize = 256;

#[derive(Default)]
pub struct Servers {
    /// The cookies of the sockets that have listened on each port. They may have been closed since.
    cookies: Mutex<HashMap<u16, VecDeque<u64>>>,
}

/// Whether the server at `address` seems to be that of such a sandbox, this one or any other.
pub fn is_sandboxed(address: SocketAddr) -> io::Result<bool> {
    let tied = diag::tcp_listener(address, LOOPBACK)?;
    Ok(tied.is_some()
        && diag::tcp_listener(address, NO_INTERFACE)?.is_none()
        && diag::tcp_listener(address, LOOPBACK)? == tied)
}

impl Servers {
    pub fn add(&self, port: u16, cookie: u64) {
        let mut all = lock(&self.cookies);
        let on_port = all.entry(port).or_default();
        if on_port.len() == MOST_ON_A_PORT {
            on_port.pop_front();
        }
        on_port.push_back(cookie);
    }

    pub fn note_bound(&self, port: u16) {
        lock(&self.cookies).entry(port).or_default();
    }

    /// Whether a command has ever bound this port or listened on it.
    pub fn has_ever_had(&self, port: u16) -> bool {
        lock(&self.cookies).contains_key(&port)
    }

    /// Whether one of them listens at `address`, and none of the host's that could take its place.
    pub fn is_at(&self, address: SocketAddr) -> io::Result<bool> {
        if !self.has_ever_had(address.port())
            || diag::tcp_listener(address, NO_INTERFACE)?.is_some()
        {
            return Ok(false);
        }
        let found = diag::tcp_listener(address, LOOPBACK)?;
        Ok(found.is_some_and(|cookie| self.owns(address.port(), cookie)))
    }

    /// Whether a server outside the sandbox listens at `address`.
    pub fn is_another_at(&self, address: SocketAddr) -> io::Result<bool> {
        let found = diag::tcp_listener(address, LOOPBACK)?;
        Ok(found.is_some_and(|cookie| !self.owns(address.port(), cookie)))
    }

    fn owns(&self, port: u16, cookie: u64) -> bool {
        lock(&self.cookies).get(&port).is_some_and(|on_port| on_port.contains(&cookie))
    }
}
