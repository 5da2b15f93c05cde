//! The start of a run or a question: the connection, the order, and under `--sync` the files.

use anyhow::{Context, Result};

use super::Target;
use super::connection::{self, Connection};
use super::protocol::{Order, ToServer, Work};
use super::signals::Relay;
use super::sync::Near;
use crate::host::Place;
use crate::policy::Policy;

pub struct Opening {
    order: Order,
    near: Option<Near>,
}

impl Opening {
    /// Under `--sync` this lists the workspace, and says what is new in what it will send.
    pub fn prepare(
        target: &Target,
        policy: &Policy,
        place: &Place,
        work: Work,
        notify: &dyn Fn(&str),
    ) -> Result<Self> {
        let near = target.syncs.then(|| Near::prepare(&target.name, policy, place)).transpose()?;
        near.iter().flat_map(|near| &near.notices).for_each(|line| notify(line));
        let copy = near.as_ref().map(|near| near.copy.clone());
        Ok(Self { order: Order { copy, ..connection::order(target, policy, work)? }, near })
    }

    pub fn connect<'a>(
        &mut self,
        target: &'a Target,
        place: &'a Place,
        relay: Option<Relay>,
    ) -> Result<Connection<'a>> {
        let connection = Connection::open(target, place, self.order.lost_after, relay)?;
        self.near.iter_mut().try_for_each(|near| near.connect(&connection.link))?;
        Ok(connection)
    }

    /// Sends the order and any files. The inner error is a signal that came meanwhile.
    pub fn send(
        self,
        target: &Target,
        connection: &mut Connection,
        notify: &dyn Fn(&str),
    ) -> Result<Result<Option<Near>, u8>> {
        connection.send_order(self.order)?;
        let Some(mut near) = self.near else { return Ok(Ok(None)) };
        let (sent, near) = match connection.wait_for(move || (near.send(), near))? {
            Ok(done) => done,
            Err(signal) => return Ok(Err(signal)),
        };
        let notice =
            sent.with_context(|| format!("cannot carry the workspace to {}", target.name))?;
        notice.iter().for_each(|line| notify(&format!("on {}: {line}", target.name)));
        connection.link.send(&ToServer::Synced);
        Ok(Ok(Some(near)))
    }
}
