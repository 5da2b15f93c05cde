//! The open connections: their number is bounded, and they end with the run.

use std::collections::HashMap;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::lock;

pub const MOST: usize = 1024;
/// With this many, the usual soft limit of 1024 descriptors comes into sight.
const MANY: usize = 128;
/// How long the end of a run waits for what the command sent, and then for the threads.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Connections {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    open: HashMap<u64, Entry>,
    admitted: u64,
    closed: bool,
}

#[derive(Default)]
struct Entry {
    sockets: Vec<Arc<TcpStream>>,
    delivered: bool,
}

/// One client's place among the open connections.
pub struct Connection {
    all: Arc<Connections>,
    id: u64,
}

impl Connections {
    pub fn admit(self: &Arc<Self>) -> Option<Connection> {
        let mut state = lock(&self.state);
        match state.open.len() {
            MOST.. => return None,
            MANY => raise_descriptor_limit(),
            _ => {}
        }
        state.admitted += 1;
        let id = state.admitted;
        state.open.insert(id, Entry::default());
        Some(Connection { all: Arc::clone(self), id })
    }

    /// A thread that is still looking up or dialling a host ends when that returns, having sent
    /// nothing.
    pub fn close(&self) {
        let wait_while = |state, condition: fn(&mut State) -> bool| {
            let waited = self.changed.wait_timeout_while(state, GRACE, condition);
            waited.unwrap_or_else(PoisonError::into_inner).0
        };
        let mut state = wait_while(lock(&self.state), |s| s.open.values().any(|e| !e.delivered));
        state.closed = true;
        for socket in state.open.values().flat_map(|entry| &entry.sockets) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        drop(wait_while(state, |s| s.open.values().any(|entry| entry.sockets.len() > 1)));
    }
}

/// Done late and only under load, since the commands that this process starts inherit it.
fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(4 * MOST as u64);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

impl Connection {
    /// Has `socket` shut when the run ends. It fails if the run has ended already.
    pub fn track(&self, socket: TcpStream) -> io::Result<Arc<TcpStream>> {
        // The sender has chosen its packets already, and a second delay would add up.
        socket.set_nodelay(true)?;
        let socket = Arc::new(socket);
        let mut state = lock(&self.all.state);
        if state.closed {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        state.open.entry(self.id).or_default().sockets.push(Arc::clone(&socket));
        Ok(socket)
    }

    /// All that the sandbox sent has been passed on, so the end of the run need not wait.
    pub fn mark_delivered(&self) {
        lock(&self.all.state).open.entry(self.id).or_default().delivered = true;
        self.all.changed.notify_all();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.all.state).open.remove(&self.id);
        self.all.changed.notify_all();
    }
}
