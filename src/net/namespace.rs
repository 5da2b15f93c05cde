//! A sandbox's network namespace, reached from outside, and the resolver's place in it.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use super::netlink::{LOOPBACK, Netlink, address, route};
use super::openings::{NAME_SERVICE_PORT, RESOLVER};
use crate::sys::join;

const SETTINGS: &str = "/etc/resolv.conf";
const OWN_SETTINGS: &str = "/run/sbx/resolv.conf";
/// The C library asks no more.
const MOST_SERVERS: usize = 3;

pub struct Namespace(pub OwnedFd);

/// The sockets that take a sandbox's DNS queries.
pub struct Resolver {
    pub sockets: Vec<UdpSocket>,
    /// What the C library will add to a name that it did not find.
    pub search_domains: Vec<String>,
}

impl Namespace {
    /// Runs `task` in it, with every capability there. A socket that it makes stays there.
    pub(super) fn within<T>(&self, task: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let (mut task, mut result) = (Some(task), None);
        join::as_owner_of(self.0.as_fd(), &mut || {
            join::enter(self.0.as_fd())?;
            result = task.take().map(|task| task());
            Ok(())
        })?;
        result.unwrap_or(Err(io::ErrorKind::Interrupted.into()))
    }

    /// Gives the sandbox settings that name the resolver. It follows links there, so call it only
    /// before a command has run.
    pub(super) fn install_resolver(&self, mounts: BorrowedFd) -> io::Result<Resolver> {
        self.within(|| {
            // With no address but the loopback's, the C library would take IPv4 to be missing.
            Netlink::open()?.create(libc::RTM_NEWADDR, &address(RESOLVER, LOOPBACK))?;
            let socket = UdpSocket::bind((RESOLVER, NAME_SERVICE_PORT))?;
            join::enter(mounts)?;
            Path::new(OWN_SETTINGS).parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(OWN_SETTINGS, format!("nameserver {RESOLVER}\n"))?;
            rustix::mount::mount_bind(OWN_SETTINGS, SETTINGS)?;
            Ok(Resolver { sockets: vec![socket], search_domains: Vec::new() })
        })
    }

    /// For a sandbox whose commands have read the host's settings: takes the place of the servers
    /// that those name, and of the one that is asked if they cannot be read.
    pub(super) fn stand_in_for_name_servers(&self) -> io::Result<Resolver> {
        let settings = std::fs::read_to_string(SETTINGS).unwrap_or_default();
        let values_of = |keys: &'static [&str]| {
            let lines = settings.lines().map(str::split_ascii_whitespace);
            lines.filter_map(|mut words| keys.contains(&words.next()?).then_some(words)).flatten()
        };
        let named = values_of(&["nameserver"]).take(MOST_SERVERS);
        let mut servers: Vec<Ipv4Addr> = named.filter_map(|word| word.parse().ok()).collect();
        servers.push(Ipv4Addr::LOCALHOST);
        servers.sort();
        servers.dedup();
        let domain = |word: &str| word.trim_end_matches('.').to_lowercase();
        let mut search_domains: Vec<_> = values_of(&["search", "domain"]).map(domain).collect();
        search_domains.extend(crate::host::host_name().split_once('.').map(|it| domain(it.1)));
        self.within(|| {
            let routes = Netlink::open()?;
            let mut sockets = Vec::new();
            for server in servers {
                if !server.is_loopback() {
                    // An address would change what the C library finds for `localhost` from now on.
                    routes.create(libc::RTM_NEWROUTE, &route((server, 32), LOOPBACK))?;
                }
                sockets.push(UdpSocket::bind((server, NAME_SERVICE_PORT))?);
            }
            Ok(Resolver { sockets, search_domains })
        })
    }
}
