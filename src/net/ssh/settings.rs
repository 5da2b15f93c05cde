//! Gathers, from the user's ssh folder, what concerns the allowed hosts and nothing else.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::filter::{Filter, fingerprint};
use super::{hosts, is_like, keys};
use crate::net::environment::SSH_CONFIG;
use crate::net::outside::Outside;
use crate::policy::{Network, SshAgent};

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
        let hosts = hosts::gather(network, outside, home)?;
        let known_hosts = Path::new(SSH_CONFIG).with_file_name("known_hosts");
        let config = format!("UserKnownHostsFile {}\n{}", known_hosts.display(), hosts.blocks);
        let lines = String::from_iter(hosts.known_hosts);
        let mut files = vec![
            (SSH_CONFIG.into(), config.clone().into()),
            (known_hosts, lines.clone().into()),
            (".ssh/config".into(), config.into()),
            (".ssh/known_hosts".into(), lines.into()),
        ];
        files.extend(hosts.identities);
        // git names its signing key by one of these.
        for file in public_keys_in(&home.join(".ssh"))? {
            if let Some((text, key)) = keys::public_line(&file)
                && let Some(name) = file.file_name()
                && only.as_ref().is_none_or(|only| *only == fingerprint(&key))
            {
                files.push((Path::new(".ssh").join(name), text.into()));
            }
        }
        Ok(Self { socket, files, host_keys: Vec::from_iter(hosts.host_keys), only })
    }

    pub fn filter(&self) -> Filter<'_> {
        Filter::new(&self.host_keys, self.only.as_deref())
    }
}

fn public_keys_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>),
    };
    let entries = entries.with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files: Vec<_> = entries.iter().map(std::fs::DirEntry::path).collect();
    files.retain(|file| is_like("*.pub", &file.to_string_lossy()) && file.is_file());
    files.sort();
    Ok(files)
}

fn fingerprint_in(file: &Path, outside: &Outside) -> Result<String> {
    outside.check(&keys::public_file(file))?;
    Ok(fingerprint(&keys::public_half(file)?))
}
