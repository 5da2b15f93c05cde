//! Whether the sandbox stops what a script would do, so that there is no need to ask.

use std::path::Path;

use crate::host::Place;
use crate::policy::{Backend, Grant, NetworkMode, Policy, Sourced};
use crate::scan::Needs;

/// Any doubt, such as a grant that cannot be expanded, counts as not contained.
pub fn contains(needs: &Needs, route: &[Backend], policy: &Policy, place: &Place) -> bool {
    if route.is_empty() || route.contains(&Backend::Direct) {
        return false;
    }
    let (files, network) = (&policy.filesystem, &policy.network);
    let reaches = |grants: &[Sourced<Grant>], path: &Path| {
        grants.iter().any(|grant| may_overlap(&grant.value, path, place))
    };
    let writable = |path: &Path| overlap(place.base(), path) || reaches(&files.write, path);
    // A host socket, such as Docker's or the session bus, can lead anywhere.
    files.sockets.is_empty()
        && match needs {
            Needs::Nothing => false,
            Needs::Host => {
                files.devices.is_empty()
                    && !["/etc", "/var", "/run", "/dev"].map(Path::new).into_iter().any(writable)
            }
            Needs::Network => {
                network.mode.value == NetworkMode::Off
                    && network.allow.is_empty()
                    && network.connect.is_empty()
                    && network.publish.is_empty()
            }
            Needs::Write(path) => !writable(path),
            Needs::Read(path) => {
                let in_home = place.dirs.home.as_ref().is_some_and(|home| path.starts_with(home));
                in_home && !writable(path) && !reaches(&files.read, path)
            }
        }
}

fn may_overlap(grant: &Grant, path: &Path, place: &Place) -> bool {
    [Some(&grant.source), grant.target.as_ref()].into_iter().flatten().any(|spec| {
        let expanded = spec.expand(place.dirs.home.as_deref(), &|name| std::env::var_os(name));
        let Ok(expanded) = expanded else { return !grant.optional };
        // A relative path starts at one or the other, by where it was given.
        [place.base(), &place.cwd].into_iter().any(|base| {
            let granted = base.join(&expanded);
            overlap(&granted, path) || granted.canonicalize().is_ok_and(|real| overlap(&real, path))
        })
    })
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
