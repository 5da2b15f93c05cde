//! The config, host keys and public keys that ssh needs for the allowed hosts, and for no others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ask::Ssh;
use super::destination::Destination;
use super::{is_like, is_name, is_pattern, keys, known_hosts, read};
use crate::net::decide::decide;
use crate::net::environment::SSH_CONFIG;
use crate::net::outside::Outside;
use crate::policy::{Host, HostPattern, HostRule, Network, NetworkMode, PathSpec};

/// A host's name, and a port if one was named with it.
type Place = (String, Option<u16>);

#[derive(Default)]
pub struct Hosts {
    /// The `Host` blocks of the sandbox's config.
    pub blocks: String,
    pub known_hosts: BTreeSet<String>,
    pub host_keys: BTreeSet<Vec<u8>>,
    /// The public keys that `blocks` names, by their paths inside.
    pub identities: Vec<(PathBuf, Vec<u8>)>,
}

struct Gatherer<'a> {
    network: &'a Network,
    outside: &'a Outside<'a>,
    home: &'a Path,
    ssh: Ssh<'a>,
    /// The text of each list of `known_hosts` files, which most hosts share.
    known: BTreeMap<Vec<PathBuf>, String>,
    hosts: Hosts,
}

pub fn gather(network: &Network, outside: &Outside, home: &Path) -> Result<Hosts> {
    if !network.is_open() {
        return Ok(Hosts::default());
    }
    let ssh = Ssh::new(outside, home)?;
    let mut all =
        Gatherer { network, outside, home, ssh, known: BTreeMap::new(), hosts: Hosts::default() };
    let mut names: BTreeSet<String> = all.ssh.names()?.into_iter().collect();
    let mut places = BTreeSet::new();
    for (rule, _) in network.allowed() {
        match &rule.hosts {
            HostPattern::One(host) => {
                places.insert((host.to_string().replace(['[', ']'], ""), rule.port));
            }
            HostPattern::Below(_) => {
                names.insert(HostRule { port: None, ..rule.clone() }.to_string());
            }
            HostPattern::Any | HostPattern::Range(_) | HostPattern::Group(_) => {}
        }
    }
    names.insert("*".into());
    names.extend(places.iter().map(|(host, _)| host.clone()).filter(|host| is_name(host)));
    let mut destinations = all.ask(&names)?;
    let short_names = short_names(&destinations, &places);
    destinations.extend(all.ask(short_names.difference(&names))?);

    // ssh takes the first value that it finds, so the more exact name comes first.
    destinations.sort_by_key(|to| (is_pattern(&to.alias), std::cmp::Reverse(to.alias.len())));
    let mut exact = Vec::new();
    for to in &destinations {
        let mut ports: BTreeSet<u16> = [to.port].into();
        let named = places.iter().filter(|(host, _)| *host == to.host_name);
        ports.extend(named.filter_map(|(_, port)| *port));
        let is_by_rule = places.iter().any(|(host, _)| *host == to.alias);
        ports.retain(|port| {
            all.is_allowed(&to.host_name, *port) && (is_by_rule || *port == to.port)
        });
        all.add_host_keys(to, &ports)?;
        if !ports.is_empty() {
            all.add_block(to, &exact);
            if !is_pattern(&to.alias) {
                exact.push(to.alias.as_str());
            }
        }
    }
    Ok(all.hosts)
}

/// The names that lead to an allowed host by a pattern, as `db` does by `HostName %h.example.org`.
fn short_names(destinations: &[Destination], places: &BTreeSet<Place>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for to in destinations.iter().filter(|to| is_pattern(&to.alias)) {
        let Some((start, end)) = to.host_name.split_once(&to.alias) else { continue };
        for (host, _) in places {
            let name = host.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
            names.extend(name.filter(|it| is_name(it) && is_like(&to.alias, it)).map(String::from));
        }
    }
    names
}

impl Gatherer<'_> {
    fn ask<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Result<Vec<Destination>> {
        names.into_iter().map(|name| self.ssh.destination(name)).collect()
    }

    /// A pattern is allowed if just any name that matches it is.
    fn is_allowed(&self, host: &str, port: u16) -> bool {
        let host = host.replace(['*', '?'], "x").parse::<Host>();
        host.is_ok_and(|host| decide(self.network, &host, Some(port)).is_reachable())
    }

    fn add_block(&mut self, to: &Destination, exact: &[&str]) {
        let mut identities = Vec::new();
        let user = self.ssh.defaults.value("user").unwrap_or_default();
        for file in to.identity_files(self.home, user) {
            let file = PathSpec::Template(file);
            let file = file.expand(Some(self.home), &|name| self.outside.variable(name));
            // ssh too passes over a key that it cannot read.
            let Ok(key) = file.and_then(|file| keys::public_half(&self.ssh.locate(&file))) else {
                continue;
            };
            let line = keys::line(&key).into_bytes();
            let known = &mut self.hosts.identities;
            let number = known.iter().position(|(_, it)| *it == line).unwrap_or(known.len());
            let inside = Path::new(SSH_CONFIG).with_file_name(format!("key-{number}.pub"));
            if number == known.len() {
                known.push((inside.clone(), line));
            }
            identities.push(inside);
        }
        // With none named, ssh would try its usual files.
        if identities.is_empty() {
            identities.push("none".into());
        }
        let Some(lines) = to.to_lines(&self.ssh.defaults, &identities) else { return };
        // A name that has its own block must not get a pattern's keys besides.
        let others = exact.iter().filter(|name| is_pattern(&to.alias) && is_like(&to.alias, name));
        let others: String = others.map(|name| format!(" !{name}")).collect();
        self.hosts.blocks += &format!("Host {}{others}\n{lines}", to.alias);
    }

    /// `ports` are those on which its host is allowed.
    fn add_host_keys(&mut self, to: &Destination, ports: &BTreeSet<u16>) -> Result<()> {
        if ports.is_empty() && !is_pattern(&to.host_name) {
            return Ok(());
        }
        let files = to.known_hosts_files();
        if !self.known.contains_key(&files) {
            let mut text = String::new();
            for file in files.iter().filter(|file| *file != Path::new("/dev/null")) {
                let file = self.ssh.locate(file);
                // A key that a command had added would let it log in to a host of its choice.
                self.outside.check(&file)?;
                text.extend([&read(&file)?, "\n"]);
            }
            self.known.insert(files.clone(), text);
        }
        let entries = known_hosts::entries(&self.known[&files]);

        let mut found = Vec::new();
        if self.network.mode.value == NetworkMode::Host {
            found.extend(entries.iter().map(|entry| (entry.names.to_owned(), entry)));
        } else if let Some(alias) = to.value("hostkeyalias") {
            let own = entries.iter().filter(|entry| !ports.is_empty() && entry.is_for(alias));
            found.extend(own.map(|entry| (alias.to_owned(), entry)));
        } else {
            let mut places = BTreeSet::new();
            if !is_pattern(&to.host_name) {
                places.extend(ports.iter().map(|port| (to.host_name.clone(), *port)));
            }
            let spelled_out = entries.iter().flat_map(known_hosts::Entry::spelled_out);
            places.extend(spelled_out.filter(|(host, _)| is_like(&to.host_name, host)));
            for (host, port) in places.iter().filter(|(host, port)| self.is_allowed(host, *port)) {
                let name = known_hosts::name_of(host, *port);
                let mut own: Vec<_> = entries.iter().filter(|entry| entry.is_for(&name)).collect();
                // ssh too falls back on the name without its port.
                if own.is_empty() {
                    own.extend(entries.iter().filter(|entry| entry.is_for(host)));
                }
                found.extend(own.into_iter().map(|entry| (name.clone(), entry)));
            }
        }
        for (name, entry) in found {
            self.hosts.known_hosts.insert(entry.line_for(&name));
            self.hosts.host_keys.insert(entry.key.clone());
        }
        Ok(())
    }
}
