//! Calls a step as the source of GitHub's runner does, with that runner's folders and names.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::process::Command;

use crate::common::{Finish, Ran, Scratch};

const FILES: [&str; 5] = ["OUTPUT", "STEP_SUMMARY", "ENV", "PATH", "STATE"];

pub struct Runner<'a> {
    pub scratch: &'a Scratch,
    pub temp: PathBuf,
    count: Cell<u32>,
    /// What steps have added to `PATH`, the latest first.
    added: RefCell<String>,
}

impl<'a> Runner<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        Self::at(scratch, "runner")
    }

    pub fn at(scratch: &'a Scratch, folder: &str) -> Self {
        let temp = scratch.mkdir(scratch.root.join(folder).join("_work/_temp"));
        scratch.write(temp.join("_github_workflow/event.json"), r#"{"number":7}"#);
        Self { scratch, temp, count: Cell::new(0), added: RefCell::default() }
    }

    fn guid(&self) -> String {
        format!("{:08x}-0000-4000-8000-000000000000", self.count.get())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.temp.join(format!("_runner_file_commands/{name}_{}", self.guid()))
    }

    /// What the runner finds in the last step's `GITHUB_<name>`.
    pub fn got(&self, name: &str) -> String {
        self.scratch.read(self.file(name))
    }

    /// The next step's process, as for an action.
    pub fn process(&self, program: &str) -> Command {
        if self.count.get() > 0 {
            for folder in self.got("PATH").lines() {
                self.added.borrow_mut().insert_str(0, &format!("{folder}:"));
            }
        }
        self.count.set(self.count.get() + 1);
        let path = format!("{}{}:/usr/bin:/bin", self.added.borrow(), self.scratch.bin.display());
        let mut command = self.scratch.command(program);
        for name in FILES {
            command.env(format!("GITHUB_{name}"), self.scratch.write(self.file(name), ""));
        }
        command.env("PATH", path).env("RUNNER_TEMP", &self.temp).env("CI", "true");
        command.env("GITHUB_EVENT_PATH", self.temp.join("_github_workflow/event.json"));
        command.env("RUNNER_TOOL_CACHE", self.temp.with_file_name("_tool"));
        command.env("GITHUB_WORKSPACE", &self.scratch.work);
        command.env("GITHUB_RUN_ID", "41").env("GITHUB_JOB", "test");
        command
    }

    /// A `run:` step with this `shell:`.
    pub fn step_in(&self, shell: &str, script: &str) -> Command {
        let mut words = shlex::split(shell).unwrap().into_iter();
        let program = words.next().unwrap();
        let mut command = self.process(&program);
        let ending = match program.as_str() {
            "bash" | "sh" => ".sh",
            "python" => ".py",
            "pwsh" => ".ps1",
            _ => "",
        };
        let script = script.replace("${{ runner.temp }}", self.temp.to_str().unwrap());
        let file = self.scratch.write(self.temp.join(self.guid() + ending), script);
        command.args(words.map(|word| word.replace("{0}", file.to_str().unwrap())));
        command
    }

    pub fn step(&self, script: &str) -> Command {
        self.step_in("sbx ci step {0}", script)
    }

    pub fn run(&self, script: &str) -> Ran {
        self.step(script).ran()
    }

    pub fn start(&self, flags: &[&str]) {
        self.process("sbx").args(["ci", "start"]).args(flags).ran().ok();
    }

    pub fn finish(&self) -> Ran {
        self.process("sbx").args(["ci", "finish"]).ran().ok()
    }
}
