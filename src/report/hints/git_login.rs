//! The hint for git over HTTPS that lacked its login.

use super::Evidence;
use super::complaints::has_any;
use crate::git::config::Config;
use crate::git::logins;
use crate::git::settings::Settings;
use crate::net::git_login::Scope;
use crate::policy::{Host, HostPattern, HostRule, NetworkMode};
use crate::sandbox::Status;

/// How git and LFS say that a server wants a login.
const WANTS_A_LOGIN: &[&str] = &[
    "could not read username",
    "could not read password",
    "authentication failed for",
    "git credentials for",
    "authorization error",
];
/// A host may deny that a private repository exists, and a closed network gives no answer at all.
const OUT_OF_REACH: &[&str] = &["unable to access '", "fatal: repository '"];
/// Status 128 from `pull` says that its merge failed, and not its fetch.
const USING_A_REMOTE: &[&str] = &["clone", "fetch", "ls-remote", "push"];

impl Evidence<'_> {
    pub(super) fn git_login(&self) -> Option<String> {
        let network = &self.plan.policy.network;
        let (host, port, is_certain) = self.host_that_wants_a_login()?;
        let is_granted = network.git_logins.iter().any(|rule| rule.value.covers(&host, port));
        let is_left_out = self.has_login_left_out(&host, port);
        let is_loopback = host.is_loopback();
        let port = Some(port).filter(|port| *port != 443);
        let host = HostRule { hosts: HostPattern::One(host), port }.to_string();
        if is_granted && self.says(&["could not read username"]) {
            return Some(format!(
                "git was not told of your login for {host}; keep $GIT_CONFIG_PARAMETERS in the \
                 environment that it starts with"
            ));
        }
        if is_granted {
            let line = format!(
                "{host} did not take your login for this; sbx neither renews nor erases one, so \
                 try it outside the sandbox, and then stop any named sandbox that holds the old one"
            );
            return is_certain.then_some(line);
        }
        let fact = match (is_left_out, is_certain, self.stderr) {
            (true, ..) => format!("the login for {host} in git's config stays outside the sandbox"),
            (_, true, _) => format!("{host} wants a login, and yours stay outside the sandbox"),
            (.., None) => format!("your logins stay outside the sandbox, and {host} may want one"),
            _ => return None,
        };
        let quote = if host.contains('[') { "'" } else { "" };
        let flag = format!("--git-login {quote}{host}{quote}");
        let cure = match network.mode.value {
            _ if !self.has_mounts && !self.has_sockets => {
                format!("the bwrap backend and {flag}, without --net")
            }
            NetworkMode::Host if is_loopback => format!("{flag} in place of --net"),
            NetworkMode::Host => format!("{flag} --allow-host '*' in place of --net"),
            NetworkMode::Off => flag,
        };
        Some(format!("{fact}; git can use it unseen with {cure}"))
    }

    /// With whether git said that it lacked a login.
    fn host_that_wants_a_login(&self) -> Option<(Host, u16, bool)> {
        let Some(stderr) = self.stderr else {
            return self.likely_host().map(|(host, port)| (host, port, false));
        };
        for (phrases, is_certain) in [(WANTS_A_LOGIN, true), (OUT_OF_REACH, false)] {
            let mut lines = stderr.lines().filter(|line| has_any(line, phrases));
            if let Some((host, port)) = lines.find_map(host_in) {
                return Some((host, port, is_certain));
            }
        }
        None
    }

    /// With no stderr to read: the host that git seems to have died at.
    fn likely_host(&self) -> Option<(Host, u16)> {
        let uses_a_remote = self.git_subcommands().iter().any(|it| USING_A_REMOTE.contains(it));
        if !uses_a_remote || self.ending.status != Status::Exited(128) {
            return None;
        }
        if let Some(reached) = self.traffic.reached.last() {
            let (host, port) = Host::with_port(reached).ok()?;
            let may_be_ssh = port == Some(22) || self.traffic.signatures != Default::default();
            return Some((host, port?)).filter(|_| !may_be_ssh);
        }
        let (host, port) = self.words().find_map(host_in).or_else(|| self.host_of_origin())?;
        let is_shared = self.plan.policy.network.mode.value == NetworkMode::Host;
        (is_shared || self.has_login_left_out(&host, port)).then_some((host, port))
    }

    fn host_of_origin(&self) -> Option<(Host, u16)> {
        let path = self.plan.repository.as_ref()?.common.join("config");
        let (_, text) = self.plan.git_configs.iter().find(|(config, _)| *config == path)?;
        let settings = Settings::readable_part(&Config::parse(text));
        host_in(str::from_utf8(settings.urls(b"origin").first()?.as_ref()?).ok()?)
    }

    fn has_login_left_out(&self, host: &Host, port: u16) -> bool {
        let all = self.plan.git_login_files.iter().flat_map(|(_, text)| logins::find(text));
        let mut scopes = all.filter_map(|login| Scope::of(&login));
        self.has_mounts && scopes.any(|scope| scope.covers(host, port))
    }
}

/// That of the first URL in `line` that sbx would send a login to.
fn host_in(line: &str) -> Option<(Host, u16)> {
    let (before, rest) = line.split_once("://")?;
    let authority = rest.split(['/', '\'', '"', ' ']).next()?;
    let (host, port) = Host::with_port(authority.rsplit('@').next()?).ok()?;
    if before.ends_with("https") {
        return Some((host, port.unwrap_or(443)));
    }
    (before.ends_with("http") && host.is_loopback()).then_some((host, port.unwrap_or(80)))
}
