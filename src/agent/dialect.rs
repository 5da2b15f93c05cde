//! The messages of each agent's pre-tool hook.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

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
}

/// A shell command that an agent is about to run.
pub struct Call {
    pub command: String,
    /// The session's folder.
    pub cwd: Option<PathBuf>,
    /// Where the model wants it run, starting from `cwd`.
    pub folder: PathBuf,
    pub session: Option<String>,
    /// Whether an answer of `ask` reaches a person.
    pub can_ask: bool,
    input: Map<String, Value>,
}

/// `rewritten` takes the place of the command.
pub enum Answer {
    NoObjection { rewritten: Option<String> },
    Ask { reason: String, rewritten: Option<String> },
    Deny { reason: String },
}

impl Agent {
    fn event(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    fn shell_tool(self) -> &'static str {
        if self == Self::Gemini { "run_shell_command" } else { "Bash" }
    }

    pub fn settings_file(self) -> &'static str {
        match self {
            Self::Claude => "~/.claude/settings.json",
            Self::Codex => "~/.codex/hooks.json",
            Self::Gemini => "~/.gemini/settings.json",
        }
    }

    /// The settings that make the agent call `line` before each shell command.
    pub fn settings(self, line: &str) -> Value {
        let hooks = json!([{"type": "command", "command": line}]);
        json!({"hooks": {self.event(): [{"matcher": self.shell_tool(), "hooks": hooks}]}})
    }

    /// `None` if the message is about another tool than the shell.
    pub fn read(self, text: &str) -> Result<Option<Call>> {
        const EXPECTED: &str = "stdin holds no message of a pre-tool hook";
        ensure!(text.trim_start().starts_with('{'), EXPECTED);
        let message: Message = serde_json::from_str(text).context(EXPECTED)?;
        let (expected, tool) = (self.event(), self.shell_tool());
        let event = message.hook_event_name.as_deref().unwrap_or(expected);
        ensure!(
            event == expected,
            "this hook answers {expected}, and got {event}; --print-config shows the settings"
        );
        if message.tool_name != tool {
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
            cwd: message.cwd,
            folder: folder.unwrap_or(".").into(),
            session: message.session_id,
            can_ask: self == Self::Claude && !never_prompts,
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
