//! The names, in the state folder, which no sandbox can see.
//!
//! A keeper holds its name's lock for as long as it lives, so a name cannot stay taken. What is
//! here works across releases, since `ps` and `stop` must reach any keeper.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::host::look::unless_absent;
use crate::host::{Dirs, Place, create_private, host_name};
use crate::sandbox::tree;
use crate::service::run::control::by_short_path;

pub const VERSION: u32 = 1;
/// Below the keeper are bwrap, init and the runners.
const OWN_GENERATIONS: usize = 3;

/// One name's files, without their endings.
#[derive(Clone, Debug)]
pub struct Name(PathBuf);

#[derive(Debug, Serialize, Deserialize)]
pub struct About {
    pub version: u32,
    pub name: String,
    pub workspace: String,
    pub profile: String,
    /// In seconds since 1970.
    pub started: u64,
    /// Init is the keeper's own child.
    #[serde(default)]
    pub has_no_bwrap: bool,
}

pub struct Status {
    pub about: About,
    pub processes: usize,
    /// What they hold, in bytes.
    pub memory: u64,
}

impl Name {
    pub fn new(name: &str, place: &Place) -> Result<Self> {
        let state = place
            .dirs
            .state
            .as_ref()
            .context("there is no state folder; set HOME or XDG_STATE_HOME")?;
        // Machines may share a home folder.
        let parts =
            [host_name().as_bytes(), name.as_bytes(), place.base().as_os_str().as_bytes()].join(&0);
        let key: String =
            Sha256::digest(parts)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self(state.join("named").join(key)))
    }

    /// Those that have been started, whether or not they still run.
    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let Some(folder) = dirs.state.as_ref().map(|state| state.join("named")) else {
            return Ok(Vec::new());
        };
        let entries = unless_absent(folder.read_dir())
            .and_then(|entries| entries.into_iter().flatten().collect());
        let entries: Vec<_> =
            entries.with_context(|| format!("cannot read {}", folder.display()))?;
        let paths = entries
            .into_iter()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|end| end == "json"));
        Ok(paths.map(|path| Self(path.with_extension(""))).collect())
    }

    /// `None` if no keeper listens.
    pub fn connect(&self) -> Result<Option<UnixStream>> {
        match unless_absent(by_short_path(&self.file("sock"), |path| UnixStream::connect(path))) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(None),
            other => other.with_context(|| format!("cannot reach {}", self.file("sock").display())),
        }
    }

    /// `None` if a keeper has it.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        let path = self.file("lock");
        let file = create_private(self.folder())
            .and_then(|()| File::options().append(true).create(true).open(&path));
        let file = file.with_context(|| format!("cannot create {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            other => other
                .map(|()| Some(file))
                .with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    /// For the holder of the lock.
    pub(super) fn listen(&self, about: &About) -> Result<UnixListener> {
        self.withdraw();
        fs::write(self.file("json"), serde_json::to_vec(about)?)?;
        let listener = by_short_path(&self.file("sock"), |path| UnixListener::bind(path))?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    /// For the holder of the lock: whether the last keeper ended without a word.
    pub(super) fn was_cut_off(&self) -> bool {
        fs::remove_file(self.file("json")).is_ok()
    }

    pub(super) fn withdraw(&self) {
        // What stays is taken for a dead keeper's.
        let _ = ["sock", "json"].map(|ending| fs::remove_file(self.file(ending)));
    }

    /// Leaves lines for whoever next stops or joins this name.
    pub(super) fn leave_words(&self, lines: &[String]) -> io::Result<()> {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let open = || File::options().append(true).create(true).open(self.file("said"));
        if text.is_empty() { Ok(()) } else { io::Write::write_all(&mut open()?, text.as_bytes()) }
    }

    pub fn take_words(&self) -> Vec<String> {
        let Ok(text) = fs::read_to_string(self.file("said")) else { return Vec::new() };
        let _ = fs::remove_file(self.file("said"));
        text.lines().map(Into::into).collect()
    }

    /// `None` if it does not run.
    pub fn status(&self) -> Result<Option<Status>> {
        let Some((_, keeper)) = self.keeper()? else { return Ok(None) };
        let Some(text) = unless_absent(fs::read(self.file("json")))? else { return Ok(None) };
        let (mut own, all) = (vec![keeper], tree::descendants(keeper));
        let about: About = serde_json::from_slice(&text)?;
        for _ in 0..OWN_GENERATIONS - usize::from(about.has_no_bwrap) {
            own.extend(
                all.iter()
                    .filter(|one| own.contains(&one.parent))
                    .map(|one| one.pid)
                    .collect::<Vec<_>>(),
            );
        }
        let theirs = all.iter().filter(|one| !own.contains(&one.pid) && !one.is_zombie);
        let memory = theirs.clone().map(|one| one.resident_pages).sum::<u64>()
            * rustix::param::page_size() as u64;
        Ok(Some(Status { about, processes: theirs.count(), memory }))
    }

    /// A connection to the keeper, and the kernel's word on which process that is.
    pub(super) fn keeper(&self) -> Result<Option<(UnixStream, i32)>> {
        let Some(socket) = self.connect()? else { return Ok(None) };
        let pid = crate::sys::peer_pid(&socket)?;
        ensure!(pid > 0, "it was started from another container; stop it there");
        Ok(Some((socket, pid)))
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.0.with_extension(ending)
    }
}
