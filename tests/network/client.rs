//! The commands that the tests run.

use std::process::Command;

use crate::common::Scratch;

/// `script` in a sandbox with the `options`, which hold no spaces of their own.
pub fn sandboxed(scratch: &Scratch, options: &str, script: &str) -> Command {
    let mut command = scratch.sbx(["run", "--level", "2", "--timeout", "120"]);
    command.args(options.split_whitespace()).args(["--", "bash", "-c", script]);
    command
}

/// As [`sandboxed`], for Python that has `proxy()`, `dial(port)` and `rest(socket)` at hand.
pub fn python(scratch: &Scratch, options: &str, script: &str) -> Command {
    const PRELUDE: &str = "
import os, socket, struct, sys
def dial(port): return socket.create_connection(('127.0.0.1', port), timeout=60)
def proxy(): return dial(int(os.environ['HTTP_PROXY'].rsplit(':', 1)[1]))
def rest(peer): return peer.makefile('rb').read().decode('latin-1')
";
    scratch.write("client.py", format!("{PRELUDE}{script}"));
    sandboxed(scratch, options, "python3 client.py")
}
