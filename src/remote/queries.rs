//! Questions to a target that run no command of the user's and leave no record.

use anyhow::{Result, anyhow, bail};

use super::connection::Event;
use super::opening::Opening;
use super::protocol::{ToClient, Work};
use super::{Target, client};
use crate::host::Place;
use crate::output::terminal::say;
use crate::policy::Policy;
use crate::scan::Subject;
use crate::service::check::Judged;
use crate::service::doctor::Examination;

/// What [`run`](super::run) would decide, with the id that it would take as approval.
pub fn judge(target: &Target, subject: &Subject, policy: &Policy, place: &Place) -> Result<Judged> {
    if let Some(judged) = client::blocked_here(subject, policy, place) {
        return Ok(judged);
    }
    match ask(target, policy, place, Work::Judge(subject.clone()))? {
        Event::Message(ToClient::Judged(verdict)) => verdict.into_judged().map_err(|error| {
            anyhow!(
                "cannot show the verdict of {}: {error}; use one version of sbx on both",
                target.name
            )
        }),
        _ => bail!("{} sent no verdict", target.name),
    }
}

pub fn examine(target: &Target, policy: &Policy, place: &Place) -> Result<Examination> {
    match ask(target, policy, place, Work::Examine)? {
        Event::Message(ToClient::Examined(examination)) => Ok(*examination),
        _ => bail!("{} sent no examination", target.name),
    }
}

fn ask(target: &Target, policy: &Policy, place: &Place, work: Work) -> Result<Event> {
    let notify = &|line: &str| say(line);
    let mut opening = Opening::prepare(target, policy, place, work, notify)?;
    let mut connection = opening.connect(target, place, None)?;
    let _files = opening.send(target, &mut connection, notify)?;
    connection.next()
}
