//! JSON-RPC 2.0, a message a line.

use std::collections::HashMap;
use std::io::{BufRead, Read, Write};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::id::Id;
use super::lock::lock;

const LONGEST_MESSAGE: u64 = 4 << 20;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const UNSUPPORTED_VERSION: i32 = -32022;

pub enum Message {
    Request {
        id: Id,
        method: String,
        params: Value,
    },
    /// The client no longer wants this request.
    Cancelled(Id),
    /// `result` is null if the client answered with an error.
    Response {
        id: Id,
        result: Value,
    },
    /// A notification or a response that nothing here waits for.
    Ignored,
    Invalid {
        id: Option<Id>,
        fault: Fault,
    },
}

type Fields<'a> = HashMap<String, &'a RawValue>;

#[derive(Debug, Serialize)]
pub struct Fault {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
}

impl Fault {
    fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn request(message: impl Into<String>) -> Self {
        Self::new(INVALID_REQUEST, message)
    }

    pub fn params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    pub fn no_method(method: &str) -> Self {
        Self::new(METHOD_NOT_FOUND, format!("there is no method `{method:.100}`"))
    }

    pub fn no_version(requested: &Value, supported: &[&str]) -> Self {
        let data = Some(json!({"requested": requested, "supported": supported}));
        Self { data, ..Self::new(UNSUPPORTED_VERSION, "this protocol version is not supported") }
    }
}

/// The next message, or `None` at the end. A line that is too long is dropped, and not held.
pub fn read(input: &mut impl BufRead) -> Result<Option<Message>> {
    loop {
        let mut line = Vec::new();
        let length = input.by_ref().take(LONGEST_MESSAGE + 1).read_until(b'\n', &mut line);
        let length = length.context("cannot read stdin")? as u64;
        if length == 0 {
            return Ok(None);
        }
        if length > LONGEST_MESSAGE && !line.ends_with(b"\n") {
            input.skip_until(b'\n').context("cannot read stdin")?;
            let limit = LONGEST_MESSAGE >> 20;
            let fault = Fault::request(format!("the message is over the limit of {limit} MiB"));
            return Ok(Some(Message::Invalid { id: None, fault }));
        }
        let text = crate::host::without_mark(&line).trim_ascii();
        if !text.is_empty() {
            return Ok(Some(parse(text)));
        }
    }
}

fn parse(text: &[u8]) -> Message {
    let invalid = |id, fault| Message::Invalid { id, fault };
    let fields: Fields = match serde_json::from_slice::<&RawValue>(text) {
        Ok(raw) => match serde_json::from_str(raw.get()) {
            Ok(fields) => fields,
            Err(_) => return invalid(None, Fault::request("a message is one JSON object")),
        },
        Err(error) => return invalid(None, Fault::new(PARSE_ERROR, error.to_string())),
    };
    let value =
        |name| fields.get(name).map_or(Ok(Value::Null), |it| serde_json::from_str(it.get()));
    let id = fields.get("id").and_then(|raw| Id::read(raw));
    let is_response = fields.contains_key("result") || fields.contains_key("error");
    match (value("method").unwrap_or_default(), id) {
        (Value::Null, Some(id)) if is_response => {
            Message::Response { id, result: value("result").unwrap_or_default() }
        }
        (Value::Null, None) if is_response => Message::Ignored,
        (Value::String(method), _) if !fields.contains_key("id") => {
            let cancelled = cancelled_id(&fields).filter(|_| method == "notifications/cancelled");
            cancelled.map_or(Message::Ignored, Message::Cancelled)
        }
        (_, None) => invalid(None, Fault::request("a request's id is a string or an integer")),
        (Value::String(method), Some(id)) => match value("params") {
            Ok(params) => Message::Request { id, method, params },
            Err(error) => invalid(Some(id), Fault::params(error.to_string())),
        },
        (_, id) => invalid(id, Fault::request("the request names no method")),
    }
}

fn cancelled_id(fields: &Fields) -> Option<Id> {
    let params: Fields = serde_json::from_str(fields.get("params")?.get()).ok()?;
    Id::read(params.get("requestId")?)
}

pub struct Outbox<'a>(Mutex<&'a mut (dyn Write + Send)>);

impl<'a> Outbox<'a> {
    pub fn new(out: &'a mut (dyn Write + Send)) -> Self {
        Self(Mutex::new(out))
    }

    /// Without an id, the reply's is null, as JSON-RPC asks.
    pub fn reply(&self, id: Option<&Id>, result: Result<Value, Fault>) {
        let id = id.map_or("null", Id::as_json);
        let (key, value) = match result {
            Ok(result) => ("result", result),
            Err(fault) => ("error", json!(fault)),
        };
        self.write(format!("{{\"id\":{id},\"{key}\":{value},\"jsonrpc\":\"2.0\"}}\n"));
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n"));
    }

    fn write(&self, line: String) {
        let mut out = lock(&self.0);
        // A client that has gone closes stdin too, which ends the server.
        let _ = out.write_all(line.as_bytes()).and_then(|()| out.flush());
    }
}
