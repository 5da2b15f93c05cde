//! JSON-RPC 2.0, a message a line.

use std::io::{BufRead, Read, Write};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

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
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `result` is null if the client answered with an error.
    Response {
        id: Value,
        result: Value,
    },
    Invalid {
        id: Value,
        fault: Fault,
    },
}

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
            return Ok(Some(Message::Invalid { id: Value::Null, fault }));
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !text.is_empty() {
            return Ok(Some(parse(text)));
        }
    }
}

fn parse(text: &[u8]) -> Message {
    let invalid = |id, fault| Message::Invalid { id, fault };
    let mut message = match serde_json::from_slice(text) {
        Ok(message @ Value::Object(_)) => message,
        Ok(_) => return invalid(Value::Null, Fault::request("a message is one JSON object")),
        Err(error) => return invalid(Value::Null, Fault::new(PARSE_ERROR, error.to_string())),
    };
    let has_id = message.get("id").is_some();
    let is_response = message.get("result").or(message.get("error")).is_some();
    let (id, params) = (message["id"].take(), message["params"].take());
    match message["method"].take() {
        Value::Null if is_response => Message::Response { id, result: message["result"].take() },
        Value::String(method) if !has_id => Message::Notification { method, params },
        _ if !id.is_string() && !id.is_number() => {
            invalid(Value::Null, Fault::request("a request's id is a string or a number"))
        }
        Value::String(method) => Message::Request { id, method, params },
        _ => invalid(id, Fault::request("the request names no method")),
    }
}

pub struct Outbox<'a>(Mutex<&'a mut (dyn Write + Send)>);

impl<'a> Outbox<'a> {
    pub fn new(out: &'a mut (dyn Write + Send)) -> Self {
        Self(Mutex::new(out))
    }

    pub fn reply(&self, id: &Value, result: Result<Value, Fault>) {
        self.send(match result {
            Ok(result) => json!({"id": id, "result": result}),
            Err(fault) => json!({"id": id, "error": fault}),
        });
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        let mut out = lock(&self.0);
        // A client that has gone closes stdin too, which ends the server.
        let _ = out.write_all(line.as_bytes()).and_then(|()| out.flush());
    }
}
