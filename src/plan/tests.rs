//! The planner, on a host in memory.

use std::path::{Path, PathBuf};

use super::*;
use crate::host::Dirs;
use crate::host::look::FileKind;
use crate::host::memory::Memory;
use crate::policy::{Grant, Origin, PathSpec, Sourced};
use crate::scan::Needs;

const WORK: &str = "/home/u/work";

fn asked<T>(value: T) -> Sourced<T> {
    Sourced::new(value, Origin::File { path: "profile".into(), line: 1 })
}

fn policy() -> Policy {
    let mut policy = Policy::default();
    let template = |text: &str| PathSpec::Template(text.into());
    let grant = |text| asked(Grant { source: template(text), target: None, optional: true });
    let files = &mut policy.filesystem;
    (files.workspace, files.toolchains) = (asked(Access::Write), asked(true));
    files.read = ["/usr", "/etc", "vendor/locked"].map(grant).into();
    files.write = vec![grant("~/.config"), grant("/srv/data")];
    files.hide = ["**/.env", "keys", "/srv/data/*.pem"].map(|text| asked(template(text))).into();
    policy
}

fn host() -> Memory {
    let mut host = Memory::default();
    for path in [
        "/usr/bin/git",
        "/etc/shadow",
        "/etc/ssl/private/key",
        "/home/u/.ssh/id_ed25519",
        "/home/u/.cargo/credentials.toml",
        "/home/u/.config/sbx/config.toml",
        "/home/u/.local/state/sbx/audit.jsonl",
        "/srv/data/a.pem",
        "/srv/data/table",
    ] {
        host.file(path, "x");
    }
    for name in [
        "sbx.toml",
        ".env",
        "app/deep/.env",
        "app/main.c",
        "vault/key",
        "vendor/locked/lib.c",
        "scripts/check",
        ".githooks/pre-commit",
        "ci/hooks/pre-push",
        "branch-hooks/pre-push",
        "lib/.git/HEAD",
        "lib/.git/config",
        "lib/.git/hooks/update",
        "mod/.git",
        "bin/tool",
        ".git/HEAD",
        ".git/modules/mod/hooks/update",
        ".git/worktrees/other/commondir",
        ".hg/hgrc",
    ] {
        host.file(&format!("{WORK}/{name}"), "x");
    }
    host.file("/home/u/.gitconfig", "[core]\nhooksPath = .githooks\n")
        .file("/home/u/work/.git/config", "[includeIf \"onbranch:x\"]\npath = ../team.config\n")
        .file(
            "/home/u/work/team.config",
            "[core]\nhooksPath = /home/u/work/ci/hooks\nhooksPath = branch-hooks\n",
        )
        .file("/home/u/work/.gitmodules", "[submodule \"lib\"]\npath = lib\n")
        .file("/home/u/work/.git/modules/mod/config", "[core]\nworktree = ../../../mod\n")
        .file("/home/u/work/.git/worktrees/other/gitdir", "/home/u/other/.git\n")
        .file("/home/u/other/.git", "gitdir: /home/u/work/.git/worktrees/other\n")
        .file("/proc/net/unix", "0: 2 0 0 1 1 7 /srv/data/daemon.sock\n")
        .add("/srv/data/daemon.sock", FileKind::Socket, "")
        .add("/home/u/work/keys", FileKind::Link, "vault")
        .add("/home/u/work/.git/hooks/pre-commit", FileKind::Link, "../../scripts/check");
    host
}

fn plan(policy: &Policy, host: &Memory) -> Result<Plan> {
    let own = |folder: &str| Some(Path::new("/home/u").join(folder));
    let dirs = Dirs {
        home: Some("/home/u".into()),
        settings: own(".config/sbx"),
        state: own(".local/state/sbx"),
        cache: own(".cache/sbx"),
    };
    let place = Place {
        cwd: WORK.into(),
        workspace: Some(WORK.into()),
        dirs,
        onto: None,
        caller: crate::host::Caller {
            profile_files: vec!["/home/u/work/sbx.toml".into()],
            ..Default::default()
        },
    };
    let mut options = Options::default();
    options.variables.set("PATH", "/home/u/work/bin:/usr/bin");
    Plan::new(policy, &place, options, host)
}

fn access(plan: &Plan, path: impl AsRef<Path>) -> Access {
    plan.reach_on(&host(), path.as_ref()).access
}

#[test]
fn all_that_makes_version_control_run_a_program_is_kept_with_or_without_toolchains() {
    for toolchains in [true, false] {
        let mut policy = policy();
        policy.filesystem.toolchains.value = toolchains;
        let plan = plan(&policy, &host()).unwrap();
        for path in [
            ".git/config",
            ".git/commondir",
            ".git/config.worktree",
            ".git/hooks/new",
            ".githooks/pre-commit",
            "team.config",
            "ci/hooks/pre-push",
            "branch-hooks/pre-push",
            "lib/.git/config",
            "lib/.git/hooks/update",
            "mod/.git",
            ".git/modules/mod/config",
            ".git/worktrees/other/commondir",
            ".hg/hgrc",
            "bin/bwrap",
            "sbx.toml",
        ] {
            assert_eq!(access(&plan, path), Access::Read, "{path}");
        }
        for path in ["app/main.c", ".git/HEAD", "lib/.git/HEAD", "scripts/check", "bin/tool"] {
            assert_eq!(access(&plan, path), Access::Write, "{path}");
        }
        let told = plan.guards.iter().filter(|guard| guard.only_tells);
        assert!(told.map(|guard| &guard.path).eq([Path::new("/home/u/work/scripts/check")]));
    }
}

#[test]
fn a_config_past_the_limit_refuses_the_run() {
    let mut host = host();
    host.file("/home/u/work/team.config", &"#".repeat(crate::git::config::MAX_BYTES as usize));
    assert!(format!("{:#}", plan(&policy(), &host).unwrap_err()).contains("team.config"));
}

#[test]
fn a_socket_table_that_cannot_be_read_is_said() {
    let whole = plan(&policy(), &host()).unwrap();
    assert_eq!((access(&whole, "/srv/data/daemon.sock"), whole.notices.len()), (Access::None, 0));
    let mut host = host();
    host.unreadable.push("/proc/net/unix".into());
    let notices = plan(&policy(), &host).unwrap().notices;
    assert!(matches!(notices[..], [crate::notice::Notice::SocketsUnknown { .. }]));
}

#[test]
fn the_repository_of_a_linked_work_tree_is_not_contained() {
    let mut host = Memory::default();
    host.file("/home/u/work/.git", "gitdir: /home/u/main/.git/worktrees/work\n")
        .file("/home/u/main/.git/config", "")
        .file("/home/u/main/.git/worktrees/work/commondir", "../..\n")
        .file("/home/u/main/.git/worktrees/work/gitdir", "/home/u/work/.git\n");
    let plan = plan(&policy(), &host).unwrap();
    assert!(!plan.contains(&Needs::Write("/home/u/main/.git/objects".into()), &host));
    assert!(plan.contains(&Needs::Write("/home/u/main/src".into()), &host));
}

/// Every single failure of each kind, then seeded sets of them.
#[test]
fn a_failed_look_never_gives_a_wider_plan() {
    let (policy, whole) = (policy(), host());
    let base = plan(&policy, &whole).unwrap();
    let paths: Vec<PathBuf> =
        whole.paths().filter(|path| !path.starts_with("/proc")).cloned().collect();
    let guarded = base.guards.iter().map(|guard| guard.path.clone());
    let probes: Vec<_> =
        paths.iter().flat_map(|path| [path.clone(), path.join("new")]).chain(guarded).collect();
    let allowed: Vec<_> = probes.iter().map(|path| base.reach_on(&whole, path).access).collect();

    let count = paths.len() * 3;
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    let sets = (0..200).map(|_| vec![random(), random(), random()]);
    let mut planned = 0;
    for failures in (0..count).map(|one| vec![one]).chain(sets) {
        let mut host = whole.clone();
        for failure in &failures {
            let list = [&mut host.locked, &mut host.broken, &mut host.unreadable];
            list.into_iter().nth(failure % 3).unwrap().push(paths[failure / 3].clone());
        }
        let Ok(plan) = plan(&policy, &host) else { continue };
        planned += 1;
        let failed = (&host.locked, &host.broken, &host.unreadable);
        for (path, allowed) in probes.iter().zip(&allowed) {
            // What cannot be opened, and is no command's to unlock, needs no mask.
            let is_closed =
                host.locked.iter().any(|at| path.starts_with(at) && !base.view.can_write(at));
            let access = plan.reach_on(&whole, path).access;
            assert!(access <= *allowed || is_closed, "{} after {failed:?}", path.display());
        }
    }
    assert!(planned > count / 2, "only {planned} plans were made");
}

fn with_user_tools() -> Policy {
    let mut policy = policy();
    (policy.filesystem.user_tools, policy.filesystem.write) = (asked(true), Vec::new());
    policy.network.mode = asked(crate::policy::NetworkMode::Host);
    policy
}

fn seed<'p>(plan: &'p Plan, path: &str) -> Option<&'p [u8]> {
    plan.seeds.iter().find(|(at, _)| at == Path::new(path)).map(|(_, bytes)| &bytes[..])
}

#[test]
fn linked_certificates_are_shown_and_sshs_settings_are_the_users_own() {
    let mut host = host();
    host.file("/var/lib/ca-certificates/pem/a.pem", "x")
        .add("/etc/ssl/certs", FileKind::Link, "/var/lib/ca-certificates/pem")
        .file("/etc/ssh/ssh_config.d/a.conf", "Port 2\n");
    let plan = plan(&with_user_tools(), &host).unwrap();
    assert_eq!(plan.reach_on(&host, "/etc/ssl/certs/a.pem".as_ref()).access, Access::Read);
    assert_eq!(seed(&plan, "/etc/ssh/ssh_config.d/a.conf"), Some(&b"Port 2\n"[..]));
}

#[test]
fn jj_gets_the_settings_of_this_repository_only() {
    for (repository, is_copied) in [("/home/u/work/.jj/repo", true), ("/home/u/b/.jj/repo", false)]
    {
        let mut host = host();
        host.file("/home/u/work/.jj/repo/config-id", "0a")
            .file("/home/u/.config/jj/repos/0a/metadata.binpb", repository)
            .file("/home/u/.config/jj/repos/0a/config.toml", "a = 1");
        let plan = plan(&with_user_tools(), &host).unwrap();
        assert_eq!(seed(&plan, "/home/u/.config/jj/repos/0a/config.toml").is_some(), is_copied);
    }
}
