//! Carries what the gateway and the monitor see into the audit log, while commands run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::audit::{Activity, Log, Trail};
use crate::net::{LiveNetwork, Traffic};
use crate::policy::UserGrant;
use crate::sandbox::monitor::programs::{Programs, Started};

/// A host is in the log within a second, and a short run needs no further record.
const INTERVAL: Duration = Duration::from_millis(500);
/// Of the commands that have ended, and whose processes may live on.
const MOST_ENDED: usize = 64;

pub struct Trails {
    /// `None` without a state folder.
    log: Option<Log>,
    network: Arc<LiveNetwork>,
    programs: Arc<Programs>,
    /// What no record of this sandbox will hold, and why.
    gaps: Vec<String>,
    /// Oldest first.
    commands: Vec<Followed>,
    next_look: Option<Instant>,
}

struct Followed {
    number: u64,
    trail: Trail,
    has_ended: bool,
}

impl Trails {
    pub fn new(
        log: Option<Log>,
        network: Arc<LiveNetwork>,
        programs: Arc<Programs>,
        gaps: Vec<String>,
    ) -> Self {
        Self { log, network, programs, gaps, commands: Vec::new(), next_look: None }
    }

    /// `number` is the one that the monitor knows the command by.
    pub fn follow(&mut self, number: u64, mut trail: Trail) {
        for gap in &self.gaps {
            trail.note_gap(gap);
        }
        self.commands.push(Followed { number, trail, has_ended: false });
        self.next_look.get_or_insert(Instant::now() + INTERVAL);
    }

    pub fn due(&self) -> Option<Instant> {
        self.next_look
    }

    /// Writes what is new, if it is time to. `grants` are those of `sbx allow` that are in force.
    pub fn tend(&mut self, grants: &[UserGrant]) {
        // A grant may be gone again by the next look.
        self.note_grants(grants);
        if self.next_look.is_some_and(|due| due <= Instant::now()) {
            self.write(Trail::has_news);
        }
    }

    /// Writes the trails that `is_worth_it`.
    pub fn write(&mut self, is_worth_it: fn(&Trail) -> bool) {
        self.note_hosts(&self.network.traffic());
        self.note_programs();
        for command in self.commands.iter_mut().filter(|command| is_worth_it(&command.trail)) {
            // What is not written stays in the trail, and the run's end says if the log is full.
            let _ = self.log.as_ref().map(|log| command.trail.write(log));
        }
        self.next_look = (!self.commands.is_empty()).then(|| Instant::now() + INTERVAL);
    }

    /// Returns what the end of the command's record is to hold. If its processes `live_on`, what
    /// they do is added to that record later.
    pub fn end(&mut self, number: u64, traffic: &Traffic, live_on: bool) -> Activity {
        self.note_hosts(traffic);
        self.note_programs();
        let at = self.commands.iter().position(|command| command.number == number);
        let Some((at, log)) = at.zip(self.log.as_ref()) else {
            self.programs.forget(number);
            return Activity::default();
        };
        self.commands[at].has_ended = true;
        let rest = self.commands[at].trail.take_rest(log);
        if !live_on {
            self.remove(at);
        } else if self.commands.iter().filter(|it| it.has_ended).count() > MOST_ENDED
            && let Some(oldest) = self.commands.iter().position(|it| it.has_ended)
        {
            let gap = "what it left in the background was followed only for a time";
            self.commands[oldest].trail.note_gap(gap);
            self.remove(oldest);
        }
        rest
    }

    /// For when no process is left of the commands that have ended.
    pub fn drop_ended(&mut self) {
        if self.commands.iter().any(|command| command.has_ended) {
            self.note_hosts(&self.network.traffic());
            self.note_programs();
        }
        while let Some(at) = self.commands.iter().position(|command| command.has_ended) {
            self.remove(at);
        }
    }

    fn remove(&mut self, at: usize) {
        let mut command = self.commands.remove(at);
        self.programs.forget(command.number);
        // Nobody is left to be told of a failure.
        let _ = self.log.as_ref().map(|log| command.trail.write(log));
        if self.commands.is_empty() {
            self.next_look = None;
        }
    }

    /// The commands of a named sandbox share its gateway, which cannot tell them apart. So a host
    /// goes to each that runs, or else to the last that left a process.
    fn note_hosts(&mut self, traffic: &Traffic) {
        let is_any_running = self.commands.iter().any(|command| !command.has_ended);
        let last = self.commands.len().saturating_sub(1);
        for (at, command) in self.commands.iter_mut().enumerate() {
            if !command.has_ended || (!is_any_running && at == last) {
                command.trail.note_hosts(&traffic.reached, false);
                command.trail.note_hosts(&traffic.refused, true);
                command.trail.note_unreached(&traffic.unreached);
            }
        }
    }

    fn note_grants(&mut self, grants: &[UserGrant]) {
        let in_force: Vec<_> = grants.iter().map(ToString::to_string).collect();
        for command in self.commands.iter_mut().filter(|command| !command.has_ended) {
            command.trail.note_grants(&in_force);
        }
    }

    fn note_programs(&mut self) {
        for Followed { number, trail, .. } in &mut self.commands {
            let Started { programs, scripts, agent_commands, gaps, .. } =
                self.programs.take(*number);
            for (path, times) in programs {
                trail.note_program(path.as_os_str(), times);
            }
            for script in scripts {
                trail.note_install_script(script);
            }
            for command in agent_commands {
                trail.note_agent_command(command.time, &command.words, command.is_text);
            }
            for gap in gaps {
                trail.note_gap(gap);
            }
        }
    }
}
