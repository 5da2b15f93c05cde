//! The lints of `[filesystem]`.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::{CHOOSE, warn};
use crate::policy::glob::{PathGlob, is_path_glob};
use crate::policy::{Filesystem, Grant, PathSpec, Sourced};
use crate::profile::document::Problem;
use crate::profile::keys::Setting;
use crate::secrets::{HOME_CREDENTIALS, is_credential};

/// Stand-ins for the folders that differ between machines.
const HOME: &str = "/home/USER";
const WORKSPACE: &str = "/WORK/TREE/OF/PROJECT";
const RUNTIME: &str = "/run/user/UID";

/// What lies in these runs later, outside the sandbox.
const HOME_PROGRAMS: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".config/systemd",
    ".config/autostart",
    ".config/sbx",
    ".local/bin",
    ".cargo/bin",
    ".ssh",
    "bin",
];
const SYSTEM_FOLDERS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/boot",
    "/proc",
    "/sys",
    "/nix",
    "/var/spool/cron",
];
/// Only as a whole: `/opt/app` and `/var/cache/app` are ordinary.
const SYSTEM_PARENTS: &[&str] = &["/opt", "/dev", "/run", "/var/lib", "/var/log"];
/// Read-only access is enough to connect to a socket.
const SOCKETS: &[&str] = &[
    "/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/run/libvirt/libvirt-sock",
    "/run/dbus/system_bus_socket",
    "/run/systemd/private",
    "/run/user/UID/bus",
    "/run/user/UID/gnupg/S.gpg-agent",
    "/run/user/UID/podman/podman.sock",
    "/tmp/.X11-unix/X0",
];
const SOCKET_NAMES: &[&str] = &[
    "docker.sock",
    "podman.sock",
    "containerd.sock",
    "crio.sock",
    "SSH_AUTH_SOCK",
    "ssh-agent",
    "gpg-agent",
    "agent.sock",
];
const FILE_ENDINGS: &[&str] = &[
    ".json",
    ".toml",
    ".yaml",
    ".yml",
    ".ini",
    ".conf",
    ".cfg",
    ".xml",
    ".txt",
    ".md",
    ".csv",
    ".lock",
    ".env",
    ".bashrc",
    ".zshrc",
    ".npmrc",
    ".vimrc",
    ".profile",
    ".gitconfig",
    "_history",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Read,
    Write,
    Tmpfs,
}

pub struct Paths {
    /// The rules at each place inside the sandbox, and whether each shows the host's own path.
    rules: HashMap<PathBuf, HashSet<(Kind, bool)>>,
    grants: Vec<Grant>,
    hidden_paths: HashSet<PathBuf>,
    hidden_globs: PathGlob,
}

impl Paths {
    pub fn new(filesystem: &Filesystem) -> Self {
        let Filesystem { read, write, tmpfs, hide, .. } = filesystem;
        let mut rules: HashMap<_, HashSet<_>> = HashMap::new();
        for (kind, list) in [(Kind::Read, read), (Kind::Write, write)] {
            for Sourced { value: grant, .. } in list {
                rules.entry(shown_at(grant)).or_default().insert((kind, grant.target.is_none()));
            }
        }
        for path in tmpfs {
            rules.entry(normal(&path.value)).or_default().insert((Kind::Tmpfs, false));
        }
        let hidden_paths: HashSet<_> = hide.iter().map(|path| normal(&path.value)).collect();
        let texts = hidden_paths.iter().filter_map(|path| path.to_str());
        let hidden_globs = PathGlob::any(texts.filter(|text| is_path_glob(text)));
        let grants = read.iter().chain(write).map(|grant| grant.value.clone()).collect();
        Self { rules, grants, hidden_paths, hidden_globs }
    }

    pub fn lint(&self, setting: &Setting) -> Vec<Option<Problem>> {
        let (kind, grant) = match setting {
            Setting::Read(grant) => (Kind::Read, grant),
            Setting::Write(grant) => (Kind::Write, grant),
            Setting::Socket(grant) => return vec![socket(grant)],
            _ => return Vec::new(),
        };
        let name = &grant.source;
        if self.is_hidden(&shown_at(grant)) {
            let message = format!("{name} is hidden, and `hide` always wins");
            return vec![warn("shadowed-rule", message, CHOOSE)];
        }
        let credentials = self.credentials_in(grant).and_then(|store| {
            let help = "grant something narrower, or add it to `hide`";
            warn("exposed-credentials", format!("a command can read {store}"), help)
        });
        let mut lints = vec![credentials, socket(grant), self.overlap(kind, grant)];
        if kind == Kind::Write {
            lints.extend([writable_folder(grant), writable_file(grant)]);
        }
        lints
    }

    pub fn any_credentials(&self) -> Option<String> {
        self.grants.iter().find_map(|grant| self.credentials_in(grant))
    }

    /// A store of credentials that `grant` shows. A grant of `/` leaves the home folder empty.
    pub fn credentials_in(&self, grant: &Grant) -> Option<String> {
        let source = normal(&grant.source);
        if is_credential(&source, Some(HOME.as_ref())) {
            return (!self.is_hidden(&source)).then(|| grant.source.to_string());
        }
        let is_shown = |store: &&&str| {
            let store = Path::new(HOME).join(store);
            store.starts_with(&source) && !self.is_hidden(&store)
        };
        let may_hold =
            source.starts_with("/home") || source == Path::new("/") && grant.target.is_some();
        may_hold.then(|| HOME_CREDENTIALS.iter().find(is_shown))?.map(|store| format!("~/{store}"))
    }

    fn is_hidden(&self, path: &Path) -> bool {
        (path.ancestors()).any(|at| self.hidden_paths.contains(at) || self.hidden_globs.matches(at))
    }

    fn overlap(&self, kind: Kind, grant: &Grant) -> Option<Problem> {
        let (at, name) = (shown_at(grant), &grant.source);
        if self.rules.get(&at)?.iter().any(|(other, _)| *other != kind) {
            let message = format!("{name} is in more than one of `read`, `write` and `tmpfs`");
            return warn("contradictory-rules", message, CHOOSE);
        }
        // The sandbox lays its own folders over these, so a rule beneath one does add something.
        let is_overlaid = |above: &Path| {
            [HOME, "/tmp", "/run"].iter().any(|own| at.starts_with(own) && !above.starts_with(own))
                || above.parent().is_none()
        };
        let (above, rules) = at.ancestors().skip(1).find_map(|up| self.rules.get_key_value(up))?;
        let is_same = rules.iter().all(|rule| *rule == (kind, true)) && grant.target.is_none();
        if !is_same || is_overlaid(above) {
            return None;
        }
        let message = format!("{name} lies in a folder that is already granted in the same way");
        warn("shadowed-rule", message, "remove it, unless it is a link that leads elsewhere")
    }
}

fn writable_folder(grant: &Grant) -> Option<Problem> {
    let (path, name) = (normal(&grant.source), &grant.source);
    let overlaps = |other: &Path| other.starts_with(&path) || path.starts_with(other);
    let help = "grant only the folder that the command needs to change";
    if SYSTEM_FOLDERS.iter().any(|folder| overlaps(folder.as_ref()))
        || SYSTEM_PARENTS.iter().any(|folder| Path::new(folder).starts_with(&path))
    {
        return warn("writable-system", format!("a command can change the host's {name}"), help);
    }
    let program = HOME_PROGRAMS.iter().find(|one| overlaps(&Path::new(HOME).join(one)))?;
    let message = format!("a command can change ~/{program}, and so run code outside the sandbox");
    warn("writable-home", message, help)
}

fn writable_file(grant: &Grant) -> Option<Problem> {
    let name = grant.source.to_string();
    FILE_ENDINGS.iter().find(|ending| name.ends_with(*ending))?;
    let message = format!("{name} looks like one file, and saving it by rename will fail");
    warn("writable-file", message, "grant the folder that holds it")
}

fn socket(grant: &Grant) -> Option<Problem> {
    let (path, name) = (normal(&grant.source), grant.source.to_string());
    // Under a grant of `/`, /run and /tmp stay private.
    let holds = |socket: &&str| path.parent().is_some() && Path::new(socket).starts_with(&path);
    if !SOCKETS.iter().any(holds) && !SOCKET_NAMES.iter().any(|known| name.contains(known)) {
        return None;
    }
    warn(
        "powerful-socket",
        format!("{name} leads to a container engine, an agent or a system service"),
        "whoever can connect to it can act outside the sandbox, even if it is read-only",
    )
}

fn shown_at(grant: &Grant) -> PathBuf {
    normal(grant.target.as_ref().unwrap_or(&grant.source))
}

/// One spelling for each place, by the text alone.
fn normal(path: &PathSpec) -> PathBuf {
    let variable = |name: &str| {
        Some(match name {
            "HOME" => HOME.into(),
            "USER" => "USER".into(),
            "XDG_CONFIG_HOME" => format!("{HOME}/.config").into(),
            "XDG_DATA_HOME" => format!("{HOME}/.local/share").into(),
            "XDG_RUNTIME_DIR" => RUNTIME.into(),
            _ => format!("/VARIABLE/{name}").into(),
        })
    };
    let expanded = path.expand(Some(HOME.as_ref()), &variable).unwrap_or_default();
    let mut clean = PathBuf::new();
    for part in Path::new(WORKSPACE).join(expanded).components() {
        if part == Component::ParentDir { _ = clean.pop() } else { clean.push(part) }
    }
    for (prefix, skipped, stand_in) in
        [("/var/run", 0, "/run"), ("/root", 0, HOME), ("/home", 1, HOME), ("/run/user", 1, RUNTIME)]
    {
        if let Some(rest) =
            clean.strip_prefix(prefix).ok().filter(|rest| rest.iter().count() >= skipped)
        {
            clean = Path::new(stand_in).iter().chain(rest.iter().skip(skipped)).collect();
        }
    }
    clean
}
