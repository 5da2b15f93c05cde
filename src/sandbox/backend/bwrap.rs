//! Namespaces, by bubblewrap. Only options that 0.6.1 has are used, apart from an overlay that
//! sbx cannot mount itself.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use super::{Cure, Fault, FaultKind, Init, Layout, OnDisk, Sandboxer, bwrap_faults};
use crate::host::owner::roots_alone;
use crate::host::{Place, programs};
use crate::plan::view::Kind;
use crate::plan::{LastingHome, Plan};
use crate::policy::{NetworkMode, Policy};
use crate::sandbox::mounts::{self, Cover};
use crate::sandbox::overlay::{self, Layers};
use crate::sandbox::private_copy::PrivateCopy;
use crate::sandbox::protocol::{Seed, Walls};

const SHARED_MEMORY: &str = "/dev/shm";
const AMENDED: &str = "/run/sbx/etc";

pub struct Bwrap;

impl Sandboxer for Bwrap {
    fn argv(&self, plan: &Plan, layout: &Layout, init: &Init) -> Result<Vec<OsString>, Fault> {
        let program = vec![find(&plan.policy, &plan.place)?.into()];
        Ok([program, arguments(plan, layout), vec!["--".into()], init.argv()].concat())
    }

    fn early_argv(
        &self,
        policy: &Policy,
        place: &Place,
        init: &Init,
        briefing: RawFd,
    ) -> Option<Vec<OsString>> {
        let program = find(policy, place).ok()?;
        // A script that wraps bwrap may want to read its arguments.
        let mut magic = [0; 2];
        std::fs::File::open(&program)
            .ok()?
            .read_exact(&mut magic)
            .ok()
            .filter(|()| magic != *b"#!")?;
        let start = [program.into(), "--args".into(), briefing.to_string().into(), "--".into()];
        Some([start.into(), init.argv()].concat())
    }

    fn takes_briefing(&self) -> bool {
        true
    }

    fn briefing(&self, plan: &Plan, layout: &Layout) -> Vec<u8> {
        let mut bytes = Vec::new();
        for argument in arguments(plan, layout) {
            bytes.extend(argument.as_encoded_bytes());
            bytes.push(0);
        }
        bytes
    }

    fn layout(&self, plan: &Plan, from_outside: bool, on_disk: OnDisk) -> Result<Layout, Fault> {
        let private =
            plan.view.mounts().filter(|(_, mount)| mount.kind == Kind::Private).map(|(at, _)| at);
        let private =
            private.filter(|at| !plan.is_in_lasting_home(at) && !on_disk.contains_key(*at));
        let shared =
            Some(Path::new(SHARED_MEMORY)).filter(|path| plan.view.host_path(path).is_none());
        let agent = plan.openings.as_ref().and_then(crate::net::Openings::agent_socket);
        let walls = Walls::Namespaces {
            private: private.chain(shared).map(Into::into).collect(),
            sockets: plan.sockets.iter().map(Into::into).chain(agent.map(Into::into)).collect(),
            own_network: plan.policy.network.mode.value == NetworkMode::Off,
        };
        let seeds = plan
            .seeds
            .iter()
            .filter(|(path, _)| !plan.is_in_lasting_home(path))
            .map(|(path, bytes)| (path.into(), Seed::File(bytes.clone())))
            .collect();
        let mut covers =
            if from_outside { mounts::from_outside(&plan.view) } else { Default::default() };
        let mut copies = Vec::new();
        for (file, bytes) in plan.amended_files.iter().filter(|_| from_outside) {
            let link = Path::new(AMENDED).join(copies.len().to_string());
            covers.insert(file.clone(), Cover::Copy(link.clone()));
            copies.push(PrivateCopy { link, version: 0, bytes: bytes.clone(), mode: 0o444 });
        }
        let home_waits = from_outside && plan.lasting_home.is_some();
        Ok(Layout {
            seeds,
            walls,
            covers,
            copies,
            home_waits,
            overlays_wait: from_outside,
            on_disk,
            ..Layout::default()
        })
    }

    fn diagnose(&self, complaint: &str) -> Fault {
        bwrap_faults::diagnose(complaint)
    }

    fn weaker(&self) -> Option<String> {
        None
    }
}

/// The named bwrap, or the first on `PATH` that no sandboxed command could have put there.
pub fn find(policy: &Policy, place: &Place) -> Result<PathBuf, Fault> {
    if let Some(named) = &policy.routing.bwrap {
        let found = which::which(&named.value).map_err(|_| {
            bwrap_faults::missing(&format!("{} ({})", named.value.display(), named.origin))
        })?;
        return check_owner(&found, policy);
    }
    let grants = policy.filesystem.write.iter();
    let granted = grants.filter_map(|grant| {
        grant.value.source.locate(place, &|name| std::env::var_os(name)).ok()?.canonicalize().ok()
    });
    // Under a grant of `/`, the system folders are still read-only.
    let writable: Vec<_> = granted.filter(|path| path.parent().is_some()).collect();
    let mut passed_over = None;
    for program in programs::all("bwrap").filter(|it| programs::is_safe(it, place, &writable)) {
        match check_owner(&program, policy) {
            Ok(program) => return Ok(program),
            Err(fault) => _ = passed_over.get_or_insert(fault),
        }
    }
    Err(passed_over.unwrap_or_else(|| bwrap_faults::missing("bwrap")))
}

/// Under an administrator's file, a program of the user's choice could leave every wall out.
fn check_owner(program: &Path, policy: &Policy) -> Result<PathBuf, Fault> {
    let Some(ceiling) = &policy.ceiling else { return Ok(program.into()) };
    let real = match program.ends_with("bwrap") {
        true => roots_alone(program),
        false => Err(anyhow::anyhow!("{} has another name", program.display())),
    };
    real.map_err(|why| Fault {
        kind: FaultKind::Unusable,
        cause: format!("under {}, bwrap must be root's own, and {why:#}", ceiling.origin),
        cure: Cure::by("use the bubblewrap of the system's packages"),
        lacks: None,
    })
}

/// bwrap's arguments, without the mounts that `layout` leaves to sbx.
///
/// There is no `--die-with-parent`: init watches its socket instead. That option can kill bwrap
/// while its child still waits for it, and the child then waits for ever.
pub fn arguments(plan: &Plan, layout: &Layout) -> Vec<OsString> {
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
            _ if matches!(layout.covers.get(at), Some(Cover::Show(_))) => add("--dir", &[&at]),
            _ if layout.covers.contains_key(at) => {}
            Kind::Read(source) => add("--ro-bind", &[source, &at]),
            Kind::Write(source) => add("--bind", &[source, &at]),
            Kind::Device(source) => add("--dev-bind", &[source, &at]),
            Kind::Staged | Kind::Layered { .. } if layout.overlays_wait => add("--tmpfs", &[&at]),
            Kind::Staged | Kind::Layered { .. } => {
                if let Some(Layers { lower, upper, work }) = overlay::layers(plan, at, &mount.kind)
                {
                    add("--overlay-src", &[&lower]);
                    add("--overlay", &[&upper, &work, &at]);
                }
            }
            Kind::Private => match plan.lasting_home.as_ref().filter(|_| at == plan.home) {
                Some(home) if layout.home_waits => {
                    add("--tmpfs", &[&at]);
                    let waiting = at.join(mounts::WAITING_HOME);
                    add("--bind", &[&LastingHome::files_in(&home.folder), &waiting]);
                }
                Some(home) => add("--bind", &[&LastingHome::files_in(&home.folder), &at]),
                None => {
                    if !layout.on_disk.contains_key(at) {
                        add("--tmpfs", &[&at]);
                    }
                    for (inside, folder) in &layout.on_disk {
                        if plan.view.governing(inside).is_some_and(|(top, _)| top == at) {
                            add("--bind", &[folder, inside]);
                        }
                    }
                }
            },
            Kind::Link(_) if at.parent().is_some_and(|top| plan.is_in_lasting_home(top)) => {}
            Kind::Proc { read_only } => {
                add("--proc", &[&at]);
                if *read_only {
                    add("--remount-ro", &[&at]);
                }
            }
            Kind::Dev => add("--dev", &[&at]),
            Kind::Hidden { folder: true } => {
                add("--perms", &[&"0555"]);
                add("--tmpfs", &[&at]);
                // It costs as much as a bind. Without it, a write fails unless a chmod comes first.
                if mount.cause.is_asked() {
                    add("--remount-ro", &[&at]);
                }
            }
            // The mount allows no devices, so opening it fails.
            Kind::Hidden { folder: false } => add("--ro-bind", &[&"/dev/null", &at]),
            Kind::Link(target) => add("--symlink", &[target, &at]),
        }
    }
    if plan.view.governing("/".as_ref()).is_none() {
        add("--remount-ro", &[&"/"]);
    }
    arguments
}
