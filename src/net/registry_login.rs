//! Adds the user's login to a download from a private registry. Pure.

use std::ffi::OsString;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{HeaderName, HeaderValue};
use hyper::http::request::Parts;

use super::downloads;
use super::http::{self, Target};
use super::mask::Mask;
use crate::policy::{Group, Network, Registry, RegistryLogin};

/// A shorter password may be an ordinary word, and to mask that would damage downloads.
const SHORTEST_MASKED_PASSWORD: usize = 16;

/// Returns whether it did. The caller has made sure that nobody but the registry reads `request`.
pub fn add(network: &Network, target: &Target, request: &mut Parts) -> bool {
    let Some(download) = http::as_download(request) else { return false };
    let is_meant = |registry: &&Registry| {
        registry.login.is_some()
            && registry.url.is_tls == target.is_tls
            && downloads::is_for_package(registry, download)
    };
    let registries = network.registries_at(&target.host, target.port).filter(is_meant);
    let nearest = registries.max_by_key(|registry| registry.url.path.len());
    let Some(login) = nearest.and_then(|registry| registry.login.as_ref()) else { return false };
    match (HeaderName::try_from(&login.header), HeaderValue::try_from(&login.value)) {
        (Ok(name), Ok(value)) if !http::is_override(name.as_str()) => {
            request.headers.insert(name, value);
            true
        }
        _ => false,
    }
}

/// Keeps an echo of `login` out of the sandbox.
pub fn add_to_mask(login: &RegistryLogin, mask: &mut Mask) {
    let (scheme, token) = login.value.rsplit_once(' ').unwrap_or(("", &login.value));
    mask.add(token, &"x".repeat(token.len()));
    if scheme == "Basic"
        && let Ok(Ok(pair)) = STANDARD.decode(token).map(String::from_utf8)
        && let Some((user, password)) = pair.split_once(':')
    {
        // A token may stand in the user's place.
        let secret = if password.is_empty() { user } else { password };
        if secret.len() >= SHORTEST_MASKED_PASSWORD {
            mask.add(secret, &"x".repeat(secret.len()));
        }
    }
}

/// cargo makes no request to a private registry unless it has some token, which the proxy replaces.
pub fn stand_ins(network: &Network) -> Vec<(OsString, OsString)> {
    let mut variables = Vec::new();
    for registry in network.registries().filter(|it| it.group == Group::Cargo && it.login.is_some())
    {
        let Some(name) = &registry.name else { continue };
        for (key, value) in [("TOKEN", "added-by-sbx"), ("CREDENTIAL_PROVIDER", "cargo:token")] {
            variables.push((format!("CARGO_REGISTRIES_{name}_{key}").into(), value.into()));
        }
    }
    variables
}
