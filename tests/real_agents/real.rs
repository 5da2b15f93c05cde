//! The real agents, in a network that holds nothing but `model.py`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Finish, Ran, Scratch, skip};

pub const AGENTS: [&str; 3] = ["claude", "codex", "gemini"];
pub const KEY: &str = "sk-test-aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6kL9n";
pub const MODEL: &str = "http://127.0.0.1:8471";

pub struct Real {
    pub scratch: Scratch,
    pub agent: &'static str,
    programs: PathBuf,
}

/// What the model was sent.
pub struct Talk {
    pub ran: Ran,
    pub requests: Vec<Value>,
}

impl Real {
    pub fn new(agent: &'static str) -> Option<Self> {
        let Some(programs) = std::env::var_os("SBX_TEST_AGENTS").map(PathBuf::from) else {
            skip("the agents are not installed; `scripts/test --slow` installs them");
            return None;
        };
        let scratch = Scratch::new();
        scratch.sh("git init -q").ok();
        Some(Self { scratch, agent, programs: programs.canonicalize().unwrap() })
    }

    /// Writes a file in the user's folder of settings.
    pub fn setting(&self, name: &str, text: impl ToString) -> PathBuf {
        let folder = self.scratch.home.join(format!(".{}", self.agent));
        self.scratch.write(folder.join(name), text.to_string())
    }

    /// `program`, with the agents on `PATH` and pointed at the model.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.scratch.command(program);
        let (bin, agents) = (self.scratch.bin.display(), self.programs.display());
        command.env("PATH", format!("{bin}:{agents}:/usr/local/bin:/usr/bin:/bin"));
        command.env("TERM", "xterm-256color").env("SHELL", "/bin/bash");
        command.envs(match self.agent {
            "claude" => [("ANTHROPIC_BASE_URL", MODEL.into()), ("ANTHROPIC_API_KEY", KEY.into())],
            "codex" => [("OPENAI_BASE_URL", format!("{MODEL}/v1")), ("OPENAI_API_KEY", KEY.into())],
            _ => [("GOOGLE_GEMINI_BASE_URL", MODEL.into()), ("GEMINI_API_KEY", KEY.into())],
        });
        command
    }

    /// A step of the model's, which runs `text` in the agent's shell.
    pub fn shell(&self, text: &str) -> Value {
        match self.agent {
            "claude" => json!(["Bash", {"command": text}]),
            "codex" => json!(["exec_command", {"cmd": text, "yield_time_ms": 30000}]),
            _ => json!(["run_shell_command", {"command": text}]),
        }
    }

    /// Runs `script` while the model answers with `steps`.
    pub fn talk(&self, steps: &[Value], script: &str) -> Talk {
        let log = self.scratch.write(self.scratch.root.join("requests"), "");
        let mut command = self.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "python3"]);
        command.args(["-c", include_str!("model.py"), &json!(steps).to_string()]).arg(&log);
        let ran = command.args(["bash", "-c", script]).ran().ok();
        let parse = |line| serde_json::from_str(line).unwrap();
        Talk { ran, requests: self.scratch.read(log).lines().map(parse).collect() }
    }
}

impl Talk {
    /// What the tools returned, in order, as JSON.
    pub fn results(&self) -> Vec<String> {
        fn find(value: &Value) -> Vec<String> {
            let is_result = value["type"] == "tool_result"
                || value["type"] == "function_call_output"
                || value["functionResponse"].is_object();
            match value {
                _ if is_result => vec![value.to_string()],
                Value::Array(items) => items.iter().flat_map(find).collect(),
                Value::Object(fields) => fields.values().flat_map(find).collect(),
                _ => Vec::new(),
            }
        }
        self.requests.iter().map(find).max_by_key(Vec::len).unwrap_or_default()
    }

    #[track_caller]
    pub fn returned(&self, step: usize, text: &str) -> &Self {
        let results = self.results();
        let is_there = results.get(step).is_some_and(|result| result.contains(text));
        assert!(is_there, "no {text:?} in step {step} of {results:#?}: {:#?}", self.ran);
        self
    }
}
