//! Bad messages, cancellation and the end of a session.

use serde_json::json;

use crate::Server;
use crate::common::{Scratch, processes_with, wait_until};

#[test]
fn a_bad_message_gets_an_error_and_the_next_is_served() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &[]);
    let future = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2999-01-01"}});
    for (line, code) in [
        ("{".into(), -32700),
        ("[".repeat(100_000), -32700),
        ("x".repeat(5 << 20), -32600),
        ("[]".into(), -32600),
        (json!({"id": null, "method": "ping"}).to_string(), -32600),
        (json!({"id": 1}).to_string(), -32600),
        (json!({"id": 1, "method": "no/such"}).to_string(), -32601),
        (json!({"id": 1, "method": "tools/call", "params": 3}).to_string(), -32602),
        (json!({"id": 2, "method": "tools/call", "params": {"name": "sql"}}).to_string(), -32602),
        (json!({"id": 1, "method": "ping", "params": future}).to_string(), -32022),
    ] {
        server.write(line);
        assert_eq!(server.receive()["error"]["code"], code);
    }
    server.write("\u{feff}{\"id\":\"a\",\"method\":\"ping\"}\r\n");
    assert_eq!(server.receive(), json!({"jsonrpc": "2.0", "id": "a", "result": {}}));
    for (asked, given) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        let reply = server.request("initialize", json!({"protocolVersion": asked}));
        assert_eq!(reply["result"]["protocolVersion"], given);
    }
}

#[test]
fn an_id_comes_back_as_it_was_written() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &[]);
    let ids = ["123456789012345678901234567890", "-18446744073709551617", "1e999", "\"\\u0061\""];
    for id in ids.iter().chain(&["null", "1.5", "true", "[1]"]) {
        server.write(format!("{{\"id\": {id} ,\"method\":\"ping\"}}"));
    }
    server.write(json!({"id": null, "error": {"code": -32700}}));
    let replies = server.finish();
    assert_eq!(replies.len(), 8, "{replies:?}");
    for (reply, id) in replies.iter().zip(ids) {
        assert!(reply.starts_with(&format!("{{\"id\":{id},\"result\"")), "{reply}");
    }
    assert!(
        replies[4..].iter().all(|it| it.starts_with("{\"id\":null,\"error\":{\"code\":-32600"))
    );
}

#[test]
fn cancelling_or_closing_stdin_ends_a_command_while_others_are_served() {
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &[]);
    let mark = |id: u32| format!("{}-{id}", scratch.root.display());
    for id in [1, 2] {
        let command = format!("touch started-{id}; sleep 100; : {}", mark(id));
        server.send(id, "tools/call", json!({"name": "run", "arguments": {"command": command}}));
        wait_until("it starts", || scratch.work.join(format!("started-{id}")).exists());
    }
    assert_eq!(server.call("run", json!({"command": "true"}))["isError"], false);
    server.cancel(1);
    wait_until("it is gone", || processes_with(&mark(1)) == 0);
    assert_ne!(processes_with(&mark(2)), 0);
    let replies = server.finish();
    assert_eq!(processes_with(&mark(2)), 0);
    assert!(matches!(&replies[..], [reply] if reply.starts_with("{\"id\":2,")), "{replies:?}");
}
