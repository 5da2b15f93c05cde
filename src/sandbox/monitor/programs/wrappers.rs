//! Takes a command out of the shell text that its agent wraps it in. A reader wants only the
//! command, and the redactor is surer of it without a second layer of quotes. Text of any other form
//! is recorded whole.

use crate::policy::Agent;

pub enum Unwrapped {
    Command(String),
    /// It sets variables, and then starts another shell with the command.
    Launcher,
}

pub fn unwrap(agent: Agent, text: &str) -> Option<Unwrapped> {
    match agent {
        Agent::Claude => of_claude(text).map(Unwrapped::Command),
        Agent::Codex => text.starts_with("__CODEX_SNAPSHOT_").then_some(Unwrapped::Launcher),
        Agent::Gemini => of_gemini(text).map(Unwrapped::Command),
    }
}

/// `… && eval COMMAND [< /dev/null] && pwd -P >| FILE`
fn of_claude(text: &str) -> Option<String> {
    let (text, _) =
        text.rsplit_once(" && pwd -P >| ").filter(|(_, file)| file.ends_with("-cwd"))?;
    let mut words = shlex::split(text.strip_suffix(" < /dev/null").unwrap_or(text))?;
    let command = words.pop()?;
    (words.last()? == "eval").then_some(command)
}

fn of_gemini(text: &str) -> Option<String> {
    let text = text.strip_prefix("shopt -u ")?.strip_suffix("\n)\n__code=$?\nexit $__code")?;
    Some(text.split_once("\"$_bgpids_file\"' EXIT\n")?.1.into())
}
