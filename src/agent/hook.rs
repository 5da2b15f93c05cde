//! From a verdict to the answer of a pre-tool hook.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::dialect::{Answer, Call};
use super::{last_folder, nobody_to_ask, quote, rules};
use crate::Decision;
use crate::api::{Assessment, Builder, Command, Sandbox};
use crate::host::{Dirs, Place};
use crate::output::terminal::say;
use crate::policy::Agent;

pub struct Hook {
    pub agent: Agent,
    pub wrap: bool,
    pub builder: Builder,
    /// The flags that `builder` was given, but for `--join`, as they are written on a command line.
    pub flags: Vec<OsString>,
}

impl Hook {
    pub fn answer(&self, message: &str) -> Result<Value> {
        let Some(mut call) = self.agent.read(message)? else { return Ok(json!({})) };
        let mut builder = self.builder.clone().join(self.conversation(&call).as_deref());
        if let Some(folder) = self.agent.start_folder(&call) {
            builder = builder.directory(folder);
        }
        let session = builder.load()?;
        let (before, after) = self.keep_folder(&mut call, &session)?;
        let sandbox = if self.wrap {
            session.start_in(&call.folder)?
        } else {
            // A wrapped command says these when it runs.
            session.notices().iter().for_each(say);
            session.unconfined_in(&call.folder)?
        };
        let assessment = self.assess(&call, &session, &sandbox)?;
        let rewrite = |approved| {
            let line = self.wrap.then(|| self.wrapped(&call, &session, approved));
            line.map(|line| line.map(|line| format!("{before}{line}{after}")))
        };

        let asks = assessment.verdict().decision == Decision::Ask;
        let answer = match assessment.refusal() {
            None => Answer::NoObjection { rewritten: rewrite(None).transpose()? },
            Some(_) if asks && call.can_ask => Answer::Ask {
                reason: format!("sbx: {}\n{}", assessment.cause(), assessment.gravest_findings()),
                // The agent runs this line only if its user agrees.
                rewritten: rewrite(Some(&assessment.verdict().scan_id)).transpose()?,
            },
            Some(refusal) => {
                let command = Command::shell(&call.command).on_notice(|line| say(line));
                sandbox.log_refusal(&call.session.iter().fold(command, Command::task), &assessment);
                let why = if asks { nobody_to_ask(&assessment) } else { refusal };
                Answer::Deny { reason: format!("sbx refused this command.\n{why}") }
            }
        };
        Ok(self.agent.write(&call, answer))
    }

    /// Under `--wrap --join`, the name of this conversation's own sandbox.
    fn conversation(&self, call: &Call) -> Option<String> {
        let name = self.builder.joined_name().filter(|_| self.wrap)?;
        let digest = Sha256::digest(json!([name, self.agent, call.session]).to_string());
        let id: String = digest[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        Some(format!("{name:.50}-{id}"))
    }

    /// Makes `cd` last, and returns the text that goes before and after the wrapped line for that.
    fn keep_folder(&self, call: &mut Call, session: &Sandbox) -> Result<(String, String)> {
        let (mut before, mut after) = Default::default();
        let Some(name) = self.conversation(call).filter(|_| self.agent == Agent::Claude) else {
            return Ok((before, after));
        };
        let file = last_folder::file(&Dirs::from_env(), &name)?;
        if let Some(folder) = last_folder::pending(&file, session, &call.folder) {
            before = format!("cd {} && ", quote(folder.as_ref())?);
            call.folder = folder;
        }
        if let Some(text) = last_folder::telling(&call.command).filter(|_| call.keeps_folder) {
            let descriptor = last_folder::DESCRIPTOR;
            after = format!(" --keep-fd {descriptor} {descriptor}>>{}", quote(file.as_ref())?);
            call.command = text;
        }
        Ok((before, after))
    }

    /// The gravest of the verdicts that apply.
    fn assess(&self, call: &Call, session: &Sandbox, sandbox: &Sandbox) -> Result<Assessment> {
        let command = Command::shell(&call.command);
        let mut gravest = sandbox.assess(&command)?;
        if self.wrap {
            // The agent's own rules would see only the rewritten line, so they are applied here.
            let mut denials = Vec::new();
            for rule in rules::read(self.agent, &Place::find(Some(session.directory()))?)? {
                denials.extend(rule.denies.into_iter().map(|words| (words, rule.file.clone())));
            }
            return Ok(sandbox.denied_by(&command, denials)?.unwrap_or(gravest));
        }
        for text in self.agent.other_readings(&call.command) {
            let other = sandbox.assess(&Command::shell(text))?;
            if gravest.verdict().decision != Decision::Block
                && other.verdict().decision != Decision::Allow
            {
                gravest = other;
            }
        }
        Ok(gravest)
    }

    /// What the agent is to run before each command.
    pub fn own_line(&self) -> Result<String> {
        let is_flag = !self.builder.variables_read().contains(&"SBX_JOIN");
        let name = self.builder.joined_name().filter(|_| is_flag);
        let join = name.map(|name| format!(" --join={name}")).unwrap_or_default();
        let wrap = self.wrap.then_some("--wrap");
        let line =
            self.line(["hook", self.agent.name()].into_iter().chain(wrap).map(OsStr::new))?;
        // An agent runs the command after any other failure, such as a crash or a missing sbx.
        Ok(format!("{line}{join} || exit 2"))
    }

    /// A command that already starts with `sbx run` is wrapped like any other: the model wrote it.
    fn wrapped(&self, call: &Call, session: &Sandbox, approved: Option<&String>) -> Result<String> {
        let mut line = String::new();
        for name in self.builder.variables_read() {
            line += &format!("{name}={} ", quote(&std::env::var_os(name).unwrap_or_default())?);
        }
        let words = ["run", "--for-agent", self.agent.name(), "--for-agent-in"].map(OsStr::new);
        line += &self.line(words.into_iter().chain([session.directory().as_os_str()]))?;
        if let Some(name) = self.conversation(call) {
            line += &format!(" --join={name}");
        }
        if let Some(session) = &call.session {
            line += &format!(" --task={}", quote(session.as_ref())?);
        }
        if let Some(id) = approved {
            line += &format!(" --approve {id}");
        }
        Ok(format!("{line} -c {}", quote(call.command.as_ref())?))
    }

    /// This program by its full path, since the agent's `PATH` may lead into the workspace.
    fn line<'a>(&'a self, words: impl IntoIterator<Item = &'a OsStr>) -> Result<String> {
        let program = std::env::current_exe().context("cannot find sbx's own path")?;
        let mut line = quote(program.as_ref())?;
        for word in words.into_iter().chain(self.flags.iter().map(OsString::as_os_str)) {
            line += &format!(" {}", quote(word)?);
        }
        Ok(line)
    }
}
