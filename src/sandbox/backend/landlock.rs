//! Landlock and seccomp, with no namespaces and no other program.
//!
//! Nothing can be mounted, so each private folder is a folder in one scratch folder, and the
//! variables that named it are pointed there.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::own_files::{self, OwnFiles};
use super::{Fault, FaultKind, Layout, OnDisk, Sandboxer, container, moved_home};
use crate::net::Openings;
use crate::plan::view::{Kind, Mount, rebase};
use crate::plan::{DEVICES, Invocation, LastingHome, Plan, Reason, Variables};
use crate::policy::{Access, NetworkMode};
use crate::profile::nested_run;
use crate::sandbox::kernel;
use crate::sandbox::protocol::{Allowed, NetworkWall, Right, Seed, Walls};

const TEMPORARY: &str = "/tmp";
/// This leaves room for the name of a Unix socket, whose whole path has at most 107 bytes.
const LONGEST_PARENT: usize = 60;

pub struct Landlock;

impl Sandboxer for Landlock {
    fn layout(&self, plan: &Plan, _: bool, on_disk: OnDisk) -> Result<Layout, Fault> {
        let kernel = kernel::Landlock::of_kernel();
        if !kernel.is_usable() {
            let cure = "it takes Linux 5.19 or later, with `landlock` in the kernel's lsm= list";
            return Err(Fault::new(
                FaultKind::Unusable,
                "this kernel offers no usable Landlock",
                cure,
            ));
        }
        let network = network_wall(plan, kernel)?;
        let scratch = Scratch::new(plan, &on_disk);
        let own_files = OwnFiles::new(plan, scratch.own_files());
        let mut allowed = allowed(plan);
        allowed.push(allow(&scratch.root, Right::Write));
        allowed.extend(on_disk.values().map(|folder| allow(folder, Right::Write)));
        allowed.extend(lasting_home(plan).map(|folder| allow(folder, Right::Write)));
        if let Some(agent) = plan.openings.as_ref().and_then(Openings::agent_socket) {
            allowed.push(allow(own_files.respell_word(agent.as_ref()), Right::Connect));
        }
        if plan.policy.process.container.value {
            container::check(plan)?;
            for folder in container::folders() {
                allowed.extend([allow(&folder, Right::Write), allow(&folder, Right::Connect)]);
            }
            allowed.extend(container::TERMINALS.map(|device| allow(device, Right::Write)));
        }
        let seeds = scratch.seeds(&own_files);
        let folders = scratch.folders.iter().map(|(at, folder)| (at.into(), folder.clone()));
        let stand_ins = folders.chain([(TEMPORARY.into(), scratch.temporary())]).collect();
        // The monitor of the sandbox around this one goes by that one's grants.
        let refuses_modes =
            crate::host::is_in_sandbox() && plan.policy.filesystem.workspace.value != Access::Write;
        let walls =
            Walls::Landlock { scratch: scratch.root.into(), allowed, network, refuses_modes };
        Ok(Layout { seeds, walls, stand_ins, own_files, on_disk, ..Layout::default() })
    }

    fn variables(&self, plan: &Plan, layout: &Layout, invocation: &Invocation) -> Variables {
        let mut variables = invocation.variables.clone();
        let cargo = variables.path("CARGO_HOME").map(Path::to_owned);
        for (name, path) in [
            ("TMPDIR", Some(TEMPORARY.into())),
            ("HOME", Some(plan.home.clone())),
            ("CARGO_HOME", cargo),
        ] {
            // The last is only for `TMPDIR`.
            let count = layout.stand_ins.len() - usize::from(name != "TMPDIR");
            let mut stand_ins = layout.stand_ins[..count].iter();
            let moved = stand_ins.find_map(|(at, folder)| rebase(path.as_ref()?, at, folder));
            variables.0.extend(moved.map(|path| (name.into(), path.into())));
        }
        // These lead to copies of settings, which lie in the home folder's stand-in.
        for (name, path) in &plan.tool_variables {
            let path = Path::new(path);
            if name.to_str().is_some_and(crate::settings::tools::is_location)
                && plan.view.is_private(path)
                && let Some(home) = variables.path("HOME")
                && let Some(moved) = rebase(path, &plan.home, home)
            {
                variables.set(name, moved);
            }
        }
        if plan.policy.filesystem.toolchains.value {
            moved_home::lead_tools(plan, &mut variables);
        }
        if plan.policy.network.mode.value != NetworkMode::Host {
            // There is no UDP, so the C library must ask by TCP. The host's search domains would
            // only add refused names to the log.
            variables.set("RES_OPTIONS", "use-vc");
            variables.set("LOCALDOMAIN", ".");
        }
        variables.0.extend(plan.policy.env.set.iter().map(|setting| setting.value.clone()));
        for value in variables.0.values_mut() {
            *value = layout.own_files.respell_word(value);
        }
        variables
    }

    fn gaps(&self) -> Vec<&'static str> {
        let kernel = kernel::Landlock::of_kernel();
        let gaps = [
            (!kernel.guards_truncation(), "this kernel's Landlock does not guard truncation"),
            (
                !kernel.guards_tcp(),
                "on this kernel it has no sockets, and so no allowed hosts or ports",
            ),
            (!kernel.guards_sockets(), "on this kernel, --net leaves it no Unix sockets"),
        ];
        gaps.into_iter().filter_map(|(is_open, gap)| is_open.then_some(gap)).collect()
    }

    fn weaker(&self) -> Option<String> {
        let signals = if kernel::Landlock::of_kernel().guards_signals() {
            ""
        } else {
            " and can be signalled"
        };
        Some(format!(
            "git's hooks and config and a named profile are put back and not read-only, an agent's \
             settings in the workspace are writable, files outside can have their times changed, local \
             users can reach its servers, and other processes are visible{signals}"
        ))
    }
}

fn network_wall(plan: &Plan, kernel: kernel::Landlock) -> Result<NetworkWall, Fault> {
    let wall = match plan.policy.network.mode.value {
        NetworkMode::Host => NetworkWall::None,
        _ if kernel.guards_tcp() => NetworkWall::Monitor,
        _ => NetworkWall::NoSockets,
    };
    let refusal = |cause| Err(Fault::new(FaultKind::CannotEnforce, cause, "use bwrap"));
    if wall == NetworkWall::NoSockets
        && let Some(rule) = plan.network_holes().first()
    {
        return refusal(format!("landlock takes Linux 6.7 or later to enforce {rule}"));
    }
    let agent = plan.openings.as_ref().and_then(Openings::agent_socket).map(|_| "the ssh agent");
    let socket = plan.sockets.first().map(|socket| socket.to_string_lossy());
    if wall != NetworkWall::Monitor
        && !kernel.guards_sockets()
        && let Some(socket) = socket.as_deref().or(agent)
    {
        let when = if kernel.guards_tcp() { ", while the host's network is shared" } else { "" };
        return refusal(format!(
            "landlock on this kernel cannot let in {socket} and no other socket{when}"
        ));
    }
    Ok(wall)
}

fn allow(path: impl Into<OsString>, right: Right) -> Allowed {
    Allowed { path: path.into(), right, except: Vec::new() }
}

fn lasting_home(plan: &Plan) -> Option<PathBuf> {
    plan.lasting_home.as_ref().map(|home| LastingHome::files_in(&home.folder))
}

fn allowed(plan: &Plan) -> Vec<Allowed> {
    let mut allowed = Vec::from(DEVICES.map(|device| allow(device, Right::Write)));
    allowed.extend(plan.sockets.iter().map(|socket| allow(socket, Right::Connect)));
    for (at, mount) in plan.view.mounts() {
        match &mount.kind {
            Kind::Write(source) | Kind::Device(source) => allowed.push(allow(source, Right::Write)),
            Kind::Proc { .. } => allowed.push(allow(at, Right::Read)),
            Kind::Read(source) => {
                let is_hole = |(_, below): &(&Path, &Mount)| {
                    matches!(below.kind, Kind::Hidden { .. } | Kind::Private | Kind::Dev)
                        && below.cause.reason != Reason::HostSocket
                        // Such a folder holds only copies of what is there.
                        && (&below.kind, below.cause.reason) != (&Kind::Private, Reason::Shown)
                };
                let holes: Vec<_> = plan.view.below(at).filter(is_hole).collect();
                // The right to list a folder passes to all below it, so a hidden folder forfeits it.
                let shows_no_names = |(_, hole): &(&Path, &Mount)| {
                    hole.kind == Kind::Hidden { folder: false }
                        || hole.cause.reason == Reason::SystemCredential
                };
                if !holes.is_empty() && holes.iter().all(shows_no_names) {
                    allowed.push(allow(source, Right::List));
                }
                let except = holes.iter().map(|(hole, _)| hole.into()).collect();
                allowed.push(Allowed { except, ..allow(source, Right::Read) });
            }
            _ => {}
        }
    }
    allowed
}

struct Scratch<'a> {
    plan: &'a Plan,
    root: PathBuf,
    /// The private folders that are of use, and their stand-ins.
    folders: Vec<(&'a Path, PathBuf)>,
}

impl<'a> Scratch<'a> {
    fn new(plan: &'a Plan, on_disk: &OnDisk) -> Self {
        // Not in the workspace, where it would show up in `git status`.
        let is_outside = |folder: &PathBuf| {
            folder.is_dir() && !plan.place.workspace.iter().any(|w| folder.starts_with(w))
        };
        // The gateway's files are named in options and settings, which each have a quoting of their own.
        let is_plain = |folder: &PathBuf| {
            let bytes = folder.as_os_str().as_encoded_bytes();
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
            plan.openings.is_none() || (bytes.len() <= LONGEST_PARENT && bytes.iter().all(is_plain))
        };
        let real = |folder: &Path| folder.canonicalize().ok();
        let named = plan.options.variables.path("TMPDIR").and_then(real);
        let named = named.filter(is_outside).filter(is_plain);
        let parent = named.or(real(TEMPORARY.as_ref())).unwrap_or(TEMPORARY.into());
        let root = parent.join(format!("sbx-{:016x}", RandomState::new().hash_one(0)));
        let named = [
            (plan.options.variables.path("CARGO_HOME"), "cargo"),
            (Some(plan.home.as_path()), "home"),
        ];
        let is_own_mount = |path: &&Path| {
            plan.view.is_private(path)
                && plan.view.governing(path).is_some_and(|(at, _)| at == *path)
        };
        let folders = named.into_iter().filter_map(|(path, name)| {
            let path = path.filter(is_own_mount)?;
            let lasting = lasting_home(plan).filter(|_| path == plan.home);
            Some((path, lasting.or(on_disk.get(path).cloned()).unwrap_or(root.join(name))))
        });
        Self { plan, folders: folders.collect(), root }
    }

    fn temporary(&self) -> PathBuf {
        self.root.join("tmp")
    }

    fn own_files(&self) -> PathBuf {
        self.root.join("run")
    }

    fn place_of(&self, path: &Path) -> Option<PathBuf> {
        let own = (Path::new(own_files::FOLDER), self.own_files());
        let (folder, stand_in) =
            self.folders.iter().chain([&own]).find(|(folder, _)| path.starts_with(folder))?;
        // What is shown is a symlink in the stand-in, so a place below it would be the host's own.
        let mut between =
            path.ancestors().skip(1).take_while(|up| up.starts_with(folder) && up != folder);
        if between.any(|up| self.plan.view.at(up).is_some_and(|it| it.kind.source(up).is_some())) {
            return None;
        }
        rebase(path, folder, stand_in)
    }

    /// The stand-ins, with their files, and a symlink for each thing that bwrap would mount there.
    fn seeds(&self, own_files: &OwnFiles) -> Vec<(OsString, Seed)> {
        let view = &self.plan.view;
        let folders =
            self.folders.iter().map(|(_, stand_in)| stand_in.clone()).chain([self.temporary()]);
        let mut seeds: Vec<_> = folders.map(|folder| (folder.into(), Seed::Folder)).collect();
        for (path, bytes) in &self.plan.seeds {
            let in_home = self.plan.home.join(nested_run::NOTE_IN_HOME);
            let path = if path == Path::new(nested_run::NOTE) { &in_home } else { path };
            if let Some(place) = self.place_of(path) {
                seeds.push((place.into(), Seed::File(own_files.respell(bytes))));
            }
        }
        for (at, mount) in
            view.mounts().filter(|(at, _)| at.parent().is_some_and(|up| view.is_private(up)))
        {
            let target = match &mount.kind {
                Kind::Link(target) if target.is_absolute() => view.host_path(target),
                Kind::Link(_) => Some(at.into()),
                kind => kind.source(at).map(Into::into),
            };
            seeds.extend(
                self.place_of(at)
                    .zip(target)
                    .map(|(link, to)| (link.into(), Seed::Link(to.into()))),
            );
        }
        seeds
    }
}
