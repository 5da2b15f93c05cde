//! The command, and the restrictions that it starts under.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit};

use super::{descriptors, landlock, seccomp};
use crate::plan::Limits;
use crate::sandbox::inherited::Inherited;
use crate::sandbox::protocol::{Seed, Setup, Spec, Walls};
use crate::sys::adopt;
use crate::sys::process::Restrictions;
use crate::sys::spawn::Program;

/// Opens the sandbox's ways out, and writes its files.
pub fn furnish(setup: &Setup) -> Result<()> {
    if let Some((openings, fd)) = &setup.openings {
        crate::net::inside::open(openings, adopt(*fd)?)?;
    }
    for (path, seed) in &setup.seeds {
        let path = Path::new(path);
        create_seed(path, seed)
            .with_context(|| format!("cannot create {} in the sandbox", path.display()))?;
    }
    Ok(())
}

/// The restrictions that every command gets.
pub fn common_restrictions(setup: &Setup) -> Result<Restrictions> {
    if let Some(cgroup) = setup.cgroup {
        // It stays open for the watchdogs, and no command inherits it.
        std::mem::forget(adopt(cgroup.events)?);
    }
    Ok(Restrictions {
        cgroup: setup.cgroup.map(|cgroup| adopt(cgroup.entrance)).transpose()?,
        unprivileged: !matches!(setup.walls, Walls::None),
        filters: seccomp::filters(setup).context("cannot build the seccomp filter")?,
        ..Restrictions::default()
    })
}

/// For the sandbox's one command, whose streams init has inherited.
pub fn prepare(
    setup: &Setup,
    spec: &Spec,
    common: Restrictions,
) -> Result<(Program, Restrictions)> {
    descriptors::install_streams(spec.streams)?;
    let inherited =
        if common.unprivileged { descriptors::close_unsafe(&spec.keep_fds)? } else { Vec::new() };
    let landlock = landlock::ruleset(setup, &inherited).context("cannot set Landlock up")?;
    command(setup, spec, Restrictions { landlock, ..common })
}

pub fn command(
    setup: &Setup,
    spec: &Spec,
    common: Restrictions,
) -> Result<(Program, Restrictions)> {
    let command =
        Program::new(&spec.command, &spec.variables).context("cannot pass the command on")?;
    // Only now, or the command would start beneath a mount that came later.
    std::env::set_current_dir(&spec.cwd)
        .with_context(|| format!("cannot start in {}", spec.cwd.display()))?;
    let mut limits = spec.inherited.as_ref().map(Inherited::adopt).unwrap_or_default();
    let in_namespaces = matches!(setup.walls, Walls::Namespaces { .. });
    limits.extend(resource_limits(&spec.limits, in_namespaces, &limits));
    Ok((command, Restrictions { signal_mask: spec.signal_mask, limits, ..common }))
}

fn create_seed(path: &Path, seed: &Seed) -> std::io::Result<()> {
    let create = || match seed {
        Seed::Folder => std::fs::create_dir_all(path),
        // Whatever the umask, ssh refuses settings that others could write. A script may be a hook.
        Seed::File(bytes) => File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(if bytes.starts_with(b"#!") { 0o755 } else { 0o644 })
            .open(path)?
            .write_all(bytes),
        Seed::Link(target) => std::os::unix::fs::symlink(target, path),
    };
    create()
        .or_else(|_| std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| create()))
}

/// None is higher than what is `inherited` allows.
fn resource_limits(
    limits: &Limits,
    in_namespaces: bool,
    inherited: &[(Resource, Rlimit)],
) -> Vec<(Resource, Rlimit)> {
    let seconds = limits.cpu.map(|cpu| (cpu.as_secs_f64().ceil() as u64).max(1));
    // Outside a user namespace of our own it would count all of the user's processes.
    let threads = limits.threads().filter(|_| in_namespaces && has_own_user_count());
    let wanted = [
        // The second of grace makes the first signal SIGXCPU, which names the limit.
        (Resource::Cpu, seconds, 1),
        (Resource::Fsize, limits.file_size, 0),
        (Resource::Nofile, limits.open_files, 0),
        (Resource::Nproc, threads, 0),
    ];
    let lower = |(resource, limit, grace): (Resource, Option<u64>, u64)| {
        let limit = limit?;
        let callers = inherited.iter().find(|(one, _)| *one == resource).map(|(_, limit)| *limit);
        let ceiling = callers.unwrap_or(rustix::process::getrlimit(resource)).maximum;
        let ceiling = ceiling.unwrap_or(u64::MAX);
        let (current, maximum) = (limit.min(ceiling), limit.saturating_add(grace).min(ceiling));
        Some((resource, Rlimit { current: Some(current), maximum: Some(maximum) }))
    };
    wanted.into_iter().filter_map(lower).collect()
}

/// Linux counts processes for each user namespace since 5.14.
fn has_own_user_count() -> bool {
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    crate::sandbox::kernel::is_at_least(5, 14) && map.trim_end().ends_with(" 1")
}
