//! The names of the user and of the machine, where the services that know them are out of reach.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use crate::policy::{HostPattern, NetworkMode};

/// What name services read without asking a server. None holds a password.
const ACCOUNTS: &[&str] = &[
    "/var/lib/extrausers/passwd",
    "/var/lib/extrausers/group",
    "/var/lib/sss/mc/passwd",
    "/var/lib/sss/mc/group",
];

/// For a backend that can put no copy in a file's place.
pub fn show_accounts(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    if inputs.options.account.user.is_some() && inputs.has_user_tools() {
        for file in ACCOUNTS {
            added.show_if_present(inputs, file.as_ref(), "the list of accounts is read-only");
        }
    }
    added
}

/// Files of the system, each with the text that it needs inside.
pub fn amended_files(inputs: &Inputs) -> Vec<(PathBuf, Vec<u8>)> {
    let read = |file: &str| {
        let found = inputs.optional(Path::new(file))?;
        Some((inputs.optional_text(&found.path)?, found.path))
    };
    let account = &inputs.options.account;
    let mut files = Vec::new();
    for (file, line) in [("/etc/passwd", &account.user), ("/etc/group", &account.group)] {
        if let Some(line) = line
            && let Some((text, path)) = read(file)
        {
            files.push((path, format!("{}\n{line}\n", text.trim_end()).into()));
        }
    }
    if let Some(name) = own_name(inputs)
        && let Some((text, path)) = read("/etc/hosts")
        && let Some(text) = on_the_loopback(&text, name)
    {
        files.push((path, text.into()));
    }
    files
}

/// The machine's name, if it should lead to the sandbox itself.
fn own_name<'a>(inputs: &Inputs<'a>) -> Option<&'a str> {
    let network = &inputs.policy.network;
    if let Some(chosen) = &inputs.policy.process.hostname {
        return Some(&chosen.value);
    }
    let name = inputs.options.host_name.as_str();
    let host = HostPattern::One(name.parse().ok()?);
    let is_allowed = network.reachable().any(|rule| rule.hosts == host);
    (network.mode.value == NetworkMode::Off && !is_allowed).then_some(name)
}

/// `hosts` with `name` at an address that the sandbox has. `None` if it is so already.
fn on_the_loopback(hosts: &str, name: &str) -> Option<String> {
    let mut amended = String::new();
    let mut is_listed = false;
    let mut has_changed = false;
    for line in hosts.lines() {
        let entry = line.split('#').next().unwrap_or_default().trim();
        let (address, names) = entry.split_once(char::is_whitespace).unwrap_or_default();
        let is_it = names.split_whitespace().any(|one| one.eq_ignore_ascii_case(name));
        is_listed |= is_it;
        if is_it && !address.parse().is_ok_and(|it: IpAddr| it.is_loopback()) {
            amended += &format!("127.0.0.1 {names}\n");
            has_changed = true;
        } else {
            amended += &format!("{line}\n");
        }
    }
    if !is_listed {
        amended += &format!("127.0.0.1 {name}\n");
    }
    (has_changed || !is_listed).then_some(amended)
}
