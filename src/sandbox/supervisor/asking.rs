//! Which of `--ask`'s questions is put on the terminal, and when.

use super::live_lines::LiveLines;
use super::question::Asker;
use super::streams::Streams;
use crate::policy::HostRule;

pub struct Asking<'a> {
    asker: &'a dyn Asker,
    /// The command has no way to the caller's terminal but through the relay.
    owns_terminal: bool,
    /// The open questions that have been answered here, or left to another terminal.
    dealt_with: Vec<HostRule>,
}

impl<'a> Asking<'a> {
    pub fn new(asker: &'a dyn Asker, owns_terminal: bool) -> Self {
        Self { asker, owns_terminal, dealt_with: Vec::new() }
    }

    pub fn tend(&mut self, open: &[HostRule], streams: &mut Streams, lines: &LiveLines) {
        self.dealt_with.retain(|about| open.contains(about));
        let mut terminal = streams.terminal.as_mut().filter(|_| self.owns_terminal);
        if let Some(terminal) = &mut terminal {
            if terminal.asks_about().is_some_and(|about| !open.contains(about)) {
                terminal.end_question(false);
            }
            if let Some((about, choice)) = terminal.take_answer() {
                self.dealt_with.push(about.clone());
                self.asker.carry_out(about, choice);
            }
        }
        let new: Vec<_> = open.iter().filter(|it| !self.dealt_with.contains(it)).cloned().collect();
        let Some(first) = new.first() else { return };
        let is_asked = terminal.is_some_and(|terminal| {
            terminal.asks_about().is_some() || terminal.ask(first, self.asker.words(first))
        });
        if is_asked {
            new.iter().for_each(|about| self.asker.drop_line(about));
        } else {
            self.dealt_with.extend(new);
            // A line about a question is of no use after a wait.
            lines.speak(streams);
        }
    }
}
