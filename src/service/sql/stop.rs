//! Why SQL did not succeed, for the user and for the log.

use std::io;

use serde_json::{Value, json};

use crate::audit::Outcome;
use crate::database::{Committed, Failure, Guards};
use crate::policy::units::format_duration;
use crate::secrets::Redactor;

const READ_ONLY_TRANSACTION: &str = "25006";
/// Cannot run in a transaction; commits in a routine; checks still wait; an enum's value is new.
const CURED_BY_COMMITS: &[&str] = &["25001", "2D000", "55006", "55P04"];

#[derive(Debug)]
pub struct Stop {
    pub outcome: Outcome,
    pub exit_code: u8,
    /// For the user, with the cure.
    pub message: String,
    /// For the log, without the rows and values that the server may quote.
    pub(super) reason: String,
    sqlstate: Option<String>,
    /// How many statements stay, under `--no-transaction`.
    committed: Option<usize>,
    /// It only read, and whoever took the rows wants no more.
    pub is_closed_pipe: bool,
}

impl Stop {
    fn new(outcome: Outcome, exit_code: u8, message: String) -> Self {
        let (reason, sqlstate, committed) = (message.clone(), None, None);
        Self { outcome, exit_code, message, reason, sqlstate, committed, is_closed_pipe: false }
    }

    pub(super) fn refused(message: String) -> Self {
        Self::new(Outcome::Refused, 126, message)
    }

    /// For a failure before there is a request to run.
    pub fn unprepared(error: &anyhow::Error) -> Self {
        Self::new(Outcome::Error, 2, format!("{error:#}"))
    }

    pub(super) fn failed(
        error: &anyhow::Error,
        text: &str,
        guards: Guards,
        sends_values: bool,
    ) -> Self {
        // The server quotes the statement in some errors.
        let mut redactor = Redactor::default();
        redactor.command(text);
        let message = redactor.message(&format!("{error:#}"));
        match error.downcast_ref() {
            Some(Failure::TimedOut) => {
                let after = format_duration(guards.timeout.unwrap_or_default());
                Self::new(Outcome::Timeout, 124, format!("{message} after {after}; see --timeout"))
            }
            Some(Failure::Stopped(_)) => Self::new(Outcome::Exited, 1, message),
            Some(Failure::Server(server)) => {
                let mut stop = Self::new(Outcome::Exited, 1, message);
                if sends_values {
                    stop.reason = format!("the server reported SQLSTATE {}", server.code);
                }
                stop.message.extend(
                    server.notes.iter().map(|note| format!("\n{}", redactor.message(note))),
                );
                if server.code == READ_ONLY_TRANSACTION && guards.read_only {
                    stop.message +=
                        "\nit was rated SAFE, so it ran read-only; --read-write lets it write";
                } else if guards.is_atomic && CURED_BY_COMMITS.contains(&&*server.code) {
                    stop.message +=
                        "\nall ran in one transaction; --no-transaction commits as psql does";
                }
                Self { sqlstate: Some(server.code.clone()), ..stop }
            }
            // Only the sink's errors are bare.
            None => {
                match error.downcast_ref::<io::Error>().filter(|_| error.chain().count() == 1) {
                    Some(error)
                        if guards.read_only && error.kind() == io::ErrorKind::BrokenPipe =>
                    {
                        Self {
                            is_closed_pipe: true,
                            ..Self::new(Outcome::Exited, 0, "stdout was closed".into())
                        }
                    }
                    Some(_) => {
                        let undone = if guards.is_atomic { "rolled back: " } else { "" };
                        Self::new(
                            Outcome::Error,
                            2,
                            format!("{undone}cannot print the result: {message}"),
                        )
                    }
                    None => Self::new(Outcome::Error, 2, message),
                }
            }
        }
    }

    /// `signal` is 0 if none came.
    pub(super) fn by_signal(self, signal: i32) -> Self {
        match signal {
            0 => self,
            _ => Self { outcome: Outcome::Signaled, exit_code: 128 | signal as u8, ..self },
        }
    }

    pub(super) fn after(mut self, committed: Option<Committed>) -> Self {
        let Some(Committed { statements, of, line }) = committed else { return self };
        let mut progress = match statements {
            0 => "no statement was completed and committed".into(),
            _ => format!("{statements} of {of} statements were committed, through line {line}"),
        };
        if self.sqlstate.is_none() && statements < of {
            progress += "; the next may have taken effect too";
        }
        self.message += &format!("\n{progress}");
        self.reason += &format!("; {progress}");
        Self { committed: Some(statements), ..self }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let sqlstate = self.sqlstate.iter().map(|code| ("sqlstate", json!(code)));
        let committed = self.committed.iter().map(|count| ("committed", json!(count)));
        [("error", json!(self.message))].into_iter().chain(sqlstate).chain(committed)
    }
}
