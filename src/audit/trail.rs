//! Records what a run does while it lasts, so that a kill loses little. All of it is the command's
//! own choice, so it is redacted, and each list has a bound.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::activity::{Activity, Event, InstallScript};
use super::append::Manner;
use super::files::Log;
use super::record::{Record, Seen};
use super::text::{cut, cut_middle, cut_start};
use crate::secrets::Redactor;

const MOST_HOSTS: usize = 256;
const MOST_PROGRAMS: usize = 1024;
const MOST_SCRIPTS: usize = 1024;
const MOST_CHANGES: usize = 1024;
const MOST_COMMANDS: usize = 10_000;
const MOST_COMMAND_BYTES: usize = 4 << 20;
const MOST_REASONS: usize = 16;
const TEXT_LIMIT: usize = 4096;
/// An agent often runs git for itself, with thousands of bytes of options.
const ARGUMENTS_LIMIT: usize = 512;
const NAME_LIMIT: usize = 260;
const WORD_LIMIT: usize = 64;

/// It can go to the process that holds the run's sandbox, before anything is noted.
#[derive(Serialize, Deserialize)]
pub struct Trail {
    id: String,
    is_durable: bool,
    redactor: Redactor,
    /// The grants of `sbx allow` that the log shows to be in force.
    granted: Vec<String>,
    #[serde(skip)]
    noted: Noted,
    #[serde(skip)]
    unwritten: Activity,
    /// More than a count has changed. The bounds on the lists thus bound the number of records.
    #[serde(skip)]
    has_news: bool,
}

/// Since the run began.
#[derive(Default)]
struct Noted {
    /// As they were before redaction, each with whether it was refused.
    targets: HashSet<(String, bool)>,
    hosts_reached: Vec<String>,
    hosts_refused: Vec<String>,
    /// As they were before redaction.
    unreached: HashSet<String>,
    programs: HashMap<String, u64>,
    scripts: Vec<InstallScript>,
    commands: usize,
    command_bytes: usize,
    changes: usize,
    reasons: Vec<String>,
    records: u64,
}

impl Trail {
    pub(super) fn new(id: String, is_durable: bool, redactor: Redactor) -> Self {
        Self {
            id,
            is_durable,
            redactor,
            granted: Vec::new(),
            noted: Noted::default(),
            unwritten: Activity::default(),
            has_news: false,
        }
    }

    /// Says which grants of `sbx allow` the run's first record lists.
    pub fn starts_with(&mut self, granted: Vec<String>) {
        self.granted = granted;
    }

    pub fn note_hosts(&mut self, targets: &[String], are_refused: bool) {
        for target in targets {
            let key = (target.clone(), are_refused);
            if self.noted.targets.contains(&key) {
                continue;
            }
            let host = cut(self.redact(target), NAME_LIMIT);
            let (all, unwritten) = match are_refused {
                true => (&mut self.noted.hosts_refused, &mut self.unwritten.hosts_refused),
                false => (&mut self.noted.hosts_reached, &mut self.unwritten.hosts_reached),
            };
            if all.len() == MOST_HOSTS {
                return;
            }
            self.noted.targets.insert(key);
            self.has_news = true;
            all.push(host.clone());
            unwritten.push(host);
            // The gateway's own lists end here too, so nothing tells whether more came.
            if all.len() == MOST_HOSTS {
                self.note_gap(&format!("only the first {MOST_HOSTS} hosts are listed"));
            }
        }
    }

    pub fn note_unreached(&mut self, targets: &[String]) {
        for target in targets {
            if self.noted.unreached.len() == MOST_HOSTS {
                return self.note_gap(&format!("only the first {MOST_HOSTS} hosts are listed"));
            }
            if self.noted.unreached.insert(target.clone()) {
                let host = cut(self.redact(target), NAME_LIMIT);
                self.unwritten.hosts_unreached.push(host);
                self.has_news = true;
            }
        }
    }

    pub fn note_program(&mut self, path: &OsStr, times: u64) {
        let path = cut_start(self.redact(&path.to_string_lossy()), NAME_LIMIT);
        if !self.noted.programs.contains_key(&path) {
            if self.noted.programs.len() == MOST_PROGRAMS {
                return self.note_gap(&format!("only {MOST_PROGRAMS} programs are listed"));
            }
            self.has_news = true;
        }
        let count = self.noted.programs.entry(path.clone()).or_default();
        *count += times;
        self.unwritten.programs.insert(path, *count);
    }

    pub fn note_install_script(&mut self, script: InstallScript) {
        let script = InstallScript {
            package: cut(self.redact(&script.package), NAME_LIMIT),
            version: script.version.map(|version| cut(self.redact(&version), WORD_LIMIT)),
            ..script
        };
        if self.noted.scripts.contains(&script) {
            return;
        }
        if self.noted.scripts.len() == MOST_SCRIPTS {
            return self.note_gap(&format!("only {MOST_SCRIPTS} install scripts are listed"));
        }
        self.noted.scripts.push(script.clone());
        self.unwritten.install_scripts.push(script);
        self.has_news = true;
    }

    /// `command` is a shell's text if `is_text`, and else a program and its arguments.
    pub fn note_agent_command(
        &mut self,
        time: Timestamp,
        command: &[impl AsRef<OsStr>],
        is_text: bool,
    ) {
        if self.noted.commands == MOST_COMMANDS || self.noted.command_bytes > MOST_COMMAND_BYTES {
            let count = self.noted.commands;
            return self.note_gap(&format!("only the agent's first {count} commands are listed"));
        }
        let text = match command {
            [text] if is_text => {
                cut_middle(self.redact(&text.as_ref().to_string_lossy()), TEXT_LIMIT)
            }
            _ => {
                let line = self.redactor.argv(command);
                cut_middle(self.redactor.without_known(&line), ARGUMENTS_LIMIT)
            }
        };
        self.noted.commands += 1;
        self.noted.command_bytes += text.len();
        self.unwritten.agent_commands.push(Event { number: self.noted.commands, time, text });
        self.has_news = true;
    }

    /// Notes how the grants of `sbx allow` that are now `in_force` differ from the earlier ones.
    pub fn note_grants(&mut self, in_force: &[String]) {
        let before = std::mem::replace(&mut self.granted, in_force.into());
        let added = in_force.iter().filter(|it| !before.contains(it)).map(|it| ("allow", it));
        let gone = before.iter().filter(|it| !in_force.contains(it)).map(|it| ("revoke", it));
        for (verb, grant) in added.chain(gone) {
            if self.noted.changes == MOST_CHANGES {
                return self.note_gap(&format!("only {MOST_CHANGES} changed grants are listed"));
            }
            self.noted.changes += 1;
            let text = cut(self.redact(&format!("{verb} {grant}")), NAME_LIMIT);
            let change = Event { number: self.noted.changes, time: Timestamp::now(), text };
            self.unwritten.grant_changes.push(change);
            self.has_news = true;
        }
    }

    /// `reason` says what the record lacks, and why.
    pub fn note_gap(&mut self, reason: &str) {
        let reason = cut(reason.into(), NAME_LIMIT);
        if self.noted.reasons.len() < MOST_REASONS && !self.noted.reasons.contains(&reason) {
            self.noted.reasons.push(reason.clone());
            self.unwritten.incomplete.push(reason);
            self.has_news = true;
        }
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    pub fn has_unwritten_hosts(&self) -> bool {
        !self.unwritten.hosts_reached.is_empty() || !self.unwritten.hosts_refused.is_empty()
    }

    /// What cannot be written now is kept for the next call.
    pub fn write(&mut self, log: &Log) -> Result<()> {
        while !self.unwritten.is_empty() {
            let part = self.unwritten.take_part();
            self.write_part(log, part)?;
        }
        self.has_news = false;
        Ok(())
    }

    /// Returns what the run's `end` is to hold, and writes what would not fit there.
    pub fn take_rest(&mut self, log: &Log) -> Activity {
        let mut rest = self.unwritten.take_part();
        if self.write(log).is_err() {
            rest.incomplete.push("a part of this record could not be written".into());
        }
        // Releases before 0.3.0 look for the hosts only there.
        rest.hosts_reached.clone_from(&self.noted.hosts_reached);
        rest.hosts_refused.clone_from(&self.noted.hosts_refused);
        rest
    }

    fn write_part(&mut self, log: &Log, activity: Activity) -> Result<()> {
        self.noted.records += 1;
        let number = self.noted.records;
        let seen = Seen { id: self.id.clone(), time: Timestamp::now(), number, activity };
        let record = Record { seen: Some(seen), ..Record::EMPTY };
        let written = log.append(&record, Manner { durable: self.is_durable, rotate: false });
        if let (Err(_), Some(seen)) = (&written, record.seen) {
            self.unwritten.add(seen.activity);
        }
        written
    }

    fn redact(&mut self, text: &str) -> String {
        let text = self.redactor.command(text);
        self.redactor.without_known(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::super::lines::LINE_LIMIT;
    use super::*;

    #[test]
    fn a_flood_of_the_worst_text_stays_bounded_and_fits_the_lines() {
        let mut trail = Trail::new("id".into(), false, Redactor::default());
        for number in 0..1100 {
            let text = format!("{number}{}{number}", "\u{1}".repeat(5000));
            let short = &text[text.len() - 300..];
            trail.note_hosts(&[format!("{number}{}", "a".repeat(300))], number % 2 == 0);
            trail.note_program(short.as_ref(), 1);
            trail.note_install_script(InstallScript {
                ecosystem: "npm".into(),
                package: text[..300].into(),
                version: Some(short.into()),
                script: "postinstall".into(),
            });
            trail.note_agent_command(Timestamp::now(), &[&text], true);
            trail.note_grants(&[text[..300].into()]);
        }
        let mut whole = Activity::default();
        while !trail.unwritten.is_empty() {
            let part = trail.unwritten.take_part();
            assert!(serde_json::to_vec(&part).unwrap().len() < LINE_LIMIT - 100_000);
            whole.add(part.clone());
            whole.add(part);
        }
        assert_eq!(whole.hosts_refused.len(), MOST_HOSTS);
        assert_eq!(whole.programs.len(), MOST_PROGRAMS);
        assert_eq!(whole.install_scripts.len(), MOST_SCRIPTS);
        assert_eq!(whole.grant_changes.len(), MOST_CHANGES);
        assert!((1000..1100).contains(&whole.agent_commands.len()));
        assert_eq!(whole.incomplete.len(), 5, "{:?}", whole.incomplete);
    }
}
