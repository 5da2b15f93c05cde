//! The `connect` and `bind` calls of a sandbox that has a network namespace. Here the monitor is only
//! a witness: it has what the call needs opened, and the gateway judges whatever arrives.

use super::sockets::address::Address;
use crate::net::route::Route;
use crate::net::{LiveNetwork, NAME_SERVICE_PORT};
use crate::sys::notify::Notification;

pub const CALLS: [libc::c_long; 2] = [libc::SYS_connect, libc::SYS_bind];

pub fn witness(call: &Notification, network: &LiveNetwork) {
    // A call that cannot be read finds open only what is open already.
    let Ok(Address::Internet(address)) = Address::of(call) else { return };
    let is_bind = call.number == libc::SYS_bind;
    if !is_bind && address.port() == NAME_SERVICE_PORT {
        network.expect_query();
    }
    // Programs connect a UDP socket only to learn about routes, and send nothing.
    if address.port() == 0 || !is_tcp(call) {
        return;
    }
    if is_bind {
        network.expect_server(address.port());
    } else if network.route(address) == Route::Nowhere {
        network.refuse(address);
    }
}

fn is_tcp(call: &Notification) -> bool {
    let link = format!("/proc/{}/fd/{}", call.thread, call.arguments[0] as i32);
    let mut name = [0; 32];
    rustix::fs::getxattr(link, "system.sockprotoname", &mut name).is_ok()
        && (name.starts_with(b"TCP") || name.starts_with(b"MPTCP"))
}
