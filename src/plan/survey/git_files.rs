//! git's config files, with the files that they include.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::inputs::Inputs;
use super::protector::Protector;
use crate::git::config::{self, Config};
use crate::git::logins;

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
    /// Those that hold a login, by their real paths and with their text.
    pub with_logins: Vec<(PathBuf, Vec<u8>)>,
}

pub fn read(protector: &mut Protector, paths: Vec<PathBuf>) -> Result<GitFiles> {
    let mut files = GitFiles { paths, ..GitFiles::default() };
    let mut next = 0;
    let mut room = config::MAX_BYTES;
    let mut seen = Vec::new();
    while let Some(file) = files.paths.get(next).cloned() {
        next += 1;
        let Some(found) = protector.existing(&file)? else { continue };
        // A relative include starts beside the file as it was named.
        let folder = protector.existing(file.parent().unwrap_or(&file))?;
        let folder = folder.map(|found| found.path).unwrap_or_default();
        let identity = (found.path, folder.clone());
        if seen.contains(&identity) {
            continue;
        }
        let Some(text) = protector.read(&file, room)? else { continue };
        room -= text.len() as u64;
        let config = Config::parse(&text);
        for (_, entry) in config.entries().filter(|(section, entry)| section.includes(entry)) {
            if let Some(included) = expand_path(protector.inputs, entry.text(), &folder)?
                && !files.paths.contains(&included)
            {
                files.paths.push(included);
            }
            ensure!(
                files.paths.len() <= MAX_FILES,
                "{} includes more than the limit of {MAX_FILES} files",
                file.display()
            );
        }
        files.config.sections.extend(config.sections);
        if logins::holds_any(&text) {
            files.with_logins.push((identity.0.clone(), text.clone()));
        }
        if next == 1 {
            files.first = Some(text);
        }
        seen.push(identity);
    }
    Ok(files)
}

/// The files that hold the user's own settings, in the order that git reads them.
pub fn of_the_user(inputs: &Inputs) -> Vec<PathBuf> {
    match inputs.variables.path("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![inputs.settings_folder().join("git/config"), inputs.home.join(".gitconfig")],
    }
}

/// A path as git's config spells it. `None` for one in git's own installation, or of no user.
pub fn expand_path(inputs: &Inputs, text: &[u8], base: &Path) -> Result<Option<PathBuf>> {
    let text = text.strip_prefix(b":(optional)").unwrap_or(text);
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    if let Some(rest) = text.strip_prefix(b"%(prefix)/") {
        return Ok(Some(path(rest).to_owned()).filter(|path| path.is_absolute()));
    }
    let Some(rest) = text.strip_prefix(b"~") else { return Ok(Some(base.join(path(text)))) };
    let (user, rest) = rest.split_at(rest.iter().position(|b| *b == b'/').unwrap_or(rest.len()));
    let home = match user {
        [] => Some(inputs.home.clone()),
        _ => inputs.host.home_of(user).context("cannot look up the `~NAME` in git's config")?,
    };
    Ok(home.map(|home| OsStr::from_bytes(&[home.as_os_str().as_bytes(), rest].concat()).into()))
}
