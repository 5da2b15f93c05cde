//! bwrap's complaints, each with its cure.

use super::FaultKind::{self, CannotEnforce, Request, Unusable};
use super::{Cure, Fault};

const INSTALLERS: &[(&str, &str)] = &[
    ("debian", "apt-get install"),
    ("ubuntu", "apt-get install"),
    ("fedora", "dnf install"),
    ("rhel", "dnf install"),
    ("arch", "pacman -S"),
    ("suse", "zypper install"),
    ("alpine", "apk add"),
    ("gentoo", "emerge"),
    ("void", "xbps-install"),
];

/// The first entry that has a phrase of the complaint decides.
const CURES: &[(&[&str], FaultKind, Cure)] = &[
    (&["RTM_NEWADDR", "RTM_NEWLINK", "uid map", "gid map"], Unusable, Cure::AppArmorProfile),
    (
        &["mount proc"],
        Unusable,
        Cure::by(
            "/proc is partly masked: start the container with --security-opt systempaths=unconfined",
        ),
    ),
    (
        &["new namespace", "make / slave", "pivot_root"],
        Unusable,
        Cure::by(
            "user namespaces are closed here: start a container with --security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined, or on a host raise the sysctl user.max_user_namespaces",
        ),
    ),
    (
        &["--overlay", "overlay mount"],
        CannotEnforce,
        Cure::by(
            "--stage takes Linux 5.11 or later, no mount inside the workspace, and a state folder on \
         a file system that overlays can write to; where `sbx doctor` says so, it takes bubblewrap \
         0.11 too",
        ),
    ),
    (&["Unknown option"], Unusable, Cure::by("sbx takes bubblewrap 0.6.1 or later")),
    (
        &["execvp", "error while loading shared libraries"],
        Request,
        Cure::by(
            "the sandbox needs /proc and the system's libraries: extend the default profile, or grant \
         /usr, /lib and /lib64",
        ),
    ),
    (
        &[
            "Can't find source",
            "Can't open source",
            "Can't mkdir",
            "Can't create",
            "Can't bind",
            "Can't chdir",
            "Can't make symlink",
            "Can't get type",
            "Can't mount on",
            "number of arguments",
        ],
        Request,
        Cure::by(
            "a mount point must exist unless it lies in a private folder; `sbx profile show --argv` \
         lists the mounts",
        ),
    ),
];

pub fn missing(name: &str) -> Fault {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let is_named =
        |family: &str| release.lines().any(|line| line.starts_with("ID") && line.contains(family));
    let cure = match INSTALLERS.iter().find(|(family, _)| is_named(family)) {
        Some((_, installer)) => format!("install it with `sudo {installer} bubblewrap`"),
        None => "install the package bubblewrap".into(),
    };
    Fault::new(Unusable, format!("{name} was not found"), Cure::Words(cure.into()))
}

pub fn diagnose(complaint: &str) -> Fault {
    let known =
        CURES.iter().find(|(phrases, ..)| phrases.iter().any(|phrase| complaint.contains(phrase)));
    let (_, kind, cure) = known.unwrap_or(&(&[], Unusable, Cure::Doctor));
    if *kind == Unusable && crate::host::is_in_sandbox() {
        let cause = "this runs inside another sbx, which allows no namespaces";
        return Fault::new(
            Unusable,
            cause,
            "what only bwrap can enforce must be given to the outer run",
        );
    }
    let complaint = complaint.strip_prefix("bwrap: ").unwrap_or(complaint);
    let complaint = complaint.replace("/newroot/", "/").replace("/oldroot/", "/");
    Fault::new(*kind, format!("bwrap failed: {complaint}"), cure.clone())
}
