//! A real terminal, which tmux provides.

#![allow(dead_code)]

use crate::common::{Finish, Scratch, each_backend, each_user, wait_until};

pub struct Terminal<'a>(&'a Scratch);

impl<'a> Terminal<'a> {
    /// An interactive bash, outside any sandbox.
    pub fn open(scratch: &'a Scratch) -> Self {
        let terminal = Self(scratch);
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "200",
            "-y",
            "100",
            "env",
            "PS1=outer>",
            "bash",
            "--norc",
        ]);
        terminal.shows("outer>");
        terminal
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        tmux.arg("-S")
            .arg(self.0.root.join("tmux"))
            .args(arguments)
            .env("SHELL", "/bin/sh")
            .ran()
            .ok()
            .stdout
    }

    pub fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.press("Enter");
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    /// With each long line in one piece.
    pub fn unwrapped(&self) -> String {
        let screen = self.tmux(&["capture-pane", "-p", "-J"]);
        screen.lines().flat_map(|line| [line.trim(), "\n"]).collect()
    }

    /// Waits for a line that starts so. An echoed command starts with the prompt.
    #[track_caller]
    pub fn shows(&self, start: &str) {
        wait_until(&format!("the screen shows {start}"), || {
            self.screen()
                .lines()
                .any(|line| line.trim_start_matches("^C").trim_start().starts_with(start))
        });
    }

    #[track_caller]
    pub fn waits_at(&self, prompt: &str) {
        wait_until(&format!("the prompt is {prompt}"), || {
            self.screen().trim_end().ends_with(prompt)
        });
    }
}

/// The word after `--backend`, and again with `--ask` and with `--join`, which relay the terminal.
pub fn each_way(test: impl Fn(&Scratch, &str)) {
    each_backend(&test);
    each_user(|scratch| test(scratch, "bwrap --ask"));
    each_user(|scratch| test(scratch, "landlock --ask"));
    each_user(|scratch| test(scratch, "bwrap --join named"));
    each_user(|scratch| test(scratch, "landlock --join named"));
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen().trim_end());
        }
        self.tmux(&["kill-server"]);
    }
}
