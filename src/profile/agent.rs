//! For `process.agent`: the agent's keys become secrets, for the server that it will talk to.

use anyhow::{Result, anyhow};

use super::overrides::Variables;
use crate::policy::{Agent, HostRule, NetworkMode, Origin, Policy, Secret, SecretSource, Sourced};

/// A shorter value is what a local model takes in place of a key, and cannot be masked.
const SHORTEST_KEY: usize = 8;

/// Its maker's server, and the variables that may hold its key.
fn account(agent: Agent) -> (&'static str, &'static [&'static str]) {
    match agent {
        Agent::Claude => (
            "api.anthropic.com",
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        ),
        Agent::Codex => ("api.openai.com", &["OPENAI_API_KEY", "CODEX_API_KEY"]),
        Agent::Gemini => ("generativelanguage.googleapis.com", &["GEMINI_API_KEY"]),
    }
}

pub fn connect(policy: &mut Policy, variables: Variables) -> Result<()> {
    let Some(Sourced { value: agent, origin }) = policy.process.agent.clone() else {
        return Ok(());
    };
    let (maker, keys) = account(agent);
    let mut server = Secret::parse_host(maker).map_err(anyhow::Error::msg)?;
    let name = agent.base_url_variable();
    let set = policy.env.set.iter().rev().find(|set| set.value.0 == name);
    if let Some(url) = set.map(|set| set.value.1.clone()).or_else(|| variables.get(name)) {
        let advice =
            || anyhow!("{name} is no http:// or https:// URL of one host, without a login");
        server = url.to_str().and_then(server_of).ok_or_else(advice)?;
        policy.env.pass.push(Sourced::new(name.into(), origin.clone()));
        if policy.network.mode.value == NetworkMode::Off {
            policy.network.allow.push(Sourced::new(server.clone(), Origin::Variable(name.into())));
        }
    }
    for key in keys {
        let is_settled = policy.network.secrets.iter().any(|secret| secret.value.name == *key)
            || policy.env.pass.iter().any(|name| name.value == *key)
            || policy.env.set.iter().any(|set| set.value.0 == *key);
        let Some(value) = variables.get(key).filter(|_| !is_settled) else { continue };
        if value.len() < SHORTEST_KEY {
            policy.env.pass.push(Sourced::new((*key).into(), origin.clone()));
            continue;
        }
        anyhow::ensure!(
            policy.network.mode.value == NetworkMode::Off,
            "{key} cannot be kept secret on the host's network ({}); use --allow-host, or show \
             the key with -e {key}",
            policy.network.mode.origin
        );
        let (name, hosts) = ((*key).into(), vec![server.clone()]);
        let secret = Secret { name, hosts, source: SecretSource::Variable, header: None };
        policy.network.secrets.push(Sourced::new(secret, origin.clone()));
    }
    Ok(())
}

fn server_of(url: &str) -> Option<HostRule> {
    let (scheme, rest) = url.trim().split_once("://")?;
    let usual = [("http", 80), ("https", 443)];
    let (_, port) = usual.into_iter().find(|(name, _)| scheme.eq_ignore_ascii_case(name))?;
    let authority = rest.split(['/', '?', '#']).next().filter(|text| !text.contains('@'))?;
    let has_port = authority.rsplit(']').next()?.contains(':');
    let address = if has_port { authority.into() } else { format!("{authority}:{port}") };
    Secret::parse_host(&address).ok()
}
