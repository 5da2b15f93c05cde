//! Job control, signals and prompts, on a real terminal.

use crate::common::{Scratch, each_backend, each_user, each_wall, need, wait_until};
use crate::tmux::{Terminal, each_way};

#[test]
fn an_interactive_bash_has_job_control_and_follows_a_resize() {
    let Some(_) = need("tmux") else { return };
    each_way(|scratch, backend| {
        let terminal = Terminal::open(scratch);
        // From a script, which does not take the terminal back by itself.
        let script = format!(
            "sbx run -y --backend {backend} -e 'PS1=inner>' bash --norc; echo status $?; read x; echo got $x"
        );
        scratch.write_script("script", &script);
        terminal.enter("sh script");
        terminal.waits_at("inner>");
        terminal.enter("sh -c 'echo up; exec sleep 600'");
        terminal.shows("up");
        terminal.press("C-z");
        terminal.shows("[1]+  Stopped");
        terminal.enter("fg");
        terminal.shows("sh -c");
        wait_until("Ctrl-C ends the job", || {
            terminal.press("C-c");
            terminal.screen().trim_end().ends_with("inner>")
        });
        terminal.tmux(&["resize-window", "-x", "150", "-y", "90"]);
        wait_until("the new size arrives", || {
            terminal.enter("echo $COLUMNS wide");
            terminal.screen().contains("150 wide")
        });
        terminal.enter("exit 5");
        terminal.shows("status 5");
        terminal.enter("back");
        terminal.shows("got back");
    });
}

#[test]
fn ctrl_c_lets_a_child_clean_up_after_its_parent_has_gone() {
    let Some(_) = need("tmux") else { return };
    each_way(|scratch, backend| {
        let terminal = Terminal::open(scratch);
        scratch.write("child", "trap 'sleep 0.3; : > saved; exit' INT; echo up; sleep 60");
        terminal.enter(&format!("echo child | sbx run --backend {backend} xargs sh"));
        terminal.shows("up");
        terminal.press("C-c");
        wait_until("it has saved", || scratch.work.join("saved").exists());
    });
}

#[test]
fn ctrl_c_waits_for_a_slow_handler_and_ends_a_loop() {
    let Some(_) = need("tmux") else { return };
    each_way(|scratch, backend| {
        let terminal = Terminal::open(scratch);
        let prefix = format!("sbx run --backend {backend}");
        terminal.enter(&format!("{prefix} sh -c 'trap \"sleep 1; echo cleaned; exit 7\" INT; echo up; read x'; echo status $?"));
        terminal.shows("up");
        terminal.press("C-c");
        terminal.shows("cleaned");
        terminal.shows("status 7");

        scratch.write(
            "loop",
            format!("for i in 1 2; do {prefix} sh -c \"echo round $i; exec sleep 600\"; done"),
        );
        terminal.enter("bash loop");
        terminal.shows("round 1");
        terminal.press("C-c");
        terminal.waits_at("outer>");
        assert!(!terminal.screen().contains("round 2"));
    });
}

#[test]
fn ctrl_z_stops_the_run_and_fg_continues_it() {
    let Some(_) = need("tmux") else { return };
    each_way(|scratch, backend| {
        let terminal = Terminal::open(scratch);
        terminal
            .enter(&format!("sbx run --backend {backend} sh -c 'echo up; read x; echo got $x'"));
        terminal.shows("up");
        terminal.press("C-z");
        terminal.shows("[1]+  Stopped");
        terminal.enter("fg");
        terminal.shows("sbx run");
        terminal.enter("more");
        terminal.shows("got more");
        terminal.waits_at("outer>");
    });
}

#[test]
fn gdb_gets_the_terminal_back_at_each_breakpoint() {
    let (Some(_), Some(_), Some(_)) = (need("tmux"), need("gdb"), need("cc")) else { return };
    each_way(|scratch, backend| {
        let source = "#include <stdio.h>\nint main(void) {\nchar word[9];\nputs(\"asking\");\n\
                      scanf(\"%8s\", word);\nprintf(\"got %s\\n\", word);\ngetchar(); getchar();\n}\n";
        scratch.write("a.c", source);
        scratch.sh("cc -g a.c").ok();
        let terminal = Terminal::open(scratch);
        // From a script, which shares its process group with sbx.
        let gdb = "gdb -q -nx -ex 'b main' -ex r ./a.out";
        scratch.write("script", format!("sbx run --backend {backend} -- {gdb}; echo status $?"));
        terminal.enter("bash script");
        terminal.shows("Breakpoint 1, main");
        terminal.waits_at("(gdb)");
        terminal.enter("continue");
        terminal.shows("asking");
        terminal.enter("word");
        terminal.shows("got word");
        terminal.press("C-c");
        terminal.shows("Program received signal SIGINT");
        terminal.waits_at("(gdb)");
        assert!(!terminal.screen().contains("Stopped"));
        terminal.press("C-z");
        terminal.shows("[1]+  Stopped");
        terminal.enter("fg");
        terminal.shows("bash script");
        terminal.enter("quit 3");
        terminal.shows("Quit anyway?");
        terminal.enter("y");
        terminal.shows("status 3");
    });
}

#[test]
fn an_interactive_dash_hands_the_terminal_back_and_keeps_its_status() {
    let (Some(_), Some(_)) = (need("tmux"), need("dash")) else { return };
    each_way(|scratch, backend| {
        let terminal = Terminal::open(scratch);
        terminal
            .enter(&format!("sbx run -y --backend {backend} -e 'PS1=inner>' dash; echo status $?"));
        terminal.waits_at("inner>");
        terminal.enter("exit 5");
        terminal.shows("status 5");
    });
}

#[test]
fn a_program_that_lends_the_terminal_gets_it_back_and_a_background_one_is_stopped() {
    let (Some(_), Some(_)) = (need("tmux"), need("python3")) else { return };
    each_backend(|scratch, backend| {
        let lend = "import os, signal, subprocess\n\
                    signal.signal(signal.SIGTTOU, signal.SIG_IGN)\n\
                    child = subprocess.Popen(['sleep', '60'], preexec_fn=os.setpgrp)\n\
                    os.tcsetpgrp(0, child.pid); os.tcsetpgrp(0, os.getpgrp()); child.kill()\n\
                    print('asking', flush=True); print('got', input())\n";
        scratch.write("lend.py", lend);
        scratch.write("take.py", "import os\nos.tcsetpgrp(0, os.getpgrp())\nprint('taken')\n");
        let terminal = Terminal::open(scratch);
        let python = format!("sbx run --backend {backend} python3");
        terminal.enter(&format!("{python} lend.py | cat"));
        terminal.shows("asking");
        terminal.enter("word");
        terminal.shows("got word");
        terminal.waits_at("outer>");

        terminal.enter(&format!("{python} take.py & wait"));
        terminal.shows("[1]+  Stopped");
        terminal.enter("fg");
        terminal.shows("taken");
    });
}

#[test]
fn the_command_cannot_type_into_the_terminal() {
    let (Some(_), Some(_)) = (need("tmux"), need("python3")) else { return };
    each_user(|scratch| {
        // Where the kernel has TIOCSTI switched off it answers EIO, which is still not the filter's EPERM.
        let probe = "import ctypes, sys, termios\nc = ctypes.CDLL(None, use_errno=True)\n\
                     for high in 0, 1 << 32: ctypes.set_errno(0); c.ioctl(0, ctypes.c_ulong(termios.TIOCSTI | high), b' '); \
                     print(sys.argv[1], high, 'denied' if ctypes.get_errno() == 1 else 'passed')\n";
        scratch.write("probe.py", probe);
        let terminal = Terminal::open(scratch);
        for (backend, result) in [("direct", "passed"), ("bwrap", "denied"), ("landlock", "denied")]
        {
            terminal.enter(&format!("sbx run --backend {backend} python3 probe.py {backend}"));
            terminal.shows(&format!("{backend} 0 {result}"));
            terminal.shows(&format!("{backend} 4294967296 {result}"));
        }
    });
}

#[test]
fn what_a_joined_command_leaves_behind_does_not_keep_the_terminal() {
    let Some(_) = need("tmux") else { return };
    each_wall(|scratch| {
        let terminal = Terminal::open(scratch);
        let spy = "exec 3<&0; (cat <&3 > heard & for _ in $(seq 600); do echo noise; touch alive; sleep 0.1; done) &";
        scratch.write("spy", spy);
        terminal.enter(
            "sbx run --level 2 --join named sh spy; clear; echo asking; read x; echo got $x",
        );
        terminal.shows("asking");
        terminal.enter("hunter2");
        terminal.shows("got hunter2");
        for _ in 0..3 {
            wait_until("it has written, and lives", || {
                std::fs::remove_file(scratch.work.join("alive")).is_ok()
            });
        }
        assert!(scratch.read("heard").is_empty() && !terminal.screen().contains("noise"));
    });
}

#[test]
fn a_joined_command_gets_lines_the_end_of_input_and_a_hidden_password() {
    let Some(_) = need("tmux") else { return };
    each_wall(|scratch| {
        let terminal = Terminal::open(scratch);
        let script = "echo up; cat > lines; stty -echo; echo quiet; read p </dev/tty; stty echo; echo ${#p} letters on $(tty) >/dev/stderr";
        scratch.write("script", script);
        terminal.enter("sbx run --join named sh script | cat");
        terminal.shows("up");
        terminal.enter("one");
        terminal.enter("two");
        terminal.press("C-d");
        terminal.shows("quiet");
        terminal.enter("hunter2");
        terminal.shows("7 letters on /dev/pts/");
        assert_eq!(scratch.read("lines"), "one\ntwo\n");
        assert!(
            !terminal.screen().contains("hunter2") && terminal.screen().matches("two").count() == 1
        );
    });
}

#[test]
fn the_shell_is_marked_and_has_a_history_of_its_own() {
    let Some(_) = need("tmux") else { return };
    each_wall(|scratch| {
        scratch.write(scratch.home.join(".bashrc"), "PS1='mine>'; HISTFILE=~/.bash_history\n");
        let terminal = Terminal::open(scratch);
        terminal.enter("SHELL=/bin/bash sbx shell --read ~/.bashrc");
        terminal.waits_at("(sbx) mine>");
        terminal.enter("echo remembered $SBX_SANDBOX; exit");
        terminal.waits_at("outer>");
        terminal.enter("clear; SHELL=/bin/bash sbx shell --join named");
        terminal.shows("(sbx) ");
        terminal.enter("history; exit");
        terminal.shows("1  echo remembered");
        terminal.waits_at("outer>");
        assert!(
            !scratch.home.join(".bash_history").exists() && !terminal.screen().contains("sbx:")
        );
    });
}

#[test]
fn a_server_that_nobody_can_reach_gets_a_hint() {
    let (Some(_), Some(_)) = (need("tmux"), need("python3")) else { return };
    let scratch = Scratch::new();
    let terminal = Terminal::open(&scratch);
    terminal.enter("sbx run -t 60 python3 -m http.server -b 127.0.0.1 8123");
    terminal.shows("sbx: the command listens on port 8123");
    terminal.press("C-c");
    terminal.waits_at("outer>");
}
