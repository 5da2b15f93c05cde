//! The tool calls that are under way, and how the reading thread reaches them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::consent::token;
use super::id::Id;
use super::lock::lock;
use super::rpc::{Fault, Outbox};
use crate::api::Cancel;

const MOST_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Calls {
    /// By the key of the request's id.
    open: Mutex<HashMap<String, Call>>,
    one_closed: Condvar,
}

/// The reading thread's end of a call.
struct Call {
    stopped: Arc<AtomicBool>,
    cancel: Cancel,
    question_id: String,
    answers: Sender<Value>,
    wants_reply: bool,
}

/// The working thread's end.
pub struct Ticket<'a> {
    calls: &'a Calls,
    key: Option<String>,
    pub stopped: Arc<AtomicBool>,
    pub cancel: Cancel,
    question_id: String,
    answers: Receiver<Value>,
}

impl Calls {
    pub fn open(&self, id: &Id) -> Result<Ticket<'_>, Fault> {
        let (key, mut open) = (id.key(), lock(&self.open));
        if open.contains_key(&key) {
            return Err(Fault::request("a call with this id is still running"));
        }
        if open.len() >= MOST_AT_ONCE {
            let message = format!("{MOST_AT_ONCE} calls are running; wait for one to end");
            return Err(Fault::internal(message));
        }
        let cancel = Cancel::new();
        let (sender, answers) = mpsc::channel();
        let (stopped, question_id) = (Arc::<AtomicBool>::default(), token());
        let call = Call {
            stopped: stopped.clone(),
            cancel: cancel.clone(),
            question_id: question_id.clone(),
            answers: sender,
            wants_reply: true,
        };
        open.insert(key.clone(), call);
        Ok(Ticket { calls: self, key: Some(key), stopped, cancel, question_id, answers })
    }

    pub fn cancel(&self, id: &Id) {
        if let Some(call) = lock(&self.open).get_mut(&id.key()) {
            call.wants_reply = false;
            call.stop();
        }
    }

    /// Hands the client's response to the call that asked.
    pub fn deliver(&self, id: &Id, result: Value) {
        let Some(id) = id.text() else { return };
        if let Some(call) = lock(&self.open).values().find(|call| id == call.question_id) {
            let _ = call.answers.send(result);
        }
    }

    /// Stops the calls that are still running after `patience`.
    pub fn end_all(&self, patience: Duration) {
        let waited =
            self.one_closed.wait_timeout_while(lock(&self.open), patience, |open| !open.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.values_mut().for_each(Call::stop);
    }
}

impl Call {
    fn stop(&mut self) {
        if !self.stopped.swap(true, Ordering::Relaxed) {
            self.cancel.cancel();
            // Nobody listens if the call is past its question.
            let _ = self.answers.send(Value::Null);
        }
    }
}

impl Ticket<'_> {
    /// Sends the client an `elicitation/create` request, and waits. Null if no answer will come.
    pub fn ask(&self, outbox: &Outbox, mut request: Value) -> Value {
        request["id"] = self.question_id.as_str().into();
        outbox.send(request);
        let answer = self.answers.recv().unwrap_or_default();
        if self.is_stopped() {
            let params = json!({"requestId": self.question_id});
            outbox.send(json!({"method": "notifications/cancelled", "params": params}));
        }
        answer
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Frees the request's id, and says whether the client still wants a reply.
    pub fn close(&mut self) -> bool {
        let call = self.key.take().and_then(|key| lock(&self.calls.open).remove(&key));
        self.calls.one_closed.notify_all();
        call.is_some_and(|call| call.wants_reply)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
