//! Reads `known_hosts`. Pure.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;

use super::wire::HOST_KEY_KINDS;
use super::{is_pattern, matches};
use crate::policy::Host;

pub struct Entry<'a> {
    pub names: &'a str,
    /// The salt and the hash, if `names` is hashed.
    hashed: Option<(hmac::Key, Vec<u8>)>,
    kind: &'a str,
    pub key: Vec<u8>,
}

/// The keys that can be checked and have not been revoked. Authorities are left out.
pub fn entries(text: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut revoked) = (Vec::new(), Vec::new());
    for line in text.lines() {
        match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            ["@revoked", _, _, key] => revoked.extend(STANDARD.decode(key)),
            [names, kind, key, ..]
                if !names.starts_with(['#', '@']) && HOST_KEY_KINDS.contains(&kind) =>
            {
                let hashed = read_hashed(names);
                entries.extend(STANDARD.decode(key).map(|key| Entry { names, hashed, kind, key }));
            }
            _ => {}
        }
    }
    entries.retain(|entry| !revoked.contains(&entry.key));
    entries
}

fn read_hashed(names: &str) -> Option<(hmac::Key, Vec<u8>)> {
    let (salt, hash) = names.strip_prefix("|1|")?.split_once('|')?;
    let salt = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &STANDARD.decode(salt).ok()?);
    Some((salt, STANDARD.decode(hash).ok()?))
}

/// How the file spells a host on a port.
pub fn name_of(host: &str, port: u16) -> String {
    if port == 22 { host.into() } else { format!("[{host}]:{port}") }
}

impl Entry<'_> {
    pub fn is_for(&self, name: &str) -> bool {
        match &self.hashed {
            Some((salt, hash)) => hmac::verify(salt, name.as_bytes(), hash).is_ok(),
            None => matches(self.names.split(','), name),
        }
    }

    /// The hosts and ports that it names in the clear.
    pub fn spelled_out(&self) -> impl Iterator<Item = (String, u16)> {
        self.names.split(',').filter(|name| !is_pattern(name)).filter_map(|name| {
            let (host, port) = match name.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
                Some((host, port)) => (host, port.parse().ok()?),
                None => (name, 22),
            };
            host.parse::<Host>().is_ok().then(|| (host.to_ascii_lowercase(), port))
        })
    }

    pub fn line_for(&self, names: &str) -> String {
        format!("{names} {} {}\n", self.kind, STANDARD.encode(&self.key))
    }
}
