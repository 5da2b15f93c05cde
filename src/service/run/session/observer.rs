//! What a session does with the calls that the monitor sees.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::folders::Moves;
use crate::protection::GitConfigs;
use crate::sandbox::attempt::Attempts;
use crate::sandbox::inside::Inside;
use crate::sandbox::journal::Journal;
use crate::sandbox::monitor::calls::Target;
use crate::sandbox::monitor::programs::Programs;
use crate::sandbox::monitor::{self, Answer, Rename};

pub struct Observer {
    pub inside: Option<Arc<Inside>>,
    pub configs: Arc<GitConfigs>,
    pub moves: Arc<Moves>,
    pub seen: Mutex<Seen>,
    /// Those of the commands that run under `--explain`, by their numbers.
    pub journals: Mutex<HashMap<u64, Journal>>,
    pub programs: Arc<Programs>,
}

#[derive(Default)]
pub struct Seen {
    /// Why a call could not be read.
    pub missed: Option<String>,
}

impl Observer {
    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.lock())
    }

    pub fn open_journal(&self, number: u64, journal: Journal) {
        self.journals().insert(number, journal);
    }

    pub fn close_journal(&self, number: u64) -> Option<Attempts> {
        let journal = self.journals().remove(&number);
        journal.map(Journal::close)
    }

    fn journals(&self) -> MutexGuard<'_, HashMap<u64, Journal>> {
        self.journals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl monitor::Observer for Observer {
    fn rename(&self, call: &Rename) -> Answer {
        if let Some(answer) = self.inside.as_ref().and_then(|it| self.configs.save(it, call)) {
            return answer;
        }
        self.moves.judge(call)
    }

    fn missed(&self, error: io::Error) {
        self.lock().missed = Some(format!("it cannot read a process's arguments: {error}"));
    }

    fn programs(&self) -> &Programs {
        &self.programs
    }

    fn witness(&self, journal: u64, targets: io::Result<Vec<Target>>) {
        let mut journals = self.journals();
        // What a joined command has left in the background outlives its journal.
        let Some(journal) = journals.get_mut(&journal) else { return };
        match targets {
            Ok(targets) => targets.into_iter().for_each(|target| journal.note(target)),
            Err(error) => journal.missed(error.to_string()),
        }
    }
}
