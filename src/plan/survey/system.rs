//! The private folders, and the files that programs expect of the system and of their caller.

use std::path::{Path, PathBuf};

use super::additions::Additions;
use super::inputs::Inputs;
use super::tool_settings::copy_setting;
use crate::host::look::FileKind;
use crate::plan::view::{Kind, Mount};
use crate::plan::{Cause, Reason};

/// What `/etc` links its certificates to, on openSUSE and its like.
const CERTIFICATES: &str = "/var/lib/ca-certificates";
/// What is installed, and the parts of it that distributions keep in `/var`.
#[rustfmt::skip]
const PACKAGES: &[&str] = &[
    "/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm", "/var/lib/pacman", "/var/lib/gems",
    "/var/lib/ghc", "/var/lib/texmf", "/var/lib/aspell", "/var/cache/man",
];
const SSH_SETTINGS: &str = "/etc/ssh/ssh_config.d";
const NETWORK: &str = "name and certificate settings";

pub fn private_folders(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    let because = |why| Cause::own(Reason::Private, why);
    // Root needs no capability to write the kernel's settings there, or to change their modes.
    let read_only = inputs.options.is_root;
    added.mount("/proc", Kind::Proc { read_only }, because("the process table is private"));
    added.mount("/dev", Kind::Dev, because("devices are private"));
    for folder in ["/tmp", "/var/tmp", "/run"] {
        added.mount(folder, Kind::Private, because("temporary folders are private"));
    }
    added.rules.links.push(("/var/run".into(), "/run".into()));
    added.mount(&inputs.home, Kind::Private, because("the home folder is empty and throwaway"));
    added
}

pub fn own_program(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    if let Some(program) = &inputs.options.own_program {
        added.show_if_present(inputs, program, "sbx itself is read-only");
    }
    // A build folder that was configured outside may name one by its path.
    for folder in inputs.variables.shim_folders() {
        added.show_if_present(inputs, &folder, "sbx's shims are read-only");
    }
    added
}

/// What the caller's environment leads the command to expect.
pub fn named_by_variables(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    for (name, real) in [("HOME", &inputs.home), ("PWD", &inputs.place.cwd)] {
        if let Some(spelled) = inputs.variables.path(name).filter(|path| path != real)
            && let Some(found) = inputs.optional(spelled)
            && found.path == *real
        {
            added.rules.links.extend(found.links);
        }
    }
    if let Some(fifo) = inputs.variables.jobserver_fifo().and_then(|path| inputs.optional(path))
        && fifo.kind == Some(FileKind::Fifo)
    {
        added.show(inputs, fifo, Kind::Write, "make's jobserver");
    }
    if inputs.policy.network.is_open() {
        for path in crate::net::ca_paths(&|name| inputs.variables.get(name).map(Into::into)) {
            added.show_if_present(inputs, &path, NETWORK);
        }
        added.show_if_present(inputs, "/etc/resolv.conf".as_ref(), NETWORK);
    }
    added
}

/// The system's files that the usual grants miss or distort.
pub fn files(inputs: &Inputs, granted: &[(PathBuf, Mount)]) -> Additions {
    let mut added = Additions::default();
    if inputs.has_user_tools() {
        let named = inputs.variables.path("TERMINFO").map(PathBuf::from);
        for folder in named.into_iter().chain([inputs.home.join(".terminfo")]) {
            added.show_if_present(inputs, &folder, "your terminal's description is read-only");
        }
        added.show_if_present(inputs, CERTIFICATES.as_ref(), NETWORK);
        for folder in PACKAGES {
            added.show_if_present(inputs, folder.as_ref(), "the system's packages are read-only");
        }
    }
    let shows_ssh_settings = granted.iter().any(|(at, mount)| {
        Path::new(SSH_SETTINGS).starts_with(at) && mount.kind == Kind::Read(at.clone())
    });
    if inputs.policy.network.is_open() && !inputs.options.is_root && shows_ssh_settings {
        added.extend(copy_ssh_settings(inputs));
    }
    added
}

/// Root's files seem to be nobody's in a user namespace, and ssh then refuses to start.
fn copy_ssh_settings(inputs: &Inputs) -> Additions {
    let mut added = Additions::default();
    let Some(folder) = inputs.optional(SSH_SETTINGS.as_ref()) else { return added };
    if !folder.links.is_empty() || inputs.is_writable(&folder.path) {
        return added;
    }
    for (name, kind) in inputs.host.list(&folder.path).unwrap_or_default() {
        let file = folder.path.join(name);
        if kind != FileKind::Folder {
            copy_setting(inputs, &mut added, &file, file.clone());
        }
    }
    if !added.seeds.is_empty() {
        let cause = Cause::own(Reason::Shown, "ssh's settings are copies");
        added.mount(folder.path, Kind::Private, cause);
    }
    added
}
