//! The part that the sandbox's init plays, inside the network namespace.

use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::io::FdFlags;

use super::Openings;
use super::channel::{self, AGENT, LOOPBACKS};

/// Listens before the command starts, so that its first connection queues and cannot fail.
pub fn open(openings: &Openings, channel: OwnedFd) -> Result<()> {
    rustix::io::fcntl_setfd(&channel, FdFlags::CLOEXEC)?;
    let proxy = openings.proxy.map(|port| channel::listen(LOOPBACKS[0], port)).transpose();
    let mut listeners = Vec::from_iter(proxy.context("cannot start the proxy in the sandbox")?);
    for &port in &openings.connect {
        listeners.extend(match channel::listen_on_localhost(port) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => bail!(
                "the sandbox may not listen on port {port}, which is below 1024; \
                 give it another, as in --connect {}:{port}",
                port.saturating_add(8000)
            ),
            result => result.with_context(|| format!("cannot connect port {port}"))?,
        });
    }
    let agent = openings.agent_socket().map(listen_as_agent).transpose();
    let agent = agent.context("cannot offer the ssh agent in the sandbox")?;
    let tagged = listeners.iter().map(|listener| (0, Some(listener.as_fd())));
    let agent = agent.iter().map(|agent| (AGENT, Some(agent.as_fd())));
    for (tag, listener) in tagged.chain(agent).chain([(0, None)]) {
        channel::send(&channel, tag, listener).context("cannot reach the network gateway")?;
    }
    if openings.supplies_sockets() {
        let thread = std::thread::Builder::new().spawn(move || supply_sockets(&channel));
        thread.context("cannot start a thread in the sandbox")?;
    }
    Ok(())
}

fn listen_as_agent(socket: &str) -> std::io::Result<UnixListener> {
    Path::new(socket).parent().map(std::fs::create_dir_all).transpose()?;
    UnixListener::bind(socket)
}

/// Serves until the gateway closes the channel.
fn supply_sockets(channel: &OwnedFd) -> std::io::Result<()> {
    loop {
        let (asked, _) = channel::receive(channel)?;
        let socket = channel::new_socket(asked);
        channel::send(channel, asked, socket.as_ref().ok().map(AsFd::as_fd))?;
    }
}
