//! What coding agents send, and their settings.

use std::path::Path;

use serde_json::{Value, json};

use crate::agent::dialect::Answer;
use crate::agent::mcp::consent::{Client, Consent, Question, Questions};
use crate::agent::mcp::rpc::{self, Message};
use crate::agent::settings::{items, own_words, with_hook};
use crate::agent::{self, rules, starlark};
use crate::folders::homes;
use crate::host::parse_json;
use crate::policy::Agent;

/// A hook's message, or an MCP client's lines. No tool is called.
pub fn messages(mut input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for dialect in Agent::ALL {
        let Ok(Some(call)) = dialect.read(&text) else { continue };
        let rewritten = agent::quote(call.command.as_ref()).ok();
        if let Some(quoted) = &rewritten {
            assert_eq!(shlex::split(quoted), Some(vec![call.command.clone()]));
        }
        dialect.other_readings(&call.command);
        dialect.write(&call, Answer::NoObjection { rewritten });
    }
    let question = || Question { message: String::new(), scan_id: String::new() };
    let questions = Questions::default();
    questions.pose(question());
    while let Ok(Some(message)) = rpc::read(&mut input) {
        match message {
            Message::Request { params, .. } => {
                Client::new(&params["capabilities"], false);
                assert!(questions.settle(&params, &question()).is_none(), "consent was forged");
            }
            Message::Response { result, .. } => _ = Consent::of(&result),
            Message::Cancelled(_) | Message::Ignored | Message::Invalid { .. } => {}
        }
    }
}

/// A file of settings or of rules, in any of the agents' formats.
pub fn settings(input: &[u8]) {
    let (text, file) = (String::from_utf8_lossy(input), Path::new("settings"));
    rules::listed(file, "deny", &text, true);
    for call in starlark::prefix_rules(&text) {
        rules::prefix_rule(file, call);
    }
    if let Ok(table) = toml::from_str::<Value>(&text) {
        items(&table["rule"]).iter().for_each(|rule| _ = rules::policy(file, rule));
    }
    let before = json!({"model": "a", "ui": {"vim": true}});
    let now = json!({"theme": "b", "ui": {"vim": false}});
    for name in ["settings.json", "config.toml"] {
        let _ = homes::merged(name.as_ref(), input, &before, &now);
    }
    hook(&text);
}

/// The agent finds the hook once after it is put in, and not after it is taken out. All else stays.
fn hook(text: &str) -> Option<()> {
    let agent = Agent::Claude;
    let others = |mut settings: Value| {
        settings.as_object_mut().map(|members| members.shift_remove("hooks"));
        settings.as_object().cloned().unwrap_or_default()
    };
    let before = others(parse_json(text).ok()?);
    for line in [Some("sbx hook claude"), None] {
        let changed = with_hook(agent, text, line).ok()?;
        let after = parse_json(&changed).expect("settings that can be read");
        let groups = items(&after["hooks"][agent.event()]).iter();
        let hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
        let own = hooks.filter_map(|hook| own_words(agent, hook));
        assert_eq!(own.count(), line.iter().len(), "{changed}");
        assert_eq!(others(after), before, "{changed}");
    }
    Some(())
}
