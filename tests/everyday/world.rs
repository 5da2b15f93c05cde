//! A home folder that looks lived in, put back before each run, and what a run leaves of it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::case::Case;
use crate::common::{Finish, Ran, Scratch, container};
use crate::mode::{Mode, ON_STOP, on_a_terminal};

const PROJECT: &str = "src/app";

/// What tools keep for themselves, and what differs between any two runs.
#[rustfmt::skip]
const NOT_COMPARED: &[&str] = &[
    ".cache", ".npm", ".local/state", ".config/go/telemetry", "go/pkg", ".m2/repository",
    ".cargo/.global-cache", ".cargo/.package-cache", ".cargo/.package-cache-mutate",
    ".cargo/registry", "__pycache__", "target", "CMakeFiles", ".hg/dirstate", ".hg/cache",
    ".hg/wcache", "undo.dirstate", "undo.backup.dirstate", "uv_cache.json", "RECORD", ".lock",
];
/// The same in a git folder. What the index and the config hold is compared as git lists it.
const NOT_COMPARED_IN_GIT: &[&str] = &["index", "objects", "config", "gc.pid", "tmp"];

pub struct World {
    pub scratch: Scratch,
    as_caller: bool,
}

pub struct Outcome {
    pub ran: Ran,
    files: BTreeMap<PathBuf, u64>,
    git: String,
}

impl World {
    pub fn new(given: &str, as_caller: bool) -> Self {
        let scratch = if as_caller { Scratch::new() } else { Scratch::ordinary() };
        scratch.write(scratch.root.join("helpers.sh"), include_str!("helpers.sh"));
        // It is installed for the tests, where another user may not reach it.
        let tools = std::env::var_os("SBX_TEST_PYTHON")
            .map(|python| PathBuf::from(python).with_file_name("uv"));
        if let Some(uv) = tools
            .filter(|uv| uv.exists())
            .or(which::which("uv").ok())
            .filter(|_| given.contains("uv"))
        {
            Command::new("cp").arg(uv).arg(&scratch.bin).ran().ok();
        }
        let world = Self { scratch, as_caller };
        world.sh(&format!("set -e; . ../helpers.sh; move_in\n{given}\ncp -a ~ ~/../lived-in")).ok();
        world
    }

    pub fn prepare(&self, given: &str) -> Result<(), String> {
        let script = format!(
            "set -e; . ../helpers.sh; put_back lived-in; cd ~/{PROJECT}\n{given}\n\
             wipe ~/../prepared; cp -a ~ ~/../prepared"
        );
        let ran = self.sh(&script);
        if ran.code == Some(0) { Ok(()) } else { Err(format!("its `given` failed: {ran:?}")) }
    }

    /// Bare, or under sbx in a mode and with flags.
    pub fn run(&self, case: &Case, under: Option<(Mode, &str)>) -> Outcome {
        self.sh(". ../helpers.sh; put_back prepared").ok();
        let start =
            under.map_or("bash".into(), |(mode, flags)| format!("{} {flags}", mode.start()));
        let mut line = match under {
            Some(_) if case.as_arguments => format!("{start} -- {}", case.run),
            _ => format!("{start} -c {}", shlex::try_quote(&case.run).unwrap()),
        };
        if case.terminal {
            line = on_a_terminal(&line);
        }
        let mut script = format!("cd ~/{PROJECT}\n{}\n{line}", case.shell);
        if let Some((mode, _)) = under {
            script = mode.around(&script);
        }
        let ran = match under {
            Some((Mode::Container, _)) => container::inside(|| self.sh(&script)),
            _ => self.sh(&script),
        };
        let mut files = BTreeMap::new();
        list(&self.scratch.home, false, &mut files);
        let git = self
            .sh(&format!("cd ~/{PROJECT}; git ls-files -s; git config --local -l | sort"))
            .stdout;
        Outcome { ran, files, git }
    }

    /// Runs `script` in the project, as it is now.
    pub fn in_project(&self, script: &str) -> Ran {
        self.sh(&format!(". ../helpers.sh; cd ~/{PROJECT}\n{script}"))
    }

    fn sh(&self, script: &str) -> Ran {
        let (mut command, home) = (self.scratch.command("bash"), self.scratch.home.display());
        let mut path = format!(
            "{home}/.local/bin:{home}/bin:{}:/usr/local/bin:/usr/bin:/bin",
            self.scratch.bin.display()
        );
        if self.as_caller {
            path = format!("{path}:{}", std::env::var("PATH").unwrap());
            let usual = std::env::home_dir().unwrap().join(".rustup");
            command.env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or(usual.into()));
        }
        for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
            command.env(name, "2020-02-02T02:02:02Z");
        }
        command.env("PATH", path).env("SHELL", "/bin/bash").args(["-c", script]).ran()
    }
}

impl Outcome {
    /// What sbx said. On a terminal that is among the rest.
    pub fn lines(&self) -> Vec<&str> {
        let all = self.ran.stderr.lines().chain(self.ran.stdout.lines());
        let (on_stop, of_the_run): (Vec<_>, Vec<_>) =
            all.filter(|line| line.contains("sbx:")).partition(|line| line.starts_with(ON_STOP));
        // A named sandbox names all its leftovers once more when it stops.
        if of_the_run.is_empty() { on_stop } else { of_the_run }
    }

    pub fn difference(&self, inside: &Self) -> Option<String> {
        let shown = |ran: &Ran| {
            (
                ran.code,
                ran.stdout
                    .split_inclusive('\n')
                    .filter(|line| !line.contains("sbx:"))
                    .collect::<String>(),
            )
        };
        let (ours, theirs) = ((shown(&self.ran), &self.git), (shown(&inside.ran), &inside.git));
        let paths = self.files.keys().chain(inside.files.keys());
        let changed: Vec<_> =
            paths.filter(|path| self.files.get(*path) != inside.files.get(*path)).take(5).collect();
        match (ours == theirs, changed.is_empty()) {
            (false, _) if ours.0 != theirs.0 => {
                Some(format!("bare {:?}, inside {:?}", ours.0, theirs.0))
            }
            (false, _) => Some(format!("git bare {:?}, inside {:?}", ours.1, theirs.1)),
            (true, false) => Some(format!("these differ: {changed:?}")),
            (true, true) => None,
        }
    }
}

fn list(folder: &Path, in_git: bool, files: &mut BTreeMap<PathBuf, u64>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, about) = (entry.path(), entry.metadata().unwrap());
        let is_among = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
        if is_among(NOT_COMPARED) || (in_git && is_among(NOT_COMPARED_IN_GIT)) {
            continue;
        }
        if about.is_dir() {
            list(&path, in_git || path.to_string_lossy().ends_with(".git"), files);
            continue;
        }
        let mut hasher = DefaultHasher::new();
        let content = about.is_file().then(|| std::fs::read(&path).ok());
        (about.permissions().mode(), path.read_link().ok(), content).hash(&mut hasher);
        files.insert(path, hasher.finish());
    }
}
