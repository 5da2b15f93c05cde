//! From a verdict to the answer of a pre-tool hook.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::dialect::{Answer, Call};
use super::{last_folder, nobody_to_ask, quote, rules};
use crate::api::{Builder, Sandbox};
use crate::audit;
use crate::host::Place;
use crate::output::terminal::say;
use crate::policy::{Agent, Backend, Commands, Level, Origin, Sourced};
use crate::profile::Overrides;
use crate::report::findings;
use crate::scan::Subject;
use crate::service::check::{self, Approval, Judged};
use crate::verdict::Decision;

pub struct Hook {
    pub agent: Agent,
    pub wrap: bool,
    pub overrides: Overrides,
    /// The flags among `overrides`, but for `--join`, as they are written on a command line.
    pub flags: Vec<OsString>,
}

impl Hook {
    pub fn answer(&self, message: &str) -> Result<Value> {
        let Some(mut call) = self.agent.read(message)? else { return Ok(json!({})) };
        let overrides = Overrides { join: self.conversation(&call), ..self.overrides.clone() };
        let session = Builder::with_overrides(overrides, self.agent.start_folder(&call)).load()?;
        let (before, after) = self.keep_folder(&mut call, &session)?;
        // A wrapped command says these when it runs.
        session.notices.iter().filter(|_| !self.wrap).for_each(say);
        let sandbox =
            if self.wrap { session.enter(&call.folder)? } else { unconfined(&session, &call)? };
        let judged = self.judge(&call, &session, &sandbox)?;
        let rewrite = |approved| {
            let line = self.wrap.then(|| self.wrapped(&call, &session, approved));
            line.map(|line| line.map(|line| format!("{before}{line}{after}")))
        };

        let answer = match check::admit(&judged, &Approval::default()) {
            Ok(_) => Answer::NoObjection { rewritten: rewrite(None).transpose()? },
            Err(_) if judged.verdict.decision == Decision::Ask && call.can_ask => Answer::Ask {
                reason: format!("sbx: {}\n{}", findings::cause(&judged), findings::render(&judged)),
                // The agent runs this line only if its user agrees.
                rewritten: rewrite(Some(&judged.verdict.scan_id)).transpose()?,
            },
            Err(refusal) => {
                record(&call, &sandbox, &judged, &refusal.reason);
                let asks = judged.verdict.decision == Decision::Ask;
                let why = if asks { nobody_to_ask(&judged) } else { refusal.message };
                Answer::Deny { reason: format!("sbx refused this command.\n{why}") }
            }
        };
        Ok(self.agent.write(&call, answer))
    }

    /// Under `--wrap --join`, the name of this conversation's own sandbox.
    fn conversation(&self, call: &Call) -> Option<String> {
        let name = self.overrides.join.as_ref().filter(|_| self.wrap)?;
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
        let file = last_folder::file(&session.place.dirs, &name)?;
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
    fn judge(&self, call: &Call, session: &Sandbox, sandbox: &Sandbox) -> Result<Judged> {
        let judge = |text: &str| sandbox.judge(&Subject::Shell(text.into()));
        let mut gravest = judge(&call.command)?;
        if self.wrap {
            let denied = self.denied_by_own_rules(call, session, sandbox)?;
            return Ok(denied.unwrap_or(gravest));
        }
        for text in self.agent.other_readings(&call.command) {
            let other = judge(&text)?;
            if gravest.verdict.decision != Decision::Block
                && other.verdict.decision != Decision::Allow
            {
                gravest = other;
            }
        }
        Ok(gravest)
    }

    /// The agent's own rules would see only the rewritten line, so their denials are applied here.
    fn denied_by_own_rules(
        &self,
        call: &Call,
        session: &Sandbox,
        sandbox: &Sandbox,
    ) -> Result<Option<Judged>> {
        let mut deny = Vec::new();
        for rule in rules::read(self.agent, &session.place)? {
            let origin = Origin::Variable(rule.file.display().to_string());
            deny.extend(rule.denies.into_iter().map(|words| Sourced::new(words, origin.clone())));
        }
        if deny.is_empty() {
            return Ok(None);
        }
        let mut policy = sandbox.policy.clone();
        (policy.commands, policy.level.value) = (Commands { allow: None, deny }, Level::Sandbox);
        let judged =
            check::judge(&Subject::Shell(call.command.clone().into()), &policy, &sandbox.place)?;
        Ok(Some(judged).filter(|judged| judged.verdict.decision == Decision::Block))
    }

    /// What the agent is to run before each command.
    pub fn own_line(&self) -> Result<String> {
        let is_flag = |_: &&String| !self.overrides.from_variables.contains(&"SBX_JOIN");
        let join = self.overrides.join.iter().filter(is_flag).map(|name| format!(" --join={name}"));
        let wrap = self.wrap.then_some("--wrap");
        let line =
            self.line(["hook", self.agent.name()].into_iter().chain(wrap).map(OsStr::new))?;
        // An agent runs the command after any other failure, such as a crash or a missing sbx.
        Ok(format!("{line}{} || exit 2", join.collect::<String>()))
    }

    /// A command that already starts with `sbx run` is wrapped like any other: the model wrote it.
    fn wrapped(&self, call: &Call, session: &Sandbox, approved: Option<&String>) -> Result<String> {
        let mut line = String::new();
        for name in &self.overrides.from_variables {
            line += &format!("{name}={} ", quote(&std::env::var_os(name).unwrap_or_default())?);
        }
        let words = ["run", "--for-agent", self.agent.name(), "--for-agent-in"].map(OsStr::new);
        line += &self.line(words.into_iter().chain([session.place.cwd.as_os_str()]))?;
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

/// Without `--wrap` the command gets no sandbox, so none of its findings counts as contained.
fn unconfined(session: &Sandbox, call: &Call) -> Result<Sandbox> {
    let mut bare = session.clone();
    bare.place = Place::find(Some(&session.place.cwd.join(&call.folder)))?;
    bare.policy.routing.backend = Some(Sourced::new(Backend::Direct, Origin::Unset));
    Ok(bare)
}

fn record(call: &Call, sandbox: &Sandbox, judged: &Judged, reason: &str) {
    let start = audit::Start {
        secrets: &[],
        kind: audit::Kind::Shell,
        command: audit::Command::Text(&call.command),
        task: call.session.as_deref(),
        cwd: &sandbox.place.cwd,
        profile: Some(&sandbox.policy.name),
        backend: None,
        verdict: Some(&judged.verdict),
        approved_by: None,
        target: None,
        required: false,
    };
    let _ = audit::tolerate(audit::refusal(&sandbox.place.dirs, start, reason), false, say);
}
