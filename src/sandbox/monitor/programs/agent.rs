//! Tells the commands that an agent runs from the programs that those commands start.
//!
//! Each process that starts a program gets a role, which depends on that of its nearest ancestor.
//! When in doubt a command is recorded, since a line too many misleads less than one that is missing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use jiff::Timestamp;

use super::wrappers::{Unwrapped, unwrap};
use crate::policy::Agent;
use crate::sandbox::tree::{self, Process};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "zsh", "fish"];
const MOST_ANCESTORS: usize = 64;
const FIRST_SWEEP: usize = 1024;

pub struct AgentCommand {
    pub time: Timestamp,
    pub words: Vec<OsString>,
    /// The one word is a shell's text.
    pub is_text: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The agent, or a shell that it types into. Whatever this starts is a command.
    Agent,
    /// Another program that it started, which may be a launcher. A shell's text below is a command.
    Helper,
    /// A shell that was given a command, and all below it.
    Command,
}

pub struct Lineage {
    agent: Agent,
    /// By a process's id, with the time at which it began.
    roles: HashMap<i32, (u64, Role)>,
    next_sweep: usize,
}

impl Lineage {
    pub fn new(agent: Agent) -> Self {
        Self { agent, roles: HashMap::new(), next_sweep: FIRST_SWEEP }
    }

    /// For the process of the run's own command.
    pub fn begin_with(&mut self, process: Process) {
        self.give(process, Role::Agent);
    }

    pub fn command_of(
        &mut self,
        process: Process,
        program: &Path,
        words: Vec<OsString>,
    ) -> Option<AgentCommand> {
        let own = self.role_of(&process);
        let above = own.or_else(|| self.role_above(process)).unwrap_or(Role::Helper);
        let is_shell = SHELLS.iter().any(|shell| program.ends_with(shell));
        let mut text = if is_shell { text_in(&words) } else { None };
        let wrapped = text.as_ref().filter(|_| above != Role::Command).and_then(|it| it.to_str());
        let mut is_launcher = self.is_named(program);
        match wrapped.and_then(|text| unwrap(self.agent, text)) {
            Some(Unwrapped::Command(command)) => text = Some(command.into()),
            Some(Unwrapped::Launcher) => is_launcher = true,
            None => {}
        }
        let role = match above {
            _ if is_launcher || self.runs_its_script(&words) => Role::Agent,
            Role::Command => Role::Command,
            _ if text.is_some() => Role::Command,
            Role::Agent if is_shell || own.is_some() => Role::Agent,
            _ => Role::Helper,
        };
        self.give(process, role);
        let time = Timestamp::now();
        match (above, text) {
            (Role::Command, _) => None,
            _ if is_launcher => None,
            (_, Some(text)) => Some(AgentCommand { time, words: vec![text], is_text: true }),
            (Role::Agent, None) if own.is_none() => {
                Some(AgentCommand { time, words, is_text: false })
            }
            _ => None,
        }
    }

    /// A launcher such as npx may come before the agent, and an agent may start itself again.
    fn is_named(&self, program: &Path) -> bool {
        program.file_stem().is_some_and(|name| name == self.agent.name())
    }

    fn runs_its_script(&self, words: &[OsString]) -> bool {
        let script = words.iter().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
        script.map(Path::new).is_some_and(|script| script.is_absolute() && self.is_named(script))
    }

    fn role_of(&self, process: &Process) -> Option<Role> {
        let (start, role) = self.roles.get(&process.pid)?;
        (*start == process.start).then_some(*role)
    }

    fn role_above(&self, process: Process) -> Option<Role> {
        let mut process = process;
        for _ in 0..MOST_ANCESTORS {
            process = tree::read_stat(process.parent)?;
            if let Some(role) = self.role_of(&process) {
                return Some(role);
            }
        }
        None
    }

    fn give(&mut self, process: Process, role: Role) {
        if self.roles.len() >= self.next_sweep {
            self.roles.retain(|pid, _| Path::new(&format!("/proc/{pid}")).exists());
            self.next_sweep = FIRST_SWEEP.max(2 * self.roles.len());
        }
        self.roles.insert(process.pid, (process.start, role));
    }
}

/// The text of `sh -c TEXT`, if no word after it could change what it means.
fn text_in(words: &[OsString]) -> Option<OsString> {
    let (text, options) = words.get(1..)?.split_last()?;
    let options: Vec<_> = options.iter().map(|option| option.to_string_lossy()).collect();
    let has_text = options.iter().any(|it| !it.starts_with("--") && it.contains('c'));
    (has_text && options.iter().all(|it| it.starts_with('-'))).then(|| text.clone())
}
