//! What stays hidden or read-only inside the grants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::grants::cause_of;
use super::resolve::{existing, read_small, resolve};
use super::{Survey, glob};
use crate::policy::{PathSpec, Sourced};
use crate::sandbox::guard::Guard;
use crate::sandbox::kernel::Landlock;
use crate::sandbox::view::Cause;

pub const PROFILE_IN_USE: Cause = Cause::own("the profile in use is read-only");
pub const SYSTEM_CREDENTIAL: Cause = Cause::own("the system's credentials are hidden");
pub const HOST_SOCKET: Cause = Cause::own("the host's sockets are hidden");
const SETTINGS: Cause = Cause::own("sbx's settings are read-only");
const STATE: Cause = Cause::own("sbx's state is hidden");
const CACHES: Cause = Cause::own("other workspaces' caches are hidden");

/// No grant gets past these.
pub const NEVER_GRANTED: [Cause; 3] = [PROFILE_IN_USE, SETTINGS, STATE];

impl Survey<'_> {
    pub(super) fn protect(&mut self) -> Result<()> {
        // A run under another profile must not take the workspace's own away from the next.
        let own = ["sbx.toml", "sbx.json"].map(|name| self.place.base().join(name));
        for file in self
            .policy
            .files
            .iter()
            .chain(own.iter().filter(|file| file.is_file()))
            .filter_map(|file| existing(file))
        {
            let exception = self.exception(file, PROFILE_IN_USE, false);
            self.rules.read_only.push(exception);
        }
        self.protect_own_folders();
        for folder in self
            .variables
            .search_path()
            .filter(|folder| self.writable.iter().any(|place| folder.starts_with(place)))
        {
            // sbx runs these unconfined, and a run elsewhere would not know that they are a command's.
            let programs =
                ["bwrap", "ssh"].iter().filter_map(|name| resolve(&folder.join(name)).ok());
            self.guards.extend(
                programs
                    .filter(|found| found.kind.is_none())
                    .map(|found| Guard::absent(found.path)),
            );
        }
        for store in crate::secrets::SYSTEM_CREDENTIALS {
            if rustix::fs::access(*store, rustix::fs::Access::READ_OK).is_ok()
                && !is_spare_shadow(store)
            {
                self.hide(Path::new(store), SYSTEM_CREDENTIAL, true);
            }
        }
        if !Landlock::of_kernel().guards_sockets() {
            self.hide_host_sockets();
        }
        for Sourced { value: spec, origin } in &self.policy.filesystem.hide {
            let cause = cause_of("hide", spec, origin);
            for path in self.matches(spec).with_context(|| cause.clone())? {
                self.hide(&path, cause.clone(), false);
            }
        }
        Ok(())
    }

    fn hide(&mut self, path: &Path, cause: Cause, yields: bool) {
        let found = match resolve(path) {
            // A command can lock a folder in one run, and unlock it in the next.
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                let locked = path.ancestors().find_map(existing);
                locked.filter(|locked| {
                    self.writable.iter().any(|place| locked.path.starts_with(place))
                })
            }
            other => other.ok().filter(|found| found.kind.is_some()),
        };
        if let Some(found) = found {
            let exception = self.exception(found, cause, yields);
            self.rules.hidden.push(exception);
        }
    }

    fn protect_own_folders(&mut self) {
        let dirs = &self.place.dirs;
        for (folder, cause, hidden, yields) in [
            (&dirs.settings, SETTINGS, false, false),
            (&dirs.state, STATE, true, false),
            (&dirs.cache, CACHES, true, true),
        ] {
            let Some(found) = folder.as_ref().and_then(|folder| resolve(folder).ok()) else {
                continue;
            };
            if found.kind.is_none() {
                // Or else the command could make it.
                if !self.writable.iter().any(|place| found.path.starts_with(place)) {
                    continue;
                }
                self.folders.push(found.path.clone());
            }
            let mut exception = self.exception(found, cause, yields);
            exception.folder = true;
            if hidden { &mut self.rules.hidden } else { &mut self.rules.read_only }.push(exception);
        }
    }

    /// A socket takes connections even through a read-only mount.
    fn hide_host_sockets(&mut self) {
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        let mut paths: Vec<&Path> = (table.split(|byte| *byte == b'\n'))
            .filter_map(|line| {
                let start = line.iter().position(|byte| matches!(byte, b'/' | b'@'))?;
                Some(Path::new(OsStr::from_bytes(&line[start..]))).filter(|path| path.is_absolute())
            })
            .collect();
        paths.sort_unstable();
        paths.dedup();
        for found in paths.into_iter().filter_map(existing) {
            let is_granted = self.sockets.iter().any(|granted| found.path.starts_with(granted));
            if found.kind.is_some_and(|kind| kind.is_socket()) && !is_granted {
                self.hide(&found.path, HOST_SOCKET, true);
            }
        }
    }

    /// The folders before the first wildcard are taken as they are, whatever their names hold.
    fn matches(&self, spec: &PathSpec) -> Result<Vec<PathBuf>> {
        let whole = self.absolute(spec)?;
        let (text, respell): (_, fn(&str) -> PathSpec) = match spec {
            PathSpec::Template(text) => {
                (Some(text.as_str()), |text| PathSpec::Template(text.into()))
            }
            PathSpec::Literal(text) => (text.to_str(), |text| PathSpec::Literal(text.into())),
        };
        let text = text.unwrap_or_default();
        let mut start = 0;
        for part in text.split_inclusive('/') {
            if glob::is_glob(&part.replace("${", "")) {
                let root = self.absolute(&respell(&text[..start]))?;
                let variable = |name: &str| self.variables.get(name).map(Into::into);
                let pattern = respell(&text[start..]).expand(None, &variable)?;
                // The name itself counts too, and may be no valid glob.
                return match glob::expand(&root, &pattern.to_string_lossy()) {
                    Err(error) if !(error.is::<globset::Error>() && whole.exists()) => Err(error),
                    found => Ok([found.unwrap_or_default(), vec![whole]].concat()),
                };
            }
            start += part.len();
        }
        Ok(vec![whole])
    }
}

/// The groups' shadow file and the backups mostly hold no password hash, and each mask costs time.
fn is_spare_shadow(path: &str) -> bool {
    let has_no_hash = |line: &str| {
        line.split(':').nth(1).is_none_or(|hash| hash.trim_matches(['!', '*']).is_empty())
    };
    ["/etc/gshadow", "/etc/gshadow-", "/etc/shadow-"].contains(&path)
        && read_small(path.as_ref()).is_some_and(|text| text.lines().all(has_no_hash))
}
