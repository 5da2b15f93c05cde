//! What a record says of a run's grants and repository, and of what the run did.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{Finish, Scratch, each_wall, need, wait_until};
use crate::log::{Background, json_lines};

const WAYS: [&str; 2] = ["", "--join=shared"];
const COMMIT: &str = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m a";

pub fn latest(scratch: &Scratch) -> Value {
    scratch.sh("sbx audit show --format json").ok().json()
}

/// Of a task that may have no record yet.
fn of_task(scratch: &Scratch, task: &str) -> Value {
    let ran = scratch.sbx(["audit", "tail", "--json", "--task", task]).ran().ok();
    json_lines(&ran.stdout).pop().unwrap_or_default()
}

/// How often programs of this name were started.
fn starts(run: &Value, name: &str) -> u64 {
    let programs = run["programs"].as_object().into_iter().flatten();
    let named = programs.filter(|(path, _)| path.rsplit('/').next() == Some(name));
    named.map(|(_, count)| count.as_u64().unwrap()).sum()
}

/// The address of an HTTP server that takes some requests.
pub fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().take(50) {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
        }
    });
    address
}

#[test]
fn programs_are_counted_and_a_search_of_path_is_not() {
    each_wall(|scratch| {
        scratch.write_script("tool", "#!/bin/sh\nuname\n");
        let script = "for n in 1 2 3; do ./tool; done; env PATH=/none:/usr/lib:$PATH id; \
            env absent; cp tool $TMPDIR/own; ln -s $TMPDIR/own link; ./link; rm link";
        scratch.write("script", format!("TMPDIR=${{TMPDIR:-/tmp}}; {script}"));
        for way in WAYS.into_iter().chain(["--explain"]) {
            scratch.sh(&format!("sbx run {way} -- sh script")).ok();
            let run = latest(scratch);
            let counts = ["sh", "tool", "uname", "id", "absent", "link"].map(|it| starts(&run, it));
            assert_eq!(counts, [1, 3, 4, 1, 0, 1], "{way}: {run}");
            assert_eq!(run["programs"][scratch.work.join("tool").to_str().unwrap()], 3);
            assert_eq!(run["incomplete"], Value::Null, "{way}: {run}");
        }
    });
}

#[test]
fn a_short_run_takes_two_records() {
    let scratch = Scratch::new();
    // A busy machine can make any one run long.
    let is_short = |way| {
        let script = "rm -f ~/.local/state/sbx/audit.jsonl; sbx run $0 -- true; sbx audit verify";
        scratch.command("sh").args(["-c", script, way]).ran().ok().stdout.contains(" 2 records")
    };
    for way in WAYS {
        assert!((0..20).any(|_| is_short(way)), "{way}");
    }
}

#[test]
fn the_end_of_a_shells_job_does_not_fail_its_exec() {
    let script = "for n in $(seq 300); do dash -c ': & : & : & exec true' || exit; done";
    let Some(_) = need("dash") else { return };
    let scratch = Scratch::new();
    assert_eq!(scratch.sbx(["run", "--", "bash", "-c", script]).ran().ok().stderr, "");
    assert_eq!(starts(&latest(&scratch), "true"), 300);
}

/// Python's handlers lack `SA_RESTART`, and these signals come too fast for a watched call to miss.
#[test]
fn no_signal_fails_an_exec_and_each_is_counted_once() {
    const RESTLESS: &str = "
import os, signal, time
for _ in range(50):
    if os.fork() == 0:
        signal.signal(signal.SIGWINCH, lambda *_: None)
        target = os.getpid()
        if os.fork() == 0:
            for _ in range(2000):
                try: os.kill(target, signal.SIGWINCH)
                except OSError: break
            os._exit(0)
        time.sleep(0.001)
        os.execv('/bin/true', ['true'])
    assert os.wait()[1] == 0";
    let Some(_) = need("python3") else { return };
    each_wall(|scratch| {
        scratch.sbx(["run", "--", "/usr/bin/python3", "-c", RESTLESS]).ran().ok();
        assert_eq!(starts(&latest(scratch), "true"), 50);
    });
}

#[test]
fn a_static_program_and_one_of_go_are_counted_once() {
    let Some((go, _)) = need("go").zip(need("cc")) else { return };
    let scratch = Scratch::new();
    scratch.write("static.c", "int main(void) { return 0; }");
    scratch.write("main.go", "package main\nfunc main() {}");
    let build = format!(
        "cc -static -o static static.c && CGO_ENABLED=0 {} build -o gopher main.go",
        go.display()
    );
    scratch.sh(&build).ok();
    scratch.sh("sbx run -c './static; ./gopher; ./gopher'").ok();
    let run = latest(&scratch);
    let of_go = if cfg!(target_arch = "x86_64") { 2 } else { 0 };
    assert_eq!((starts(&run, "static"), starts(&run, "gopher")), (1, of_go), "{run}");
}

#[test]
fn joined_commands_keep_their_own_programs_also_in_the_background() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let server = server();
        let run = format!("sbx run --join=shared --allow-host {server}");
        let later = format!(
            "for n in $(seq 600); do [ -e go ] && break; sleep .1; done; curl -s {server}; sleep 60"
        );
        scratch.write("later", later);
        scratch.sh(&format!("{run} --task first -c 'sh later >/dev/null 2>&1 &'")).ok();
        scratch.sh(&format!("{run} --task second -- uname")).ok();
        scratch.write("go", "");
        let has_host = || of_task(scratch, "first")["hosts_reached"] == json!([server]);
        wait_until("the daemon's host is in the log", has_host);
        let [first, second] = ["first", "second"].map(|task| of_task(scratch, task));
        assert_eq!((starts(&first, "curl"), starts(&first, "uname")), (1, 0), "{first}");
        assert_eq!(first["outcome"], "exited");
        assert_eq!(second["programs"].as_object().unwrap().len(), 1, "{second}");
    });
}

#[test]
fn hosts_and_programs_are_there_while_it_runs_and_after_a_kill() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        for (task, way) in ["plain", "joined"].into_iter().zip(WAYS) {
            let server = server();
            let script = format!("curl -s {server}; curl -s other.invalid; sleep 100");
            let mut run = scratch.sbx(["run", "--task", task, "--allow-host", &server]);
            run.args(way.split_whitespace()).args(["-c", &script]);
            let running = Background::spawn(run.stdout(Stdio::null()).stderr(Stdio::null()));
            wait_until("it is in the log", || starts(&of_task(scratch, task), "sleep") == 1);
            drop(running);
            let run = of_task(scratch, task);
            assert_eq!(run["outcome"], "unfinished");
            assert_eq!(run["hosts_reached"], json!([server]));
            assert_eq!(run["hosts_refused"], json!(["other.invalid:80"]));
            scratch.sh("sbx audit show").ok().prints("its sbx was killed").prints(&server);
        }
        scratch.sh("sbx audit verify").ok();
    });
}

#[test]
fn a_record_says_what_was_not_watched() {
    let Some(_) = need("cc") else { return };
    let scratch = Scratch::new();
    scratch.write("holder.c", crate::listener::HOLDER);
    scratch.sh("cc -o holder holder.c").ok();
    for (command, gap) in [
        ("./holder $(which sbx) run -- true", "programs are not watched without the monitor"),
        ("sbx run --backend direct -- true", "are not watched without a sandbox"),
        ("sbx run --net -- true", "hosts are not watched"),
    ] {
        scratch.sh(&format!("{command} && sbx audit show")).ok().prints(gap);
    }
    let inner = "sbx run --backend landlock -- uname && sbx audit show";
    scratch.sbx(["run", "-c", inner]).ran().ok().prints("in the record of the run around this one");
    assert_eq!(starts(&latest(&scratch), "uname"), 1);
}

#[test]
fn a_flood_of_programs_is_cut_short_and_says_so() {
    let scratch = Scratch::new();
    scratch
        .sh("for n in $(seq 1100); do echo /bin/true; done | perl -lne 'symlink $_, \"t$.\"'")
        .ok();
    scratch.sbx(["run", "--level", "2", "-c", "for program in ./t*; do $program; done"]).ran().ok();
    let run = latest(&scratch);
    assert_eq!(run["programs"].as_object().unwrap().len(), 1024);
    assert_eq!(run["incomplete"], json!(["only 1024 programs are listed"]));
}

#[test]
fn the_grants_are_recorded_without_values_and_so_are_later_ones() {
    let scratch = Scratch::new();
    let out = scratch.mkdir("../out");
    let options = "--write ../out --allow-host a.invalid --secret TOKEN@b.invalid -e A=private";
    scratch.sh(&format!("TOKEN=hunter2hunter2 sbx run {options} -- true")).ok();
    let run = latest(&scratch);
    let grants = &run["grants"];
    let written = std::path::Path::new(grants["write"][0].as_str().unwrap());
    assert_eq!(written.canonicalize().unwrap(), out.canonicalize().unwrap());
    assert_eq!(grants["hosts"], json!(["a.invalid"]));
    assert_eq!(grants["secrets"], json!(["TOKEN@b.invalid:443"]));
    assert_eq!((&grants["workspace"][0], &grants["variables"][0]), (&json!("write"), &json!("A")));
    assert!(!run.to_string().contains("hunter2") && !run.to_string().contains("private"));

    for way in WAYS {
        let wait = "touch ready; for n in $(seq 600); do [ -e go ] && break; sleep .1; done";
        scratch
            .sh(&format!(
                "rm -f ready go; sbx run --task live {way} -c '{wait}' &
                for n in $(seq 600); do [ -e ready ] && break; sleep .1; done
                sbx allow --yes --host c.invalid && sbx revoke --host c.invalid; touch go; wait"
            ))
            .ok();
        let changes = &of_task(&scratch, "live")["grant_changes"];
        assert_eq!(changes[0]["text"], "allow --host c.invalid", "{changes}");
        assert_eq!(changes[1]["text"], "revoke --host c.invalid");
    }
}

#[test]
fn the_commit_is_the_one_that_git_names() {
    let scratch = Scratch::new();
    let agrees = |script: &str| {
        let ask = "sbx run -- true; git rev-parse -q --verify HEAD; git branch --show-current";
        let named = scratch.sh(&format!("set -e; {script}; set +e; {ask}")).ok().stdout;
        let repository = latest(&scratch)["repository"].clone();
        let recorded = ["commit", "branch"].map(|field| repository[field].as_str());
        assert_eq!(Vec::from_iter(recorded.into_iter().flatten()), Vec::from_iter(named.lines()));
        repository
    };
    scratch.sh("sbx run -- true").ok();
    assert_eq!(latest(&scratch)["repository"], Value::Null);
    agrees("git init -q -b trunk");
    let repository =
        agrees(&format!("{COMMIT}; git remote add origin https://token@example.org/a.git"));
    assert_eq!(repository["origin"], "https://example.org/a.git");
    assert_eq!(repository["path"], json!(scratch.work));
    agrees("git pack-refs --all");
    agrees(&format!("git worktree add -q -b topic/a ../linked; cd ../linked; {COMMIT}"));
    agrees("git checkout -q --detach");
    agrees(&format!("git init -q --object-format=sha256 ../long; cd ../long; {COMMIT}"));

    // A command can write these files.
    scratch.sh("echo 'ref: refs/heads/fifo' >.git/HEAD; mkfifo .git/refs/heads/fifo").ok();
    scratch.sh("sbx run --backend direct -- true").ok();
    assert_eq!(latest(&scratch)["repository"]["commit"], Value::Null);
}

#[test]
fn each_command_of_an_agent_is_listed_but_not_what_that_starts() {
    let Some(_) = need("python3") else { return };
    each_wall(|scratch| {
        scratch.write_script(
            "claude",
            "#!/usr/bin/env python3\nimport subprocess as s\n\
             s.run(['bash', '-c', '-l', 'sh -c uname | cat'])\n\
             s.run(['id', '-u'])\n\
             s.run(['sh', '-c', 'true --password hunter2 ' + 'x' * 9000])\n\
             s.run(['sh', '-c', 'true ' + 'of-the' + '-caller'])\n",
        );
        scratch.write("agent.toml", "process.agent = 'claude'");
        for way in WAYS {
            let run = format!("sbx run -p ./agent.toml {way}");
            scratch.sh(&format!("{run} -- true")).ok();
            for start in
                ["-- ./claude", "-c './claude; true'", "-c 'sh -c \"./claude; true\"; true'"]
            {
                scratch.sh(&format!("MY_TOKEN=of-the-caller {run} {start}")).ok();
                let run = latest(scratch);
                let commands = run["agent_commands"].as_array().unwrap().iter();
                let texts = commands.map(|command| command["text"].as_str().unwrap());
                let texts: Vec<_> = texts.filter(|text| !text.contains("./claude")).collect();
                let [first, second, long, last] = texts[..] else { panic!("{start}: {run}") };
                assert_eq!([first, second, last], ["sh -c uname | cat", "id -u", "true ***"]);
                assert!(long.starts_with("true --password *** x") && long.len() < 4200);
            }
        }
        scratch.sh("sbx run -- ./claude").ok();
        assert_eq!(latest(scratch)["agent_commands"], Value::Null);
    });
}

#[test]
fn an_install_script_of_npm_is_recorded_with_its_package() {
    let Some(_) = need("npm") else { return };
    each_wall(|scratch| {
        let scripts = json!({"postinstall": "touch built", "test": "true"});
        let package = json!({"name": "@t/dep", "version": "1.2.3", "scripts": scripts});
        scratch.write("package/package.json", package.to_string());
        scratch.write("package.json", r#"{"name": "app", "scripts": {"build": "true"}}"#);
        scratch.sh("tar czf dep.tgz package").ok();
        for way in WAYS {
            let install = "npm install --offline --no-audit ./dep.tgz && npm run build";
            scratch.sh(&format!("rm -rf node_modules; sbx run {way} -c '{install}'")).ok();
            assert!(scratch.work.join("node_modules/@t/dep/built").exists());
            let script = json!({
                "ecosystem": "npm", "package": "@t/dep", "version": "1.2.3", "script": "postinstall"
            });
            assert_eq!(latest(scratch)["install_scripts"], json!([script]));
        }
    });
}

#[test]
fn changes_are_not_applied_or_undone_without_a_record_that_is_required() {
    let scratch = Scratch::new();
    let log = "~/.local/state/sbx/audit.jsonl";
    let without_log = |command: &str| {
        let mend = format!("rmdir {log}; mv ~/kept {log}");
        scratch.sh(&format!("mv {log} ~/kept; mkdir {log}; trap '{mend}' EXIT; {command}"))
    };
    let is_there = |name: &str| scratch.work.join(name).exists();
    scratch.sh("sbx run --stage -- touch free").ok();
    without_log("sbx changes apply").ok().says("warning");
    assert!(is_there("free"));

    scratch.sh("sbx run -p strict --stage -- touch strict").ok();
    without_log("sbx changes apply").exits(2).says("requires a record");
    assert!(!is_there("strict"));
    scratch.sh("sbx changes apply").ok();
    without_log("sbx changes undo").exits(2).says("requires a record");
    assert!(is_there("strict"));

    scratch.sh("sbx run --stage -- touch later; echo 'audit.required = true' >sbx.toml").ok();
    without_log("sbx changes apply").exits(2).says("requires a record");
    assert!(!is_there("later"));
}
