//! Copies of the settings that change what a tool does, without their credentials.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::{Inputs, SMALL_FILE};
use super::redacted::Format::{self, Lines, Maven, Plain, Toml};
use super::redacted::without_secrets;

/// In the home folder, each with the variable that moves it. They say where to download from.
const FOR_DOWNLOADS: &[(&str, &str)] = &[
    (".npmrc", "NPM_CONFIG_USERCONFIG"),
    (".config/pip/pip.conf", "PIP_CONFIG_FILE"),
    (".pip/pip.conf", ""),
];

/// The same, for `user_tools`.
const OF_THE_USER: &[(&str, &str, Format)] = &[
    (".yarnrc", "", Lines),
    (".yarnrc.yml", "", Lines),
    (".bunfig.toml", "", Toml),
    (".config/pnpm/rc", "", Lines),
    (".config/uv/uv.toml", "UV_CONFIG_FILE", Toml),
    (".config/pypoetry/config.toml", "", Toml),
    (".config/ruff/ruff.toml", "", Toml),
    (".condarc", "CONDARC", Lines),
    (".config/go/env", "GOENV", Lines),
    (".config/rustfmt/rustfmt.toml", "", Toml),
    (".m2/settings.xml", "", Maven),
    (".m2/toolchains.xml", "", Maven),
    (".gradle/gradle.properties", "", Lines),
    (".config/ccache/ccache.conf", "", Lines),
    (".hgrc", "", Lines),
    (".config/hg/hgrc", "", Lines),
    (".jjconfig.toml", "", Toml),
    (".config/jj/config.toml", "JJ_CONFIG", Toml),
    (".config/mise/config.toml", "", Toml),
    (".inputrc", "INPUTRC", Plain),
    (".ripgreprc", "RIPGREP_CONFIG_PATH", Plain),
    (".selected_editor", "", Plain),
];

/// Tools look for these in each folder above the project.
const INHERITED: &[(&str, Format)] = &[
    (".cargo/config.toml", Toml),
    (".clang-format", Plain),
    (".editorconfig", Plain),
    (".node-version", Plain),
    (".nvmrc", Plain),
    (".prettierrc", Plain),
    (".python-version", Plain),
    (".ruby-version", Plain),
    (".rustfmt.toml", Plain),
    (".shellcheckrc", Plain),
    (".tool-versions", Plain),
    ("go.work", Plain),
    ("rust-toolchain", Plain),
    ("rust-toolchain.toml", Plain),
    ("rustfmt.toml", Plain),
];

struct Copier<'a> {
    inputs: &'a Inputs<'a>,
    added: Additions,
}

pub fn copy(inputs: &Inputs) -> Additions {
    let mut copier = Copier { inputs, added: Additions::default() };
    copier.copy_all();
    copier.added
}

impl Copier<'_> {
    fn copy_all(&mut self) {
        let cargo = self.inputs.cargo_home();
        let mut names = ["config.toml", "config"].into_iter();
        names.any(|name| self.copy_redacted(&cargo.join(name), cargo.join("config.toml"), Toml));
        if self.inputs.has_user_tools() || self.inputs.policy.network.is_open() {
            FOR_DOWNLOADS.iter().for_each(|(file, name)| self.copy_from_home(file, name, Lines));
        } else {
            self.keep_npm_from_running_scripts();
        }
        if self.inputs.has_user_tools() {
            OF_THE_USER
                .iter()
                .for_each(|(file, name, form)| self.copy_from_home(file, name, *form));
            self.copy_inherited_settings();
            self.copy_jj_settings();
        }
    }

    /// No profile may be less safe than no sandbox.
    fn keep_npm_from_running_scripts(&mut self) {
        let file = self.inputs.home.join(".npmrc");
        let text = self.inputs.read_setting(&file).unwrap_or_default();
        let mut lines = text.lines().rev().filter_map(|line| line.split_once('='));
        if lines
            .find(|(name, _)| name.trim() == "ignore-scripts")
            .is_some_and(|(_, value)| value.trim() == "true")
        {
            self.added.seeds.push((file, b"ignore-scripts=true\n".into()));
        }
    }

    fn copy_from_home(&mut self, file: &str, variable: &str, format: Format) {
        let inside = self.inputs.home.join(file);
        let named = self
            .inputs
            .variables
            .path(variable)
            .or(self.inputs.variables.path(&variable.to_lowercase()));
        match (named.filter(|_| self.inputs.has_user_tools()), file.strip_prefix(".config/")) {
            (Some(named), _) => self.copy_redacted(named, named.into(), format),
            // `XDG_CONFIG_HOME` is dropped when it names something out of reach.
            (None, Some(rest)) => {
                self.copy_redacted(&self.inputs.settings_folder().join(rest), inside, format)
            }
            (None, None) => self.copy_redacted(&inside.clone(), inside, format),
        };
    }

    fn copy_inherited_settings(&mut self) {
        let above =
            self.inputs.place.workspace.iter().flat_map(|workspace| workspace.ancestors().skip(1));
        let is_private =
            |folder: &&Path| self.inputs.private.iter().any(|at| folder.starts_with(at));
        for folder in above.filter(is_private).collect::<Vec<_>>() {
            for (name, format) in INHERITED {
                // A folder above may have been a workspace, and a link in it a command's.
                let file = folder.join(name);
                let is_own = self.inputs.host.entry(&file).is_ok_and(|entry| entry.is_some())
                    && self
                        .inputs
                        .optional(&file)
                        .is_some_and(|found| folder == self.inputs.home || found.links.is_empty());
                if is_own && !self.added.seeds.iter().any(|(seeded, _)| *seeded == file) {
                    self.copy_redacted(&file, file.clone(), *format);
                }
            }
        }
    }

    /// jj keeps a repository's settings with the user's, under a random name, and stops without them.
    fn copy_jj_settings(&mut self) {
        for (pointer, kind) in [("repo/config-id", "repos"), ("workspace-config-id", "workspaces")]
        {
            let name =
                self.inputs.read_setting(&self.inputs.place.base().join(".jj").join(pointer));
            let is_name = |name: &String| {
                !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            let Some(name) = name.filter(is_name) else { continue };
            let folder = Path::new("jj").join(kind).join(name);
            let (from, to) = (
                self.inputs.settings_folder().join(&folder),
                self.inputs.home.join(".config").join(folder),
            );
            let about =
                self.inputs.host.read(&from.join("metadata.binpb"), SMALL_FILE).ok().flatten();
            // It names the repository, so a command cannot ask for another's.
            let own = self.inputs.place.base().join(".jj");
            let own = own.as_os_str().as_encoded_bytes();
            if let Some(about) =
                about.filter(|about| about.windows(own.len()).any(|part| part == own))
            {
                self.added.seeds.push((to.join("metadata.binpb"), about));
                self.copy_redacted(&from.join("config.toml"), to.join("config.toml"), Toml);
            }
        }
    }

    fn copy_redacted(&mut self, file: &Path, to: PathBuf, format: Format) -> bool {
        copy_redacted(self.inputs, &mut self.added, file, to, format)
    }
}

/// Copies a file that holds no secret. False if there is none to copy.
pub fn copy_setting(inputs: &Inputs, added: &mut Additions, file: &Path, to: PathBuf) -> bool {
    copy_redacted(inputs, added, file, to, Plain)
}

fn copy_redacted(
    inputs: &Inputs,
    added: &mut Additions,
    file: &Path,
    to: PathBuf,
    format: Format,
) -> bool {
    let is_credential = |path: &Path| crate::secrets::is_credential(path, Some(&inputs.home));
    if matches!(format, Plain) && inputs.optional(file).is_none_or(|it| is_credential(&it.path)) {
        return false;
    }
    let text = inputs.read_setting(file);
    let copy = text.and_then(|text| without_secrets(&text, format, inputs.has_user_tools()));
    let Some(copy) = copy else { return false };
    added.seed(to, copy);
    true
}
