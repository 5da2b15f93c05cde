//! Finds the files of each tool's settings, and puts their copies in place.
//!
//! `crate::settings` decides what a copy holds.

use std::path::{Component, Path, PathBuf};

use super::additions::{Additions, CopiedFile};
use super::inputs::{Inputs, SMALL_FILE};
use crate::host::decode_lossy;
use crate::host::resolve::resolve;
use crate::notice::{Notice, Unreadable};
use crate::plan::view::{Kind, Mount};
use crate::settings::tools::{self, CARGO, JJ, MovedBy};
use crate::settings::{self, Context, Copied, Format, Tool};

const MAX_INCLUDES: usize = 100;

/// A file on its way in.
#[derive(Clone, Copy)]
pub struct Source<'p> {
    pub tool: &'static Tool,
    pub format: Format,
    pub scripts_off: &'static str,
    pub path: &'p Path,
}

struct Copier<'a> {
    inputs: &'a Inputs<'a>,
    granted: &'a [(PathBuf, Mount)],
    added: Additions,
}

/// `granted` are the mounts of the policy.
pub fn copy(inputs: &Inputs, granted: &[(PathBuf, Mount)]) -> Additions {
    let mut copier = Copier { inputs, granted, added: Additions::default() };
    copier.copy_all();
    copier.added
}

impl Copier<'_> {
    fn copy_all(&mut self) {
        let inputs = self.inputs;
        for tool in tools::ALL {
            let is_for_downloads = tool.downloads && inputs.policy.network.is_open();
            if inputs.has_user_tools() || is_for_downloads || !tool.safety.is_empty() {
                for file in tool.files {
                    self.copy_from_home(tool, file);
                }
            }
        }
        for name in ["config", "config.toml"] {
            let home = inputs.cargo_home();
            let file = home.join(name);
            let is_writable = inputs.optional(&file).is_some_and(|it| inputs.is_writable(&it.path));
            self.copy_cargo_config(&file, is_writable.then_some(&home));
        }
        if inputs.has_user_tools() {
            for (path, moved_by) in tools::COPIED_WHOLE {
                if let Some((from, to)) = self.locate(path, *moved_by) {
                    copy_setting(inputs, &mut self.added, &from, to);
                }
            }
            self.copy_inherited_settings();
            self.copy_jj_settings();
        }
    }

    fn copy_from_home(&mut self, tool: &'static Tool, file: &tools::File) {
        let Some((from, to)) = self.locate(file.path, file.moved_by) else { return };
        let source =
            Source { tool, format: file.format, scripts_off: file.scripts_off, path: &from };
        self.copy_file(source, to);
    }

    fn copy_file(&mut self, source: Source, to: PathBuf) {
        let is_for_downloads = source.tool.downloads && self.inputs.policy.network.is_open();
        let only_switches = !self.inputs.has_user_tools() && !is_for_downloads;
        let Some(copied) = filtered(self.inputs, &mut self.added, source, only_switches) else {
            return;
        };
        follow_network_settings(self.inputs, &mut self.added, source.path, &copied);
        if !copied.text.is_empty() || self.inputs.has_user_tools() {
            self.added.seed(to, copied.text);
        }
    }

    /// Where a file is on the host, and where its copy goes. A variable that names it is passed in,
    /// and leads to the copy.
    fn locate(&mut self, usual: &str, moved_by: MovedBy) -> Option<(PathBuf, PathBuf)> {
        let inputs = self.inputs;
        let inside = inputs.home.join(usual);
        let variable = match moved_by {
            MovedBy::File(name) | MovedBy::Folder(name) => {
                let mut names = [name.to_owned(), name.to_lowercase()].into_iter();
                names.find_map(|name| Some((inputs.variables.path(&name)?, name)))
            }
            MovedBy::Nothing | MovedBy::SettingsFolder => None,
        };
        let Some((named, name)) = variable else {
            // `XDG_CONFIG_HOME` is dropped when it names something out of reach.
            let from = match usual.strip_prefix(".config/") {
                Some(rest) => inputs.settings_folder().join(rest),
                None if matches!(moved_by, MovedBy::SettingsFolder) => {
                    let moved = inputs.variables.path("XDG_CONFIG_HOME").map(|it| it.join(usual));
                    moved.filter(|path| inputs.optional(path).is_some()).unwrap_or(inside.clone())
                }
                None => inside.clone(),
            };
            return Some((from, inside));
        };
        let is_folder = matches!(moved_by, MovedBy::Folder(_));
        let from = if is_folder { named.join(inside.file_name()?) } else { named.to_owned() };
        if self.added.copied_files.iter().any(|file| file.path == from) {
            return None;
        }
        let found = inputs.optional(&from)?;
        let stays = inputs.is_writable(&found.path)
            || is_granted(self.granted, inputs, &from)
            || from.starts_with(&inputs.home)
            || from == Path::new("/dev/null");
        let to = if stays { from.clone() } else { inside };
        let value = if is_folder { to.parent()? } else { &to };
        self.added.tool_variables.push((name.into(), value.into()));
        Some((from, to))
    }

    /// `limit` is for a file that a command may have written, which must get nothing else shown:
    /// what it includes has to lie in that folder.
    fn copy_cargo_config(&mut self, first: &Path, limit: Option<&Path>) {
        let mut files = vec![first.to_owned()];
        let mut next = 0;
        while let Some(path) = files.get(next).cloned().filter(|_| next < MAX_INCLUDES) {
            next += 1;
            let source =
                Source { tool: &CARGO, format: Format::Toml, scripts_off: "", path: &path };
            let Some(copied) = filtered(self.inputs, &mut self.added, source, false) else {
                continue;
            };
            for include in &copied.includes {
                let included = without_dots(&path.with_file_name("").join(include));
                let is_allowed = limit.is_none_or(|folder| {
                    included.starts_with(folder)
                        && self.inputs.optional(&included).is_some_and(|it| it.links.is_empty())
                });
                if is_allowed && !files.contains(&included) {
                    files.push(included);
                }
            }
            if limit.is_none() {
                follow_network_settings(self.inputs, &mut self.added, &path, &copied);
            }
            self.added.seed(path, copied.text);
        }
    }

    fn copy_inherited_settings(&mut self) {
        let inputs = self.inputs;
        let above =
            inputs.place.workspace.iter().flat_map(|workspace| workspace.ancestors().skip(1));
        for folder in above.filter(|folder| inputs.private.iter().any(|at| folder.starts_with(at)))
        {
            // A folder above may have been a workspace, and a link in it a command's.
            let is_own = |file: &PathBuf| {
                inputs.host.entry(file).is_ok_and(|entry| entry.is_some())
                    && inputs
                        .optional(file)
                        .is_some_and(|it| folder == inputs.home || it.links.is_empty())
            };
            for file in tools::INHERITED.iter().map(|name| folder.join(name)).filter(is_own) {
                copy_setting(inputs, &mut self.added, &file, file.clone());
            }
            let cargo = folder.join(".cargo");
            for file in ["config", "config.toml"].map(|name| cargo.join(name)) {
                if is_own(&file) && !self.added.seeds.iter().any(|(seeded, _)| *seeded == file) {
                    self.copy_cargo_config(&file, Some(&cargo));
                }
            }
        }
    }

    /// jj keeps a repository's settings with the user's, under a random name, and stops without them.
    fn copy_jj_settings(&mut self) {
        let inputs = self.inputs;
        let own = inputs.place.base().join(".jj");
        for (pointer, kind) in [("repo/config-id", "repos"), ("workspace-config-id", "workspaces")]
        {
            let is_name = |name: &String| {
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            let Some(name) = inputs.read_setting(&own.join(pointer)).filter(is_name) else {
                continue;
            };
            let folder = Path::new("jj").join(kind).join(name);
            let from = inputs.settings_folder().join(&folder);
            let to = inputs.home.join(".config").join(folder);
            let about = inputs.host.read(&from.join("metadata.binpb"), SMALL_FILE).ok().flatten();
            // It names the repository, so a command cannot ask for another's.
            let own = own.as_os_str().as_encoded_bytes();
            if let Some(about) =
                about.filter(|about| about.windows(own.len()).any(|part| part == own))
            {
                self.added.seeds.push((to.join("metadata.binpb"), about));
                let path = &from.join("config.toml");
                let source = Source { tool: &JJ, format: Format::Toml, scripts_off: "", path };
                self.copy_file(source, to.join("config.toml"));
            }
        }
    }
}

/// Whether the policy shows `path` itself, so that a copy would not be used.
pub fn is_granted(granted: &[(PathBuf, Mount)], inputs: &Inputs, path: &Path) -> bool {
    granted.iter().any(|(at, mount)| {
        let is_between = |folder: &PathBuf| path.starts_with(folder) && !at.starts_with(folder);
        path.starts_with(at)
            && mount.kind.source(at) == Some(at)
            && !inputs.private.iter().any(is_between)
    })
}

/// Calls `work` with what the policy says about copies.
pub fn with_context<T>(inputs: &Inputs, only_switches: bool, work: impl FnOnce(Context) -> T) -> T {
    let policy = inputs.policy;
    let named: Vec<_> =
        policy.filesystem.copy_settings.iter().map(|key| key.value.as_str()).collect();
    let has_variable = |name: &str| {
        policy.network.secrets.iter().any(|secret| secret.value.name == name)
            || policy.env.set.iter().any(|setting| setting.value.0 == name)
            || inputs.variables.inherited(&policy.env, true).get(name).is_some()
    };
    let has_own_proxy = policy.network.has_allowlist();
    let has_groups = policy.network.has_groups();
    work(Context {
        named: &named,
        has_variable: &has_variable,
        has_own_proxy,
        has_groups,
        only_switches,
    })
}

/// The bytes of a file of the user's. `Ok(None)` if there is none, or the policy hides it.
pub fn read(inputs: &Inputs, path: &Path) -> Result<Option<Vec<u8>>, Unreadable> {
    // What cannot be looked up here cannot be by its tool outside either.
    if !inputs.host.entry(path).is_ok_and(|entry| entry.is_some()) {
        return Ok(None);
    }
    let failed = |error: &dyn std::fmt::Display| Unreadable::Failed(error.to_string());
    let found = resolve(inputs.host, path).map_err(|error| failed(&error))?;
    if found.kind.is_none() || inputs.is_hidden(&found.path) {
        return Ok(None);
    }
    if !inputs.may_copy(&found) {
        return Err(Unreadable::UntrustedLink);
    }
    inputs.host.read(&found.path, SMALL_FILE).map_err(|error| failed(&error))
}

/// What the copy of a file holds. One that cannot be read gets a notice, and a copy that turns
/// scripts off, since it may have done so.
pub fn filtered(
    inputs: &Inputs,
    added: &mut Additions,
    Source { tool, format, scripts_off, path }: Source,
    only_switches: bool,
) -> Option<Copied> {
    let copied = read(inputs, path).transpose()?.and_then(|bytes| {
        let text = decode_lossy(&bytes);
        with_context(inputs, only_switches, |context| settings::copy(tool, format, &text, context))
            .ok_or(Unreadable::Syntax)
    });
    let path = path.to_owned();
    match copied {
        Ok(copied) => {
            added.copied_files.push(CopiedFile { tool, path, left_out: copied.left_out.clone() });
            Some(copied)
        }
        Err(why) => {
            let keeps_scripts_off = !scripts_off.is_empty();
            added.notices.push(Notice::SettingsUnreadable { path, why, keeps_scripts_off });
            Some(Copied { text: scripts_off.into(), ..Copied::default() })
        }
    }
}

/// Takes note of the proxies that `file` names, and shows its certificates, if there is a network.
pub fn follow_network_settings(
    inputs: &Inputs,
    added: &mut Additions,
    file: &Path,
    copied: &Copied,
) {
    // A command that wrote the file could have any other shown, or send traffic to any host.
    let is_users = || inputs.optional(file).is_some_and(|found| !inputs.is_writable(&found.path));
    if !inputs.policy.network.is_open() || !is_users() {
        return;
    }
    added.network_settings.proxies.extend(copied.proxies.iter().cloned());
    for text in &copied.authorities {
        let in_home = ["~/", "${HOME}/"].iter().find_map(|home| text.strip_prefix(home));
        let path = in_home.map_or(text.into(), |rest| inputs.home.join(rest));
        if path.is_absolute() {
            show_authority(inputs, added, &path);
        }
    }
}

pub fn show_authority(inputs: &Inputs, added: &mut Additions, path: &Path) {
    let Some(found) = inputs.optional(path) else { return };
    // A PEM file may hold a key beside its certificates.
    let holds_key =
        inputs.optional_text(&found.path).is_some_and(|text| text.contains("PRIVATE KEY-----"));
    if holds_key {
        added.notices.push(Notice::AuthorityHoldsKey(path.into()));
    } else {
        if !found.is_folder() && inputs.is_harmless(&found) {
            added.network_settings.authorities.push(found.path.clone());
        }
        added.show(
            inputs,
            found,
            Kind::Read,
            "the certificates that your settings name are read-only",
        );
    }
}

/// Copies a file that has no place for a login. False if there is none to copy.
pub fn copy_setting(inputs: &Inputs, added: &mut Additions, file: &Path, to: PathBuf) -> bool {
    let is_credential = |path: &Path| crate::secrets::is_credential(path, Some(&inputs.home));
    if inputs.optional(file).is_none_or(|it| is_credential(&it.path)) {
        return false;
    }
    let Some(text) = inputs.read_setting(file) else { return false };
    added.seed(to, text);
    true
}

fn without_dots(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = result.pop(),
            other => result.push(other),
        }
    }
    result
}
