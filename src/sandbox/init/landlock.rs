//! The command's Landlock rules: all of its walls, or under bwrap only what mounts cannot do.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use crate::sandbox::protocol::{Allowed, NetworkWall, Right, Setup, Spec, Walls};

/// The newest interface whose rights this file has weighed.
const NEWEST_KNOWN: i32 = 9;

/// Which rules a ruleset holds. Under `landlock`, a named sandbox has them in two layers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layer {
    All,
    /// Signals and Unix sockets. Processes that share this layer reach each other by them.
    Shared,
    /// The rest. Each command has its own, since it must be able to open its streams again.
    Own,
}

pub fn ruleset(setup: &Setup, inherited: &[RawFd]) -> Result<Option<OwnedFd>> {
    build(setup, Layer::All, inherited, &[])
}

/// For the process from which all the commands of a named sandbox descend.
pub fn enter_shared_domain(setup: &Setup) -> Result<()> {
    let enter = || -> Result<()> {
        let Some(ruleset) = build(setup, Layer::Shared, &[], &[])? else { return Ok(()) };
        rustix::thread::set_no_new_privs(true)?;
        Ok(crate::sys::process::restrict_self(ruleset.as_fd())?)
    };
    enter().context("cannot set Landlock up")
}

pub fn of_joined_command(setup: &Setup, spec: &Spec, streams: &[RawFd]) -> Result<Option<OwnedFd>> {
    match setup.walls {
        Walls::Landlock { .. } => build(setup, Layer::Own, streams, &spec.hidden),
        _ => Ok(None),
    }
}

/// Call it before the first command of a named sandbox. Its rules are made again for each command,
/// and then follow no link, since an earlier command may have made that.
pub fn resolve_links(walls: &mut Walls) {
    let Walls::Landlock { allowed, .. } = walls else { return };
    for allowed in allowed {
        allowed.path = allowed.real_path().into();
    }
}

fn build(
    setup: &Setup,
    layer: Layer,
    inherited: &[RawFd],
    hidden: &[OsString],
) -> Result<Option<OwnedFd>> {
    let kernel = setup.landlock;
    let abi = ABI::from(kernel.abi.min(NEWEST_KNOWN));
    let handled = match &setup.walls {
        Walls::None => return Ok(None),
        Walls::Landlock { .. } if layer == Layer::All => AccessFs::from_all(abi),
        Walls::Landlock { .. } if layer == Layer::Own => {
            AccessFs::from_all(abi) & !AccessFs::ResolveUnix
        }
        _ if kernel.guards_sockets() => AccessFs::ResolveUnix | AccessFs::Refer,
        // A later layer that handles files makes this one forbid moves, unless it allows them.
        _ if kernel.guards_signals() => AccessFs::Refer.into(),
        _ => return Ok(None),
    };
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = strict.handle_access(handled)?;
    if let Walls::Landlock { network, .. } = setup.walls
        && network != NetworkWall::None
        && kernel.guards_tcp()
    {
        // No rule allows any port, so only the monitor can connect or bind.
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    }
    if kernel.guards_signals() && layer != Layer::Own {
        ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
    }
    let follows_links = setup.lasting.is_none() || !matches!(setup.walls, Walls::Landlock { .. });
    let mut rules = Rules { ruleset: ruleset.create()?, handled, abi, follows_links };
    match &setup.walls {
        Walls::Landlock { allowed, .. } if layer == Layer::Shared => {
            rules.allow("/".as_ref(), AccessFs::Refer.into(), OFlags::empty())?;
            for socket in allowed.iter().filter(|allowed| allowed.right == Right::Connect) {
                rules.allow_except(socket.path.as_ref(), Right::Connect, &[])?;
            }
        }
        Walls::Landlock { allowed, .. } => {
            for Allowed { path, right, except } in allowed {
                let except: Vec<&Path> = except.iter().chain(hidden).map(Path::new).collect();
                rules.allow_except(path.as_ref(), *right, &except)?;
            }
            inherited.iter().try_for_each(|fd| rules.allow_reopening(*fd))?;
        }
        Walls::Namespaces { sockets, .. } => {
            // Any ruleset that handles files forbids moves between folders unless it says otherwise.
            rules.allow("/".as_ref(), AccessFs::Refer.into(), OFlags::empty())?;
            sockets
                .iter()
                .try_for_each(|path| rules.allow_except(path.as_ref(), Right::Connect, &[]))?;
        }
        Walls::None => {}
    }
    Option::from(rules.ruleset).context("the kernel made no ruleset").map(Some)
}

struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
    abi: ABI,
    /// In the folders on the way to a granted path.
    follows_links: bool,
}

impl Rules {
    /// Landlock only adds. To leave a path out, each of its neighbours is allowed by name.
    fn allow_except(&mut self, path: &Path, right: Right, except: &[&Path]) -> Result<()> {
        let except: Vec<&Path> =
            except.iter().copied().filter(|hole| hole.starts_with(path)).collect();
        if except.is_empty() {
            let access = match right {
                Right::List => AccessFs::ReadDir.into(),
                Right::Read => AccessFs::from_read(self.abi),
                Right::Write => {
                    self.handled
                        & !(AccessFs::ResolveUnix | AccessFs::MakeChar | AccessFs::MakeBlock)
                }
                Right::Connect => AccessFs::ResolveUnix.into(),
            };
            return self.allow(path, access, OFlags::NOFOLLOW);
        }
        if !except.contains(&path) {
            let entries = path.read_dir().into_iter().flatten().flatten();
            for entry in
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            {
                self.allow_except(&entry.path(), right, &except)?;
            }
        }
        Ok(())
    }

    /// For `> /dev/stderr` and the like. The link's mode shows how the descriptor was opened.
    fn allow_reopening(&mut self, fd: RawFd) -> Result<()> {
        let link = format!("/proc/self/fd/{fd}");
        if std::fs::metadata(&link)?.is_dir() {
            return Ok(());
        }
        let mode = std::fs::symlink_metadata(&link)?.permissions().mode();
        let mut access = BitFlags::from(AccessFs::IoctlDev);
        access.set(AccessFs::ReadFile, mode & 0o400 != 0);
        access.set(AccessFs::WriteFile | AccessFs::Truncate, mode & 0o200 != 0);
        // A pipe needs no rule, and the kernel takes none for it.
        let _ = self.allow(link.as_ref(), access, OFlags::empty());
        Ok(())
    }

    /// A path that cannot be opened stays out of reach.
    fn allow(&mut self, path: &Path, mut access: BitFlags<AccessFs>, flags: OFlags) -> Result<()> {
        access &= self.handled;
        let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
        let opened = if self.follows_links || !flags.contains(OFlags::NOFOLLOW) {
            rustix::fs::open(path, flags, Mode::empty())
        } else {
            rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        };
        let Ok(fd) = opened else { return Ok(()) };
        if FileType::from_raw_mode(rustix::fs::fstat(&fd)?.st_mode) != FileType::Directory {
            access &= AccessFs::from_file(self.abi);
        }
        if !access.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(fd, access))?;
        }
        Ok(())
    }
}
