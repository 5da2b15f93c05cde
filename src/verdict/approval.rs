//! The ways in which an `ask` can be approved.

use std::io::{BufRead, BufReader, IsTerminal, Read, Write};

use super::Verdict;

const LONGEST_ANSWER: u64 = 4096;

#[derive(Default)]
pub struct Approval {
    /// Approves any `ask`.
    pub yes: bool,
    /// Each approves the one scan that has this id.
    pub ids: Vec<String>,
    pub ask: Ask,
}

/// Whom to ask when nothing else has approved.
#[derive(Default)]
pub enum Ask {
    Terminal,
    #[default]
    Never,
    Callback(Box<dyn Fn(&Verdict) -> bool + Send + Sync>),
}

/// Asks on the controlling terminal, so stdin stays the command's. `None` when nobody is there.
pub fn ask_on_terminal(question: &str) -> Option<bool> {
    // An agent's child has the agent's controlling terminal, but nobody would see the question.
    let streams = [
        std::io::stdin().is_terminal(),
        std::io::stdout().is_terminal(),
        std::io::stderr().is_terminal(),
    ];
    if !streams.contains(&true) {
        return None;
    }
    let mut terminal = std::fs::File::options().read(true).write(true).open("/dev/tty").ok()?;
    terminal.write_all(question.as_bytes()).ok()?;
    let mut answer = String::new();
    // A byte at a time: what is typed after the answer belongs to the command.
    let read = BufReader::with_capacity(1, terminal.take(LONGEST_ANSWER)).read_line(&mut answer);
    Some(read.is_ok() && matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
