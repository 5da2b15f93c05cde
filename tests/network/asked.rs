//! `--ask`'s question on a terminal.

use crate::common::{Scratch, need, wait_until};
use crate::grants::sbx;
use crate::server::Server;
use crate::tmux::Terminal;

const WAYS: [&str; 4] = ["bwrap", "landlock", "bwrap --join one", "landlock --join one"];

fn each_way(test: impl Fn(&Scratch, &Terminal, &str, u16)) {
    let (Some(_), Some(_)) = (need("tmux"), need("curl")) else { return };
    for way in WAYS {
        eprintln!("on {way}:");
        let scratch = Scratch::new();
        let web = Server::hello();
        let fetch = format!("echo \"$1 got $(curl -s --noproxy '' $1.localhost:{})\"", web.port);
        scratch.write("fetch", fetch);
        test(
            &scratch,
            &Terminal::open(&scratch),
            &format!("sbx run --ask --allow-host localhost --backend {way}"),
            web.port,
        );
    }
}

#[track_caller]
fn is_asked(terminal: &Terminal, host: &str) {
    wait_until(&format!("it asks about {host}"), || {
        let screen = terminal.screen();
        let last = screen.trim_end().lines().last().unwrap_or_default().to_owned();
        last.starts_with(&format!("sbx: allow a connection to {host}.")) && last.ends_with("[n]o:")
    });
}

#[test]
fn each_answer_is_carried_out() {
    each_way(|scratch, terminal, run, port| {
        terminal
            .enter(&format!("{run} -c 'for h in a b c a c; do sh fetch $h; done'; echo status $?"));
        for (host, answer) in [("a", "o"), ("b", "always"), ("c", "n")] {
            is_asked(terminal, host);
            terminal.enter(answer);
        }
        terminal.shows("status 0");
        let screen = terminal.screen();
        let counts = ["a got hello", "b got hello", "c got hello", "[n]o:", "another terminal"];
        assert_eq!(counts.map(|text| screen.matches(text).count()), [2, 1, 0, 3, 0]);
        let kept = sbx(scratch, "allow --list").stdout;
        assert!(
            kept.contains(&format!("b.localhost:{port}")) && !kept.contains("a.local"),
            "{kept}"
        );
    });
}

#[test]
fn only_the_user_answers_and_the_command_neither_reads_nor_draws() {
    each_way(|scratch, terminal, run, _| {
        let script = "echo up; for _ in $(seq 600); do test -e go && break; sleep 0.1; done\n\
                      (for _ in $(seq 600); do test -e put && break; sleep 0.1; done; echo noise\n\
                       for t in /dev/console $(cat name); do echo noise >$t; done 2>/dev/null; touch drawn) &\n\
                      printf '\\033[5n\\033[c'; sh fetch a; wait; echo more; read -r one; read -r two; echo \"$one,$two\" >read";
        scratch.write("script", script);
        terminal.enter(&format!("tty >name; {run} -y sh script; echo status $?"));
        terminal.shows("up");
        terminal.enter("a");
        scratch.write("go", "");
        is_asked(terminal, "a");
        scratch.write("put", "");
        wait_until("it has tried to draw", || scratch.work.join("drawn").exists());
        is_asked(terminal, "a");
        terminal.enter("once");
        terminal.shows("a got hello");
        terminal.shows("more");
        terminal.enter("mine");
        terminal.shows("status 0");
        let read = scratch.read("read");
        assert!(
            read.starts_with("a,") && read.ends_with("mine\n") && !read.contains("once"),
            "{read}"
        );
        let screen = terminal.screen();
        assert!(screen.find("noise") > screen.find("[n]o: once"));
        assert!(!sbx(scratch, "allow --list").stdout.contains("a.localhost"));
    });
}

#[test]
fn it_is_withdrawn_when_answered_elsewhere_or_when_the_run_ends() {
    each_way(|scratch, terminal, run, port| {
        terminal.enter(&format!("{run} sh fetch a"));
        is_asked(terminal, "a");
        sbx(scratch, &format!("allow --once --host a.localhost:{port}")).ok();
        terminal.shows("a got hello");
        assert!(terminal.screen().contains("(no longer waiting)"));
        terminal.waits_at("outer>");
        terminal
            .enter(&format!("{run} -t 1s sh fetch b; echo status $?; stty -a | grep -o ' echo '"));
        terminal.shows("status 124");
        wait_until("the modes are back", || {
            terminal.screen().lines().any(|it| it.trim() == "echo")
        });
    });
}

#[test]
fn a_full_screen_or_a_pipeline_leaves_it_to_another_terminal() {
    each_way(|scratch, terminal, run, port| {
        for (host, text) in
            [("a", "-c 'stty -icanon; sh fetch a; stty icanon'"), ("b", "sh fetch b | cat")]
        {
            terminal.enter(&format!("{run} {text}"));
            terminal.shows(&format!("sbx: a connection to {host}.localhost"));
            sbx(scratch, &format!("allow --once --host {host}.localhost:{port}")).ok();
            terminal.shows(&format!("{host} got hello"));
            terminal.waits_at("outer>");
        }
        assert!(!terminal.screen().contains("[n]o:"));
    });
}

#[test]
fn a_command_in_the_shell_names_its_own_host_and_last_offers_it() {
    each_way(|scratch, terminal, run, _| {
        terminal.enter(&format!(
            "SHELL=/bin/bash {}",
            run.replace("run --ask --allow-host localhost", "shell")
        ));
        terminal.shows("(sbx) ");
        terminal.enter("curl -sS http://a.invalid/");
        wait_until("it names the host", || terminal.unwrapped().contains("--host a.invalid"));
        terminal.enter("false");
        wait_until("the next prompt is there", || terminal.screen().matches("(sbx) ").count() == 3);
        assert_eq!(terminal.unwrapped().matches("--host a.invalid").count(), 1);
        assert!(sbx(scratch, "allow --last").stderr.contains("a.invalid"));
    });
}
