//! One step's private script, event and `GITHUB_*` files.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, OFlags};

use crate::host::beneath::open_under;
use crate::host::create_private;
use crate::host::look::unless_absent;

/// GitHub itself takes 1 MiB of outputs and of summary.
pub const LARGEST: u64 = 32 << 20;

/// A process of an earlier step can write the folder, so each file is made anew and no link is followed.
pub struct StepFiles {
    path: PathBuf,
    folder: File,
    /// What each name starts with.
    prefix: String,
    names: Vec<String>,
}

impl StepFiles {
    pub fn open(path: PathBuf, number: usize) -> Result<Self> {
        let folder = create_private(&path).and_then(|()| File::open(&path));
        let folder = folder.with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, folder, prefix: format!("step-{number}"), names: Vec::new() })
    }

    pub fn folder(&self) -> &Path {
        &self.path
    }

    pub fn create(&mut self, ending: &str, content: &[u8]) -> Result<PathBuf> {
        let name = self.name(ending);
        let path = self.path.join(&name);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        open_under(self.folder.as_fd(), name.as_ref(), flags)
            .and_then(|file| File::from(file).write_all(content))
            .with_context(|| format!("cannot create {}", path.display()))?;
        self.names.push(name);
        Ok(path)
    }

    /// Empty if there is no such file.
    pub fn read(&self, ending: &str) -> Result<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK;
        let opened = open_under(self.folder.as_fd(), self.name(ending).as_ref(), flags);
        let Some(file) = unless_absent(opened)?.map(File::from) else { return Ok(Vec::new()) };
        ensure!(file.metadata()?.is_file(), "it is no longer a file");
        let mut content = Vec::new();
        file.take(LARGEST + 1).read_to_end(&mut content)?;
        ensure!(content.len() as u64 <= LARGEST, "it is over {} MiB", LARGEST >> 20);
        Ok(content)
    }

    fn name(&self, ending: &str) -> String {
        format!("{}.{ending}", self.prefix)
    }
}

impl Drop for StepFiles {
    fn drop(&mut self) {
        for name in &self.names {
            // What stays goes at the job's end.
            let _ = rustix::fs::unlinkat(&self.folder, name.as_str(), AtFlags::empty());
        }
    }
}
