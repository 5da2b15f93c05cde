//! What stays hidden or read-only inside the grants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::find::Found;
use super::{Survey, glob};
use crate::host::look::{FileKind, Permission};
use crate::host::programs::UNCONFINED;
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Content, Reason};
use crate::policy::{Access, Agent, Origin, PathSpec, SecretSource, Sourced};

const PROFILE: Cause = Cause::own(Reason::ProfileInUse, "the profile in use is read-only");
const AGENT: Cause = Cause::own(Reason::ProfileInUse, "the agent's settings are read-only");
const CREDENTIAL: Cause =
    Cause::own(Reason::SystemCredential, "the system's credentials are hidden");
const SOCKET: Cause = Cause::own(Reason::HostSocket, "the host's sockets are hidden");
const SETTINGS: Cause = Cause::own(Reason::OwnFiles, "sbx's settings are read-only");
const STATE: Cause = Cause::own(Reason::OwnFiles, "sbx's state is hidden");
const PROGRAM: Cause = Cause::own(Reason::OwnFiles, "sbx would run a program of that name");
const CACHES: Cause = Cause::own(Reason::OtherCaches, "other workspaces' caches are hidden");

const SOCKET_TABLE: &str = "/proc/net/unix";
const MAX_TABLE_BYTES: u64 = 64 << 20;

impl Survey<'_> {
    pub(super) fn protect(&mut self) -> Result<()> {
        // A run under another profile must not take the workspace's own away from the next.
        let own = ["sbx.toml", "sbx.json"].map(|name| self.place.base().join(name));
        for file in self
            .place
            .caller
            .profile_files
            .iter()
            .map(Path::new)
            .chain(own.iter().map(AsRef::as_ref))
        {
            let found = match self.find(file)? {
                Found::Path(found) if found.kind == Some(FileKind::File) => found,
                Found::Locked(folder) => folder,
                _ => continue,
            };
            let exception = self.exception(found, PROFILE, false);
            self.rules.read_only.push(exception);
        }
        self.protect_agent_folders()?;
        self.protect_own_folders()?;
        self.guard_programs()?;
        for store in crate::secrets::SYSTEM_CREDENTIALS.iter().map(Path::new) {
            // In a folder that can be entered but not listed, names can be guessed.
            let is_open =
                self.may(store, Permission::Read)? || self.may(store, Permission::Execute)?;
            if is_open && !self.is_spare_shadow(store) {
                self.hide(store, CREDENTIAL, true)?;
            }
        }
        if !self.options.kernel_guards_sockets {
            self.hide_host_sockets()?;
        }
        for Sourced { value: secret, origin } in &self.policy.network.secrets {
            if let SecretSource::File(file) = &secret.source {
                let rule = format!("the file of the secret {} is hidden", secret.name);
                let cause = Cause::asked(Reason::Hidden, rule, origin);
                self.hide(&self.absolute(file).context(cause.clone())?, cause, false)?;
            }
        }
        for Sourced { value: spec, origin } in &self.policy.filesystem.hide {
            let cause = |reason| Cause::asked(reason, format!("hide {spec}"), origin);
            let (named, matched) = self.matches(spec).with_context(|| cause(Reason::Hidden))?;
            let reason = if matched.is_some() { Reason::HiddenByGlob } else { Reason::Hidden };
            if matched.is_none() && matches!(origin, Origin::Flag(_)) {
                self.notice_missing_folder(&named, &cause(reason));
            }
            for path in matched.iter().flatten().chain([&named]) {
                self.hide(path, cause(reason), false).with_context(|| cause(reason))?;
            }
        }
        Ok(())
    }

    /// A file may come and go, but a missing folder is more likely a slip.
    fn notice_missing_folder(&mut self, path: &Path, cause: &Cause) {
        let found = path.parent().map(|folder| crate::host::resolve::resolve(self.host, folder));
        if let Some(Ok(folder)) = found
            && folder.kind.is_none()
        {
            let folder = folder.path.display();
            self.notices.push(format!("{cause} hides nothing: there is no folder {folder}"));
        }
    }

    /// A run in another workspace would not know that one of these is a command's work.
    fn guard_programs(&mut self) -> Result<()> {
        let folders: Vec<_> =
            self.variables.search_path().filter(|at| self.is_writable(at)).collect();
        for program in folders.iter().flat_map(|folder| UNCONFINED.map(|name| folder.join(name))) {
            match self.find(&program)? {
                Found::Path(found) if found.kind.is_none() => {
                    self.guard(found.path, Content::Absent, &PROGRAM);
                }
                Found::Locked(_) => self.keep(&program, PROGRAM)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Claude Code obeys a change there at once, so a guard would come too late.
    fn protect_agent_folders(&mut self) -> Result<()> {
        for folder in self.place.caller.agent_folders.iter().map(Path::new) {
            self.keep(folder, AGENT)?;
            let Some(found) = self.existing(folder)?.filter(|found| found.is_folder()) else {
                continue;
            };
            for (path, kind) in self.names_in(&found.path)? {
                if kind == FileKind::Link {
                    self.keep(&path, AGENT)?;
                } else if kind == FileKind::Folder
                    && path.ends_with(Agent::WORK_TREES)
                    && self.policy.filesystem.workspace.value == Access::Write
                    && self.place.workspace.iter().any(|top| path.starts_with(top))
                {
                    let cause = Cause::own(Reason::Granted, "the agent's work trees");
                    self.rules
                        .mounts
                        .insert(0, (path.clone(), Mount { kind: Kind::Write(path), cause }));
                }
            }
        }
        Ok(())
    }

    fn protect_own_folders(&mut self) -> Result<()> {
        let dirs = &self.place.dirs;
        for (folder, cause, hidden, yields) in [
            (&dirs.settings, SETTINGS, false, false),
            (&dirs.state, STATE, true, false),
            (&dirs.cache, CACHES, true, true),
        ] {
            let Some(folder) = folder else { continue };
            let (Found::Path(found) | Found::Locked(found)) = self.find(folder)? else { continue };
            if found.kind.is_none() {
                // Or else the command could make it.
                if !self.is_writable(&found.path) {
                    continue;
                }
                self.folders.push(found.path.clone());
            }
            let mut exception = self.exception(found, cause, yields);
            exception.folder = true;
            if hidden { &mut self.rules.hidden } else { &mut self.rules.read_only }.push(exception);
        }
        Ok(())
    }

    /// A socket takes connections even through a read-only mount.
    fn hide_host_sockets(&mut self) -> Result<()> {
        let table = self.host.read(SOCKET_TABLE.as_ref(), MAX_TABLE_BYTES);
        let table = table.and_then(|table| table.ok_or(std::io::ErrorKind::NotFound.into()));
        let table = table.unwrap_or_else(|error| {
            self.notices.push(format!(
                "cannot read {SOCKET_TABLE} ({error}), so a socket of the host that lies in a \
                 granted folder is not hidden; --hide PATH hides one"
            ));
            Vec::new()
        });
        let mut paths: Vec<&Path> = (table.split(|byte| *byte == b'\n'))
            .filter_map(|line| {
                let start = line.iter().position(|byte| matches!(byte, b'/' | b'@'))?;
                Some(Path::new(OsStr::from_bytes(&line[start..]))).filter(|path| path.is_absolute())
            })
            .collect();
        paths.sort_unstable();
        paths.dedup();
        for path in paths {
            let is_open = match self.find(path)? {
                Found::Path(found) => {
                    let is_granted = self.sockets.iter().any(|one| found.path.starts_with(one));
                    found.kind == Some(FileKind::Socket) && !is_granted
                }
                Found::Locked(_) => true,
                Found::Nothing => false,
            };
            if is_open {
                self.hide(path, SOCKET, true)?;
            }
        }
        Ok(())
    }

    /// The path as it is written, and what it matches if it is a glob.
    ///
    /// The folders before the first wildcard are taken as they are, whatever their names hold.
    fn matches(&self, spec: &PathSpec) -> Result<(PathBuf, Option<Vec<PathBuf>>)> {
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
                return match glob::expand(self.host, &root, &pattern.to_string_lossy()) {
                    Err(error)
                        if !(error.is::<globset::Error>() && self.optional(&whole).is_some()) =>
                    {
                        Err(error)
                    }
                    found => Ok((whole, Some(found.unwrap_or_default()))),
                };
            }
            start += part.len();
        }
        Ok((whole, None))
    }

    /// The groups' shadow file and the backups mostly hold no password hash, and each mask costs time.
    fn is_spare_shadow(&self, path: &Path) -> bool {
        let has_no_hash = |line: &str| {
            line.split(':').nth(1).is_none_or(|hash| hash.trim_matches(['!', '*']).is_empty())
        };
        ["/etc/gshadow", "/etc/gshadow-", "/etc/shadow-"].map(Path::new).contains(&path)
            && self.optional_text(path).is_some_and(|text| text.lines().all(has_no_hash))
    }
}
