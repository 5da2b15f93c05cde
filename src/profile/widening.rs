//! What one policy allows beyond another.
//!
//! Every struct is taken apart without `..`, so a new field cannot go uncompared.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::choice::Choice;
use super::files;
use crate::host::Place;
use crate::policy::units::format_duration;
use crate::policy::{
    Access, Commands, Env, Filesystem, Grant, Inherit, Limit, Limits, Network, NetworkMode, Origin,
    PathSpec, Policy, Process, Routing, ScanSettings, Sourced, UNATTENDED_TIMEOUT,
};

const NEVER_SECRET: &[&str] = &[
    "CI",
    "COLORTERM",
    "EDITOR",
    "LANG",
    "LC_ALL",
    "NO_COLOR",
    "PATH",
    "TERM",
    "TZ",
    "USER",
    "VIRTUAL_ENV",
];

/// A line for each way in which `policy` is wider than `base`. When in doubt, it is wider.
pub fn widenings(policy: &Policy, base: &Policy, place: &Place) -> Vec<Sourced<String>> {
    let Policy {
        name: _,
        files: _,
        signature: _,
        level,
        filesystem,
        network,
        env,
        limits,
        process,
        commands,
        scan: ScanSettings { ignore, allow },
        routing,
        audit_required,
    } = policy;
    let mut found = Found(Vec::new());
    found.when(level.value < base.level.value, "level", level, |level| level.word().into());
    found.filesystem(filesystem, &base.filesystem, place);
    found.network(network, &base.network);
    found.env(env, &base.env);
    found.limits(limits, &base.limits);
    found.process(process, &base.process);
    found.commands(commands, &base.commands);
    found.added("scan.ignore", ignore, &base.scan.ignore, String::clone);
    found.added("scan.allow", allow, &base.scan.allow, String::clone);
    found.routing(routing, &base.routing);
    let is_waived = base.audit_required.value && !audit_required.value;
    found.when(is_waived, "audit.required", audit_required, bool::to_string);
    found.0
}

struct Found(Vec<Sourced<String>>);

impl Found {
    fn when<T>(&mut self, wider: bool, key: &str, at: &Sourced<T>, show: impl Fn(&T) -> String) {
        if wider {
            self.0.push(Sourced::new(format!("{key}: {}", show(&at.value)), at.origin.clone()));
        }
    }

    fn added<T: PartialEq>(
        &mut self,
        key: &str,
        list: &[Sourced<T>],
        base: &[Sourced<T>],
        show: impl Fn(&T) -> String,
    ) {
        for item in list {
            self.when(base.iter().all(|known| known.value != item.value), key, item, &show);
        }
    }

    fn dropped<T: PartialEq + ToString>(
        &mut self,
        key: &str,
        list: &[Sourced<T>],
        base: &[Sourced<T>],
    ) {
        self.added(key, base, list, |item| format!("drops {}", item.to_string()));
    }

    fn filesystem(&mut self, filesystem: &Filesystem, base: &Filesystem, place: &Place) {
        let Filesystem { workspace, read, write, hide, tmpfs, devices, sockets, toolchains, cache } =
            filesystem;
        let is_wider = workspace.value > base.workspace.value;
        self.when(is_wider, "filesystem.workspace", workspace, |access| access.word().into());
        for entry in read {
            let Grant { source, target, optional: _ } = &entry.value;
            let is_same = |known: &Sourced<Grant>| {
                known.value.source == *source && known.value.target == *target
            };
            let in_workspace = base.workspace.value >= Access::Read
                && target.is_none()
                && is_plainly_in_workspace(source, place);
            let is_wider = !base.read.iter().any(is_same) && !in_workspace;
            self.when(is_wider, "filesystem.read", entry, show_grant);
        }
        // Even in the workspace: a more specific rule could reopen git's hooks or this profile.
        self.added("filesystem.write", write, &base.write, show_grant);
        self.dropped("filesystem.hide", hide, &base.hide);
        for entry in hide {
            let reveals = reveals_a_variable(&entry.value) || may_list_outside(&entry.value, place);
            self.when(reveals, "filesystem.hide", entry, PathSpec::to_string);
        }
        self.added("filesystem.tmpfs", tmpfs, &base.tmpfs, PathSpec::to_string);
        self.added("filesystem.devices", devices, &base.devices, show_grant);
        self.added("filesystem.sockets", sockets, &base.sockets, show_grant);
        let is_wider = toolchains.value && !base.toolchains.value;
        self.when(is_wider, "filesystem.toolchains", toolchains, bool::to_string);
        self.when(cache.value && !base.cache.value, "filesystem.cache", cache, bool::to_string);
    }

    fn network(&mut self, network: &Network, base: &Network) {
        let Network { mode, allow, deny, connect, publish } = network;
        let is_wider = mode.value != NetworkMode::Off && mode.value != base.mode.value;
        self.when(is_wider, "network.mode", mode, |mode| mode.word().into());
        self.added("network.allow", allow, &base.allow, ToString::to_string);
        self.dropped("network.deny", deny, &base.deny);
        self.added("network.connect", connect, &base.connect, |ports| ports.to.to_string());
        self.added("network.publish", publish, &base.publish, |ports| ports.from.to_string());
    }

    fn env(&mut self, Env { inherit, pass, set }: &Env, base: &Env) {
        let is_wider = inherit.value > base.inherit.value;
        self.when(is_wider, "env.inherit", inherit, |inherit| inherit.word().into());
        // A glob passes no secret, so it adds nothing to "filtered".
        let is_filtered = |name: &str| name.contains(['*', '?']) || NEVER_SECRET.contains(&name);
        let mut pass = pass.clone();
        pass.retain(|name| base.inherit.value == Inherit::None || !is_filtered(&name.value));
        self.added("env.pass", &pass, &base.pass, String::clone);
        // PATH, LD_PRELOAD and many more change what a command does. The value may be a secret.
        self.added("env.set", set, &base.set, |(name, _)| name.display().to_string());
    }

    fn limits(&mut self, limits: &Limits, base: &Limits) {
        let Limits { timeout, memory, cpu, processes, file_size, open_files } = limits;
        let time = |time: &Duration| format_duration(*time);
        self.limit("limits.timeout", timeout, &base.timeout, Some(UNATTENDED_TIMEOUT), time);
        self.limit("limits.cpu", cpu, &base.cpu, None, time);
        self.limit("limits.memory", memory, &base.memory, None, u64::to_string);
        self.limit("limits.processes", processes, &base.processes, None, u64::to_string);
        self.limit("limits.file_size", file_size, &base.file_size, None, u64::to_string);
        self.limit("limits.open_files", open_files, &base.open_files, None, u64::to_string);
    }

    fn limit<T: Copy + Ord>(
        &mut self,
        key: &str,
        limit: &Limit<T>,
        base: &Limit<T>,
        unset: Option<T>,
        show: impl Fn(&T) -> String,
    ) {
        let Some(most) = base.as_ref().map_or(unset, |base| base.value) else { return };
        let limit = limit.clone().unwrap_or(Sourced::new(unset, Origin::Unset));
        let is_wider = limit.value.is_none_or(|value| value > most);
        self.when(is_wider, key, &limit, |value| value.as_ref().map_or("none".into(), &show));
    }

    /// A filter can make a system call seem to succeed, and the other two change what a command
    /// means, so no value of these counts as narrower.
    fn process(&mut self, Process { hostname, chdir, seccomp }: &Process, base: &Process) {
        self.changed("process.hostname", hostname, &base.hostname);
        self.changed("process.chdir", chdir, &base.chdir);
        self.changed("process.seccomp", seccomp, &base.seccomp);
    }

    fn changed<T: PartialEq + ToString>(
        &mut self,
        key: &str,
        value: &Option<Sourced<T>>,
        base: &Option<Sourced<T>>,
    ) {
        self.added(key, value.as_slice(), base.as_slice(), T::to_string);
        self.dropped(key, value.as_slice(), base.as_slice());
    }

    fn commands(&mut self, Commands { allow, deny }: &Commands, base: &Commands) {
        match (allow, &base.allow) {
            (_, None) => {}
            (Some(allow), Some(base)) => self.added("commands.allow", allow, base, String::clone),
            (None, Some(_)) => {
                self.0.push(Sourced::new("commands.allow: any".into(), Origin::Unset))
            }
        }
        self.dropped("commands.deny", deny, &base.deny);
    }

    fn routing(&mut self, routing: &Routing, base: &Routing) {
        let Routing { safe, moderate, high, critical, backend, bwrap, target: _ } = routing;
        for (key, route, base) in [
            ("routing.safe", safe, &base.safe),
            ("routing.moderate", moderate, &base.moderate),
            ("routing.high", high, &base.high),
            ("routing.critical", critical, &base.critical),
        ] {
            // Backends are listed strongest first, so only cutting the list short narrows it.
            self.when(!base.value.starts_with(&route.value), key, route, |route| {
                route.iter().map(|backend| backend.name()).collect::<Vec<_>>().join(", ")
            });
        }
        self.changed("backend", backend, &base.backend);
        self.added("bwrap", bwrap.as_slice(), base.bwrap.as_slice(), |at| at.display().to_string());
    }
}

fn show_grant(grant: &Grant) -> String {
    match &grant.target {
        Some(target) => format!("{} at {target}", grant.source),
        None => grant.source.to_string(),
    }
}

/// Which of its own files get hidden would tell a command the value.
fn reveals_a_variable(path: &PathSpec) -> bool {
    let folder = |name: &str| (name == "HOME" || name.starts_with("XDG_")).then(|| "/".into());
    path.expand(Some(Path::new("/")), &folder).is_err()
}

/// What is hidden keeps its name, so a glob must not match outside the workspace. Only a wildcard
/// in the last name, or `**` just before it, can follow no link.
fn may_list_outside(path: &PathSpec, place: &Place) -> bool {
    let text = path.to_string().replace("${", "$");
    let Some(wildcard) = text.find(['*', '?', '[', '{']) else { return false };
    let (folder, pattern) = text.split_at(text[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    let name = pattern.trim_start_matches("**/").trim_end_matches("/**").trim_end_matches('/');
    name.contains(['/', '$']) || !is_plainly_in_workspace(&PathSpec::Template(folder.into()), place)
}

/// Whether the workspace already shows `path`, with no link or variable to lead elsewhere.
fn is_plainly_in_workspace(path: &PathSpec, place: &Place) -> bool {
    let (workspace, dirs) = (place.base(), &place.dirs);
    let PathSpec::Template(text) = path else { return false };
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    // Collecting drops a final `/` or `/.`, behind which a link would be followed and not seen.
    let path: PathBuf = workspace.join(text).components().collect();
    !text.starts_with('~')
        && !text.contains('$')
        && Path::new(text).components().all(is_plain)
        && !crate::secrets::is_credential(&path, dirs.home.as_deref())
        && ![&dirs.state, &dirs.cache].into_iter().flatten().any(|own| path.starts_with(own))
        // A grant of a socket lets the command connect to it.
        && path.symlink_metadata().ok().is_none_or(|found| found.is_file() || found.is_dir())
        && files::link_within(&path, workspace).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::layer::Layer;

    fn policy(text: &str) -> Policy {
        let (layer, mut policy) = (Layer::parse(text, Path::new("p")), Policy::default());
        assert_eq!(layer.problems, []);
        layer.settings.into_iter().for_each(|(_, one)| one.apply(&mut policy, Origin::Unset));
        policy
    }

    /// The default profile sets none of these, so only this shows that they would be kept.
    #[test]
    fn dropping_or_loosening_a_restriction_widens() {
        let place = Place { cwd: "/w".into(), workspace: None, dirs: Default::default() };
        for (narrow, wide) in [
            ("filesystem.workspace = 'read'", "filesystem.workspace = 'write'"),
            ("filesystem.toolchains = false", "filesystem.toolchains = true"),
            ("filesystem.hide = 'a'", "level = 3"),
            ("network.deny = 'example.org'", "level = 3"),
            ("commands.deny = 'a'", "level = 3"),
            ("commands.allow = 'a'", "level = 3"),
            ("commands.allow = 'a'", "commands.allow = ['a', 'b']"),
            ("limits.timeout = 1", "level = 3"),
            ("limits.memory = '1G'", "limits.memory = 'none'"),
            ("limits.cpu = 1", "limits.cpu = 2"),
            ("limits.processes = 1", "level = 3"),
            ("limits.file_size = 1", "limits.file_size = 2"),
            ("limits.open_files = 1", "limits.open_files = 2"),
            ("audit.required = true", "level = 3"),
        ] {
            let found = widenings(&policy(wide), &policy(narrow), &place);
            let keys: Vec<_> = found.iter().map(|one| one.value.split(':').next()).collect();
            assert_eq!(keys, [narrow.split(' ').next()]);
            assert_eq!(widenings(&policy(narrow), &policy(wide), &place), [], "{narrow}");
        }
    }
}
