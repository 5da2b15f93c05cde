//! A scratch home, state folder and workspace for each test.

#![allow(dead_code, reason = "each test file uses its own part")]

#[cfg(target_os = "linux")]
pub mod container;

use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const SBX: &str = env!("CARGO_BIN_EXE_sbx");
const NOBODY: u32 = 65534;
/// The suite of that name runs other suites' topics again, as in a default Docker container.
pub const IN_CONTAINER: bool = matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"container");

pub struct Scratch {
    _folder: tempfile::TempDir,
    /// Holds `home`, `work` and `bin`. Anything else in it is outside the sandbox.
    pub root: PathBuf,
    pub home: PathBuf,
    pub work: PathBuf,
    /// Holds `sbx`, and is first on `PATH`.
    pub bin: PathBuf,
    /// Set when root runs the test as an ordinary user.
    pub user: Option<u32>,
    /// What `SBX_BACKEND` is set to.
    pub backend: Option<&'static str>,
}

/// The newest version of Landlock's interface, among those that matter here, that the kernel has.
#[cfg(target_os = "linux")]
pub fn landlock_abi() -> i32 {
    use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let has = |version: &i32| {
        strict().handle_access(AccessFs::from_all(ABI::from(*version))).is_ok()
            && (*version < 6 || strict().scope(Scope::Signal).is_ok())
    };
    [9, 6, 3, 2].into_iter().find(has).unwrap_or(0)
}

/// Runs `test` as the current user and, if that is root, again as an ordinary one.
pub fn each_user(test: impl Fn(&Scratch)) {
    test(&Scratch::new());
    if is_root() {
        eprintln!("as an ordinary user:");
        test(&Scratch::ordinary());
    }
}

/// Runs `test` for each backend, as each user.
pub fn each_backend(test: impl Fn(&Scratch, &str)) {
    for backend in ["bwrap", "landlock", "direct"] {
        eprintln!("on {backend}:");
        each_user(|scratch| test(scratch, backend));
    }
}

/// Runs `test` as each user, with each backend that confines as the one that every run takes.
pub fn each_wall(test: impl Fn(&Scratch)) {
    for backend in ["bwrap", "landlock"] {
        for user in [None].into_iter().chain(is_root().then_some(Some(NOBODY))) {
            eprintln!("on {backend}, as {user:?}:");
            let mut scratch = Scratch::owned_by(user);
            scratch.backend = Some(backend);
            test(&scratch);
        }
    }
}

/// How many processes have `mark` in their command line.
pub fn processes_with(mark: &str) -> usize {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.flatten().filter(|line| String::from_utf8_lossy(line).contains(mark)).count()
}

/// Not before a test runs something, since it may first need namespaces for a server.
fn enter_container() {
    #[cfg(target_os = "linux")]
    if IN_CONTAINER {
        container::enter();
    }
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Scratch {
    pub fn new() -> Self {
        Self::owned_by(None)
    }

    pub fn ordinary() -> Self {
        Self::owned_by(is_root().then_some(NOBODY))
    }

    fn owned_by(user: Option<u32>) -> Self {
        // `--container` refuses a home folder in /tmp.
        Self::below(if IN_CONTAINER { "/var/tmp".into() } else { std::env::temp_dir() }, user)
    }

    pub fn outside_tmp() -> Self {
        Self::below("/var/tmp".into(), None)
    }

    fn below(parent: PathBuf, user: Option<u32>) -> Self {
        let folder = tempfile::Builder::new().prefix("sbx-test-").tempdir_in(parent).unwrap();
        let root = folder.path().canonicalize().unwrap();
        lchown(&root, user, user).unwrap();
        let [home, work, bin] = ["home", "work", "bin"].map(|name| root.join(name));
        let scratch = Self { _folder: folder, root, home, work, bin, user, backend: None };
        for folder in [&scratch.home, &scratch.work, &scratch.bin] {
            scratch.mkdir(folder);
        }
        // An ordinary user may not reach the build folder. `cp` copies it because a file that this
        // process had open for writing could be "busy" in another test's fork.
        let sbx = scratch.bin.join("sbx");
        if std::fs::hard_link(SBX, &sbx).is_err() {
            assert!(Command::new("cp").arg(SBX).arg(&sbx).status().unwrap().success());
        }
        scratch
    }

    /// Makes a folder and its parents. A relative path starts at the workspace.
    pub fn mkdir(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.work.join(path);
        if !path.exists() {
            self.mkdir(path.parent().unwrap());
            std::fs::create_dir(&path).unwrap();
            lchown(&path, self.user, self.user).unwrap();
        }
        path
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        self.mkdir(path.parent().unwrap());
        std::fs::write(&path, content).unwrap();
        lchown(&path, self.user, self.user).unwrap();
        path
    }

    pub fn write_script(&self, path: impl AsRef<Path>, content: &str) -> PathBuf {
        let path = self.write(path, content);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.work.join(path)).unwrap()
    }

    pub fn has_mounts(&self) -> bool {
        self.backend != Some("landlock")
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/sbx")
    }

    /// `program` in the workspace, with a clean environment and no stdin.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.work).stdin(Stdio::null());
        command.env("HOME", &self.home).env("LANG", "C.UTF-8");
        command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", self.bin.display()));
        if IN_CONTAINER {
            command.env("SBX_BACKEND", "landlock");
        }
        command.envs(self.backend.map(|backend| ("SBX_BACKEND", backend)));
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn sbx<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        enter_container();
        let mut command = self.command(self.bin.join("sbx"));
        command.args(args);
        command
    }

    /// Runs `script` with bash, outside any sandbox.
    pub fn sh(&self, script: &str) -> Ran {
        enter_container();
        self.command("bash").args(["-c", script]).ran()
    }
}

impl Drop for Scratch {
    /// Also after a failure, no named sandbox outlives its test.
    fn drop(&mut self) {
        if self.state().join("named").exists() {
            let _ = self.sbx(["stop", "--all"]).current_dir("/").output();
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after death by a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    fn ran(&mut self) -> Ran;
}

impl Finish for Command {
    fn ran(&mut self) -> Ran {
        self.output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr: {self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout: {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Finds `program` on this process's `PATH`, or says that the test is skipped.
pub fn need(program: &str) -> Option<PathBuf> {
    let found = which::which(program).ok();
    if found.is_none() {
        skip(&format!("{program} is not installed"));
    }
    found
}

/// Under `SBX_TEST_NO_SKIP`, which the README's test command sets, a skip is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("SBX_TEST_NO_SKIP").is_none(), "cannot skip: {reason}");
    // Written past the harness, which hides what a passing test prints.
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {reason}\n").as_bytes())
        .unwrap();
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
