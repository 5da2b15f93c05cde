//! A job's folder, and the record that its steps hand on.
//!
//! | In the folder | Holds | A step can |
//! |---|---|---|
//! | `record` | the record | do nothing |
//! | `bin`, `shells` | sbx, and its stand-ins for the runner's shells | at most read |
//! | `private/temp` | the steps' `RUNNER_TEMP` | write |
//! | `private/shared` | the scripts and `GITHUB_*` files of the steps that share a sandbox | write, if it is one of them |
//! | `private/NUMBER` | those of a step with a sandbox of its own | write, if it is that step |

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::carried::Carried;
use super::copies::Copies;
use super::digest::digest;
use super::runner::Runner;
use crate::host::look::unless_absent;
use crate::host::{Dirs, create_private};
use crate::notice::Ci;
use crate::output::terminal::say;
use crate::plan;
use crate::profile::Variables;
use crate::report::ci::Voice;
use crate::secrets::Veil;

const VERSION: u32 = 1;
/// Of the files that were not copied out.
const MOST_NAMED: usize = 10;

pub struct Job {
    pub(super) runner: Runner,
    pub(super) folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    /// Tells this job's sandboxes from those that a cancelled job has left in the same workspace.
    pub id: String,
    pub task: String,
    /// The flags of `sbx ci start`, which every step gets.
    pub options: Vec<OsString>,
    /// The variables that only look secret.
    pub plain_variables: Vec<String>,
    /// The flags came from the action's inputs.
    pub has_action: bool,
    /// What names each step so far, besides its number. It is no part of the script.
    pub steps: Vec<String>,
    /// What the runner may have written into those scripts from a secret.
    pub veil: Veil,
    /// A step has been told that what it wrote stays in the sandbox.
    pub knows_of_private_files: bool,
    /// The named sandboxes that steps have joined.
    pub sandboxes: Vec<String>,
    /// The runner's scripts that came through sbx, or that have been named for going round it.
    pub scripts: BTreeSet<OsString>,
    /// A digest of each profile in the workspace, from before any step could write it.
    pub profiles: BTreeMap<String, String>,
    pub carried: Carried,
    pub copies: Copies,
    told: BTreeSet<String>,
}

impl Job {
    /// The job that this process is a step of.
    pub fn current() -> Result<Self> {
        let runner = Runner::from_env()?;
        // No sandbox can be given a folder in sbx's own cache or state.
        let beside_cache = || Some(Dirs::from_env().cache?.with_file_name("sbx-ci"));
        let parent = runner.temp.clone().or_else(beside_cache);
        let parent = parent.context("there is no folder for the job; set HOME or RUNNER_TEMP")?;
        let workspace = runner.workspace.as_os_str().as_encoded_bytes();
        let key = digest([runner.label.as_bytes(), workspace].join(&0));
        Ok(Self { folder: parent.join(format!("_sbx-{}", &key[..12])), runner })
    }

    pub fn options(&self) -> Result<Vec<OsString>> {
        Ok(self.read()?.map(|record| record.options).unwrap_or_default())
    }

    pub(super) fn record_folder(&self) -> PathBuf {
        self.folder.join("record")
    }

    pub(super) fn shells(&self) -> PathBuf {
        self.folder.join("shells")
    }

    pub(super) fn private(&self) -> PathBuf {
        self.folder.join("private")
    }

    pub(super) fn temp(&self) -> PathBuf {
        self.private().join("temp")
    }

    /// Changes the record under a lock, since steps may run side by side. What `change` did before
    /// it failed is saved too.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Record) -> Result<T>) -> Result<T> {
        let folder = self.record_folder();
        let cannot_write = || format!("cannot write in {}", folder.display());
        create_private(&folder).with_context(cannot_write)?;
        let lock = File::create(folder.join("lock")).with_context(cannot_write)?;
        lock.lock().with_context(cannot_write)?;
        let mut record = self.read()?.unwrap_or_else(|| Record::new(&self.runner));
        let result = change(&mut record);
        let draft = folder.join("draft");
        fs::write(&draft, serde_json::to_vec(&record)?).with_context(cannot_write)?;
        fs::rename(draft, folder.join("job.json")).with_context(cannot_write)?;
        result
    }

    /// Copies the private `RUNNER_TEMP` to the real one.
    pub(super) fn copy_out(&self, record: &mut Record, outside: &plan::Variables) -> Result<()> {
        let Some(real) = &self.runner.temp else { return Ok(()) };
        let skipped = record.copies.renew(&self.temp(), real, outside);
        let mut skipped = skipped.context("cannot copy RUNNER_TEMP out")?;
        let more = skipped.split_off(MOST_NAMED.min(skipped.len())).len();
        for notice in skipped {
            record.tell_once(notice);
        }
        if more > 0 {
            record.tell_once(Ci::MoreNotCopied(more));
        }
        Ok(())
    }

    fn read(&self) -> Result<Option<Record>> {
        let path = self.record_folder().join("job.json");
        let cannot_read = || format!("cannot read {}", path.display());
        let Some(bytes) = unless_absent(fs::read(&path)).with_context(cannot_read)? else {
            return Ok(None);
        };
        let record: Record = serde_json::from_slice(&bytes).with_context(cannot_read)?;
        ensure!(record.version <= VERSION, "a later sbx began this job; use that for every step");
        Ok(Some(record))
    }
}

impl Record {
    fn new(runner: &Runner) -> Self {
        let mut id = digest(format!("{:?} {}", SystemTime::now(), std::process::id()));
        id.truncate(8);
        let task = match Variables::PROCESS.get("SBX_TASK") {
            Some(task) => task.to_string_lossy().into_owned(),
            None => format!("{}-{id}", runner.label),
        };
        Self { version: VERSION, id, task, carried: Carried::new(), ..Self::default() }
    }

    pub fn voice(&self, is_fresh: bool) -> Voice {
        Voice { veil: self.veil.clone(), has_action: self.has_action, is_fresh }
    }

    pub fn tell_once(&mut self, notice: Ci) {
        let line = self.veil.apply(&crate::report::ci::line(&notice));
        if self.told.insert(digest(&line)) {
            say(line);
        }
    }
}
