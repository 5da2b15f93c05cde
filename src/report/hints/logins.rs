//! Hints for a server that answered 401, since the user's login stayed outside.

use super::Evidence;
use crate::host::look::{Host as _, Machine};
use crate::output::terminal::escape;
use crate::policy::{Access, Host, NetworkMode};

const MOST_BYTES: u64 = 1 << 20;

impl Evidence<'_> {
    /// How to give a tool the variable `NAME` for the server that refused it.
    pub fn way_to_pass_a_login(&self) -> String {
        let network = &self.plan.policy.network;
        if network.mode.value == NetworkMode::Host {
            return "-e NAME".into();
        }
        if let Some(server) = self.server_that_refused() {
            return format!("--secret NAME@{}", server.trim_end_matches(":443"));
        }
        "--secret NAME@HOST:PORT".into()
    }

    pub(super) fn netrc_login(&self) -> Option<String> {
        let file = self.plan.home.join(".netrc");
        if !self.says(&["401"]) || self.plan.reach(&file).access != Access::None {
            return None;
        }
        let text = Machine::default().read(&file, MOST_BYTES).ok()??;
        let text = String::from_utf8_lossy(&text);
        let words: Vec<_> = text.split_whitespace().collect();
        let server = self.server_that_refused().and_then(|it| Host::with_port(it).ok());
        let is_meant = |name: &&str| match &server {
            Some((host, _)) => host.to_string() == *name,
            None => self.says(&[name]) || self.words().any(|word| word.contains(name)),
        };
        let mut machines = words.windows(2).filter(|pair| pair[0] == "machine").map(|pair| pair[1]);
        let line = format!(
            "your login for {} is in ~/.netrc, which stays outside the sandbox; allow it with \
             --read ~/.netrc, which shows every login there",
            machines.find(is_meant)?
        );
        Some(escape(&line).into())
    }

    /// With its port: the one that stderr names, or else the last that was reached.
    fn server_that_refused(&self) -> Option<&String> {
        let reached = &self.traffic.reached;
        let named = reached.iter().find(|server| self.says(&[server.trim_end_matches(":443")]));
        named.or(reached.last())
    }
}
