//! Who is in a sandbox: commands that have not been settled, and the processes that they left.

use std::time::{Duration, Instant};

/// Between two looks for new paths to protect, while any process lives.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
/// The pause is at least this many times what the last look took.
const PAUSE_FACTOR: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty { since: Instant },
    Busy { next_look: Instant },
}

pub struct Occupancy {
    state: State,
    /// Every command that has entered, which init counts too.
    entered: u64,
    unsettled: u64,
    /// A command that has been settled may have a process still.
    has_stragglers: bool,
}

impl Occupancy {
    pub fn new(now: Instant) -> Self {
        Self { state: State::Empty { since: now }, entered: 0, unsettled: 0, has_stragglers: false }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn has_commands(&self) -> bool {
        self.unsettled > 0
    }

    pub fn has_processes(&self) -> bool {
        matches!(self.state, State::Busy { .. })
    }

    pub fn has_been_entered(&self) -> bool {
        self.entered > 0
    }

    /// Whether no process is left. This may be known a moment before init says so.
    pub fn is_deserted(&self) -> bool {
        !self.has_processes() || (!self.has_commands() && !self.has_stragglers)
    }

    pub fn next_look(&self) -> Option<Instant> {
        match self.state {
            State::Empty { .. } => None,
            State::Busy { next_look } => Some(next_look),
        }
    }

    pub fn enter(&mut self) {
        self.entered += 1;
        self.unsettled += 1;
        if !self.has_processes() {
            self.state = State::Busy { next_look: Instant::now() + LEAST_PAUSE };
        }
    }

    /// A command has been settled. What it started may live on, unless it `left_nothing`.
    pub fn leave(&mut self, left_nothing: bool) {
        self.has_stragglers |= !left_nothing && self.has_processes();
        self.unsettled = self.unsettled.saturating_sub(1);
    }

    /// Init says that no process is left of the first `count` commands. True if that is all of
    /// them, since a later one may have entered while the message was on its way.
    pub fn emptied(&mut self, count: u64, now: Instant) -> bool {
        if count == self.entered {
            self.state = State::Empty { since: now };
            self.has_stragglers = false;
        }
        count == self.entered
    }

    pub fn looked(&mut self, start: Instant, end: Instant) {
        if let State::Busy { next_look } = &mut self.state {
            *next_look = end + pause(end - start);
        }
    }
}

/// When to look for new files to hide, after a look that began at `start` and has just ended.
pub fn next_look_after(start: Instant) -> Instant {
    Instant::now() + pause(start.elapsed())
}

fn pause(look: Duration) -> Duration {
    LEAST_PAUSE.max(look * PAUSE_FACTOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_settled_command_may_leave_processes_and_an_ended_one_may_be_unsettled() {
        let now = Instant::now();
        let mut occupancy = Occupancy::new(now);
        occupancy.enter();
        occupancy.leave(false);
        assert!(occupancy.has_processes() && !occupancy.has_commands());
        occupancy.enter();
        assert!(occupancy.emptied(2, now));
        assert!(!occupancy.has_processes() && occupancy.has_commands());
        assert_eq!(occupancy.state(), State::Empty { since: now });
    }

    #[test]
    fn word_of_an_earlier_command_does_not_make_it_empty() {
        let now = Instant::now();
        let mut occupancy = Occupancy::new(now);
        occupancy.enter();
        occupancy.leave(false);
        occupancy.enter();
        assert!(!occupancy.emptied(1, now));
        assert!(occupancy.has_processes());
    }

    #[test]
    fn it_is_looked_at_only_while_busy_and_less_often_if_that_is_slow() {
        let start = Instant::now();
        let mut occupancy = Occupancy::new(start);
        occupancy.looked(start, start);
        assert_eq!(occupancy.next_look(), None);
        occupancy.enter();
        let first = occupancy.next_look();
        occupancy.enter();
        assert_eq!(occupancy.next_look(), first, "a stream of commands must not put the look off");
        let end = start + Duration::from_secs(1);
        occupancy.looked(start, end);
        assert_eq!(occupancy.next_look(), Some(end + Duration::from_secs(50)));
    }
}
