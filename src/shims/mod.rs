//! Shims: small scripts, first on `PATH`, that start a package manager in sbx.
//!
//! | In `DATA/sbx/shims` | Is |
//! |---|---|
//! | `bin/TOOL` | a shim |
//! | `init.bash`, `init.zsh`, `init.fish` | what a shell reads to keep the shims in front |
//! | `made` | the topmost folder that had to be made for these |

pub mod coverage;
mod scripts;
pub mod unfit;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::host::look::unless_absent;
use crate::host::{Dirs, programs};
use crate::policy::Group;
pub use scripts::Shell;

/// A virtual environment or nvm brings these, so they get shims even where there is none yet.
const COME_LATER: [&str; 4] = ["npm", "npx", "pip", "pip3"];
const MADE: &str = "made";

pub struct Shims {
    /// It holds `bin`.
    root: PathBuf,
    pub bin: PathBuf,
}

pub fn tools() -> impl Iterator<Item = &'static str> {
    Group::FAMILIES.into_iter().flat_map(Group::programs).copied()
}

/// The first program of that name on `PATH` that is no shim.
pub fn real_program(tool: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let path = programs::without_shims(&path).unwrap_or(path);
    which::which_in(tool, Some(path), std::env::current_dir().ok()?).ok()
}

/// Those that get a shim when the user names none.
pub fn usual_tools() -> Vec<&'static str> {
    tools().filter(|tool| COME_LATER.contains(tool) || real_program(tool).is_some()).collect()
}

/// This program, by its name on `PATH` if it has one: an upgrade may move what that leads to.
pub fn own_program() -> Result<PathBuf> {
    let own = std::env::current_exe().context("cannot find sbx's own file")?;
    let mut on_path = which::which_all("sbx").into_iter().flatten();
    let is_own =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|it| it == own);
    Ok(on_path.find(is_own).unwrap_or(own))
}

impl Shims {
    pub fn of(dirs: &Dirs) -> Result<Self> {
        let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
        let usual = || Some(dirs.home.as_ref()?.join(".local/share"));
        let data = named.filter(|path| path.is_absolute()).or_else(usual);
        let bin = data.context("there is no folder for shims; set HOME")?.join(programs::SHIMS);
        ensure!(
            bin.to_str().is_some_and(|text| !text.contains([':', '\n'])),
            "{} cannot be on PATH; set XDG_DATA_HOME to a folder with a plain name",
            bin.display()
        );
        let root = bin.parent().unwrap_or(&bin).to_owned();
        Ok(Self { root, bin })
    }

    pub fn installed(&self) -> Result<Vec<&'static str>> {
        let mut all = Vec::new();
        for tool in tools() {
            let found = unless_absent(self.bin.join(tool).symlink_metadata());
            if found.with_context(|| format!("cannot read {}", self.bin.display()))?.is_some() {
                all.push(tool);
            }
        }
        Ok(all)
    }

    pub fn install(&self, tools: &[&str], sbx: &Path) -> Result<()> {
        let sbx = sbx.to_str().filter(|text| !text.contains('\n'));
        let sbx = sbx.context("a script cannot name sbx's path; move it to a plainer one")?;
        let topmost = self.root.ancestors().take_while(|folder| !folder.exists()).last();
        fs::create_dir_all(&self.bin)
            .with_context(|| format!("cannot create {}", self.bin.display()))?;
        if let Some(topmost) = topmost {
            replace(&self.root.join(MADE), topmost.as_os_str().as_bytes(), 0o644)?;
        }
        for tool in tools {
            replace(&self.bin.join(tool), scripts::shim(tool, sbx).as_bytes(), 0o755)?;
        }
        self.write_start_up_files()
    }

    /// With the last shim goes all that `install` has made. Nobody else's file does.
    pub fn remove(&self, tools: &[&str]) -> Result<()> {
        let remove = |file: PathBuf| {
            unless_absent(fs::remove_file(&file))
                .with_context(|| format!("cannot remove {}", file.display()))
        };
        for tool in tools {
            remove(self.bin.join(tool))?;
        }
        if !self.installed()?.is_empty() {
            return self.write_start_up_files();
        }
        let made = unless_absent(fs::read_to_string(self.root.join(MADE)))?;
        let topmost = made.map_or(self.root.clone(), PathBuf::from);
        for shell in Shell::ALL {
            remove(self.start_up_file(shell))?;
        }
        remove(self.root.join(MADE))?;
        for folder in self.bin.ancestors().take_while(|folder| folder.starts_with(&topmost)) {
            match unless_absent(fs::remove_dir(folder)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => break,
                result => result.with_context(|| format!("cannot remove {}", folder.display()))?,
            };
        }
        Ok(())
    }

    /// It needs no sbx to work, so a missing sbx cannot uncover the real programs.
    pub fn line_for(&self, shell: Shell) -> String {
        scripts::line(shell, &self.start_up_file(shell).to_string_lossy())
    }

    fn start_up_file(&self, shell: Shell) -> PathBuf {
        self.root.join(format!("init.{}", shell.name()))
    }

    fn write_start_up_files(&self) -> Result<()> {
        let tools = self.installed()?;
        for shell in Shell::ALL {
            let text = scripts::start_up(shell, &self.bin.to_string_lossy(), &tools);
            replace(&self.start_up_file(shell), text.as_bytes(), 0o644)?;
        }
        Ok(())
    }
}

/// By a rename, so that a shell never finds a shim missing or half written.
fn replace(file: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        draft.write_all(content)?;
        draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        Ok(draft.into_temp_path().persist(file)?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
