//! From what a command tried in vain, to the denials that mattered.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::denial::{Denial, interpreter, is_socket, user_may};
use super::denied::{Denied, Remedy};
use super::folders::{common_ancestor, is_wide, neighbourhood};
use crate::net::decide::Scrutiny;
use crate::net::{self, Decision, MADE_UP, NAME_SERVICE_PORT, Traffic};
use crate::output::terminal::escape;
use crate::plan::Plan;
use crate::policy::{Host, HostPattern, HostRule, NetworkMode, Sourced};
use crate::sandbox::attempt::{Attempt, Attempts, Use, listening_ports};
use crate::sandbox::backend::container;
use crate::scan::PathUse;

const MOST_EXAMPLES: usize = 3;
/// Libraries look at these in every process, and do without them.
const ROUTINE: &[&str] = &[
    "/proc",
    "/sys/fs",
    "/sys/kernel",
    "/sys/devices/system",
    "/dev/log",
    "/run/nscd",
    "/run/systemd",
    "/var/run/nscd",
    "/var/cache/nscd",
    "/var/lib/sss",
];
const CONTAINER: &str = "--container if this container is the job's own";
const ROUTINE_IN_HOME: &[&str] = &[".terminfo", ".inputrc"];

/// `named` is what the sanitizer saw the command name.
pub fn denials(
    plan: &Plan,
    attempts: &Attempts,
    traffic: &Traffic,
    named: &[PathUse],
) -> Vec<Denied> {
    let mut folds: BTreeMap<_, Fold> = BTreeMap::new();
    let mut addresses = Vec::new();
    for attempt in &attempts.seen {
        let (path, used) = match attempt {
            Attempt::Path(path, used) => (path.as_path(), *used),
            Attempt::Address(address) => {
                addresses.push(*address);
                continue;
            }
            Attempt::Datagrams => continue,
        };
        // bash looks whether the folder that its caller came from is still there.
        if used == Use::Look && plan.options.variables.path("OLDPWD") == Some(path) {
            continue;
        }
        // cp looks at the folder that it would write to, and gives up.
        let is_written =
            |one: &PathUse| one.write && one.path.ancestors().take(2).any(|at| at == path);
        let used =
            if used == Use::Look && named.iter().any(is_written) { Use::Change } else { used };
        let denial = denial(plan, path, used, attempts.has_mounts);
        let Some(denial) = denial.filter(|one| !is_routine(one, plan)) else { continue };
        let access = match used {
            Use::Discarded => "discarded",
            Use::Connect => "connect",
            _ if denial.write => "write",
            _ => "read",
        };
        let around = neighbourhood(&denial.grant, &plan.place).to_owned();
        let (path, grant) = (denial.path.clone(), denial.grant.clone());
        let fold = folds.entry((around, access, denial.reach.cause.to_string())).or_insert(Fold {
            access,
            denial,
            paths: BTreeSet::new(),
        });
        fold.denial.grant = common_ancestor(&fold.denial.grant, &grant).into();
        fold.paths.insert(path);
    }
    let paths = folds.into_values().map(|fold| fold.describe(plan, attempts.has_mounts));
    let hosts = traffic.refused.iter().filter_map(|target| refused_host(plan, target));
    let datagrams = attempts.seen.contains(&Attempt::Datagrams).then(|| datagrams(plan));
    paths
        .chain(hosts)
        .chain(connections(plan, addresses, traffic, attempts.has_mounts))
        .chain(datagrams)
        .collect()
}

/// The denial, if the same call would have worked outside.
fn denial(plan: &Plan, path: &Path, used: Use, has_mounts: bool) -> Option<Denial> {
    let of = if has_mounts { Denial::of } else { Denial::without_mounts };
    let reach = plan.reach(path);
    let (exists, folder) = (reach.path.exists(), reach.path.parent().unwrap_or(&reach.path));
    let by_folder =
        |denial: Denial| user_may(folder, true).then(|| Denial { grant: folder.into(), ..denial });
    match used {
        Use::Look | Use::Read => of(plan, path, false),
        Use::Run => of(plan, path, false)
            .or_else(|| of(plan, &interpreter(&plan.view.host_path(&reach.path)?)?, false)),
        Use::MakeFolder if exists => of(plan, path, false),
        Use::Change | Use::Remove if !exists => None,
        _ if !folder.is_dir() => None,
        Use::Change | Use::Create | Use::MakeFolder => of(plan, path, true),
        // A file that is granted alone is a mount point, and its name cannot change.
        Use::Remove | Use::Replace => match of(plan, path, true)? {
            denial if denial.remedy().is_err() => Some(denial),
            denial => by_folder(denial),
        },
        Use::Connect => {
            let is_granted = plan.sockets.iter().any(|socket| reach.path.starts_with(socket));
            let grant = Some(reach.path.clone()).filter(|path| is_socket(path) && !is_granted)?;
            user_may(&grant, true).then(|| Denial {
                needs_a_wide_folder: false,
                path: path.into(),
                write: true,
                is_guarded: false,
                reach,
                grant,
            })
        }
        Use::Discarded => {
            let grant = folder.to_owned();
            let is_lost = reach.private && !(exists && reach.path.is_dir());
            by_folder(Denial {
                needs_a_wide_folder: false,
                path: path.into(),
                write: true,
                is_guarded: false,
                reach: reach.clone(),
                grant,
            })
            .filter(|_| is_lost)
        }
    }
}

fn is_routine(denial: &Denial, plan: &Plan) -> bool {
    let path = &denial.reach.path;
    let within = |path: &Path, list: &[&str]| list.iter().any(|one| path.starts_with(one));
    within(path, ROUTINE)
        || path.strip_prefix(&plan.home).is_ok_and(|path| within(path, ROUTINE_IN_HOME))
        // Java lists its other processes.
        || path.as_os_str().as_encoded_bytes().starts_with(b"/tmp/hsperfdata_")
        // Python saves what it has compiled, where it can.
        || (denial.write && path.iter().any(|part| part == "__pycache__"))
}

/// Paths near each other that one rule denied. The denial's grant covers them all.
struct Fold {
    access: &'static str,
    denial: Denial,
    paths: BTreeSet<PathBuf>,
}

impl Fold {
    fn describe(self, plan: &Plan, has_mounts: bool) -> Denied {
        let paths = || self.paths.iter().map(PathBuf::as_path);
        let target = paths().reduce(common_ancestor).unwrap_or(&self.denial.path);
        let is_shown = |path: &&Path| *path != target || self.paths.len() == 1;
        let examples = paths().filter(is_shown).map(|path| path.display().to_string()).collect();
        let (rule, cure) = (self.denial.reach.cause.to_string(), self.denial.cure(plan));
        let denied = Denied::new(self.access, target.display().to_string(), examples, rule);
        if !has_mounts && self.access != "discarded" && container::is_needed_for(&self.denial.grant)
        {
            let denied = Denied { rule: "landlock cannot make a private one".into(), ..denied };
            if container::check(plan).is_err() {
                return denied.cured_by(None, "use bwrap, or $TMPDIR for temporary files");
            }
            let cure = format!("allow it with {CONTAINER}");
            return denied.cured_by(Some(Remedy::Container), &cure);
        }
        if self.access == "discarded" && is_wide(&self.denial.grant, &plan.place) {
            return denied.cured_by(None, "to keep it, write it in the workspace");
        }
        denied.cured_by(self.denial.remedy().ok(), &cure)
    }
}

fn refused_host(plan: &Plan, target: &str) -> Option<Denied> {
    let (host, port) = Host::with_port(target).ok()?;
    let decision = net::decide(&plan.policy.network, &host, port);
    let denied = |rule| Denied::new("connect", target.into(), vec![target.into()], rule);
    Some(match decision {
        Decision::Unlisted | Decision::OtherPort(_) => {
            let remedy = Remedy::Host(HostRule { hosts: HostPattern::One(host), port });
            let cure = format!("allow it with {remedy}");
            denied(decision.to_string()).cured_by(Some(remedy), &cure)
        }
        Decision::Denied(Sourced { origin, .. })
        | Decision::AboveCeiling(Sourced { origin, .. }) => {
            denied(decision.to_string()).cured_by(None, origin.cure_for_denial())
        }
        _ if port.is_some_and(|port| {
            net::decide::scrutiny(&plan.policy.network, &host, port) == Scrutiny::Rules
        }) =>
        {
            denied("it takes only certain requests".into())
                .cured_by(None, "allow more with --allow-request")
        }
        _ => denied("it leads to an address that is denied or not public".into())
            .cured_by(None, "allow that address too"),
    })
}

fn datagrams(plan: &Plan) -> Denied {
    // It may have been a program's own resolver, which a proxy makes needless.
    let cure = match plan.policy.network.has_allowlist() {
        true => "allow it with --net",
        false => "allow one host with --allow-host HOST, or all with --net",
    };
    Denied::new("connect", "UDP".into(), vec!["UDP".into()], "landlock cannot confine it".into())
        .cured_by(Some(Remedy::Network), cure)
}

/// Those that did not ask the proxy.
fn connections(
    plan: &Plan,
    addresses: Vec<SocketAddr>,
    traffic: &Traffic,
    has_mounts: bool,
) -> Vec<Denied> {
    let network = &plan.policy.network;
    if network.mode.value == NetworkMode::Host || addresses.is_empty() {
        return Vec::new();
    }
    let is_lookup = |address: &SocketAddr| address.port() == NAME_SERVICE_PORT;
    // The gateway has judged these itself.
    let is_unjudged = |one: &SocketAddr| {
        let one = SocketAddr::new(one.ip().to_canonical(), one.port());
        let is_made_up = matches!(one, SocketAddr::V4(it) if MADE_UP.contains(it.ip()));
        let mut judged = traffic.refused.iter().chain(&traffic.reached);
        let is_answered = traffic.no_link.is_none() && (is_lookup(&one) || is_made_up);
        one.ip().is_loopback() && !is_lookup(&one)
            || !(is_answered || judged.any(|target| *target == one.to_string()))
    };
    let (local, remote): (Vec<_>, Vec<_>) = addresses
        .into_iter()
        .filter(is_unjudged)
        .partition(|one| one.ip().is_loopback() && !is_lookup(one));
    let (rule, open) = (format!("the network is off ({})", network.mode.origin), listening_ports());
    let is_denied = |port: &u16| {
        open.contains(port) && network.connect.iter().all(|ports| ports.value.from != *port)
    };
    let ports: BTreeSet<u16> = local.iter().map(SocketAddr::port).filter(is_denied).collect();
    let on_loopback = |port| {
        let (target, remedy) = (format!("localhost:{port}"), Remedy::Port(port));
        let mut cure = format!("allow it with {remedy}");
        if !has_mounts && container::check(plan).is_ok() {
            cure += &format!(", or with {CONTAINER}");
        }
        Denied::new("connect", target.clone(), vec![target], rule.clone())
            .cured_by(Some(remedy), &cure)
    };
    let mut denials: Vec<_> = ports.into_iter().map(on_loopback).collect();
    let target = match remote.as_slice() {
        [] => return denials,
        all if all.iter().all(is_lookup) => "a name server".into(),
        [one] => one.to_string(),
        _ => "the network".into(),
    };
    let cure = match !network.has_allowlist() {
        true => "allow one host with --allow-host HOST, or all with --net",
        false => "allow an address with --allow-host ADDRESS:PORT, or all with --net",
    };
    let examples = remote.iter().map(ToString::to_string).collect();
    denials
        .push(Denied::new("connect", target, examples, rule).cured_by(Some(Remedy::Network), cure));
    denials
}

impl Denied {
    fn new(access: &str, target: String, mut examples: Vec<String>, rule: String) -> Self {
        let count = examples.len();
        examples.truncate(MOST_EXAMPLES);
        Self { access: access.into(), target, count, examples, rule, ..Self::default() }
    }

    pub(crate) fn cured_by(self, remedy: Option<Remedy>, cure: &str) -> Self {
        let Self { access, target, count, examples, rule, .. } = &self;
        let short = |example: &String| {
            let rest = example.strip_prefix(target.as_str());
            rest.map_or(example.as_str(), |rest| rest.trim_start_matches('/')).to_owned()
        };
        let names = examples.iter().map(short).collect::<Vec<_>>().join(", ");
        let which = match (count, count - examples.len()) {
            (1, _) if names.is_empty() || access == "connect" => String::new(),
            (_, 0) => format!(" ({names})"),
            (_, more) => format!(" ({names} and {more} more)"),
        };
        let message = escape(&format!("{access} {target}{which}: {rule}; {cure}")).into();
        let allow = remedy.as_ref().map(Remedy::arguments).unwrap_or_default();
        Self { message, allow, remedy, ..self }
    }
}
