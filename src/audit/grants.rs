//! What a policy grants, as the lists that a record holds.

use std::collections::BTreeMap;

use crate::host::Place;
use crate::policy::glob::has_wildcard;
use crate::policy::{Access, Grant, Inherit, NetworkMode, PathSpec, Policy, Sourced, SshAgent};

/// By kind, such as `write` or `hosts`. A kind of which nothing is granted is left out.
pub type Grants = BTreeMap<String, Vec<String>>;

/// Without a `place`, as for another machine, paths stay as they were written. Of a variable or a
/// secret, only the name is given.
pub fn of(policy: &Policy, place: Option<&Place>) -> Grants {
    let path = |path: &PathSpec| {
        let found = place.and_then(|place| path.locate(place, &|name| std::env::var_os(name)).ok());
        found.map_or_else(|| path.to_string(), |found| found.display().to_string())
    };
    let grant = |grant: &Grant| match &grant.target {
        Some(target) => format!("{} at {}", path(&grant.source), path(target)),
        None => path(&grant.source),
    };
    let Policy { filesystem, network, env, process, .. } = policy;
    let workspace = match filesystem.workspace.value {
        Access::None => "none",
        Access::Read => "read",
        Access::Write => "write",
    };
    let mode = match network.mode.value {
        NetworkMode::Host => "host",
        NetworkMode::Off if network.has_proxy() => "allowlist",
        NetworkMode::Off => "off",
    };
    let inherit = match env.inherit.value {
        Inherit::None => "none",
        Inherit::Filtered => "filtered",
        Inherit::All => "all",
    };
    let ssh_agent = match &process.ssh_agent.value {
        SshAgent::Off => None,
        SshAgent::AllKeys => Some("all keys".into()),
        SshAgent::Fingerprint(key) => Some(key.clone()),
        SshAgent::File(key) => Some(path(key)),
    };
    let mut secrets = Vec::new();
    for Sourced { value: secret, .. } in &network.secrets {
        secrets.extend(secret.hosts.iter().map(|host| format!("{}@{host}", secret.name)));
    }
    let mut variables = each(&env.pass, String::clone);
    // A run that lacks a variable was not passed it, whatever its policy would let in.
    variables.retain(|name| has_wildcard(name) || std::env::var_os(name).is_some());
    variables.extend(each(&env.set, |(name, _)| name.to_string_lossy().into_owned()));
    let switches = [
        ("toolchains", &filesystem.toolchains),
        ("user_tools", &filesystem.user_tools),
        ("cache", &filesystem.cache),
        ("ask", &network.ask),
        ("userns", &process.userns),
        ("container", &process.container),
    ];
    let switches = switches.iter().filter(|(_, switch)| switch.value);
    let lists = [
        ("workspace", vec![workspace.into()]),
        ("read", each(&filesystem.read, grant)),
        ("write", each(&filesystem.write, grant)),
        ("hide", each(&filesystem.hide, PathSpec::to_string)),
        ("devices", each(&filesystem.devices, grant)),
        ("sockets", each(&filesystem.sockets, grant)),
        ("home", each(filesystem.home.as_slice(), String::clone)),
        ("network", vec![mode.into()]),
        ("hosts", each(&network.allow, ToString::to_string)),
        ("deny", each(&network.deny, ToString::to_string)),
        ("requests", each(&network.requests, ToString::to_string)),
        ("connect", each(&network.connect, ToString::to_string)),
        ("publish", each(&network.publish, ToString::to_string)),
        ("secrets", secrets),
        ("git_logins", each(&network.git_logins, ToString::to_string)),
        ("ssh_agent", Vec::from_iter(ssh_agent)),
        ("inherit", vec![inherit.into()]),
        ("variables", variables),
        ("switches", switches.map(|(name, _)| name.to_string()).collect()),
    ];
    let granted = lists.into_iter().filter(|(_, list)| !list.is_empty());
    granted.map(|(kind, list)| (kind.into(), list)).collect()
}

fn each<T>(list: &[Sourced<T>], words: impl Fn(&T) -> String) -> Vec<String> {
    list.iter().map(|item| words(&item.value)).collect()
}
