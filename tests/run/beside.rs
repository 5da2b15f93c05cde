//! A run that stays until it is told to go on, for the tests of what happens beside one.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::common::{Ran, Scratch, wait_until};

/// Keeps a processor busy, and the workspace changing, for a few minutes at most.
pub const BUILD: &str =
    "(for n in $(seq 100000); do cat Makefile > build.o; cp build.o build.out; done) &
    trap \"kill $!; wait 2>/dev/null\" EXIT";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Plain,
    Joined,
    NoInotify,
    Landlock,
}

pub struct Run<'a> {
    scratch: &'a Scratch,
    /// The process that watches the protected paths.
    watcher: Pid,
    /// `None` once it has been waited for.
    child: Option<Child>,
    /// The `sleep` in which the script waits.
    sleeper: Pid,
    shell: Pid,
}

/// A repository on the branch `main`, whose hooks are in `tools/hooks`. The branch `bare` has none.
pub fn project(scratch: &Scratch) {
    scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = T\nemail = t@example.org\n");
    scratch.write(".env", "old\n");
    scratch.write("named.toml", "version = 1\n");
    scratch.write("Makefile", "all:\n");
    let script = "git init -q -b main && git add Makefile && git commit -qm one && git branch bare \
        && mkdir -p tools/hooks && echo 'exit 0' > tools/hooks/pre-push && chmod +x tools/hooks/* \
        && git add tools && git commit -qm two && git config core.hooksPath tools/hooks \
        && git remote add origin https://example.org/a";
    scratch.sh(script).ok();
}

impl<'a> Run<'a> {
    /// Runs `first`, waits for [`go_on`](Self::go_on), and then runs `last`.
    pub fn start(scratch: &'a Scratch, mode: Mode, first: &str, last: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let time = format!("600.{}0{count}1", std::process::id());
        let mut command = scratch.sbx(["run", "--level", "2", "-p", "./named.toml"]);
        match mode {
            Mode::Plain => command.args(["--hide", ".env"]),
            Mode::Joined => command.args(["--hide", ".env", "--join", "dev"]),
            Mode::NoInotify => command.args(["--hide", ".env"]).env("SBX_TEST_NO_INOTIFY", "1"),
            Mode::Landlock => command.args(["--backend", "landlock"]),
        };
        let script = format!("{first}\n{{ sleep {time}; }} 2>/dev/null\n{last}\ntrue");
        command.args(["-c", &script]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.process_group(0).spawn().unwrap();
        let mut sleeper = None;
        wait_until("the command sleeps", || {
            sleeper = find(&format!("sleep\0{time}\0"));
            sleeper.is_some_and(|pid| is_in_state(pid, 'S') && is_in_state(parent(pid), 'S'))
        });
        let watcher = if mode == Mode::Joined { keeper(scratch) } else { Pid::from_child(&child) };
        let sleeper = sleeper.unwrap();
        Self { scratch, watcher, child: Some(child), sleeper, shell: parent(sleeper) }
    }

    /// The same, once sbx has had some looks at the sleeping command.
    pub fn idle(scratch: &'a Scratch, mode: Mode, last: &str) -> Self {
        let run = Self::start(scratch, mode, "", last);
        run.wait_for_looks(6);
        run
    }

    /// Waits until the watcher has woken up so many more times.
    pub fn wait_for_looks(&self, count: u64) {
        let wakings = || status(self.watcher, "voluntary_ctxt_switches").parse::<u64>().unwrap();
        let first = wakings();
        wait_until("sbx has looked", || wakings() >= first + count);
    }

    pub fn sbx(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    /// Runs `task` while the watcher cannot act, so that each gap lasts.
    pub fn in_a_gap(&self, task: impl FnOnce()) {
        let watcher = self.watcher;
        kill_process(watcher, Signal::STOP).unwrap();
        wait_until("the watcher has stopped", || is_in_state(watcher, 'T'));
        task();
        kill_process(watcher, Signal::CONT).unwrap();
    }

    /// Runs `task` between Ctrl-Z and `fg`.
    pub fn suspended(&self, task: impl FnOnce()) {
        kill_process_group(self.sbx(), Signal::TSTP).unwrap();
        wait_until("the job has stopped", || is_in_state(self.sbx(), 'T'));
        task();
        kill_process_group(self.sbx(), Signal::CONT).unwrap();
    }

    pub fn wait_until_covered(&self, paths: &[&str]) {
        wait_until("the mounts are back", || {
            let mounts = std::fs::read_to_string(format!("/proc/{}/mountinfo", self.shell));
            let mounts = mounts.unwrap();
            let work = self.scratch.work.display();
            paths.iter().all(|path| mounts.contains(&format!(" {work}/{path} ")))
        });
    }

    /// Returns once sbx has judged all that has happened so far. It saves `.env` to learn that.
    pub fn catch_up(&self) {
        for _ in 0..2 {
            self.scratch.sh("cp .env saved && mv saved .env").ok();
            self.wait_until_covered(&[".env"]);
        }
    }

    pub fn go_on(&self) {
        kill_process(self.sleeper, Signal::TERM).unwrap();
    }

    pub fn wait(mut self) -> Ran {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }

    pub fn finish(self) -> Ran {
        self.go_on();
        self.wait()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn keeper(scratch: &Scratch) -> Pid {
    let socket = scratch.sh("echo ~/.local/state/sbx/named/*.sock").stdout;
    let socket = std::os::unix::net::UnixStream::connect(socket.trim()).unwrap();
    rustix::net::sockopt::socket_peercred(&socket).unwrap().pid
}

fn find(command_line: &str) -> Option<Pid> {
    let has_it = |entry: &std::fs::DirEntry| {
        std::fs::read(entry.path().join("cmdline")).is_ok_and(|it| it == command_line.as_bytes())
    };
    let entry = std::fs::read_dir("/proc").unwrap().flatten().find(has_it)?;
    Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
}

fn status(pid: Pid, name: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    value.unwrap().trim().into()
}

fn is_in_state(pid: Pid, state: char) -> bool {
    status(pid, "State").starts_with(state)
}

fn parent(pid: Pid) -> Pid {
    Pid::from_raw(status(pid, "PPid").parse().unwrap()).unwrap()
}
