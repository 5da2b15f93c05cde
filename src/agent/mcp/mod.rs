//! A Model Context Protocol server on stdio: one thread reads, and each tool call has its own.
//!
//! It speaks both generations of the protocol. In the older, `initialize` states the client's
//! capabilities and the server may send requests. In the newer, each request states them.

mod calls;
mod catalog;
pub(crate) mod consent;
mod id;
mod lock;
pub(crate) mod rpc;
mod sql;
mod tools;

use std::io::{BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread::Scope;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use calls::{Calls, Ticket};
use consent::{Client, Consent, Questions};
use id::Id;
use lock::lock;
use rpc::{Fault, Message, Outbox};
pub use sql::Database;
use tools::Step;
pub use tools::Tools;

const WITH_HANDSHAKE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const STATELESS: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
/// How long calls may go on once stdin has closed. Clients send SIGTERM after two seconds.
const LAST_CALL: Duration = Duration::from_millis(1500);
const STACK: usize = 8 << 20;

struct Server<'a> {
    tools: &'a Tools,
    outbox: Outbox<'a>,
    calls: Calls,
    questions: Questions,
    /// What `initialize` said.
    capabilities: Mutex<Value>,
}

/// Serves until `input` ends, and leaves no command running.
pub fn serve(tools: &Tools, mut input: impl BufRead, out: &mut (dyn Write + Send)) -> Result<()> {
    let (calls, questions, capabilities) = Default::default();
    let server = Server { tools, outbox: Outbox::new(out), calls, questions, capabilities };
    std::thread::scope(|scope| {
        let result = loop {
            match rpc::read(&mut input) {
                Ok(Some(message)) => server.take(message, scope),
                end => break end.map(drop),
            }
        };
        server.calls.end_all(LAST_CALL);
        result
    })
}

impl Server<'_> {
    fn take<'s>(&'s self, message: Message, scope: &'s Scope<'s, '_>) {
        match message {
            Message::Request { id, method, params } => {
                if let Some(result) = self.request(&id, &method, params, scope).transpose() {
                    self.outbox.reply(Some(&id), result);
                }
            }
            Message::Cancelled(id) => self.calls.cancel(&id),
            Message::Ignored => {}
            Message::Response { id, result } => self.calls.deliver(&id, result),
            Message::Invalid { id, fault } => self.outbox.reply(id.as_ref(), Err(fault)),
        }
    }

    /// `None` if a thread will reply.
    fn request<'s>(
        &'s self,
        id: &Id,
        method: &str,
        params: Value,
        scope: &'s Scope<'s, '_>,
    ) -> Result<Option<Value>, Fault> {
        let client = self.client(&params["_meta"])?;
        let capabilities = json!({"tools": {}});
        let result = match method {
            "initialize" => {
                *lock(&self.capabilities) = params["capabilities"].clone();
                let asked =
                    WITH_HANDSHAKE.into_iter().find(|one| params["protocolVersion"] == *one);
                json!({
                    "protocolVersion": asked.unwrap_or(WITH_HANDSHAKE[0]),
                    "capabilities": capabilities,
                    "serverInfo": identity(),
                    "instructions": catalog::instructions(self.tools),
                })
            }
            "server/discover" => uncached(json!({
                "supportedVersions": versions(),
                "capabilities": capabilities,
                "instructions": catalog::instructions(self.tools),
            })),
            "ping" => json!({}),
            "tools/list" if client.is_stateless => uncached(catalog::list(self.tools)),
            "tools/list" => catalog::list(self.tools),
            "tools/call" => return self.start(id.clone(), params, client, scope).map(|()| None),
            _ => return Err(Fault::no_method(method)),
        };
        Ok(Some(complete(result, client.is_stateless || method == "server/discover")))
    }

    fn client(&self, meta: &Value) -> Result<Client, Fault> {
        match &meta[VERSION_KEY] {
            version if version == STATELESS => Ok(Client::new(&meta[CAPABILITIES_KEY], true)),
            version if version.is_null() || WITH_HANDSHAKE.iter().any(|one| version == one) => {
                Ok(Client::new(&lock(&self.capabilities), false))
            }
            version => Err(Fault::no_version(version, &versions())),
        }
    }

    fn start<'s>(
        &'s self,
        id: Id,
        params: Value,
        client: Client,
        scope: &'s Scope<'s, '_>,
    ) -> Result<(), Fault> {
        let mut ticket = self.calls.open(&id)?;
        let work = move || {
            let call = AssertUnwindSafe(|| self.call(&params, client, &ticket));
            let result = catch_unwind(call)
                .unwrap_or_else(|_| Err(Fault::internal("the call failed, which is a bug in sbx")));
            if ticket.close() {
                self.outbox
                    .reply(Some(&id), result.map(|result| complete(result, client.is_stateless)));
            }
        };
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
        thread.map(drop).map_err(|error| Fault::internal(format!("cannot start a thread: {error}")))
    }

    fn call(&self, params: &Value, client: Client, ticket: &Ticket) -> Result<Value, Fault> {
        let job = match self.tools.prepare(params)? {
            Step::Done(result) => return Ok(result),
            Step::Run(job) => job,
        };
        let consent = match job.question() {
            None => Consent::NobodyAsked,
            Some(_) if !client.can_elicit => Consent::NobodyAsked,
            Some(question) if client.is_stateless => {
                match self.questions.settle(params, &question) {
                    Some(consent) => consent,
                    None => return Ok(self.questions.pose(question)),
                }
            }
            Some(question) => Consent::of(&ticket.ask(&self.outbox, question.form())),
        };
        Ok(self.tools.finish(*job, consent, ticket))
    }
}

fn versions() -> Vec<&'static str> {
    [STATELESS].into_iter().chain(WITH_HANDSHAKE).collect()
}

fn identity() -> Value {
    json!({"name": "sbx", "version": env!("CARGO_PKG_VERSION")})
}

fn uncached(mut result: Value) -> Value {
    (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
    result
}

fn complete(mut result: Value, is_stateless: bool) -> Value {
    if is_stateless {
        result["_meta"] = json!({SERVER_KEY: identity()});
        if result["resultType"].is_null() {
            result["resultType"] = "complete".into();
        }
    }
    result
}
