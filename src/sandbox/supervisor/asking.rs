//! Which of `--ask`'s questions is put on the terminal, and when.

use super::live_lines::LiveLines;
use super::question::Asker;
use super::streams::Streams;
use crate::policy::HostRule;

pub struct Asking<'a> {
    asker: &'a dyn Asker,
    /// The command has no way to the caller's terminal but through the relay.
    owns_terminal: bool,
    /// The open questions that have been answered here, and those left to another terminal.
    answered: Vec<HostRule>,
    left: Vec<HostRule>,
}

impl<'a> Asking<'a> {
    pub fn new(asker: &'a dyn Asker, owns_terminal: bool) -> Self {
        Self { asker, owns_terminal, answered: Vec::new(), left: Vec::new() }
    }

    pub fn tend(&mut self, open: &[HostRule], streams: &mut Streams, lines: &LiveLines) {
        self.answered.retain(|about| open.contains(about));
        self.left.retain(|about| open.contains(about));
        let mut terminal = streams.terminal.as_mut().filter(|_| self.owns_terminal);
        if let Some(terminal) = &mut terminal {
            if terminal.asks_about().is_some_and(|about| !open.contains(about)) {
                terminal.end_question(false);
            }
            if let Some((about, choice)) = terminal.take_answer() {
                self.answered.push(about.clone());
                self.asker.carry_out(about, choice);
            }
        }
        let is_new =
            |about: &&HostRule| !self.answered.contains(about) && !self.left.contains(about);
        let new: Vec<_> = open.iter().filter(is_new).cloned().collect();
        if let Some((first, terminal)) = new.first().zip(terminal)
            && (terminal.asks_about().is_some() || terminal.ask(first, self.asker.words(first)))
        {
            new.iter().for_each(|about| self.asker.drop_line(about));
            return;
        }
        self.left.extend(new);
        // The line about a question is of no use after a wait. A keeper sends it after the question.
        if !self.left.is_empty() {
            lines.speak(streams);
        }
    }
}
