//! The commands that the tests run.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::common::{Ran, Scratch};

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

/// A shell that runs in a sandbox until it is dropped, and takes one line at a time.
pub struct Running {
    child: Option<Child>,
    output: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(scratch: &Scratch, options: &str) -> Self {
        let script = "echo ready; while read -r line; do eval \"$line\" </dev/null; echo \"status $?\"; done";
        Self::of(sandboxed(scratch, options, script))
    }

    pub fn of(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut ready = String::new();
        output.read_line(&mut ready).unwrap();
        assert_eq!(ready, "ready\n", "{:?}", child.wait_with_output());
        Self { child: Some(child), output }
    }

    /// What `line` prints, and then its status.
    pub fn run(&mut self, line: &str) -> String {
        self.begin(line);
        self.result()
    }

    pub fn begin(&mut self, line: &str) {
        writeln!(self.child.as_mut().unwrap().stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn result(&mut self) -> String {
        let mut printed = String::new();
        while !printed.contains("status ") && self.output.read_line(&mut printed).unwrap() > 0 {}
        printed.trim_end().into()
    }

    pub fn end(mut self) -> Ran {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            drop(child.stdin.take());
            let _ = child.wait();
        }
    }
}
