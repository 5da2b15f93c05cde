//! The programs that each command starts, for the audit log.
//!
//! The monitor is only a witness here. A command chooses the names and the variables, and can start a
//! program in a way that is not seen.

mod agent;
mod exec;
mod install_scripts;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::audit::InstallScript;
use crate::policy::Agent;
use agent::AgentCommand;
pub use agent::Lineage;
use exec::Exec;
#[cfg(any(fuzzing, test))]
pub use {
    exec::arguments_in,
    install_scripts::{calls_a_build_backend, in_environment, python_package},
};

/// Of each list, between two calls of `take`.
const MOST_HELD: usize = 2048;
const MOST_HELD_BYTES: usize = 8 << 20;
const MOST_RECENT: usize = 64;
const TOO_MANY: &str = "more was started at once than could be listed";
const UNREADABLE: &str = "some programs are missing, since they could not be read";

pub struct Programs {
    /// By the commands' numbers.
    commands: Mutex<HashMap<u64, Tally>>,
    /// Under a whole-agent profile.
    lineage: Option<Mutex<Lineage>>,
    /// The latest starts, by process and auxiliary vector. musl sets its first thread up twice.
    recent: Mutex<VecDeque<(i32, Vec<u8>)>>,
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

#[derive(Default)]
struct Tally {
    started: Started,
    /// The command's own program has started.
    has_begun: bool,
}

impl Programs {
    pub fn new(agent: Option<Agent>) -> Self {
        let lineage = agent.map(Lineage::new).map(Mutex::new);
        Self { commands: Mutex::default(), lineage, recent: Mutex::default() }
    }

    /// Call it before the command starts.
    pub fn expect(&self, number: u64) {
        lock(&self.commands).insert(number, Tally::default());
    }

    pub fn take(&self, number: u64) -> Started {
        let mut commands = lock(&self.commands);
        commands.get_mut(&number).map(|it| std::mem::take(&mut it.started)).unwrap_or_default()
    }

    pub fn forget(&self, number: u64) {
        lock(&self.commands).remove(&number);
    }

    /// It holds no lock of the session's while it reads, since a file system may be slow.
    pub(super) fn witness(&self, number: u64, thread: i32) {
        let exec = match Exec::of(thread) {
            Ok(Some(exec)) if self.is_new(&exec) => exec,
            Ok(_) => return,
            Err(_) => {
                self.with_tally(number, |tally| tally.started.gaps.insert(UNREADABLE));
                return;
            }
        };
        let scripts = install_scripts::of(&exec);
        let had_begun = self.with_tally(number, |it| std::mem::replace(&mut it.has_begun, true));
        let mut command = None;
        match &self.lineage {
            Some(lineage) if had_begun == Some(false) => lock(lineage).begin_with(exec.process),
            Some(lineage) => {
                command = lock(lineage).command_of(exec.process, &exec.program, exec.arguments());
            }
            None => {}
        }
        self.with_tally(number, |tally| tally.started.add(exec.program, scripts, command));
    }

    fn with_tally<T>(&self, number: u64, change: impl FnOnce(&mut Tally) -> T) -> Option<T> {
        lock(&self.commands).get_mut(&number).map(change)
    }

    fn is_new(&self, exec: &Exec) -> bool {
        let (mut recent, start) =
            (lock(&self.recent), (exec.process.pid, exec.auxiliary_vector.clone()));
        if recent.contains(&start) {
            return false;
        }
        recent.truncate(MOST_RECENT - 1);
        recent.push_front(start);
        true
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
