//! A PostgreSQL server of the test's own, in a scratch folder and on a free port of loopback.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process};

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    programs: PathBuf,
    /// Holds the Unix socket, `data` and `log`.
    pub folder: tempfile::TempDir,
    pub port: u16,
    process: Option<Child>,
}

impl Postgres {
    /// `None` if PostgreSQL is not installed. The user `admin` needs no password.
    pub fn start() -> Option<Self> {
        let debian = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
        let debian =
            debian.map(|version| version.path().join("bin/initdb")).filter(|path| path.exists());
        let initdb = debian.max().or_else(|| which::which("initdb").ok())?;
        let folder = tempfile::Builder::new().prefix("sbx-postgres-").tempdir().unwrap();
        if geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut server = Self { programs: initdb.parent()?.into(), folder, port: 0, process: None };
        let options =
            ["--no-sync", "--auth=trust", "--username=admin", "--encoding=UTF8", "--no-locale"];
        output(server.command("initdb").args(options).arg("data"));
        std::fs::write(server.path("data/postgresql.auto.conf"), "fsync = off\n").unwrap();
        // Another test may take the port between its choice and its use.
        let started = (0..5).any(|_| {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        assert!(started, "{}", server.log());
        Some(server)
    }

    /// `program`, from PostgreSQL or from `PATH`, as the server's user and in its folder.
    pub fn command(&self, program: &str) -> Command {
        let own = self.programs.join(program);
        let mut command = Command::new(if own.exists() { own } else { program.into() });
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        command
            .env("PGHOST", self.folder.path())
            .env("PGUSER", "admin")
            .env("PGDATABASE", "postgres");
        if self.port != 0 {
            command.env("PGPORT", self.port.to_string());
        }
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Whether the server came up.
    pub fn launch(&mut self) -> bool {
        let log =
            std::fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k"]).arg(self.folder.path());
        command.args([
            "--log_connections=on",
            "--timezone=UTC",
            "--dynamic_shared_memory_type=mmap",
        ]);
        self.process = Some(command.stderr(log).spawn().unwrap());
        for _ in 0..3000 {
            if self.command("pg_isready").arg("-q").status().unwrap().success() {
                return true;
            }
            if self.process.take_if(|process| process.try_wait().unwrap().is_some()).is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }

    /// Stops the server at once, without a checkpoint.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.crash();
        assert!(self.launch(), "{}", self.log());
    }

    pub fn url(&self) -> String {
        format!("postgres://admin@127.0.0.1:{}/postgres", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("log")).unwrap()
    }

    /// What psql prints for `sql`, unaligned.
    pub fn psql(&self, sql: &str) -> String {
        output(self.command("psql").args(["-XqAt", "-c", sql]))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}
