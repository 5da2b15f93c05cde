//! The same line wherever stderr goes, and never inside the command's own.

use crate::common::{Scratch, each_backend, need, wait_until};
use crate::tmux::{Terminal, each_way};

fn each_confined_way(test: impl Fn(&Scratch, &str)) {
    each_way(|scratch, backend| {
        if backend != "direct" {
            test(scratch, backend);
        }
    });
}

/// Only its complaint names the hidden file.
fn write_reader(scratch: &Scratch) {
    scratch.write("../data/f", "the data\n");
    scratch.write("where", "../data/f\n");
    scratch.write_script("reader", "#!/bin/sh\nexec cat \"$(cat where)\"\n");
}

fn lines_of_sbx(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.starts_with("sbx: ") && !line.contains("landlock")).collect()
}

fn cure_in(line: &str) -> &str {
    line.split_once("allow it with ").unwrap_or_else(|| panic!("{line}")).1
}

#[test]
fn a_pipe_or_a_file_that_stdout_shares_gets_the_same_line() {
    each_confined_way(|scratch, backend| {
        write_reader(scratch);
        let run = format!("sbx run --backend {backend}");
        let alone = scratch.sh(&format!("{run} ./reader")).stderr;
        let line = lines_of_sbx(&alone)[0];
        for way in ["2>&1 | cat", ">log 2>&1; cat log", "2>>log; tail -1 log"] {
            let text = scratch.sh(&format!("{run} ./reader {way}")).stdout;
            assert_eq!(lines_of_sbx(&text), [line], "{backend} {way}");
        }
        scratch.sh(&format!("sbx stop --all; {run} {} ./reader 2>&1", cure_in(line))).ok();
    });
}

#[test]
fn a_shared_pipe_keeps_the_order_and_tells_of_a_reader_that_has_gone() {
    each_way(|scratch, backend| {
        let run = format!("sbx run -t 60 --backend {backend}");
        scratch.write("both", "for i in $(seq 500); do echo o$i; echo e$i >&2; echo t$i >&3; done");
        for third in ["3>&1", "3>/dev/null"] {
            let bare = scratch.sh(&format!("sh both 2>&1 {third} | cat")).stdout;
            let inside = scratch.sh(&format!("{run} sh both 2>&1 {third} | grep -v ^sbx:")).stdout;
            // A joined command's pipes are always relayed, and a third way in is passed as it is.
            assert!(inside == bare || (third == "3>&1" && backend.contains("--join")), "{backend}");
        }
        scratch.write("log", "first\n");
        let ran =
            scratch.sh(&format!("({run} tail -f log 2>&1; echo $? >status) | grep -m1 first"));
        assert_eq!((&*ran.stdout, scratch.read("status") != "124\n"), ("first\n", true));
    });
}

#[test]
fn a_terminal_gets_the_same_line_and_an_ordinary_failure_none() {
    let (Some(_), Some(_)) = (need("tmux"), need("node")) else { return };
    each_confined_way(|scratch, backend| {
        write_reader(scratch);
        let script = "const fs = require('fs'); try { fs.readFileSync(fs.readFileSync('where', 'utf8').trim()) } \
                      catch (it) { console.error('\\x1b[31m' + it.message + '\\x1b[0m'); process.exit(process.stderr.isTTY ? 3 : 4) }";
        scratch.write("reader.js", script);
        let run = format!("sbx run --backend {backend}");
        let alone = scratch.sh(&format!("{run} ./reader")).stderr;
        let line = lines_of_sbx(&alone)[0];
        let terminal = Terminal::open(scratch);
        terminal.enter(&format!(
            "{run} ls nope; {run} sh -c './reader 2>/dev/null; ls nope'; {run} ./reader; {run} node reader.js; echo status $?"
        ));
        terminal.shows("status 3");
        assert_eq!(lines_of_sbx(&terminal.unwrapped()), [line, line]);
        terminal.enter(&format!("sbx stop --all; {run} {} ./reader", cure_in(line)));
        terminal.shows("the data");
    });
}

#[test]
fn what_is_typed_ahead_of_a_plain_run_reaches_the_callers_shell() {
    let Some(_) = need("tmux") else { return };
    each_backend(|scratch, backend| {
        scratch.write(
            "slow",
            "ls nope; for _ in $(seq 600); do test -e go && break; sleep 0.1; done; sleep 1.5",
        );
        let terminal = Terminal::open(scratch);
        terminal.enter(&format!("sbx run --backend {backend} sh slow"));
        terminal.shows("ls: ");
        terminal.enter("echo $((6 * 7)) ahead");
        scratch.write("go", "");
        terminal.shows("42 ahead");
    });
}

/// The command prints `start`, gets a live line for a new file that is to be hidden, and prints `end`.
fn write_interrupted(scratch: &Scratch, start: &str, end: &str) {
    scratch.write("../p.toml", "[filesystem]\nhide = ['*.key']");
    let script = format!(
        "{start}; touch new.key; for _ in $(seq 600); do test -f new.key || break; sleep 0.1; done\n\
         sleep 0.5; {end}; touch ended; for _ in $(seq 600); do test -e go && break; sleep 0.1; done"
    );
    scratch.write("interrupted", script);
}

#[test]
fn a_live_line_waits_for_the_end_of_a_line_on_a_pipe_or_in_a_file() {
    for join in ["", "--join named"] {
        for way in ["2>&1 | cat >out", "2>out"] {
            let scratch = Scratch::new();
            write_interrupted(&scratch, "printf 'half' >&2", "echo ' whole' >&2");
            let wait =
                "for _ in $(seq 600); do grep -qs sbx: out && touch go && break; sleep 0.1; done";
            scratch
                .sh(&format!("sbx run -p ../p.toml {join} sh interrupted {way} & {wait}; wait"))
                .ok();
            let out = scratch.read("out");
            assert!(out.starts_with("half whole\nsbx: ") && out.contains("new.key"), "{out}");
        }
    }
}

#[test]
fn on_a_terminal_a_live_line_stays_out_of_a_progress_bar_and_a_prompt() {
    let Some(_) = need("tmux") else { return };
    for join in ["", "--join named"] {
        for (start, end, first) in [
            ("printf '[##  ]'", "true", "[##  ]"),
            ("stty -echo; printf 'Password:'", "echo ' taken'; stty echo", "Password: taken"),
        ] {
            let scratch = Scratch::new();
            write_interrupted(&scratch, start, end);
            let terminal = Terminal::open(&scratch);
            terminal.enter(&format!("sbx run -p ../p.toml {join} sh interrupted"));
            wait_until("the command has printed all", || scratch.work.join("ended").exists());
            terminal.shows("sbx: ");
            let screen = terminal.screen();
            let lines: Vec<_> = screen.lines().map(str::trim_end).collect();
            assert!(lines[1] == first && lines[2].starts_with("sbx: "), "{screen}");
            scratch.write("go", "");
            terminal.waits_at("outer>");
        }
    }
}

#[test]
fn a_command_in_the_shell_gets_the_same_line_before_the_next_prompt() {
    let Some(_) = need("tmux") else { return };
    for shell in ["bash", "zsh", "fish"] {
        let Some(_) = need(shell) else { continue };
        for way in ["bwrap", "landlock", "bwrap --join named", "landlock --join named"] {
            let scratch = Scratch::new();
            write_reader(&scratch);
            scratch.mkdir("below");
            let alone = scratch.sh(&format!("sbx run --backend {way} ./reader")).stderr;
            let line = lines_of_sbx(&alone)[0];
            let terminal = Terminal::open(&scratch);
            terminal.enter(&format!("SHELL=$(command -v {shell}) sbx shell --backend {way}"));
            terminal.shows("(sbx) ");
            let status = if shell == "fish" { "$status" } else { "$?" };
            let status = format!("echo status {status}");
            let silent = "test -r ../../data/f && cat ../../data/f";
            let texts = ["./reader", &status, "ls nope", "sleep 1 &", "cd below", silent];
            for (done, text) in texts.iter().enumerate() {
                terminal.enter(text);
                let prompts = || terminal.screen().matches("(sbx) ").count();
                wait_until("the next prompt is there", || prompts() > done + 1);
            }
            let screen = terminal.unwrapped();
            assert_eq!(lines_of_sbx(&screen), [line, line], "{shell} {way}");
            assert!(screen.contains("status 1\n"), "{shell} {way}");
            let before = screen.split(line).next().unwrap_or_default();
            assert!(before.lines().last().is_some_and(|it| it.contains("cat: ")), "{shell} {way}");
        }
    }
}
