//! `--tty`, on a real terminal, which tmux provides.

use crate::common::{Finish, Scratch, need, wait_until};
use crate::sshd::Remote;

struct Tmux<'a>(&'a Scratch);

impl Tmux<'_> {
    fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        tmux.arg("-S")
            .arg(self.0.root.join("tmux"))
            .args(arguments)
            .env("SHELL", "/bin/sh")
            .ran()
            .stdout
    }

    fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line]);
        self.run(&["send-keys", "Enter"]);
    }

    #[track_caller]
    fn shows(&self, start: &str) {
        let starts = |line: &str| line.trim_start_matches("^C").starts_with(start);
        wait_until(&format!("the screen shows {start}"), || {
            self.run(&["capture-pane", "-p"]).lines().any(starts)
        });
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
fn the_command_gets_keys_sizes_and_job_control_and_the_terminal_is_put_back() {
    let (Some(remote), Some(_)) = (Remote::start(), need("tmux")) else { return };
    let tmux = Tmux(&remote.near);
    tmux.run(&[
        "new-session",
        "-d",
        "-x",
        "200",
        "-y",
        "60",
        "env",
        "PS1=outer>",
        "TERM=vt100",
        "bash",
        "--norc",
    ]);
    tmux.shows("outer>");
    tmux.enter(
        "modes=$(stty -g); sbx run --target box --tty --sync -t 100 -e 'PS1=inner>' bash --norc",
    );
    tmux.shows("inner>");
    tmux.enter("echo $TERM $(stty size </dev/tty); touch made");
    tmux.shows("vt100 60 200");
    tmux.enter(
        r#"sh -c 'trap "stty size" WINCH; echo waiting; for _ in $(seq 600); do sleep .1; done'"#,
    );
    tmux.shows("waiting");
    tmux.run(&["resize-window", "-x", "150", "-y", "50"]);
    tmux.shows("50 150");
    tmux.run(&["send-keys", "C-z"]);
    tmux.shows("[1]+  Stopped");
    // bash's own `exit` refuses while it still takes the job for stopped.
    tmux.enter("kill -9 %1; exec sh -c 'exit 7'");
    tmux.shows("sbx: see `sbx changes diff`");
    tmux.enter("echo status $? $([ $modes = $(stty -g) ] && echo restored)");
    tmux.shows("status 7 restored");

    tmux.enter("sbx run --target box --tty -c 'echo asleep; sleep 60'");
    tmux.shows("asleep");
    tmux.run(&["send-keys", "C-c"]);
    wait_until("the run ends", || crate::sshd::last_record(&remote.near)["exit_code"] == 130);
    tmux.enter("echo status $? $([ $modes = $(stty -g) ] && echo restored)");
    tmux.shows("status 130 restored");
}

#[test]
fn it_needs_no_terminal_here() {
    let Some(remote) = Remote::start() else { return };
    let script = "printf abc | sbx run --target box --tty -t 60 -c 'test -t 0 -a -t 1 -a -t 2 && wc -c; seq 20000'";
    remote.near.sh(script).ok().prints("3\r\n").prints("\n20000\r\n");
    remote.run(&["--tty", "--json", "true"]).exits(125).prints("cannot be used with");
}
