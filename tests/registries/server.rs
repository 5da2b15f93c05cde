//! A registry's process, which ends with the test, and the tools that talk to it.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::common::{Finish, Ran, Scratch, skip, wait_until};

pub const PASSWORD: &str = "Real0Secret1Value2That3Stays4Outside";

pub struct Server {
    pub port: u16,
    process: Child,
}

/// A folder of what `scripts/test --slow` has installed.
pub fn tools(folder: &str) -> Option<PathBuf> {
    let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools").join(folder);
    let found = found.canonicalize().ok();
    if found.is_none() {
        skip("scripts/test --slow installs the registries");
    }
    found
}

impl Server {
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = command(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let server = Self { port, process };
        wait_until("the registry listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    /// Runs `script` with `$HOST`, and with `folder` first on `PATH`. Any other host leads nowhere.
    pub fn shell(&self, scratch: &Scratch, folder: &Path, script: &str) -> Ran {
        let mut command = scratch.command("bash");
        command.args(["-ec", script]).env("HOST", format!("localhost:{}", self.port));
        command
            .env("PATH", format!("{}:{}:/usr/bin:/bin", folder.display(), scratch.bin.display()));
        command.env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "localhost");
        // Java takes the home folder from the account.
        command.env("MAVEN_OPTS", format!("-Duser.home={}", scratch.home.display()));
        command.env("SBX_TIMEOUT", "300").env("PASSWORD", PASSWORD).ran()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
