//! What the programs in a `bin` folder need from the folder above it.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use crate::plan::view::Kind;

pub const WHY: &str = "a toolchain on PATH is read-only";

/// What the programs in `PREFIX/bin` look for in `PREFIX`. The prefix itself may be a project.
const BESIDE_BIN: &[&str] =
    &["lib", "lib64", "libexec", "include", "share", "conf", "pyvenv.cfg", "pkg/tool", "go.env"];

/// For `user_tools`: a name that tells a kind of prefix, and what else its programs look for.
#[rustfmt::skip]
const BY_MARK: &[(&str, &[&str])] = &[
    ("pkg/tool", &["src", "pkg", "api", "misc", "VERSION"]),
    ("conda-meta", &[
        "ssl", "sbin", "go", "compiler_compat", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu",
    ]),
    ("Cellar", &["Cellar", "opt", "sbin", "etc/ca-certificates", "etc/openssl@3"]),
    ("jmods", &["jmods", "release"]),
    ("boot", &["boot"]),
];

/// What takes the place of `BESIDE_BIN` in `~/.local`, whose `share` holds the user's data.
#[rustfmt::skip]
const BESIDE_LOCAL_BIN: &[&str] = &[
    "lib", "pipx/venvs", "pipx/shared", "share/pipx/venvs", "share/pipx/shared", "share/pipx/py",
    "share/uv/python",
];
/// uv takes a lock in this folder even to run a tool, so only the folders in it are read-only.
const UV_TOOLS: &str = "share/uv/tools";

pub fn show_beside(inputs: &Inputs, bin: &Path) -> Additions {
    let mut added = Additions::default();
    let Some(prefix) = bin.parent() else { return added };
    if !bin.ends_with("bin") || prefix == inputs.home {
        return added;
    }
    let mut names = if prefix.ends_with(".local") { BESIDE_LOCAL_BIN } else { BESIDE_BIN }.to_vec();
    // In a checkout a command could leave such a mark, to get the sources shown.
    if inputs.has_user_tools() && (inputs.is_in_no_checkout(bin) || prefix.ends_with(".linuxbrew"))
    {
        for (mark, more) in BY_MARK {
            if inputs.optional(&prefix.join(mark)).is_some() {
                names.extend(*more);
            }
        }
    }
    let mut names: Vec<PathBuf> = names.into_iter().map(Into::into).collect();
    if prefix.ends_with(".local") {
        let tools = inputs.names(&prefix.join(UV_TOOLS)).into_iter();
        let tools = tools.filter(|name| !name.as_os_str().as_encoded_bytes().starts_with(b"."));
        names.extend(tools.map(|name| Path::new(UV_TOOLS).join(name)));
    }
    for name in names {
        let Some(found) = inputs.optional(&prefix.join(name)) else { continue };
        // A link that leads out of the prefix may be a command's.
        if found.path.starts_with(prefix) {
            added.show(inputs, found, Kind::Read, WHY);
        }
    }
    added
}
