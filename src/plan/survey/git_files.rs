//! git's config files, with the files that they include.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Survey;
use crate::git::config::{self, Config};

/// More than this refuses the run.
const MAX_FILES: usize = 1000;

/// Several files as one, with every condition on an include taken as true.
#[derive(Clone, Default)]
pub struct GitFiles {
    pub config: Config,
    /// Each file that was read, or would have been if it existed.
    pub paths: Vec<PathBuf>,
    /// What the first of them holds.
    pub first: Option<Vec<u8>>,
}

impl Survey<'_> {
    pub(super) fn read_git_files(&mut self, paths: Vec<PathBuf>) -> Result<GitFiles> {
        let mut files = GitFiles { paths, ..GitFiles::default() };
        let (mut next, mut room) = (0, config::MAX_BYTES);
        let mut seen = Vec::new();
        while let Some(file) = files.paths.get(next).cloned() {
            next += 1;
            let Some(found) = self.existing(&file)? else { continue };
            // A relative include starts beside the file as it was named.
            let folder = self.existing(file.parent().unwrap_or(&file))?.map(|found| found.path);
            let identity = (found.path, folder.unwrap_or_default());
            if seen.contains(&identity) {
                continue;
            }
            let Some(text) = self.read(&file, room)? else { continue };
            room -= text.len() as u64;
            let config = Config::parse(&text);
            for (_, entry) in config.entries().filter(|(section, entry)| section.includes(entry)) {
                let included = self.git_path(entry.text(), &identity.1)?;
                files.paths.extend(included.filter(|path| !files.paths.contains(path)));
                ensure!(
                    files.paths.len() <= MAX_FILES,
                    "{} includes more than the limit of {MAX_FILES} files",
                    file.display()
                );
            }
            files.config.sections.extend(config.sections);
            files.first = files.first.or((next == 1).then_some(text));
            seen.push(identity);
        }
        Ok(files)
    }

    /// The files that hold the user's own settings, in the order that git reads them.
    pub(super) fn users_git_files(&self) -> Vec<PathBuf> {
        match self.variables.path("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file.into()],
            None => vec![self.settings_folder().join("git/config"), self.home.join(".gitconfig")],
        }
    }

    pub(super) fn settings_folder(&self) -> PathBuf {
        self.variables.path("XDG_CONFIG_HOME").map_or(self.home.join(".config"), Into::into)
    }

    /// A path as git's config spells it. `None` for one in git's own installation, or of no user.
    pub(super) fn git_path(&mut self, text: &[u8], base: &Path) -> Result<Option<PathBuf>> {
        let text = text.strip_prefix(b":(optional)").unwrap_or(text);
        let path = |bytes| Path::new(OsStr::from_bytes(bytes));
        if let Some(rest) = text.strip_prefix(b"%(prefix)/") {
            return Ok(Some(path(rest).to_owned()).filter(|path| path.is_absolute()));
        }
        let Some(rest) = text.strip_prefix(b"~") else { return Ok(Some(base.join(path(text)))) };
        let (user, rest) =
            rest.split_at(rest.iter().position(|b| *b == b'/').unwrap_or(rest.len()));
        let home = match user {
            [] => Some(self.home.as_os_str().as_bytes().to_vec()),
            _ => (self.host.home_of(user).context("cannot look up the `~NAME` in git's config")?)
                .map(|home| home.as_os_str().as_bytes().to_vec()),
        };
        Ok(home.map(|home| OsStr::from_bytes(&[&home, rest].concat()).into()))
    }
}
