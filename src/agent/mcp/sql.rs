//! The `sql` tool's way to the database. SQL is not part of the library's public API.

#![cfg_attr(not(feature = "postgres"), allow(dead_code, unused_variables))]

use anyhow::Result;
use serde_json::Value;

use super::calls::Ticket;
use crate::Verdict;
use crate::api::{Assessment, Sandbox};
#[cfg(feature = "postgres")]
use crate::service::sql;

pub struct Database {
    pub url: String,
    pub max_rows: Option<u64>,
}

pub struct Statement<'a> {
    pub text: &'a str,
    pub parameters: &'a [Option<String>],
    pub database: &'a Database,
    pub task: Option<&'a str>,
}

impl Statement<'_> {
    pub fn assess(&self, sandbox: &Sandbox) -> Result<Assessment> {
        let (policy, place, _) = sandbox.internal_parts();
        #[cfg(feature = "postgres")]
        return Ok(Assessment::internal_new(sql::judge(&self.request(), policy, place)?));
        #[cfg(not(feature = "postgres"))]
        anyhow::bail!("this sbx was built without PostgreSQL")
    }

    /// The result has at most `limit` bytes of rows.
    pub fn run(
        &self,
        sandbox: &Sandbox,
        on_ask: Option<impl Fn(&Verdict) -> bool + Send + Sync + 'static>,
        ticket: &Ticket,
        limit: usize,
    ) -> Result<Value> {
        #[cfg(feature = "postgres")]
        {
            use crate::verdict::{Approval, Ask};
            let (policy, place, _) = sandbox.internal_parts();
            let ask = on_ask.map_or(Ask::Never, |answer| Ask::Callback(Box::new(answer)));
            let approval = Approval { ask, ..Approval::default() };
            let request =
                sql::Request { cancelled: Some(ticket.stopped.clone()), ..self.request() };
            let mut out = Vec::new();
            sql::run_to_json(request, policy, place, &approval, &mut out, Some(limit))?;
            Ok(serde_json::from_slice(&out)?)
        }
        #[cfg(not(feature = "postgres"))]
        anyhow::bail!("this sbx was built without PostgreSQL")
    }

    #[cfg(feature = "postgres")]
    fn request(&self) -> sql::Request<'_> {
        sql::Request {
            text: self.text,
            parameters: self.parameters,
            database: Some(&self.database.url),
            task: self.task,
            default_timeout: Some(crate::policy::UNATTENDED_TIMEOUT),
            max_rows: self.database.max_rows,
            ..Default::default()
        }
    }
}
