//! What a session does with the calls that the monitor sees.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::folders::Moves;
use crate::plan::Plan;
use crate::policy::Access;
use crate::protection::GitConfigs;
use crate::sandbox::attempt::{Attempt, Use};
use crate::sandbox::inside::Inside;
use crate::sandbox::monitor::{self, Answer, Rename, Unreached};

const MOST_ATTEMPTS: usize = 10_000;

pub struct Observer {
    pub plan: Arc<Plan>,
    pub inside: Option<Arc<Inside>>,
    pub configs: Arc<GitConfigs>,
    pub moves: Arc<Moves>,
    /// A call that waits for the monitor never reaches the tracer of `--explain`.
    pub explains: bool,
    pub seen: Mutex<Seen>,
}

#[derive(Default)]
pub struct Seen {
    /// Why a call could not be read.
    pub missed: Option<String>,
    pub attempts: BTreeSet<Attempt>,
    pub tried_network: bool,
    pub was_refused: bool,
}

impl Observer {
    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.lock())
    }

    /// Notes a rename that the walls will make fail.
    fn note_attempt(&self, call: &Rename) {
        let view = &self.plan.view;
        let mount_of = |path: &Path| view.above(path).map(|(at, _)| at);
        let is_free = |path: &Path| view.access(path) == Access::Write && view.at(path).is_none();
        let works = call.has_folders
            && is_free(&call.from)
            && is_free(&call.to)
            && mount_of(&call.from) == mount_of(&call.to);
        let attempts = &mut self.lock().attempts;
        if !works && attempts.len() < MOST_ATTEMPTS {
            attempts.insert(Attempt::Path(call.from.clone().into(), Use::Remove));
            attempts.insert(Attempt::Path(call.to.clone().into(), Use::Replace));
        }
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
        if self.explains {
            self.note_attempt(call);
        }
        self.moves.judge(call)
    }

    fn unreached(&self, why: Unreached) {
        match why {
            Unreached::Network => self.lock().tried_network = true,
            Unreached::Port => self.lock().was_refused = true,
        }
    }

    fn missed(&self, error: io::Error) {
        self.lock().missed = Some(format!("it cannot read a process's arguments: {error}"));
    }
}
