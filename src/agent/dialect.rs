//! The messages of each agent's pre-tool hook.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::policy::Agent;
use crate::profile::Variables;

/// Gemini CLI strips no more shells than this from a command.
const MOST_SHELLS: usize = 32;

/// The fields that sbx reads. Each agent sends more.
#[derive(Deserialize)]
struct Message {
    hook_event_name: Option<String>,
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    cwd: Option<PathBuf>,
    session_id: Option<String>,
    permission_mode: Option<String>,
    /// Set in a subagent.
    agent_id: Option<String>,
}

/// A shell command that an agent is about to run.
pub struct Call {
    pub command: String,
    cwd: Option<PathBuf>,
    /// Where the model wants it run.
    pub folder: PathBuf,
    pub session: Option<String>,
    /// Whether an answer of `ask` reaches a person.
    pub can_ask: bool,
    /// Whether the agent would start its next command where this one ends.
    pub keeps_folder: bool,
    input: Map<String, Value>,
}

/// `rewritten` takes the place of the command.
pub enum Answer {
    NoObjection { rewritten: Option<String> },
    Ask { reason: String, rewritten: Option<String> },
    Deny { reason: String },
}

impl Agent {
    pub fn event(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    /// The tools that run shell text.
    pub fn shell_tools(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["Bash", "Monitor"],
            Self::Codex => &["Bash"],
            Self::Gemini => &["run_shell_command"],
        }
    }

    pub fn matcher(self) -> String {
        self.shell_tools().join("|")
    }

    /// Where the user started the agent. `None` is this process's working folder.
    ///
    /// A message's `cwd` follows the model's `cd` in Claude Code, and its `workdir` in Codex.
    pub fn start_folder(self, call: &Call) -> Option<PathBuf> {
        match self {
            Self::Claude => {
                Variables::PROCESS.get("CLAUDE_PROJECT_DIR").map(PathBuf::from).or(call.cwd.clone())
            }
            Self::Codex => None,
            Self::Gemini => call.cwd.clone(),
        }
    }

    /// What else the agent may run for `command`. Gemini CLI strips a leading `bash -c` or its
    /// like, and runs all the rest, where a shell would run only the next word.
    pub fn other_readings(self, command: &str) -> Vec<String> {
        let readings = std::iter::successors(Some(command.to_owned()), |text| without_shell(text));
        readings.skip(1).take(if self == Self::Gemini { MOST_SHELLS } else { 0 }).collect()
    }

    /// The settings that make the agent call `line` before each shell command.
    pub fn settings(self, line: &str) -> Value {
        let hooks = json!([{"type": "command", "command": line}]);
        json!({"hooks": {self.event(): [{"matcher": self.matcher(), "hooks": hooks}]}})
    }

    /// `None` if the message is about another tool than the shell.
    pub fn read(self, text: &str) -> Result<Option<Call>> {
        const EXPECTED: &str = "stdin holds no message of a pre-tool hook";
        ensure!(text.trim_start().starts_with('{'), EXPECTED);
        let message: Message = serde_json::from_str(text).context(EXPECTED)?;
        let expected = self.event();
        let event = message.hook_event_name.as_deref().unwrap_or(expected);
        ensure!(
            event == expected,
            "this hook answers {expected}, and got {event}; --print-config shows the settings"
        );
        // A Monitor watches either a command or a WebSocket.
        let is_watch = message.tool_name == "Monitor" && message.tool_input["command"].is_null();
        if is_watch || !self.shell_tools().contains(&message.tool_name.as_str()) {
            return Ok(None);
        }
        let input = message.tool_input.as_object().cloned().unwrap_or_default();
        let text = |key| input.get(key).and_then(Value::as_str);
        let command = text("command").context("the message has no text in tool_input.command")?;
        let folder = text("dir_path").or(text("directory")).filter(|_| self == Self::Gemini);
        let never_prompts =
            matches!(message.permission_mode.as_deref(), Some("bypassPermissions" | "dontAsk"));
        Ok(Some(Call {
            command: command.into(),
            folder: message.cwd.clone().unwrap_or_default().join(folder.unwrap_or(".")),
            cwd: message.cwd,
            session: message.session_id,
            can_ask: self == Self::Claude && !never_prompts,
            keeps_folder: self == Self::Claude
                && message.tool_name == "Bash"
                && message.agent_id.is_none()
                && message.tool_input["run_in_background"] != true,
            input,
        }))
    }

    pub fn write(self, call: &Call, answer: Answer) -> Value {
        let (decision, reason, rewritten) = match answer {
            Answer::NoObjection { rewritten: None } => return json!({}),
            // Codex takes a new command only with `allow`. To Claude Code that would mean
            // "skip the user's prompt".
            Answer::NoObjection { rewritten } => {
                ((self == Self::Codex).then_some("allow"), None, rewritten)
            }
            Answer::Ask { reason, rewritten } => (Some("ask"), Some(reason), rewritten),
            Answer::Deny { reason } if self == Self::Gemini => {
                return json!({"decision": "deny", "reason": reason});
            }
            Answer::Deny { reason } => (Some("deny"), Some(reason), None),
        };
        let mut output = json!({"hookEventName": self.event()});
        if let Some(decision) = decision {
            output["permissionDecision"] = decision.into();
        }
        if let Some(reason) = reason {
            output["permissionDecisionReason"] = reason.into();
        }
        if let Some(command) = rewritten {
            let key = if self == Self::Gemini { "tool_input" } else { "updatedInput" };
            output[key] = call.input.clone().into();
            output[key]["command"] = command.into();
        }
        json!({"hookSpecificOutput": output})
    }
}

fn without_shell(command: &str) -> Option<String> {
    let (program, mut rest) = first_word(command)?;
    let program = program.to_lowercase();
    let flags: &[&str] = match program.rsplit(['/', '\\']).next()?.trim_end_matches(".exe") {
        "sh" | "bash" | "zsh" => &["-c"],
        "cmd" => &["/c"],
        "powershell" | "pwsh" => &["-command", "-c"],
        _ => return None,
    };
    loop {
        let (word, after) = first_word(rest)?;
        rest = after.trim();
        if flags.contains(&word.to_lowercase().as_str()) {
            break;
        }
        word.starts_with(['-', '/']).then_some(())?;
    }
    let inside = |quote| rest.strip_prefix(quote)?.strip_suffix(quote);
    Some(match (inside('"').or(inside('\'')), shlex::split(rest)) {
        (Some(_), Some(mut words)) if words.len() == 1 => words.remove(0),
        (Some(inner), None) => inner.into(),
        _ => rest.into(),
    })
}

fn first_word(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''));
    quote.map_or_else(|| text.split_once(char::is_whitespace), |quote| text[1..].split_once(quote))
}
