//! Namespaces, by bubblewrap. Only options that 0.6.1 has are used, apart from the overlay.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Fault, Init, Sandboxer, bwrap_faults};
use crate::policy::{Access, NetworkMode};
use crate::sandbox::Plan;
use crate::sandbox::protocol::{Seed, Setting, Walls};
use crate::sandbox::survey::resolve;
use crate::sandbox::view::Kind;

const SHARED_MEMORY: &str = "/dev/shm";

pub struct Bwrap;

impl Sandboxer for Bwrap {
    fn prepare(&self, plan: &Plan, init: &Init) -> Result<(Command, Setting), Fault> {
        let mut command = Command::new(find(plan)?);
        command.args(arguments(plan)).args(init.argv());
        let private =
            plan.view.mounts().filter(|(_, mount)| mount.kind == Kind::Private).map(|(at, _)| at);
        let shared =
            Some(Path::new(SHARED_MEMORY)).filter(|path| plan.view.host_path(path).is_none());
        let walls = Walls::Namespaces {
            private: private.chain(shared).map(Into::into).collect(),
            sockets: plan.sockets.iter().map(Into::into).collect(),
            own_network: plan.policy.network.mode.value == NetworkMode::Off,
        };
        let seeds = plan
            .seeds
            .iter()
            .map(|(path, bytes)| (path.into(), Seed::File(bytes.clone())))
            .collect();
        Ok((command, Setting { seeds, walls, ..Setting::of(plan, plan.inside.clone()) }))
    }

    fn diagnose(&self, complaint: &str) -> Fault {
        bwrap_faults::diagnose(complaint)
    }

    fn weaker(&self) -> Option<String> {
        None
    }
}

/// The named bwrap, or the first on `PATH` that no sandboxed command could have put there.
pub fn find(plan: &Plan) -> Result<PathBuf, Fault> {
    if let Some(named) = &plan.policy.routing.bwrap {
        let found = which::which(&named.value);
        return found.map_err(|_| {
            bwrap_faults::missing(&format!("{} ({})", named.value.display(), named.origin))
        });
    }
    let is_writable = |path: &Path| {
        let mut granted = plan.view.sightings(path).into_iter();
        plan.place.workspace.iter().any(|workspace| path.starts_with(workspace))
            || granted.any(|inside| plan.view.access(&inside) == Access::Write)
    };
    let trusted = |folder: PathBuf| {
        let found = resolve::existing(&which::which(folder.join("bwrap")).ok()?)?;
        let mut steps = found.links.iter().map(|(link, _)| link).chain([&found.path]);
        (!steps.any(|path| is_writable(path))).then(|| found.path.clone())
    };
    plan.outside.search_path().find_map(trusted).ok_or_else(|| bwrap_faults::missing("bwrap"))
}

/// bwrap's arguments, up to and including the `--` before init.
///
/// There is no `--die-with-parent`: init watches its socket instead. That option can kill bwrap
/// while its child still waits for it, and the child then waits for ever.
pub fn arguments(plan: &Plan) -> Vec<OsString> {
    let mut arguments = Vec::new();
    let mut add = |option: &str, values: &[&dyn AsRef<OsStr>]| {
        arguments.push(option.into());
        arguments.extend(values.iter().map(|value| value.as_ref().to_owned()));
    };
    for namespace in ["user-try", "pid", "ipc", "uts", "cgroup-try"] {
        add(&format!("--unshare-{namespace}"), &[]);
    }
    if plan.policy.network.mode.value == NetworkMode::Off {
        add("--unshare-net", &[]);
    }
    add("--cap-drop", &[&"ALL"]);
    add("--as-pid-1", &[]);
    if let Some(hostname) = &plan.policy.process.hostname {
        add("--hostname", &[&hostname.value]);
    }
    for (at, mount) in plan.view.mounts() {
        match &mount.kind {
            Kind::Read(source) => add("--ro-bind", &[source, &at]),
            Kind::Write(source) => add("--bind", &[source, &at]),
            Kind::Device(source) => add("--dev-bind", &[source, &at]),
            Kind::Staged => plan.options.overlay.iter().for_each(|overlay| {
                add("--overlay-src", &[&at]);
                add("--overlay", &[&overlay.upper, &overlay.work, &at]);
            }),
            Kind::Private => add("--tmpfs", &[&at]),
            Kind::Proc { read_only } => {
                add("--proc", &[&at]);
                if *read_only {
                    add("--remount-ro", &[&at]);
                }
            }
            Kind::Dev => add("--dev", &[&at]),
            Kind::Hidden { folder: true } => {
                add("--tmpfs", &[&at]);
                add("--remount-ro", &[&at]);
            }
            // The mount allows no devices, so opening it fails.
            Kind::Hidden { folder: false } => add("--ro-bind", &[&"/dev/null", &at]),
            Kind::Link(target) => add("--symlink", &[target, &at]),
        }
    }
    if plan.view.governing("/".as_ref()).is_none() {
        add("--remount-ro", &[&"/"]);
    }
    add("--chdir", &[&plan.cwd]);
    add("--", &[]);
    arguments
}
