//! Another program's MCP server, wrapped by the recipe of docs/reference/agents.md.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{Finish, Scratch, skip};

/// The server's arguments as the page has them, for a copy of it in the scratch home.
fn recipe(scratch: &Scratch) -> Option<Vec<String>> {
    let programs = PathBuf::from(std::env::var_os("SBX_TEST_AGENTS")?);
    let packages = scratch.mkdir(scratch.home.join("mcp"));
    // Hard links are quicker, and fail from one file system to another.
    let copy = ["-c", r#"cp -al "$0" "$1" || cp -a "$0" "$1""#];
    scratch.command("sh").args(copy).arg(programs.parent()?).arg(&packages).ran().ok();
    let page = include_str!("../../docs/reference/agents.md");
    let section = page.split_once("## Another program's MCP server").unwrap().1;
    let block = section.split_once("```json\n").unwrap().1.split_once("```").unwrap().0;
    let block = block
        .replace("/path/to/project", scratch.work.to_str().unwrap())
        .replace("/home/me", scratch.home.to_str().unwrap());
    let server = serde_json::from_str::<Value>(&block).unwrap()["mcpServers"]["files"].take();
    assert_eq!(server["command"], "sbx");
    serde_json::from_value(server["args"].clone()).ok()
}

#[test]
fn the_recipe_confines_a_real_server() {
    let scratch = &Scratch::new();
    let Some(mut arguments) = recipe(scratch) else { return skip("SBX_TEST_AGENTS is not set") };
    let private = scratch.write(scratch.home.join("private"), "not for the server");
    // The server itself would now allow the whole home folder.
    arguments.push(scratch.home.display().to_string());
    let read_both = |mut command: std::process::Command| {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut ask = |method: &str, params: Value| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            writeln!(input, "{request}").unwrap();
            serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["result"].take()
        };
        let client = json!({"name": "test", "version": "1"});
        ask(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        let note = json!({"path": scratch.work.join("note"), "content": "written"});
        ask("tools/call", json!({"name": "write_file", "arguments": note}));
        let read =
            ask("tools/call", json!({"name": "read_text_file", "arguments": {"path": private}}));
        drop(input);
        assert!(server.wait().unwrap().success());
        read["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let mut wrapped = scratch.sbx(&arguments);
    wrapped.current_dir("/");
    assert!(read_both(wrapped).contains("ENOENT"));
    assert_eq!(scratch.read("note"), "written");

    let program = arguments.iter().position(|word| word == "--").unwrap() + 1;
    let mut bare = scratch.command(&arguments[program]);
    bare.args(&arguments[program + 1..]);
    assert_eq!(read_both(bare), "not for the server");
    assert!(arguments.windows(2).any(|pair| pair == ["--timeout", "none"]));
}

#[test]
fn the_hint_names_a_grant_with_which_the_server_starts() {
    let scratch = &Scratch::new();
    let Some(_) = recipe(scratch) else { return skip("SBX_TEST_AGENTS is not set") };
    let modules = format!("{}/mcp/node_modules", scratch.home.display());
    let script = format!("node {modules}/@modelcontextprotocol/server-filesystem/dist/index.js");
    for server in [script, format!("{modules}/.bin/mcp-server-filesystem")] {
        scratch.sh(&format!("sbx run -- {server} .")).says(&format!("with --read {modules}\n"));
        scratch
            .sh(&format!("sbx run --read {modules} -- {server} ."))
            .ok()
            .says("running on stdio");
    }
}
