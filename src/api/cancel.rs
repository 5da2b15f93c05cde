//! Ending runs from another thread.

use std::io::{PipeWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Ends the runs of the commands that were given it with [`cancel_on`](crate::Command::cancel_on).
///
/// Its clones are the same switch. Once it is thrown it stays so, and a later run starts nothing.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_cancelled: bool,
    /// The control pipe of each run that is under way.
    runs: Vec<Weak<PipeWriter>>,
}

impl Cancel {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends each run as a timeout would: `SIGTERM`, and then `SIGKILL`. It does not wait for them.
    pub fn cancel(&self) {
        let mut state = self.lock();
        state.is_cancelled = true;
        state.runs.drain(..).filter_map(|run| run.upgrade()).for_each(|run| end(&run));
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.lock().is_cancelled
    }

    pub(super) fn attach(&self, control: &Arc<PipeWriter>) {
        let mut state = self.lock();
        if state.is_cancelled {
            return end(control);
        }
        state.runs.retain(|run| run.strong_count() > 0);
        state.runs.push(Arc::downgrade(control));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn end(mut control: &PipeWriter) {
    // This fails only if the run is over.
    let _ = control.write_all(&[0]);
}
