//! Facts about the machine that a request is made on.

#[cfg(target_os = "linux")]
pub mod beneath;
mod dirs;
#[cfg(unix)]
pub mod look;
#[cfg(all(any(fuzzing, test), unix))]
pub mod memory;
#[cfg(unix)]
pub mod owner;
pub mod programs;
#[cfg(unix)]
mod remove;
#[cfg(unix)]
pub mod resolve;
mod staged;
#[cfg(unix)]
pub mod store;
mod text;
pub mod user;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use dirs::{Dirs, create_private};
#[cfg(unix)]
pub use remove::remove_tree;
pub use staged::{Files, Onto};
pub use text::{decode_lossy, decode_text, parse_json, read_bytes, read_text, without_mark};
pub use user::{host_name, user_name};

/// Where distributions keep the certificate authorities that they trust.
pub const SYSTEM_ROOTS: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Where a request is made. The folders are absolute, with symlinks resolved.
#[derive(Clone, Debug)]
pub struct Place {
    pub cwd: PathBuf,
    /// The enclosing git work tree, else `cwd`. Never `/`, the home folder or its parents.
    pub workspace: Option<PathBuf>,
    pub dirs: Dirs,
    /// The stage through which the workspace is seen.
    pub onto: Option<Onto>,
    pub caller: Caller,
}

/// What the caller has on this machine besides a policy. Unlike the policy, it never goes to a
/// target. Paths are `OsString`s, since a `PathBuf` that is not UTF-8 cannot be serialised.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// The profile files that the sandbox keeps read-only, as absolute paths.
    pub profile_files: Vec<OsString>,
    /// The workspace's own profile and the files that it extends, if the policy came from them.
    #[serde(default)]
    pub discovered_files: Vec<OsString>,
    /// Under `hook --wrap` and `mcp`: the project's folders of settings for the agent, to keep.
    pub agent_folders: Vec<OsString>,
    /// How the policy was asked for. By it, a run inside this one knows that it asks for the same.
    pub signature: String,
    /// A digest of what the user has trusted in this workspace, for a run inside this one.
    #[serde(default)]
    pub trusted: Option<String>,
    /// Inside a sandbox, which hides the trust records: that digest of the run around this one.
    #[serde(default)]
    pub trusted_outside: Option<String>,
    /// What the user's grants are kept under. `None` for a run that takes none.
    #[serde(default)]
    pub grantee: Option<Grantee>,
    /// The named sandbox to run in.
    pub join: Option<String>,
    /// The command is `sbx shell`'s, and gets its start-up files and history.
    pub is_shell: bool,
    /// A shim has started the command, so the user can add no option.
    #[serde(default)]
    pub is_shim: bool,
    /// The command is a step of a CI job, whose next step may run outside the sandbox.
    #[serde(default)]
    pub is_step: bool,
    /// The workspace is the copy that `--sync` keeps on a target. What comes back from there is
    /// judged as a stage, and nobody runs git or reads a profile in it.
    #[serde(default)]
    pub is_copy: bool,
}

/// One profile in one repository, to which `sbx allow` grants things.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grantee {
    /// The git folder that the work trees share, or else where a `.git` would be.
    pub repository: OsString,
    /// Where the profile comes from: the name of a built-in one, or a file.
    pub profile: String,
    /// What `-p` takes to name it again, unless the run named none.
    pub option: Option<String>,
}

impl Grantee {
    /// The command that gives it what `flags` name.
    pub fn command(&self, flags: &impl std::fmt::Display) -> String {
        match &self.option {
            Some(name) => {
                format!("sbx allow -p {} {flags}", shlex::try_quote(name).unwrap_or_default())
            }
            None => format!("sbx allow {flags}"),
        }
    }
}

impl Place {
    /// The place at `folder`, or at the working folder.
    pub fn find(folder: Option<&Path>) -> Result<Self> {
        let cwd = match folder {
            Some(folder) => {
                let failed = || format!("cannot run in {}", folder.display());
                let cwd = folder.canonicalize().with_context(failed)?;
                ensure!(cwd.is_dir(), "{}: it is not a folder", failed());
                cwd
            }
            None => std::env::current_dir()
                .context("the working folder is gone; change to another, or pass -C DIR")?,
        };
        let dirs = Dirs::from_env();
        let workspace = find_workspace(&cwd, dirs.home.as_deref())
            .with_context(|| format!("cannot find the workspace of {}", cwd.display()))?;
        Ok(Self { cwd, workspace, dirs, onto: None, caller: Default::default() })
    }

    /// This workspace or another git work tree, if `path` lies in one: a sandboxed command may have
    /// written there.
    pub fn checkout_of<'a>(&'a self, path: &'a Path) -> io::Result<Option<&'a Path>> {
        self.checkout_by(path, &is_work_tree)
    }

    /// The same, as `host` tells it.
    #[cfg(unix)]
    pub fn checkout_on<'a>(
        &'a self,
        host: &dyn look::Host,
        path: &'a Path,
    ) -> io::Result<Option<&'a Path>> {
        self.checkout_by(path, &|folder| is_work_tree_on(host, folder))
    }

    fn checkout_by<'a>(&'a self, path: &'a Path, test: Test) -> io::Result<Option<&'a Path>> {
        match self.workspace.as_deref().filter(|workspace| path.starts_with(workspace)) {
            None => work_tree(path.parent().unwrap_or(path), self.dirs.home.as_deref(), test),
            own => Ok(own),
        }
    }

    /// True once for each workspace and `topic`, for a line that is worth saying only once.
    #[cfg(unix)]
    pub fn is_first_time(&self, topic: &str) -> bool {
        let Some(folder) = self.dirs.state.as_ref().map(|state| state.join("told")) else {
            return false;
        };
        let mark = folder.join(store::workspace_key(self.base()) + topic);
        create_private(&folder).and_then(|()| std::fs::File::create_new(mark)).is_ok()
    }

    pub fn files(&self) -> Files<'_> {
        Files(self.onto.as_ref())
    }

    /// Where a profile's relative paths start.
    pub fn base(&self) -> &Path {
        self.workspace.as_deref().unwrap_or(&self.cwd)
    }
}

/// The kernel's word, since a file or a variable could be forged.
pub fn is_in_sandbox() -> bool {
    #[cfg(target_os = "linux")]
    return crate::sys::is_under_our_filter();
    #[cfg(not(target_os = "linux"))]
    false
}

/// Call it before a host's name is looked up.
pub fn prepare_lookups() {
    #[cfg(target_os = "linux")]
    crate::sys::use_built_in_name_services();
}

type Test<'a> = &'a dyn Fn(&Path) -> io::Result<bool>;

fn find_workspace(cwd: &Path, home: Option<&Path>) -> io::Result<Option<PathBuf>> {
    // A folder that this user cannot enter is no work tree of theirs.
    let test = |folder: &Path| match is_work_tree(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
        other => other,
    };
    let tree = work_tree(cwd, home, &test)?;
    Ok(tree.or(Some(cwd).filter(|cwd| may_be_workspace(cwd, home))).map(Path::to_owned))
}

fn work_tree<'a>(
    folder: &'a Path,
    home: Option<&Path>,
    test: Test,
) -> io::Result<Option<&'a Path>> {
    for folder in folder.ancestors().take_while(|folder| may_be_workspace(folder, home)) {
        if test(folder)? {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

fn may_be_workspace(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_some()
        && !home.is_some_and(|home| home.starts_with(folder))
        && !["/proc", "/sys"].iter().any(|kernels| folder.starts_with(kernels))
        && folder != Path::new("/dev")
}

fn is_work_tree(folder: &Path) -> io::Result<bool> {
    #[cfg(unix)]
    return is_work_tree_on(&look::Machine::default(), folder);
    #[cfg(not(unix))]
    folder.join(".git").try_exists()
}

/// Anyone can leave a `.git` in a folder such as /tmp, which would widen each workspace below it.
#[cfg(unix)]
fn is_work_tree_on(host: &dyn look::Host, folder: &Path) -> io::Result<bool> {
    let is_shared = |entry: look::Entry| entry.mode & 0o1002 == 0o1002;
    Ok(host.entry(&folder.join(".git"))?.is_some() && !host.entry(folder)?.is_some_and(is_shared))
}
