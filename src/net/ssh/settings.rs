//! Gathers, from the user's ssh folder, what concerns the allowed hosts and nothing else.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::Engine;

use super::config::Config;
use super::filter::{Filter, fingerprint};
use super::{is_like, is_pattern, known_hosts};
use crate::net::decide::decide;
use crate::net::environment::SSH_CONFIG;
use crate::net::outside::Outside;
use crate::policy::{Host, HostPattern, Network, NetworkMode, SshAgent};

const LARGEST_FILE: u64 = 16 << 20;
const SYSTEM_KNOWN_HOSTS: &str = "/etc/ssh/ssh_known_hosts";

pub struct Agent {
    /// The real agent's.
    pub socket: PathBuf,
    /// For the sandbox. A relative path starts at its home folder.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    host_keys: Vec<Vec<u8>>,
    only: Option<String>,
}

impl Agent {
    pub fn gather(wanted: &SshAgent, network: &Network, outside: &Outside) -> Result<Self> {
        let socket = (outside.variable("SSH_AUTH_SOCK").map(PathBuf::from))
            .context("SSH_AUTH_SOCK is not set; start an agent, and give it a key with ssh-add")?;
        std::os::unix::net::UnixStream::connect(&socket)
            .with_context(|| format!("no agent answers at {}", socket.display()))?;
        let only = match wanted {
            SshAgent::Off | SshAgent::AllKeys => None,
            SshAgent::Fingerprint(text) => Some(text.clone()),
            SshAgent::File(path) => Some(fingerprint_in(&outside.locate(path)?, outside)?),
        };
        let home = outside.place.dirs.home.as_ref().context("there is no home folder; set HOME")?;
        let folder = home.join(".ssh");
        let mut config = Config::default();
        let include = |pattern: &str| {
            let path =
                pattern.strip_prefix("~/").map_or(folder.join(pattern), |rest| home.join(rest));
            files_like(&path)?.iter().map(|file| read(file)).collect()
        };
        config.add(&read(&folder.join("config"))?, &include).context("cannot read ssh's config")?;
        // A key that a command had added would let it log in to a host of its choice.
        let known = [&folder.join("known_hosts"), Path::new(SYSTEM_KNOWN_HOSTS)]
            .map(|file| outside.check(file).and_then(|()| read(file)));
        let known = known.into_iter().collect::<Result<Vec<_>>>()?.join("\n");

        let (blocks, lines, host_keys) = for_allowed_hosts(network, &config, &known);
        let known_hosts = Path::new(SSH_CONFIG).with_file_name("known_hosts");
        let config = format!("UserKnownHostsFile {}\n{blocks}", known_hosts.display());
        let mut files = vec![
            (SSH_CONFIG.into(), config.clone().into()),
            (known_hosts, lines.clone().into()),
            (".ssh/config".into(), config.into()),
            (".ssh/known_hosts".into(), lines.into()),
        ];
        // git names its signing key by one of these.
        for file in files_like(&folder.join("*.pub"))? {
            if let (Ok((text, key)), Some(name)) = (public_key(&file), file.file_name())
                && only.as_ref().is_none_or(|only| *only == fingerprint(&key))
            {
                files.push((Path::new(".ssh").join(name), text.into()));
            }
        }
        Ok(Self { socket, files, host_keys, only })
    }

    pub fn filter(&self) -> Filter<'_> {
        Filter::new(&self.host_keys, self.only.as_deref())
    }
}

/// The text of `config` and of `known_hosts` inside, and the keys in the latter.
pub fn for_allowed_hosts(
    network: &Network,
    config: &Config,
    known: &str,
) -> (String, String, Vec<Vec<u8>>) {
    let entries = known_hosts::entries(known);
    let mut places: BTreeSet<_> =
        entries.iter().flat_map(known_hosts::Entry::spelled_out).collect();
    for (rule, _) in network.allowed() {
        if let HostPattern::One(host) = &rule.hosts {
            places.insert((host.to_string().replace(['[', ']'], ""), rule.port.unwrap_or(22)));
        }
    }
    let is_allowed = |host: &str, port: u16| {
        host.parse::<Host>().is_ok_and(|host| decide(network, &host, Some(port)).is_reachable())
    };
    let names: BTreeSet<&str> =
        config.aliases().chain(places.iter().map(|(host, _)| &**host)).collect();
    let mut destinations: Vec<_> = names.into_iter().map(|name| config.destination(name)).collect();
    destinations.retain(|to| is_allowed(&to.host_name, to.port));
    let blocks = destinations.iter().filter_map(|to| to.to_block()).collect();
    places.extend(destinations.into_iter().map(|to| (to.host_name, to.port)));

    let mut found = Vec::new();
    if network.mode.value == NetworkMode::Host {
        found.extend(entries.iter().map(|entry| (entry.names.to_owned(), entry)));
        places.clear();
    }
    for (host, port) in places.iter().filter(|(host, port)| is_allowed(host, *port)) {
        let name = known_hosts::name_of(host, *port);
        let mut own: Vec<_> = entries.iter().filter(|entry| entry.is_for(&name)).collect();
        // ssh too falls back on the name without its port.
        if own.is_empty() {
            own.extend(entries.iter().filter(|entry| entry.is_for(host)));
        }
        found.extend(own.into_iter().map(|entry| (name.clone(), entry)));
    }
    let lines = found.iter().map(|(name, entry)| entry.line_for(name)).collect();
    (blocks, lines, found.into_iter().map(|(_, entry)| entry.key.clone()).collect())
}

/// A missing file is an empty one.
fn read(file: &Path) -> Result<String> {
    if !file.try_exists().with_context(|| format!("cannot read {}", file.display()))? {
        return Ok(String::new());
    }
    let bytes = crate::host::read_bytes(file, LARGEST_FILE)?;
    Ok(crate::host::decode_lossy(&bytes))
}

/// `pattern` may have wildcards in its last part.
fn files_like(pattern: &Path) -> Result<Vec<PathBuf>> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    let Some(folder) = pattern.parent().filter(|_| is_pattern(&name)) else {
        return Ok(vec![pattern.into()]);
    };
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>),
    };
    let mut entries = entries.with_context(|| format!("cannot list {}", folder.display()))?;
    entries.retain(|entry| {
        is_like(&name, &entry.file_name().to_string_lossy()) && entry.path().is_file()
    });
    entries.sort_by_key(std::fs::DirEntry::file_name);
    Ok(entries.iter().map(std::fs::DirEntry::path).collect())
}

fn fingerprint_in(file: &Path, outside: &Outside) -> Result<String> {
    let beside = file.with_added_extension("pub");
    let file = if beside.exists() { &beside } else { file };
    outside.check(file)?;
    Ok(fingerprint(&public_key(file)?.1))
}

/// The line that holds it, and the key itself.
fn public_key(file: &Path) -> Result<(String, Vec<u8>)> {
    let text = crate::host::read_text(file, LARGEST_FILE)?;
    let line = text.lines().next().unwrap_or_default();
    let mut words = line.split_whitespace();
    let (kind, key) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let key = base64::engine::general_purpose::STANDARD.decode(key).unwrap_or_default();
    ensure!(
        super::wire::Reader(&key).string() == Some(kind.as_bytes()),
        "{} is not a public key; name a .pub file, or a fingerprint from `ssh-add -l`",
        file.display()
    );
    Ok((format!("{line}\n"), key))
}
