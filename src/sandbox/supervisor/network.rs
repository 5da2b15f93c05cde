//! Starts the parts of a sandbox's network that lie outside it.

use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;

use anyhow::Result;

use crate::net::route::Routes;
use crate::net::{Gateway, OnHostLoopback, Openings, Servers};
use crate::plan::Plan;
use crate::sandbox::backend::Layout;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::monitor::Enforced;
use crate::sandbox::monitor::grants::Grants;
use crate::sandbox::monitor::sockets::{Sockets, Tcp};
use crate::sandbox::protocol::{NetworkWall, Walls};
use crate::sandbox::tree;

pub struct Network {
    pub gateway: Option<Gateway>,
    /// What init is to open, with its descriptor that leads to the gateway.
    pub openings: Option<(Openings, RawFd)>,
    pub enforced: Enforced,
    /// Without namespaces: what listens inside.
    pub servers: Arc<Servers>,
}

/// `link` is a socket pair for the gateway and init, and `top` the process that the backend began with.
pub fn start(
    plan: &Plan,
    layout: &Layout,
    link: Option<(OwnedFd, RawFd)>,
    top: i32,
) -> Result<Network> {
    let (link, their_link) = link.unzip();
    let start_gateway = |on_host_loopback| {
        let (proxies, credentials) = (&plan.network_settings.proxies, plan.credentials.clone());
        let start =
            |link| Gateway::start(&plan.policy, proxies, credentials, link, on_host_loopback);
        link.map(start).transpose()
    };
    let servers = Arc::<Servers>::default();
    let Walls::Landlock { allowed, network, .. } = &layout.walls else {
        let openings = plan.openings.clone().zip(their_link);
        let enforced = Enforced::default();
        return Ok(Network { gateway: start_gateway(None)?, openings, enforced, servers });
    };
    // On an older kernel it is the monitor that connects to the agent's socket.
    let is_inside =
        Box::new(move |pid| pid == tree::own_pid() || tree::ancestors(pid).any(|up| up == top));
    let mut gateway = start_gateway(Some(OnHostLoopback { servers: servers.clone(), is_inside }))?;
    let agent = plan.openings.as_ref().and_then(Openings::agent_socket);
    let agent =
        agent.map(|path| layout.own_files.respell_word(path.as_ref()).display().to_string());
    let openings = Some(agent.map(Openings::only_agent).unwrap_or_default()).zip(their_link);
    let grants = Arc::new(Grants::new(allowed));
    let mut sockets = None;
    if *network == NetworkWall::Monitor {
        let routes = Routes::new(&plan.policy, plan.openings.as_ref());
        let door = gateway.as_mut().and_then(|gateway| gateway.door.take());
        let is_guarded = Landlock::of_kernel().guards_sockets();
        let unix_grants = (!is_guarded).then(|| Arc::clone(&grants));
        sockets =
            Some(Sockets::new(top, Tcp { routes, servers: servers.clone(), door }, unix_grants));
    }
    let enforced = Enforced { sockets, grants: Some(grants), errors: None };
    Ok(Network { gateway, openings, enforced, servers })
}
