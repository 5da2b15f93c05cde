//! Starts the parts of a sandbox's network that lie outside it.

use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;

use anyhow::Result;

use crate::net::{LiveNetwork, Openings, Servers, Site};
use crate::plan::Plan;
use crate::sandbox::backend::Layout;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::monitor::Duties;
use crate::sandbox::monitor::grants::Grants;
use crate::sandbox::monitor::sockets::{Sockets, Tcp};
use crate::sandbox::protocol::{NetworkWall, Walls};
use crate::sandbox::tree;

pub struct Network {
    pub live: Arc<LiveNetwork>,
    /// What init is to open, with its descriptor that leads to the gateway.
    pub openings: Option<(Openings, RawFd)>,
    pub duties: Duties,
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
    let start = |site| {
        let (grantee, proxies) =
            (plan.place.caller.grantee.clone(), &plan.network_settings.proxies);
        let credentials = Arc::clone(&plan.credentials);
        LiveNetwork::start(&plan.policy, grantee, proxies, credentials, link, site).map(Arc::new)
    };
    let servers = Arc::<Servers>::default();
    let Walls::Landlock { allowed, network, .. } = &layout.walls else {
        let live = start(Site::OwnNamespace)?;
        let is_own = matches!(layout.walls, Walls::Namespaces { own_network: true, .. });
        let duties = Duties { network: is_own.then(|| Arc::clone(&live)), ..Duties::default() };
        return Ok(Network {
            live,
            openings: plan.openings.clone().zip(their_link),
            duties,
            servers,
        });
    };
    // On an older kernel it is the monitor that connects to the agent's socket.
    let is_inside =
        Box::new(move |pid| pid == tree::own_pid() || tree::ancestors(pid).any(|up| up == top));
    let live = start(Site::HostLoopback { servers: Arc::clone(&servers), is_inside })?;
    let agent = plan.openings.as_ref().and_then(Openings::agent_socket);
    let agent =
        agent.map(|path| layout.own_files.respell_word(path.as_ref()).display().to_string());
    let openings = Some(agent.map(Openings::only_agent).unwrap_or_default()).zip(their_link);
    let grants = Arc::new(Grants::new(allowed));
    let mut sockets = None;
    if *network == NetworkWall::Monitor {
        let tcp = Tcp { network: Arc::clone(&live), servers: Arc::clone(&servers) };
        let is_guarded = Landlock::of_kernel().guards_sockets();
        sockets = Some(Sockets::new(top, tcp, (!is_guarded).then(|| Arc::clone(&grants))));
    }
    let duties = Duties { sockets, grants: Some(grants), ..Duties::default() };
    Ok(Network { live, openings, duties, servers })
}
