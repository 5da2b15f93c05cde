//! Files that programs expect of the system, and that the usual grants miss or distort.

use std::path::{Path, PathBuf};

use super::Survey;
use crate::host::look::FileKind;
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};

/// What `/etc` links its certificates to, on openSUSE and its like.
const CERTIFICATES: &str = "/var/lib/ca-certificates";
const SSH_SETTINGS: &str = "/etc/ssh/ssh_config.d";

impl Survey<'_> {
    pub(super) fn add_system_files(&mut self, granted: &[(PathBuf, Mount)]) {
        if self.has_user_tools() {
            let named = self.variables.path("TERMINFO").map(PathBuf::from);
            for folder in named.into_iter().chain([self.home.join(".terminfo")]) {
                self.show_if_present(&folder, "your terminal's description is read-only");
            }
            self.show_if_present(CERTIFICATES.as_ref(), "name and certificate settings");
        }
        let shows_them = |(at, mount): &(PathBuf, Mount)| {
            Path::new(SSH_SETTINGS).starts_with(at) && mount.kind == Kind::Read(at.clone())
        };
        if self.policy.network.is_open() && !self.options.is_root && granted.iter().any(shows_them)
        {
            self.copy_ssh_settings();
        }
    }

    /// Root's files seem to be nobody's in a user namespace, and ssh then refuses to start.
    fn copy_ssh_settings(&mut self) {
        let folder = self.optional(SSH_SETTINGS.as_ref()).filter(|found| found.links.is_empty());
        let Some(folder) = folder.filter(|found| !self.is_writable(&found.path)) else { return };
        let names = self.host.list(&folder.path).unwrap_or_default();
        let files = names.into_iter().filter(|(_, kind)| *kind != FileKind::Folder);
        let copied: Vec<bool> = files
            .map(|(name, _)| self.copy_setting(&folder.path.join(&name), folder.path.join(name)))
            .collect();
        if copied.contains(&true) {
            let cause = Cause::own(Reason::Shown, "ssh's settings are copies");
            self.mount(folder.path, Kind::Private, cause);
        }
    }
}
