//! Whether the sandbox stops what a script would do, so that there is no need to ask.

use std::path::Path;

use super::view::{Kind, Mount};
use super::{Plan, Reason};
use crate::host::look::Host;
use crate::policy::{Access, NetworkMode, SshAgent};
use crate::scan::Needs;

impl Plan {
    pub fn contains(&self, needs: &Needs, host: &dyn Host) -> bool {
        let has_devices =
            || self.view.mounts().any(|(_, mount)| matches!(mount.kind, Kind::Device(_)));
        let writes = |path: &Path| self.meets(path, host, lasts);
        // A host socket, such as Docker's or the session bus, can lead anywhere.
        self.sockets.is_empty()
            && match needs {
                Needs::Nothing => false,
                Needs::Host => {
                    !has_devices()
                        && !["/etc", "/var", "/run", "/dev"].map(Path::new).into_iter().any(writes)
                }
                Needs::Network => {
                    self.policy.network.mode.value == NetworkMode::Off && self.openings.is_none()
                }
                Needs::WayOut => {
                    // A linked work tree's git folder comes with the workspace.
                    let own = &self.policy.filesystem.workspace.origin;
                    let leads_out = |(_, mount): (_, &Mount)| match &mount.kind {
                        Kind::Write(path) if mount.cause.is_asked() => {
                            mount.cause.origin != *own && !path.starts_with(self.place.base())
                        }
                        _ => false,
                    };
                    self.policy.network.mode.value == NetworkMode::Off
                        && self.policy.process.ssh_agent.value == SshAgent::Off
                        && !has_devices()
                        && !self.view.mounts().any(leads_out)
                }
                Needs::Write(path) => !writes(path),
                Needs::Read(path) => {
                    // A grant of the whole system does not reach into the private home folder.
                    let in_home = |mount: &Mount, at: &Path| {
                        mount.cause.reason == Reason::Granted
                            && mount
                                .kind
                                .source(at)
                                .is_some_and(|source| source.starts_with(&self.home))
                    };
                    path.starts_with(&self.home)
                        && !writes(path)
                        && self.reach_on(host, path).access == Access::None
                        && !self.meets(path, host, in_home)
                }
            }
    }

    /// Whether a mount that `counts` lies at, above or below `path`, inside or on the host.
    fn meets(&self, path: &Path, host: &dyn Host, counts: impl Fn(&Mount, &Path) -> bool) -> bool {
        let followed = self.reach_on(host, path).path;
        let overlaps = |other: &Path| {
            [path, &followed].iter().any(|one| one.starts_with(other) || other.starts_with(one))
        };
        let mut counted = self.view.mounts().filter(|(at, mount)| counts(mount, at));
        counted.any(|(at, mount)| overlaps(at) || mount.kind.source(at).is_some_and(overlaps))
    }
}

/// Whether a write there changes something that the user would miss.
fn lasts(mount: &Mount, _: &Path) -> bool {
    (matches!(mount.kind, Kind::Write(_) | Kind::Staged)
        || mount.cause.reason == Reason::LastingHome)
        && !matches!(mount.cause.reason, Reason::Cache | Reason::Shown)
}
