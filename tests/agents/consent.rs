//! Only the person behind the client can approve, and only what they were shown.

use serde_json::{Value, json};

use crate::{RISKY, Server, project};

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

/// A call in the stateless protocol that says yes to the question with this state.
fn call_with(server: &mut Server, command: &str, state: &Value) -> Value {
    let params = json!({
        "name": "run",
        "arguments": {"command": command},
        "requestState": state,
        "inputResponses": {"approval": yes()},
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        },
    });
    server.request("tools/call", params)["result"].take()
}

#[test]
fn a_state_is_good_once_and_for_one_command() {
    let scratch = project();
    let mut server = Server::start(&scratch, &[]);
    let mut asked_again = |command: &str, state: &Value| {
        let mut result = call_with(&mut server, command, state);
        (result["resultType"] == "input_required").then(|| result["requestState"].take())
    };
    let state = asked_again(RISKY, &json!("made up")).unwrap();
    assert!(asked_again(&format!("{RISKY} HEAD"), &state).is_some());
    let state = asked_again(RISKY, &state).unwrap();
    assert!(!scratch.work.join("ran").exists());
    assert_eq!(asked_again(RISKY, &state), None);
    assert!(asked_again(RISKY, &state).is_some());
    assert_eq!(scratch.read("ran"), "ran\n");
}

#[test]
fn a_script_that_changes_during_the_question_is_refused() {
    let scratch = project();
    let mut server = Server::start(&scratch, &[]);
    server.request("initialize", json!({"capabilities": {"elicitation": {}}}));
    for (meanwhile, outcome) in [("\necho more", "refused"), ("", "exited")] {
        scratch.write("job.sh", RISKY);
        let call = json!({"name": "run", "arguments": {"command": "bash job.sh"}});
        server.send(1, "tools/call", call);
        let question = server.receive();
        scratch.write("job.sh", format!("{RISKY}{meanwhile}"));
        server.write(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes()}));
        assert_eq!(server.receive()["result"]["structuredContent"]["outcome"], outcome);
    }
    assert_eq!(scratch.read("ran"), "ran\n");
}

#[test]
fn an_unanswered_question_does_not_hold_the_server() {
    let scratch = project();
    let mut server = Server::start(&scratch, &[]);
    server.request("initialize", json!({"capabilities": {"elicitation": {}}}));
    server.send(1, "tools/call", json!({"name": "run", "arguments": {"command": RISKY}}));
    assert_eq!(server.receive()["method"], "elicitation/create");
    server.finish();
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn no_argument_approves() {
    let scratch = project();
    let mut server = Server::start(&scratch, &[]);
    let verdict = server.call("check", json!({"command": RISKY}))["structuredContent"].take();
    let result = server.call("run", json!({"command": RISKY, "approve": verdict["scan_id"]}));
    assert!(result.to_string().contains("unknown field `approve`"), "{result}");
    let result = server.call("run", json!({"command": RISKY})).to_string();
    assert!(result.contains("ask the user") && !result.contains("--approve"), "{result}");
    assert!(!scratch.work.join("ran").exists());
}
