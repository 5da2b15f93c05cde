//! Runs a script, under guards that the server enforces.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;

use super::atomic::Atomic;
use super::connection::Connection;
use super::error::Failure;
use super::script::{Plan, Script, steps};
use super::session::{Committed, Guards, Session};
use super::settings::Settings;
use super::sink::Sink;

const QUERY_CANCELED: &str = "57014";
const NEEDS_NO_TRANSACTION: &str = "25001";

/// Any error drops the connection, which rolls back what is not committed.
pub fn execute<'a>(
    settings: &Settings,
    script: Script<'a>,
    guards: Guards,
    sink: &'a mut dyn Sink,
    committed: &mut Option<Committed>,
) -> Result<()> {
    let plan = Plan::of(&script, guards.is_atomic)?;
    let deadline = guards.timeout.map(|timeout| Instant::now() + timeout);
    let encoding = settings.encoding()?;
    let mut connection = Connection::open_before(settings, encoding, deadline)?;
    connection.warning.iter().for_each(|warning| sink.warn(warning));
    connection.wire.cancelled = script.cancelled.clone();
    let shapes = HashMap::new();
    let mut session =
        Session { connection, encoding, script, plan, sink, guards, shapes, changed: 0 };
    let Err(error) = run(&mut session, committed) else { return Ok(()) };
    let is_late = deadline.is_some_and(|deadline| deadline <= Instant::now());
    if Failure::code(&error).is_none() {
        // If this fails too, the server still stops at its own timeout or at the closed socket.
        let _ = session.connection.cancel();
    }
    match is_late && Failure::code(&error) == Some(QUERY_CANCELED) {
        true => Err(Failure::TimedOut.into()),
        false => Err(error),
    }
}

fn run(session: &mut Session, committed: &mut Option<Committed>) -> Result<()> {
    if !session.guards.is_atomic && (session.plan.count < 2 || session.script.may_stack) {
        return session.one_by_one(committed.insert(Committed::default()));
    }
    let result = Atomic::run(session);
    // VACUUM, CREATE INDEX CONCURRENTLY and the like refuse to run in a transaction.
    if let Err(error) = &result
        && Failure::code(error) == Some(NEEDS_NO_TRANSACTION)
        && session.plan.count == 1
        && !session.guards.read_only
        && steps(session.script.text).all(|piece| !piece.begins("do|call|select|with"))
    {
        session.connection.run("ROLLBACK")?;
        return session.one_by_one(&mut Committed::default());
    }
    result
}
