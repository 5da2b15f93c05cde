//! Where a path lands: in the workspace, in a temporary folder, or somewhere that matters more.

use std::path::{Component, Path};

use super::files::FileSystem;
use super::text::{base_name, glob_matches, has_glob, listed};
use super::value::{is_known, is_mark};
use crate::host::Place;
use crate::secrets::{HOME_CREDENTIALS, SYSTEM_CREDENTIALS, is_credential};

/// A machine is wrecked without any one of these.
const VITAL: &str = "/bin /boot /dev /etc /home /lib /lib32 /lib64 /media /mnt /nix /nix/store \
    /opt /proc /root /run /sbin /snap /srv /sys /usr /usr/bin /usr/lib /usr/lib64 /usr/libexec \
    /usr/local /usr/sbin /usr/share /var /var/lib /Applications /Library /System /Users /Volumes \
    /private /private/etc /private/var";
const SYSTEM: &str = "/bin /boot /etc /lib /lib32 /lib64 /proc/sys /sbin /sys /usr/bin /usr/lib \
    /usr/lib64 /usr/libexec /usr/sbin /var/lib /var/log /var/spool /System /private/etc";
const TEMPORARY: &str = "/tmp /var/tmp /dev/shm /private/tmp /var/folders /private/var/folders";
const DISKS: &str = "sd* hd* vd* xvd* nvme* mmcblk* md* dm-* loop* nbd* rbd* mtd* dasd* disk* \
    rdisk* ada* da[0-9]* mapper/* zvol/* block/* vg*/* root mem kmem port";
const START_UP_IN_HOME: &str = ".bashrc .bash_profile .bash_login .bash_logout .bash_aliases \
    .profile .zshrc .zshenv .zprofile .zlogin .kshrc .cshrc .tcshrc .xinitrc .xprofile \
    .pam_environment .config/fish .config/autostart .config/systemd .config/environment.d \
    .ssh/rc .ssh/authorized_keys .ssh/authorized_keys2 Library/LaunchAgents";
const START_UP_IN_SYSTEM: &str = "/etc/cron* /var/spool/cron* /etc/profile* /etc/bash* /etc/zsh* \
    /etc/environment /etc/rc* /etc/init.d/* /etc/systemd/* /etc/ld.so.preload /Library/Launch*";
const GUARD_SETTINGS: &str = ".config/sbx .local/state/sbx .claude/settings.json .codex/hooks.json \
    .codex/config.toml .gemini/settings.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// It starts with something that was computed.
    Unknown,
    /// Inside the workspace or a temporary folder.
    Scratch,
    /// The workspace itself, all that is in it, or a folder above it.
    Workspace,
    /// The workspace's `.git`, or its history.
    Repository,
    Outside,
    /// `/`, a system folder, a home folder, or all that is in one.
    Vital,
}

/// The folders that paths are judged against, with `/` between their parts on every system.
pub struct Map {
    pub home: String,
    pub workspace: Option<String>,
}

impl Map {
    pub fn new(place: &Place) -> Self {
        let home = place.dirs.home.as_deref().map_or("/root".into(), slashed);
        Self { home, workspace: place.workspace.as_deref().map(slashed) }
    }

    /// `path` comes from `resolve`.
    pub fn zone(&self, path: &str) -> Zone {
        if !path.starts_with('/') {
            return Zone::Unknown;
        }
        let folder = without_stars(path);
        let is_all_of = |other: &str| covers(folder, other);
        let is_vital = || {
            let user = below(folder, "/home").or(below(folder, "/Users"));
            user.is_some_and(|name| is_known(name) && !name.contains('/'))
                || is_all_of(&self.home)
                || if has_glob(folder) {
                    VITAL.split(' ').any(is_all_of)
                } else {
                    listed(VITAL, folder)
                }
        };
        let in_workspace = self.workspace.as_deref().and_then(|root| below(folder, root));
        if self.workspace.as_deref() == Some(folder) {
            Zone::Workspace
        } else if let Some(inside) = in_workspace {
            workspace_zone(inside)
        } else if folder != path && listed(TEMPORARY, folder) {
            let holds_work =
                is_all_of(&self.home) || self.workspace.as_deref().is_some_and(is_all_of);
            if holds_work { Zone::Workspace } else { Zone::Scratch }
        } else if is_vital() {
            Zone::Vital
        } else if self.workspace.as_deref().is_some_and(is_all_of) {
            Zone::Workspace
        } else if below(folder, &self.home).is_none() && is_within(folder, TEMPORARY, false) {
            // A linked work tree's history may lie there. Stripping a clone of its whole `.git` is routine.
            folder.find("/.git/").map_or(Zone::Scratch, |at| workspace_zone(&folder[at + 1..]))
        } else {
            Zone::Outside
        }
    }

    /// Where `path` leads, if a symlink is on the way. Its last part counts if `follows_last`.
    pub fn through_links(
        &self,
        files: &dyn FileSystem,
        path: &str,
        follows_last: bool,
    ) -> Option<String> {
        // The workspace's own path is resolved already.
        let root = self.workspace.as_ref().filter(|_| self.in_workspace(path));
        let (mut end, mut is_linked) = (root.map_or(0, String::len), false);
        for part in parts(&path[end..]) {
            let next = end + 1 + part.len();
            let counts = (follows_last || next < path.len()) && is_known(part) && !has_glob(part);
            let Some(Ok(is_link)) = counts.then(|| files.is_link(path[..next].as_ref())) else {
                break;
            };
            (end, is_linked) = (next, is_linked || is_link);
        }
        let real = is_linked.then(|| files.real_path(path[..end].as_ref()))?.ok()?;
        Some(resolve(&slashed(&real), path[end..].trim_start_matches('/')))
    }

    pub fn in_workspace(&self, path: &str) -> bool {
        self.workspace.as_deref().is_some_and(|root| path == root || below(path, root).is_some())
    }

    pub fn is_system(&self, path: &str) -> bool {
        is_within(path, SYSTEM, true)
            && !self.in_workspace(path)
            && below(path, &self.home).is_none()
    }

    /// Whether it is run at log-in, at boot or on a schedule, or lets someone log in.
    pub fn is_start_up(&self, path: &str) -> bool {
        let in_home = self.in_a_home(path);
        in_home.is_some_and(|path| is_within(path, START_UP_IN_HOME, true))
            || START_UP_IN_SYSTEM.split(' ').any(|pattern| glob_matches(pattern, path))
            || path.ends_with("/.ssh/authorized_keys")
    }

    /// Whether it says what sbx or a coding agent lets through.
    pub fn is_guard_setting(&self, path: &str) -> bool {
        self.in_a_home(path).is_some_and(|path| is_within(path, GUARD_SETTINGS, true))
    }

    /// Whether it is a whole folder with credentials somewhere below it.
    pub fn holds_credentials(&self, path: &str) -> bool {
        path == self.home || listed("/ /etc /home /root /Users", path)
    }

    pub fn is_credential(&self, path: &str) -> bool {
        let name = base_name(path);
        let is_public = name.ends_with(".pub")
            || name.starts_with("known_hosts")
            || name.starts_with("authorized_keys")
            || path.ends_with("/.ssh/config")
            || path.ends_with("/.aws/config");
        if is_public || self.in_workspace(path) {
            return false;
        }
        let may_name = |path: &str, stores: &[&str]| {
            let named =
                |store: &&str| covers(path, store) && parts(store).count() == parts(path).count();
            has_glob(path) && !path.ends_with("/*") && stores.iter().any(named)
        };
        match self.in_a_home(path) {
            Some(inside) => {
                is_credential(Path::new(inside), Some(Path::new("")))
                    || inside.starts_with('.') && may_name(inside, HOME_CREDENTIALS)
                    || is_private_key(name)
                    || is_key_file(name)
                    || inside.starts_with("Library/Keychains")
            }
            None => {
                is_credential(Path::new(path), None)
                    || !name.starts_with('*') && may_name(path, SYSTEM_CREDENTIALS)
                    || is_private_key(name) && self.zone(path) == Zone::Outside
                    || path.starts_with("/proc/") && listed("environ mem kcore", name)
                    || listed("/dev/mem /dev/kmem", path)
                    || path.contains("/run/secrets/kubernetes.io/") && name == "token"
            }
        }
    }

    /// The rest of a path that lies in this user's home folder or in another's.
    fn in_a_home<'p>(&self, path: &'p str) -> Option<&'p str> {
        let of_another =
            || Some(below(path, "/home").or(below(path, "/Users"))?.split_once('/')?.1);
        below(path, &self.home).or(below(path, "/root")).or_else(of_another)
    }
}

fn workspace_zone(inside: &str) -> Zone {
    let (first, rest) = inside.split_once('/').unwrap_or((inside, ""));
    // Locks, hooks and the leftovers of a merge are removed in everyday work.
    let is_history = ["", "objects", "refs", "refs/heads", "logs", "HEAD", "index", "packed-refs"]
        .contains(&rest)
        || rest.starts_with("objects/") && !rest.ends_with(".lock");
    let is_git = first.starts_with('.') && glob_matches(first, ".git");
    if is_git && is_history { Zone::Repository } else { Zone::Scratch }
}

pub fn is_private_key(name: &str) -> bool {
    matches!(name, "id_rsa" | "id_dsa" | "id_ecdsa" | "id_ed25519")
}

/// Certificates share these endings, and are public.
fn is_key_file(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, ending)| {
        listed("pem key p12 pfx ppk kdbx", ending)
            && !["ca", "cert", "chain", "pub"].iter().any(|word| stem.to_lowercase().contains(word))
    })
}

pub fn is_disk(path: &str) -> bool {
    let is_listed = |name| DISKS.split(' ').any(|pattern| glob_matches(pattern, name));
    below(path, "/dev").is_some_and(is_listed) || path == "/proc/sysrq-trigger"
}

/// Whether writing to it changes no file.
pub fn is_stream(path: &str) -> bool {
    matches!(path, "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/stdin" | "/dev/tty")
        || path.starts_with("/dev/fd/")
        || path.starts_with("/proc/self/fd/")
}

pub fn is_program_folder(folder: &str) -> bool {
    matches!(
        folder,
        "/bin" | "/sbin" | "/usr/bin" | "/usr/sbin" | "/usr/local/bin" | "/usr/local/sbin"
    )
}

/// `path` from `cwd`, without `.` and `..`. It is absolute unless it starts with an unknown.
pub fn resolve(cwd: &str, path: &str) -> String {
    let is_rooted = path.starts_with(|c| c == '/' || is_mark(c));
    let (start, rest) = if is_rooted { (path, "") } else { (cwd, path) };
    let floor = usize::from(!start.starts_with('/'));
    let mut kept: Vec<&str> = Vec::new();
    for part in parts(start).chain(parts(rest)) {
        match part {
            "." => {}
            ".." => kept.truncate(kept.len().saturating_sub(1).max(floor)),
            _ => kept.push(part),
        }
    }
    if floor == 0 { format!("/{}", kept.join("/")) } else { kept.join("/") }
}

pub fn slashed(path: &Path) -> String {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let names: Vec<_> = names.map(|name| name.as_os_str().to_string_lossy()).collect();
    format!("/{}", names.join("/"))
}

/// `x/*` stands for all of `x`.
pub fn without_stars(mut path: &str) -> &str {
    while let Some((folder, "*" | "**")) = path.rsplit_once('/') {
        path = folder;
    }
    if path.is_empty() { "/" } else { path }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

/// Whether the glob `pattern` names `path` or a folder above it.
fn covers(pattern: &str, path: &str) -> bool {
    let mut names = parts(path);
    parts(pattern).all(|part| names.next().is_some_and(|name| glob_matches(part, name)))
}

fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// No listed folder is more than three deep.
fn is_within(path: &str, folders: &str, or_equal: bool) -> bool {
    let mut above = path.match_indices('/').take(4).map(|(end, _)| &path[..end]);
    or_equal && listed(folders, path) || above.any(|folder| listed(folders, folder))
}
