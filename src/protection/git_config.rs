//! git's private copy of a repository's config, and the way back for what is safe in it.
//!
//! A symlink to the copy is mounted over the file. git locks and renames beside the copy.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::edit::{Edit, MAX_BYTES};
use crate::host::look::{Host, Machine};
use crate::plan::{Plan, Reason};
use crate::sandbox::inside::Inside;
use crate::sandbox::mounts::{Cover, Covers};

const FOLDER: &str = "/run/sbx/git";

pub struct PrivateConfig {
    /// The user's file.
    pub path: PathBuf,
    pub copy: PathBuf,
    pub link: PathBuf,
    /// What the copy held when it was last looked at.
    pub base: Vec<u8>,
}

impl PrivateConfig {
    /// One for each config that `covers` keeps read-only for git's sake. Its cover becomes a link.
    pub fn all(plan: &Plan, covers: &mut Covers, earlier: usize) -> Vec<Self> {
        let mut all = Vec::new();
        for (path, text) in &plan.git_configs {
            let is_gits = plan
                .view
                .at(path)
                .is_some_and(|mount| mount.cause.reason == Reason::VersionControl);
            let copy = Path::new(FOLDER).join((earlier + all.len()).to_string());
            if let Some(cover @ Cover::ReadOnly) = covers.get_mut(path)
                && is_gits
                && text.len() as u64 <= MAX_BYTES
                && plan.view.is_private(&copy)
            {
                let link = copy.with_extension("link");
                *cover = Cover::Link(link.clone());
                all.push(Self { path: path.clone(), copy, link, base: text.clone() });
            }
        }
        all
    }

    /// Makes the copy and its link, in a sandbox that runs already.
    pub fn plant(&self, inside: &Inside) -> io::Result<()> {
        inside.replace(&self.copy, &self.base)?;
        inside.symlink(&self.copy, &self.link)
    }

    /// What has been done to the copy since the last call.
    pub fn take_edit(&mut self, inside: &Inside) -> Result<Option<Edit>> {
        let edited =
            inside.read(&self.copy, MAX_BYTES).context("cannot read the sandbox's copy")?;
        let base = std::mem::replace(&mut self.base, edited.clone());
        Ok((edited != base).then(|| Edit { path: self.path.clone().into(), base, edited }))
    }

    /// Makes the copy the same as the user's file again, for the next command.
    pub fn refresh(&mut self, inside: &Inside, is_broken: bool) -> Result<()> {
        if let Some(text) = Machine::default().read(&self.path, MAX_BYTES)?
            && (is_broken || text != self.base)
        {
            inside.replace(&self.copy, &text)?;
            self.base = text;
        }
        Ok(())
    }
}
