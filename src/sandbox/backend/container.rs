//! What `--container` lets a sandbox without namespaces share with the container around it.

use std::path::{Path, PathBuf};

use super::{Fault, FaultKind};
use crate::plan::view::Kind;
use crate::plan::{Plan, Reason};
use crate::policy::SecretSource;

/// The command can write in these, and use the sockets there.
pub const FOLDERS: [&str; 2] = ["/tmp", "/dev/shm"];
pub const TERMINALS: [&str; 2] = ["/dev/ptmx", "/dev/pts"];

/// The shared folders that exist, without symlinks.
pub fn folders() -> impl Iterator<Item = PathBuf> {
    FOLDERS.into_iter().filter_map(|folder| Path::new(folder).canonicalize().ok())
}

/// Whether a grant of `path` is one that only sharing should give.
pub fn is_needed_for(path: &Path) -> bool {
    TERMINALS.iter().any(|device| path.starts_with(device)) || folders().any(|it| it == path)
}

/// Landlock cannot leave anything out of a writable folder, so nothing that needs a wall may be there.
pub fn check(plan: &Plan) -> Result<(), Fault> {
    let shared: Vec<_> = folders().collect();
    for (path, what) in walled_off(plan)? {
        let real = real_place(&path);
        if let Some(folder) = shared.iter().find(|it| real.starts_with(it) || path.starts_with(it))
        {
            let (folder, path) = (folder.display(), path.display());
            let cause = format!("sharing the container's {folder} would open {path}, {what}");
            return Err(Fault::new(
                FaultKind::CannotEnforce,
                cause,
                "move it, or drop --container",
            ));
        }
    }
    Ok(())
}

fn walled_off(plan: &Plan) -> anyhow::Result<Vec<(PathBuf, String)>> {
    let (dirs, variables) = (&plan.place.dirs, &plan.options.variables);
    let mut places = Vec::new();
    for (folder, what) in [
        (&dirs.home, "the home folder"),
        (&dirs.state, "sbx's state"),
        (&dirs.settings, "sbx's settings"),
        (&dirs.cache, "sbx's caches"),
    ] {
        places.extend(folder.clone().map(|folder| (folder, what.into())));
    }
    for (at, mount) in plan.view.mounts() {
        let is_closed = match &mount.kind {
            Kind::Hidden { .. } => mount.cause.reason != Reason::HostSocket,
            Kind::Read(_) if plan.sockets.iter().any(|socket| socket == at) => false,
            Kind::Read(_) | Kind::Private => mount.cause.is_asked(),
            _ => false,
        };
        if is_closed {
            places.push((at.into(), format!("against {}", mount.cause)));
        }
    }
    let variable = |name: &str| variables.get(name).map(Into::into);
    // A path that nothing shows has no mount to hide it.
    for hidden in &plan.policy.filesystem.hide {
        let what = format!("against hide {} ({})", hidden.value, hidden.origin);
        places.push((hidden.value.locate(&plan.place, &variable)?, what));
    }
    for secret in &plan.policy.network.secrets {
        if let SecretSource::File(file) = &secret.value.source {
            let what = format!("which holds the secret {}", secret.value.name);
            places.push((file.locate(&plan.place, &variable)?, what));
        }
    }
    // The command could use every key in it, which is more than --ssh-agent gives.
    let agent = variables.path("SSH_AUTH_SOCK").filter(|socket| socket.exists());
    if let Some(socket) = agent.filter(|socket| !plan.sockets.contains(&real_place(socket))) {
        let what = "your ssh agent (`ssh-agent -a PATH` starts one elsewhere)";
        places.push((socket.into(), what.into()));
    }
    Ok(places)
}

/// Where the nearest folder that exists really lies.
fn real_place(path: &Path) -> PathBuf {
    path.ancestors().find_map(|up| up.canonicalize().ok()).unwrap_or(path.into())
}
