//! `sbx why`, `sbx run --explain` and `sbx profile learn`.

#[path = "../common/mod.rs"]
mod common;
mod denials;
mod hints;
mod landlock;
mod learn;
mod transparency;
mod way;
mod why;

use std::io::{Read, Write};
use std::net::TcpListener;

/// An HTTP server on the host's loopback, for a bounded number of requests. Returns its port.
fn serve() -> u16 {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten().take(32) {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok");
        }
    });
    port
}

/// `script`, run by `script(1)` on a terminal where `typed` is typed.
fn on_terminal(scratch: &common::Scratch, script: &str, typed: &str) -> common::Ran {
    let keys = std::fs::File::open(scratch.write("../keys", typed)).unwrap();
    let mut command = scratch.command("script");
    common::Finish::ran(command.args(["-qec", script, "/dev/null"]).stdin(keys))
}
