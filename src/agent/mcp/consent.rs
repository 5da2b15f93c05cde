//! Asking the person behind the client. Nothing in a tool's arguments can answer for them.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use serde_json::{Value, json};

use super::lock::lock;

const MOST_UNANSWERED: usize = 64;
/// The name of the one question in an `input_required` result.
const KEY: &str = "approval";

#[derive(Clone, Copy)]
pub struct Client {
    pub is_stateless: bool,
    pub can_elicit: bool,
}

impl Client {
    pub fn new(capabilities: &Value, is_stateless: bool) -> Self {
        // An empty object means forms, as it did before there were other modes.
        let modes = capabilities["elicitation"].as_object();
        let can_elicit = modes.is_some_and(|modes| modes.is_empty() || modes.contains_key("form"));
        Self { is_stateless, can_elicit }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    NobodyAsked,
    Given,
    Withheld,
}

impl Consent {
    pub fn of(answer: &Value) -> Self {
        let is_yes = answer["action"] == "accept" && answer["content"]["approve"] == true;
        if is_yes { Self::Given } else { Self::Withheld }
    }
}

pub struct Question {
    pub message: String,
    /// Covers the command, the scripts that it names, the folder and the policy.
    pub scan_id: String,
}

impl Question {
    pub fn form(&self) -> Value {
        let approve = json!({"type": "boolean", "title": "Run it", "default": false});
        let schema =
            json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
        let params = json!({"mode": "form", "message": self.message, "requestedSchema": schema});
        json!({"method": "elicitation/create", "params": params})
    }
}

/// Questions that went out in a result: each one's `requestState`, and the scan that it is about.
#[derive(Default)]
pub struct Questions(Mutex<VecDeque<(String, String)>>);

impl Questions {
    /// The result that makes the client ask, and then call again.
    pub fn pose(&self, question: Question) -> Value {
        let (state, form) = (token(), question.form());
        let mut unanswered = lock(&self.0);
        if unanswered.len() == MOST_UNANSWERED {
            unanswered.pop_front();
        }
        unanswered.push_back((state.clone(), question.scan_id));
        json!({"resultType": "input_required", "inputRequests": {KEY: form}, "requestState": state})
    }

    /// The answer in `params`, if it is to this question. Each state is good for one call.
    pub fn settle(&self, params: &Value, question: &Question) -> Option<Consent> {
        let mut unanswered = lock(&self.0);
        let index = unanswered.iter().position(|(state, _)| params["requestState"] == *state)?;
        let (_, scan_id) = unanswered.remove(index)?;
        let answer = params["inputResponses"].get(KEY)?;
        (scan_id == question.scan_id).then(|| Consent::of(answer))
    }
}

/// 128 bits that cannot be guessed: the hasher's keys come from the operating system.
pub fn token() -> String {
    let keys = RandomState::new();
    format!("{:016x}{:016x}", keys.hash_one(0), keys.hash_one(1))
}
