//! The way into the gateway for a sandbox that shares the host's loopback.
//!
//! Any local process can connect to these listeners. So the monitor connects the command's socket
//! itself, takes the other end of that very connection, and closes every other.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::sync::mpsc::UnboundedSender;

use super::listen::Order;
use crate::net::channel::{self, LOOPBACKS};
use crate::net::route::Service;

/// The loopback connects at once, unless strangers have filled the listener's queue.
const PATIENCE: Duration = Duration::from_secs(3);
const STEP: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
const MOST_STRANGERS_AT_ONCE: usize = 64;

pub struct Door {
    listeners: Vec<TcpListener>,
    gateway: UnboundedSender<Order>,
}

impl Door {
    pub(super) fn open(gateway: UnboundedSender<Order>) -> io::Result<Self> {
        let [v4, v6] = LOOPBACKS;
        let mut listeners = vec![channel::listen(v4, 0)?];
        // A machine need not have IPv6.
        listeners.extend(channel::listen(v6, 0));
        Ok(Self { listeners, gateway })
    }

    /// Each becomes readable when a stranger has connected.
    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.listeners.iter().map(AsFd::as_fd)
    }

    pub fn turn_strangers_away(&self) {
        for listener in &self.listeners {
            listener.incoming().take(MOST_STRANGERS_AT_ONCE).map_while(Result::ok).for_each(drop);
        }
    }

    /// Hands a command's connection to the gateway. `connect` starts it, to the address that it is
    /// given, and returns its local address. `dialled` is where the command meant it to go.
    pub fn lead_in(
        &self,
        dialled: SocketAddr,
        service: Service,
        connect: impl FnOnce(SocketAddr) -> io::Result<SocketAddr>,
    ) -> io::Result<()> {
        let is_ipv6 = dialled.ip().to_canonical().is_ipv6();
        let listener = self.listeners.get(usize::from(is_ipv6));
        let listener = listener.ok_or(io::Error::from_raw_os_error(libc::EADDRNOTAVAIL))?;
        let mut door = listener.local_addr()?;
        if dialled.is_ipv6()
            && let IpAddr::V4(ip) = door.ip()
        {
            door.set_ip(ip.to_ipv6_mapped().into());
        }
        let local = connect(door)?;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            match listener.accept() {
                Ok((client, from))
                    if from.ip() == local.ip().to_canonical() && from.port() == local.port() =>
                {
                    client.set_nonblocking(true)?;
                    let sent = self.gateway.send(Order::Serve(client.into(), service));
                    return sent.or(Err(io::Error::from_raw_os_error(libc::ECONNREFUSED)));
                }
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let mut waiting = [PollFd::new(listener, PollFlags::IN)];
                    // After an interruption the loop looks again.
                    let _ = rustix::event::poll(&mut waiting, Some(&STEP));
                }
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::from_raw_os_error(libc::ETIMEDOUT))
    }
}
