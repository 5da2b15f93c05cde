//! `sbx mcp`: by the official Python SDK, and line by line for what no SDK would send.

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "postgres")]
#[path = "../common/postgres.rs"]
mod postgres;

mod consent;
mod home;
mod hooks;
mod protocol;
#[cfg(feature = "postgres")]
mod python;
mod set_up;
#[cfg(feature = "postgres")]
mod sql;
mod tools;
mod whole;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use common::{Finish, Scratch};
use serde_json::{Value, json};

/// A project in which `git reset --hard` asks, and only leaves a line in `ran`.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write_script("tools/git", "#!/bin/sh\necho ran >> ran\n");
    scratch
}

const RISKY: &str = "PATH=tools:$PATH git reset --hard";

struct Server {
    process: Child,
    lines: Receiver<String>,
}

impl Server {
    fn start(scratch: &Scratch, args: &[&str]) -> Self {
        let mut command = scratch.sbx([&["mcp"], args].concat());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process, lines }
    }

    fn write(&mut self, line: impl std::fmt::Display) {
        let line = format!("{line}\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn send(&mut self, id: u32, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn receive(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(60)).unwrap()).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(0, method, params);
        let reply = self.receive();
        assert_eq!(reply["id"], 0, "{reply}");
        reply
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }

    fn cancel(&mut self, id: u32) {
        let params = json!({"requestId": id});
        self.write(
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}),
        );
    }

    /// Closes stdin, and gives what the server still wrote.
    fn finish(&mut self) -> Vec<String> {
        drop(self.process.stdin.take());
        common::wait_until("the server ends", || self.process.try_wait().unwrap().is_some());
        assert!(self.process.wait().unwrap().success());
        self.lines.iter().collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn the_official_sdk_can_use_it_in_both_generations_of_the_protocol() {
    let Some(python) = std::env::var_os("SBX_TEST_PYTHON") else {
        return common::skip("SBX_TEST_PYTHON names no Python with tests/agents/requirements.txt");
    };
    for (mode, version) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let scratch = project();
        let client = ["-c", include_str!("client.py"), mode, RISKY];
        scratch.command(&python).args(client).ran().ok().prints(version);
    }
}
