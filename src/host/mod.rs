//! Facts about the machine that a request is made on.

mod dirs;
#[cfg(target_os = "linux")]
mod remove;
mod text;
mod user;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use dirs::{Dirs, create_private};
#[cfg(target_os = "linux")]
pub use remove::remove_tree;
pub use text::{decode_text, read_bytes, read_text};
pub use user::{host_name, user_name};

/// Where a request is made. The folders are absolute, with symlinks resolved.
#[derive(Clone, Debug)]
pub struct Place {
    pub cwd: PathBuf,
    /// The enclosing git work tree, else `cwd`. Never `/`, the home folder or its parents.
    pub workspace: Option<PathBuf>,
    pub dirs: Dirs,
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
        let workspace = find_workspace(&cwd, dirs.home.as_deref());
        Ok(Self { cwd, workspace, dirs })
    }

    /// This workspace or another git work tree, if `path` lies in one: a sandboxed command may have
    /// written there.
    pub fn checkout_of<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        let own = self.workspace.as_deref().filter(|workspace| path.starts_with(workspace));
        own.or_else(|| work_tree(path.parent()?, self.dirs.home.as_deref()))
    }

    /// Where a profile's relative paths start.
    pub fn base(&self) -> &Path {
        self.workspace.as_deref().unwrap_or(&self.cwd)
    }
}

/// Call it before a name of a host or a user is looked up.
pub fn prepare_lookups() {
    #[cfg(target_os = "linux")]
    crate::sys::use_built_in_name_services();
}

fn find_workspace(cwd: &Path, home: Option<&Path>) -> Option<PathBuf> {
    work_tree(cwd, home).or(Some(cwd).filter(|cwd| may_be_workspace(cwd, home))).map(Path::to_owned)
}

fn work_tree<'a>(folder: &'a Path, home: Option<&Path>) -> Option<&'a Path> {
    (folder.ancestors())
        .take_while(|folder| may_be_workspace(folder, home))
        .find(|folder| folder.join(".git").symlink_metadata().is_ok() && !is_shared(folder))
}

fn may_be_workspace(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_some()
        && !home.is_some_and(|home| home.starts_with(folder))
        && !["/proc", "/sys"].iter().any(|kernels| folder.starts_with(kernels))
        && folder != Path::new("/dev")
}

/// Anyone can leave a `.git` in a folder such as /tmp, which would widen each workspace below it.
#[cfg_attr(not(unix), allow(unused_variables))]
fn is_shared(folder: &Path) -> bool {
    #[cfg(unix)]
    return folder
        .metadata()
        .is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o1002 == 0o1002);
    #[cfg(not(unix))]
    false
}
