//! What a command could do with one path or host, and which rule decides. Nothing runs.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::host::Place;
use crate::net::decide::RequestRefusal;
use crate::net::{self, Decision, Openings};
use crate::policy::{
    Backend, Group, Host, HostRule, NetworkMode, Origin, Policy, Registry, Sourced, Tier,
};
use crate::report::ceiling;
use crate::verdict::matrix::{Capability, enforces};
use crate::verdict::routing;

const SCHEME_PORTS: [(&str, u16); 5] =
    [("http", 80), ("https", 443), ("ws", 80), ("wss", 443), ("ssh", 22)];

#[derive(Debug, PartialEq)]
pub enum Question {
    Group(Group),
    Path(PathBuf),
    Host(Host, Option<u16>),
    /// With its path.
    Url(Host, u16, String),
}

/// This is the object that `why --json` prints.
#[derive(Debug, Default, Serialize)]
pub struct Answer {
    /// `path`, `host`, or `request` for a URL whose host has request rules.
    pub kind: &'static str,
    /// For a path, where it leads inside the sandbox.
    pub target: String,
    /// `write`, `read` or `none` for a path; `connect` or `none` for a host.
    pub access: &'static str,
    pub reachable: bool,
    /// A write there works, but never reaches the host.
    pub private: bool,
    pub rule: String,
    /// Where the rule was written.
    pub origin: String,
    /// What would give more access.
    pub hint: Option<String>,
    /// For a file of settings, what its copy lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub key: String,
    pub why: String,
}

impl Question {
    /// A word with a dot or a colon and no slash is a host, unless a file has that name.
    pub fn parse(word: &OsStr, place: &Place) -> Result<Self> {
        let text = word.to_str().unwrap_or_default();
        let host = |text: &str, usual: Option<u16>| match Host::with_port(text) {
            Ok((host, port)) => Ok(Self::Host(host, port.or(usual))),
            Err(error) => Err(anyhow!("{error}; for a file, start its name with ./")),
        };
        if let Some((scheme, rest)) = text.split_once("://").filter(|url| !url.0.contains('/')) {
            let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
            let usual = SCHEME_PORTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme));
            let path = rest[authority.len()..].split(['?', '#']).next().filter(|it| !it.is_empty());
            let named =
                host(authority.rsplit('@').next().unwrap_or_default(), usual.map(|one| one.1));
            return Ok(match named? {
                Self::Host(host, Some(port)) => Self::Url(host, port, path.unwrap_or("/").into()),
                other => other,
            });
        }
        let path = place.cwd.join(word);
        if let Ok(group) = text.parse()
            && path.symlink_metadata().is_err()
        {
            return Ok(Self::Group(group));
        }
        let may_be_host = (text.contains(['.', ':']) || text == "localhost")
            && !text.starts_with('.')
            && !text.contains('/');
        match may_be_host && path.symlink_metadata().is_err() {
            true => host(text, None),
            false => Ok(Self::Path(path)),
        }
    }
}

/// `method` is that of a request for a URL.
pub fn answer(question: &Question, method: &str, policy: &Policy, place: &Place) -> Result<Answer> {
    let mut policy = policy.clone();
    if !matches!(question, Question::Path(_)) {
        crate::registries::look_up(&mut policy, place);
    }
    let policy = &policy;
    let route = routing::route(policy, Tier::Moderate);
    let (kind, target, most) = match question {
        Question::Path(path) => ("path", path.display().to_string(), "write"),
        Question::Group(group) => ("host", group.to_string(), "connect"),
        Question::Host(host, None) => ("host", host.to_string(), "connect"),
        Question::Host(host, Some(port)) | Question::Url(host, port, _) => {
            ("host", format!("{host}:{port}"), "connect")
        }
    };
    let blank = Answer { kind, target, ..Answer::default() };
    let answer = match question {
        _ if route.first().is_some_and(|first| !enforces(*first, Capability::Files)) => {
            let rule = "the direct backend has no sandbox".into();
            Answer { access: most, rule, origin: why_direct(policy).to_string(), ..blank }
        }
        Question::Path(path) => of_path(path, route.first().copied(), policy, place, blank)?,
        Question::Host(host, port) if shares_port(host, *port, route.first(), policy) => {
            let origin = policy.process.container.origin.to_string();
            Answer { access: most, rule: "the container is the job's own".into(), origin, ..blank }
        }
        Question::Group(group) => of_group(*group, policy, blank),
        Question::Host(host, port) => of_host(host, *port, policy, place, blank)?,
        Question::Url(host, port, path) => {
            let of_host = of_host(host, Some(*port), policy, place, blank)?;
            of_request((host, *port), method, path, policy, of_host)
        }
    };
    let hint = answer.hint.map(|hint| ceiling::amend(hint, policy));
    Ok(Answer { reachable: answer.access != "none", hint, ..answer })
}

/// Whether `--container` is what opens this port of the loopback.
fn shares_port(host: &Host, port: Option<u16>, backend: Option<&Backend>, policy: &Policy) -> bool {
    policy.process.container.value
        && backend.is_some_and(|backend| !enforces(*backend, Capability::Mounts))
        && host.is_loopback()
        && port != Some(net::NAME_SERVICE_PORT)
        && net::decide(&policy.network, host, port) == Decision::Unlisted
}

fn why_direct(policy: &Policy) -> &Origin {
    match &policy.routing.backend {
        Some(backend) => &backend.origin,
        None if policy.level.value == crate::policy::Level::Limits => &policy.level.origin,
        None => &policy.routing.for_tier(Tier::Moderate).origin,
    }
}

fn of_group(group: Group, policy: &Policy, blank: Answer) -> Answer {
    let network = &policy.network;
    let origin = network.mode.origin.to_string();
    if network.mode.value == NetworkMode::Host {
        let rule = "the host's network is shared".into();
        return Answer { access: "connect", rule, origin, ..blank };
    }
    let Some(Sourced { value, origin }) = network.rule_for(group) else {
        let hint = Some(format!("allow it with --allow-host {group}"));
        return Answer { access: "none", rule: "no rule allows it".into(), origin, hint, ..blank };
    };
    let mut places = Vec::new();
    for Registry { url, .. } in network.registries().filter(|it| group.includes(it.group)) {
        let is_same = |it: &&Registry| group.includes(it.group) && it.is_at(&url.host, url.port);
        let has_login = network.registries().filter(is_same).any(|it| it.login.is_some());
        let place = format!("{}{}", url.rule(), if has_login { " with your login" } else { "" });
        let is_reachable = net::decide(network, &url.host, Some(url.port)).is_reachable();
        if is_reachable && !places.contains(&place) {
            places.push(place);
        }
    }
    let (access, rule) = match places[..] {
        [] => ("none", format!("{value} has no host that may be reached")),
        _ => ("connect", format!("allow {value}, for downloads from {}", places.join(", "))),
    };
    Answer { access, rule, origin: origin.to_string(), ..blank }
}

fn of_host(
    host: &Host,
    port: Option<u16>,
    policy: &Policy,
    place: &Place,
    blank: Answer,
) -> Result<Answer> {
    let network = &policy.network;
    Openings::of(policy)?;
    let decision = net::decide(network, host, port);
    let is_for_it =
        |rule: &HostRule| port.map_or(rule.matches_host(host), |port| rule.covers(host, port));
    let ruled = network.requests.iter().find(|rule| is_for_it(&rule.value.host));
    if let (Decision::Allowed(_), Some(Sourced { value, origin })) = (decision, ruled) {
        let rule = format!("only requests such as {value}");
        return Ok(Answer { access: "connect", rule, origin: origin.to_string(), ..blank });
    }
    let rule = match decision {
        Decision::HostNetwork(_) => "the host's network is shared".into(),
        _ if let Some(rule) = decision.by_group() => format!("allow {}, for downloads", rule.value),
        Decision::Allowed(rule) => format!("allow {}", rule.value),
        Decision::Denied(rule) => format!("deny {}", rule.value),
        Decision::Connected(ports) => format!("connect {}", ports.value.to),
        Decision::AboveCeiling(ceiling) => format!("the ceiling {}", ceiling.describe()),
        _ if network.mode.value == NetworkMode::Off && !network.has_allowlist() => {
            "the network is off".into()
        }
        _ => decision.to_string(),
    };
    let group = || {
        let is_it = |it: &Registry| it.is_at(host, port.unwrap_or(it.url.port));
        crate::registries::to_offer(policy, place, &[]).into_iter().find(is_it)
    };
    let cure = match port {
        _ if decision == Decision::Unlisted
            && let Some(registry) = group() =>
        {
            Some(format!("--allow-host {}", registry.group))
        }
        Some(port) if host.is_loopback() && decision == Decision::Unlisted => {
            Some(format!("--connect {port}"))
        }
        _ => decision.cure(host, port),
    };
    Ok(Answer {
        access: if decision.is_reachable() { "connect" } else { "none" },
        rule,
        origin: decision.origin().unwrap_or(&network.mode.origin).to_string(),
        hint: cure.map(|flag| format!("allow it with {flag}")),
        ..blank
    })
}

/// The answer for its host stands, unless that has request rules.
fn of_request(
    (host, port): (&Host, u16),
    method: &str,
    path: &str,
    policy: &Policy,
    of_host: Answer,
) -> Answer {
    let (kind, target) = ("request", format!("{method} {host}:{port}{path}"));
    match net::decide::request(&policy.network, host, port, method, path) {
        _ if of_host.access == "none" => of_host,
        Ok(None) if net::decide(&policy.network, host, Some(port)).by_group().is_some() => {
            let request = net::downloads::Request { method, path, query: "" };
            match net::decide::download(&policy.network, host, port, request) {
                Ok(()) => Answer { kind, target, ..of_host },
                Err(_) => {
                    let hint = Some(format!("allow any request with --allow-host {host}:{port}"));
                    Answer { kind, target, access: "none", hint, ..of_host }
                }
            }
        }
        Ok(None) => of_host,
        Ok(Some(Sourced { value, origin })) => Answer {
            kind,
            target,
            rule: format!("requests {value}"),
            origin: origin.to_string(),
            ..of_host
        },
        Err(refusal) => {
            let hint =
                refusal.cure(host, port, method, path).map(|flag| format!("allow it with {flag}"));
            let rule = match refusal {
                RequestRefusal::Ambiguous(_) => refusal.to_string(),
                RequestRefusal::Unmatched(_) => of_host.rule,
            };
            Answer { kind, target, access: "none", rule, hint, ..of_host }
        }
    }
}

#[cfg(target_os = "linux")]
fn of_path(
    path: &std::path::Path,
    backend: Option<Backend>,
    policy: &Policy,
    place: &Place,
    blank: Answer,
) -> Result<Answer> {
    use crate::plan::{Cause, Reason};
    use crate::policy::Access;
    use crate::profile::Choice;
    use crate::report::denial::{Denial, user_may};
    use crate::sandbox::backend::{check_capabilities, container};

    let plan = super::plan::plain(policy, place)?;
    let mut reach = plan.reach(path);
    if let Some(backend) = backend.filter(|backend| !enforces(*backend, Capability::Mounts)) {
        check_capabilities(backend, &plan, false).map_err(|fault| anyhow!("{fault}"))?;
        reach = plan.without_mounts(reach);
        let container = &policy.process.container;
        if container.value && container::folders().any(|shared| reach.path.starts_with(shared)) {
            (reach.access, reach.private) = (Access::Write, false);
            let rule = "the container is the job's own".into();
            reach.cause = Cause::asked(Reason::Granted, rule, &container.origin);
        }
    }
    let is_copied = plan.git_configs.iter().any(|(config, _)| *config == reach.path)
        && reach.cause.reason == Reason::VersionControl
        && plan
            .view
            .above(&reach.path)
            .is_some_and(|(_, mount)| mount.kind.access() == Access::Write);
    if is_copied {
        let rule = "git writes a private copy, of which only harmless settings are kept";
        (reach.access, reach.private) = (Access::Write, true);
        reach.cause = Cause::own(Reason::VersionControl, rule);
    }
    let is_granted = reach.access == Access::Write;
    let denial = (!is_granted).then(|| Denial::of(&plan, path, reach.access == Access::Read));
    let on_host = plan.view.host_path(&reach.path).filter(|path| path.exists());
    let permitted = match on_host {
        Some(path) if !user_may(&path, false) => Access::None,
        Some(path) if !user_may(&path, true) => Access::Read,
        _ => Access::Write,
    };
    let mut origin = reach.cause.origin.to_string();
    if permitted < reach.access {
        (reach.access, reach.cause) =
            (permitted, Cause::own(Reason::NotGranted, "its own permissions"));
        origin = "the file system".into();
    }
    let real = path.canonicalize().ok();
    let mut left_out = Vec::new();
    let is_it =
        |file: &&crate::plan::CopiedFile| real.is_some() && file.path.canonicalize().ok() == real;
    // A grant shows the file itself.
    if plan.view.host_path(&reach.path).is_none()
        && let Some(file) = plan.copied_files.iter().find(is_it)
    {
        reach.cause = Cause::own(Reason::Shown, "the sandbox has a copy of your settings");
        for setting in &file.left_out {
            let why = crate::report::differences::why_left_out(file.tool.name, setting);
            left_out.push(LeftOut { key: setting.key.clone(), why });
        }
    }
    Ok(Answer {
        left_out,
        target: reach.path.display().to_string(),
        access: reach.access.word(),
        private: reach.private,
        rule: reach.cause.rule.into(),
        origin,
        hint: denial.flatten().map(|denial| denial.cure(&plan)),
        ..blank
    })
}

#[cfg(not(target_os = "linux"))]
fn of_path(
    _: &std::path::Path,
    _: Option<Backend>,
    _: &Policy,
    _: &Place,
    _: Answer,
) -> Result<Answer> {
    anyhow::bail!("a sandbox needs Linux; ask about a path on the machine that runs the command")
}
