//! The programs that each command starts, for the audit log.
//!
//! The monitor is only a witness here. A command can change the arguments after they were read, and
//! it chooses the names and the variables.

mod agent;
mod exec;
mod install_scripts;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::audit::InstallScript;
use crate::policy::Agent;
use crate::sandbox::protocol::Spec;
use crate::sys::notify::Notification;
use agent::{AgentCommand, Lineage};
use exec::Exec;

/// Of each list, between two calls of `take`.
const MOST_HELD: usize = 2048;
const MOST_HELD_BYTES: usize = 8 << 20;
const TOO_MANY: &str = "more was started at once than could be listed";
const UNREADABLE: &str = "some programs are missing, since what started them could not be read";

pub struct Programs {
    /// By the commands' numbers.
    commands: Mutex<HashMap<u64, Tally>>,
    /// Under a whole-agent profile.
    lineage: Option<Mutex<Lineage>>,
}

/// Since it was last taken.
#[derive(Default)]
pub struct Started {
    pub programs: BTreeMap<PathBuf, u64>,
    pub scripts: BTreeSet<InstallScript>,
    pub agent_commands: Vec<AgentCommand>,
    pub gaps: BTreeSet<&'static str>,
    /// Of the agent's commands.
    pub bytes: usize,
}

struct Tally {
    started: Started,
    /// Until the command's own program has started.
    own: Option<OwnProgram>,
    first_thread: Option<i32>,
}

struct OwnProgram {
    name: OsString,
    search_path: Option<OsString>,
    cwd: OsString,
}

impl Programs {
    pub fn new(agent: Option<Agent>) -> Self {
        Self { commands: Mutex::default(), lineage: agent.map(Lineage::new).map(Mutex::new) }
    }

    /// Call it before the command starts.
    pub fn expect(&self, number: u64, spec: &Spec) {
        let search_path = spec.variables.iter().find(|(name, _)| name == "PATH");
        let own = spec.command.first().map(|name| OwnProgram {
            name: name.clone(),
            search_path: search_path.map(|(_, value)| value.clone()),
            cwd: spec.cwd.clone(),
        });
        let tally = Tally { started: Started::default(), own, first_thread: None };
        lock(&self.commands).insert(number, tally);
    }

    pub fn take(&self, number: u64) -> Started {
        let mut commands = lock(&self.commands);
        commands.get_mut(&number).map(|it| std::mem::take(&mut it.started)).unwrap_or_default()
    }

    pub fn forget(&self, number: u64) {
        lock(&self.commands).remove(&number);
    }

    /// It holds no lock of the session's while it reads, since a file system may be slow.
    pub(super) fn witness(&self, number: u64, call: &Notification) {
        let mut exec = match Exec::of(call) {
            Ok(Some(exec)) => exec,
            Ok(None) => return,
            Err(_) => return self.missed(number, call.thread),
        };
        let scripts = install_scripts::of(&mut exec);
        let mut command = None;
        if self.take_own(number, call.thread).is_none()
            && let Some(lineage) = &self.lineage
        {
            command = lock(lineage).command_of(&mut exec);
        }
        if let Some(tally) = lock(&self.commands).get_mut(&number) {
            tally.started.add(exec.program, scripts, command);
        }
    }

    /// The command's own program, if this is the call that starts it.
    fn take_own(&self, number: u64, thread: i32) -> Option<OwnProgram> {
        let mut commands = lock(&self.commands);
        let tally = commands.get_mut(&number)?;
        let own = tally.own.take()?;
        tally.first_thread = Some(thread);
        drop(commands);
        if let Some(lineage) = &self.lineage {
            lock(lineage).begin_with(thread);
        }
        Some(own)
    }

    /// Until its first exec a command is a copy of init, which only the owner of a user namespace
    /// can read. Without one, the sandbox has the host's files, so the program is found there.
    fn missed(&self, number: u64, thread: i32) {
        let own = self.take_own(number, thread);
        let program = own.and_then(|it| which::which_in(it.name, it.search_path, it.cwd).ok());
        let mut commands = lock(&self.commands);
        let Some(tally) = commands.get_mut(&number) else { return };
        if let Some(program) = program {
            tally.started.add(program.components().collect(), Vec::new(), None);
        } else if tally.first_thread != Some(thread) {
            tally.started.gaps.insert(UNREADABLE);
        }
    }
}

impl Started {
    fn add(
        &mut self,
        program: PathBuf,
        scripts: Vec<InstallScript>,
        command: Option<AgentCommand>,
    ) {
        let longest = self.programs.len().max(self.scripts.len()).max(self.agent_commands.len());
        if longest >= MOST_HELD || self.bytes > MOST_HELD_BYTES {
            self.gaps.insert(TOO_MANY);
            return;
        }
        *self.programs.entry(program).or_default() += 1;
        self.scripts.extend(scripts);
        self.bytes += command.iter().flat_map(|it| &it.words).map(|word| word.len()).sum::<usize>();
        self.agent_commands.extend(command);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
