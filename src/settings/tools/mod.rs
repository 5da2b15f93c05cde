//! One table for each tool: where its files are, its variables, and what each key holds.
//!
//! A key whose value is a boolean or a short number needs no row, unless it is a login.

mod builds;
mod git;
mod javascript;
mod others;
mod python;

use super::Format;
use super::rules::Rows;
pub use builds::{CARGO, GO, MAVEN};
pub use git::GIT;
pub use javascript::{BUN, NPM, PNPM, YARN};
pub use others::JJ;
pub use python::{CONDA, PIP, UV};

pub const ALL: &[&Tool] = &[
    &NPM,
    &PNPM,
    &YARN,
    &BUN,
    &PIP,
    &UV,
    &python::POETRY,
    &CONDA,
    &CARGO,
    &GO,
    &MAVEN,
    &builds::GRADLE,
    &others::CCACHE,
    &others::MERCURIAL,
    &JJ,
    &others::MISE,
    &others::RUFF,
    &others::RUSTFMT,
];

#[derive(Debug)]
pub struct Tool {
    /// Its name in `filesystem.copy_settings`.
    pub name: &'static str,
    /// The programs that read these settings. Only hints use them.
    pub programs: &'static [&'static str],
    pub files: &'static [File],
    /// A variable that starts with this, in any letter case, sets the key that the rest names.
    pub variable_prefix: Option<&'static str>,
    /// It fetches packages, so every profile with a network gets its settings.
    pub downloads: bool,
    /// The keys that keep code from running, which every profile with toolchains gets.
    pub safety: &'static str,
    pub rows: Rows,
}

#[derive(Debug)]
pub struct File {
    /// In the home folder. `XDG_CONFIG_HOME` moves what is in `.config`.
    pub path: &'static str,
    pub format: Format,
    pub moved_by: MovedBy,
    /// What stands for a file that cannot be read, since it may have turned scripts off.
    pub scripts_off: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum MovedBy {
    Nothing,
    /// This variable names the file.
    File(&'static str),
    /// This one names its folder.
    Folder(&'static str),
    /// It lies in `XDG_CONFIG_HOME` itself, if that is set.
    SettingsFolder,
}

/// What a table need not repeat.
const USUAL: Tool = Tool {
    name: "",
    programs: &[],
    files: &[],
    variable_prefix: None,
    downloads: false,
    safety: "",
    rows: &[],
};

const fn file(path: &'static str, format: Format) -> File {
    File { path, format, moved_by: MovedBy::Nothing, scripts_off: "" }
}

impl File {
    const fn moved_by(self, moved_by: MovedBy) -> Self {
        Self { moved_by, ..self }
    }

    const fn scripts_off(self, scripts_off: &'static str) -> Self {
        Self { scripts_off, ..self }
    }
}

/// Files in the home folder that have no place for a login, each with the variable that names it.
pub const COPIED_WHOLE: &[(&str, MovedBy)] = &[
    (".inputrc", MovedBy::File("INPUTRC")),
    (".ripgreprc", MovedBy::File("RIPGREP_CONFIG_PATH")),
    (".selected_editor", MovedBy::Nothing),
];

/// The same, for the files that tools look for in each folder above the project.
pub const INHERITED: &[&str] = &[
    ".clang-format",
    ".editorconfig",
    ".node-version",
    ".nvmrc",
    ".prettierrc",
    ".python-version",
    ".ruby-version",
    ".rustfmt.toml",
    ".shellcheckrc",
    ".tool-versions",
    "go.work",
    "rust-toolchain",
    "rust-toolchain.toml",
    "rustfmt.toml",
];

/// The variable that names npm's `etc/npmrc`.
pub const NPM_GLOBAL: &str = "NPM_CONFIG_GLOBALCONFIG";

/// The settings that lie in a tool's installation. Each is read as the tool's first file is.
pub const INSTALLED: &[(&str, &Tool)] = &[
    ("etc/npmrc", &NPM),
    ("lib/node_modules/npm/npmrc", &NPM),
    ("conf/settings.xml", &MAVEN),
    ("libexec/conf/settings.xml", &MAVEN),
    ("pip.conf", &PIP),
    (".condarc", &CONDA),
];

/// Whether the variable says where some tool's settings are.
pub fn is_location(variable: &str) -> bool {
    let files = ALL.iter().flat_map(|tool| tool.files).map(|file| file.moved_by);
    files.chain(COPIED_WHOLE.iter().map(|(_, moved_by)| *moved_by)).any(|moved_by| match moved_by {
        MovedBy::File(name) | MovedBy::Folder(name) => name.eq_ignore_ascii_case(variable),
        MovedBy::Nothing | MovedBy::SettingsFolder => false,
    })
}
