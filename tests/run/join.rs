//! Named sandboxes: what lasts between commands, and what stays each command's own.

use std::io::Write;
use std::process::Stdio;

use crate::common::{
    Finish, Ran, Scratch, each_user, each_wall, landlock_abi, need, processes_with, wait_until,
};

fn join(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2", "--join", "dev"]).args(flags).args(["-c", script]).ran()
}

fn listed(scratch: &Scratch) -> Vec<serde_json::Value> {
    let lines = scratch.sbx(["ps", "--json"]).ran().ok().stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A `sleep` that no other test has.
fn sleep(scratch: &Scratch, which: u32) -> String {
    let inode = std::os::unix::fs::MetadataExt::ino(&scratch.root.metadata().unwrap());
    format!("sleep 600.{}{inode}{which}", std::process::id())
}

fn is_running(sleep: &str) -> bool {
    processes_with(&sleep.replace(' ', "\0")) > 0
}

#[test]
fn commands_share_files_loopback_and_processes_until_the_stop() {
    let Some(_) = need("python3") else { return };
    each_wall(|scratch| {
        if !scratch.has_mounts() && landlock_abi() < 6 {
            return eprintln!("this kernel's Landlock may leave a command no sockets");
        }
        // Under landlock the port is one of the host's.
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = format!(
            "cd ${{TMPDIR:-/tmp}}; echo shared > f; python3 -m http.server {port} -b 127.0.0.1 & echo $! > pid"
        );
        // The pipe ends with the command, and the server goes on logging.
        scratch.sh(&format!("sbx run --join dev -c '{server}' 2>&1 | cat")).ok();
        let fetch =
            format!("for _ in $(seq 200); do curl -s 127.0.0.1:{port}/f && break; sleep 0.1; done");
        join(scratch, &[], &format!("{fetch}; {fetch}; echo $SBX_SANDBOX"))
            .ok()
            .prints("shared\nshared\ndev\n");
        scratch.sbx(["run", "--join", "other", "-c", "test -e ${TMPDIR:-/tmp}/f"]).ran().exits(1);
        let dev = &listed(scratch).into_iter().find(|one| one["name"] == "dev").unwrap();
        assert!(
            dev["processes"] == 1
                && dev["memory"].as_u64() > Some(0)
                && dev["profile"] == "default",
            "{dev}"
        );
        scratch.sbx(["ps"]).ran().prints(scratch.work.to_str().unwrap());

        let stays = sleep(scratch, 0);
        join(
            scratch,
            &[],
            &format!("kill $(cat ${{TMPDIR:-/tmp}}/pid) && echo mine > ~/note; {stays} &"),
        )
        .ok()
        .says("~/note was written");
        wait_until("it sleeps", || is_running(&stays));
        scratch.sbx(["stop", "dev"]).ran().ok().says("~/note was written only in the sandbox");
        assert!(!is_running(&stays));
        scratch.sbx(["stop", "--all"]).ran().ok();
        assert!(listed(scratch).is_empty());
        join(scratch, &[], "test -e ${TMPDIR:-/tmp}/f").exits(1);
    });
}

#[test]
fn each_command_has_its_own_status_variables_timeout_and_record() {
    each_wall(|scratch| {
        let (stays, ends) = (sleep(scratch, 0), sleep(scratch, 1));
        join(scratch, &["-e", "A=1"], &format!("{stays} & exit 7")).exits(7);
        join(scratch, &[], "echo \"[$A]\"; pwd").ok().prints("[]");
        assert_eq!(join(scratch, &[], "kill -TERM $$").code, None);
        scratch.sbx(["run", "--join", "dev", "no-such-program"]).ran().exits(127);
        join(scratch, &["-t", "0.5"], &format!("(setsid {ends} &); {ends}")).exits(124);
        assert!(is_running(&stays) && !is_running(&ends));
        // Its monitor keeps its time, and killing that ends it too.
        join(scratch, &[], &format!("kill -KILL $PPID; {ends}"));
        wait_until("the orphan is gone", || !is_running(&ends));
        assert!(is_running(&stays));
        assert_eq!(
            scratch.sbx(["audit", "tail", "--json"]).ran().stdout.matches("\"outcome\"").count(),
            6
        );
    });
}

#[test]
fn a_signal_or_the_death_of_the_caller_ends_only_that_command() {
    each_wall(|scratch| {
        let stays = sleep(scratch, 0);
        join(scratch, &[], &format!("{stays} &")).ok();
        for signal in [rustix::process::Signal::TERM, rustix::process::Signal::KILL] {
            let ends = sleep(scratch, 1);
            let mut run = scratch
                .sbx(["run", "--join", "dev", "-c", &format!("{ends}; true")])
                .spawn()
                .unwrap();
            wait_until("it sleeps", || is_running(&ends));
            rustix::process::kill_process(rustix::process::Pid::from_child(&run), signal).unwrap();
            assert!(run.wait().unwrap().code().is_none());
            wait_until("it has ended", || !is_running(&ends));
        }
        assert!(is_running(&stays));
    });
}

#[test]
fn streams_behave_as_they_do_bare() {
    each_wall(|scratch| {
        for script in [
            "seq 3 | while read n; do $S echo $n; done",
            "seq 5 | { $S bash -c 'read a; echo a$a'; $S true; cat; }",
            "seq 200000 | $S cat | cksum",
            "$S yes | head -n 2; echo ${PIPESTATUS[0]}",
            "$S bash -c 'for n in {1..99}; do echo o$n; echo e$n >&2; done' 2>&1 | cksum",
            "$S cat <(echo given) 5<<<five /dev/fd/5",
            "$S bash -c 'echo a; echo b > /dev/stderr' > f 2>> g; cat f g; rm g",
            "$S bash -c 'echo out > /dev/stdout' > ../f; $S cat /dev/stdin < ../f",
        ] {
            let bare = scratch.sh(&format!("S=; {script}"));
            let joined = scratch.sh(&format!("S='sbx run --level 2 --join dev --'; {script}"));
            assert_eq!(
                (joined.code, joined.stdout, joined.stderr),
                (bare.code, bare.stdout, bare.stderr),
                "{script}"
            );
        }
        let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        ours.write_all(b"by socket").unwrap();
        drop(ours);
        scratch
            .sbx(["run", "--join", "dev", "cat"])
            .stdin(std::os::fd::OwnedFd::from(theirs))
            .ran()
            .ok()
            .prints("by socket");
        let result = scratch
            .sbx(["run", "--json", "--join", "dev", "-c", "echo a; sleep 9 &"])
            .ran()
            .ok()
            .json();
        assert_eq!(result["stdout"], "a\n");
    });
}

#[test]
fn other_walls_are_refused_and_named() {
    let scratch = Scratch::new();
    scratch.mkdir("sub");
    join(&scratch, &["--hide", "sub/key"], "true").ok();
    join(&scratch, &["-C", "sub", "--hide", "key", "-t", "9", "-e", "A=1"], "true").ok();
    for (flag, key) in [
        ("--net", "network.mode"),
        ("--memory=1G", "limits.memory"),
        ("--read=/var", "/var"),
        ("--stage", "--stage"),
    ] {
        join(&scratch, &["--hide", "sub/key", flag], "touch ran")
            .exits(125)
            .says(key)
            .says("sbx stop dev");
    }
    join(&scratch, &[], "touch ran").exits(125).says("filesystem.hide");
    join(&scratch, &["--hide", "sub/key", "--backend", "landlock"], "touch ran")
        .exits(125)
        .says("the backend is bwrap, and not landlock");
    join(&scratch, &["--backend", "direct"], "touch ran")
        .exits(126)
        .says("cannot keep a named sandbox");
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn the_sanitizer_reads_a_script_that_only_the_sandbox_has() {
    each_wall(|scratch| {
        scratch.write("text", "git reset --hard\n");
        let script = if scratch.has_mounts() { "/tmp/only-inside.sh" } else { "~/only-inside.sh" };
        join(scratch, &[], &format!("cp text {script}")).ok();
        let script = format!("sh {script}");
        let check = |flags: &[&str]| {
            scratch.sbx(["check", "--json"]).args(flags).args(["-c", &script]).ran()
        };
        assert!(!check(&[]).stdout.contains("git-reset-hard"));
        check(&["--join", "dev"]).prints("git-reset-hard");
        scratch
            .sbx(["run", "--dry-run", "--json", "-c", &script])
            .env("SBX_JOIN", "dev")
            .ran()
            .prints("git-reset-hard");
    });
}

#[test]
fn nothing_inside_reaches_the_means_to_join_or_the_program() {
    each_wall(|scratch| {
        let flags = ["--read", scratch.home.to_str().unwrap()];
        join(scratch, &flags, "true").ok();
        let state = scratch.state().display().to_string();
        assert_eq!(join(scratch, &flags, &format!("ls -A {state}")).stdout, "");
        let socket = scratch.sh(&format!("echo {state}/named/*.sock")).stdout;
        let connect = format!(
            "python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{}\")'",
            socket.trim()
        );
        scratch.sh(&connect).ok();
        let keeper = keeper(scratch).as_raw_nonzero();
        let init = "$(ps -o ppid= -p $PPID | tr -d ' ')";
        for script in [
            &connect,
            &format!("ls /proc/{keeper}/fd/ | grep -q . && readlink /proc/{keeper}/fd/0"),
            &format!("readlink /proc/{init}/fd/0"),
            "readlink /proc/$PPID/fd/0",
            &format!("cat /proc/{init}/exe"),
            "chmod u+w $(command -v sbx)",
        ] {
            assert_ne!(join(scratch, &flags, script).code, Some(0), "{script}");
        }
        let stays = sleep(scratch, 0);
        join(scratch, &flags, &format!("{stays} &")).ok();
        if scratch.has_mounts() || landlock_abi() >= 6 {
            join(scratch, &flags, &format!("kill -CONT {keeper}")).exits(1);
            join(scratch, &flags, &format!("kill -KILL {init}; true")).ok();
        }
        wait_until("it sleeps", || is_running(&stays));
        scratch.sbx(["stop", "dev"]).ran().ok();
        assert!(!is_running(&stays));
        let inner = "unset SBX_BACKEND; SBX_JOIN=inner sbx run --level 1 -- echo ran";
        join(scratch, &flags, inner).ok().prints("ran");
    });
}

#[test]
fn what_appears_later_is_protected_and_gits_config_is_merged_after_each_command() {
    each_user(|scratch| {
        let flags = ["--hide", ".env"];
        let waiting = "for _ in $(seq 600); do [ -c .env ] && break; sleep 0.1; done; cat .env > seen; touch done";
        join(scratch, &flags, &format!("git init -q; ({waiting}) &")).ok();
        scratch.write(".env", "secret");
        wait_until("the background has looked", || scratch.work.join("done").exists());
        assert_eq!(scratch.read("seen"), "");
        join(scratch, &flags, "touch .git/hooks/pre-commit").exits(1);
        join(scratch, &flags, "git config user.name A; git config core.pager x")
            .ok()
            .says("core.pager x");
        scratch
            .sh("git config user.name && ! git config core.pager && git config user.email b")
            .ok();
        join(scratch, &flags, "git config user.email && ! git config core.pager").ok().prints("b");
    });
}

#[test]
fn one_stage_holds_the_changes_of_all_commands() {
    let scratch = Scratch::new();
    join(&scratch, &["--stage"], "echo a > a").ok().says("sbx stop dev");
    join(&scratch, &["--stage"], "cat a > b").ok();
    assert!(!scratch.work.join("a").exists());
    scratch.sbx(["stop", "dev"]).ran().ok().says("sbx changes");
    scratch.sbx(["changes", "apply"]).ran().ok();
    assert_eq!(scratch.read("b"), "a\n");
}

#[test]
fn a_staged_sandbox_shows_what_was_edited_outside() {
    each_user(|scratch| {
        scratch.sh("git init -q; mkdir d gone; echo old | tee saved d/written gone/f key").ok();
        let flags = ["--stage", "--hide", "key"];
        let show = "cat saved d/written new gone/f own key 2>/dev/null; ls . d";
        join(scratch, &flags, &format!("echo own >own; {show}")).ok().prints("old\nold\nold\nown");
        let edits = "echo 1 >t; mv t saved; echo 2 >d/written; echo 3 >new; rm -r gone
            echo secret >t; mv t key";
        scratch.sh(edits).ok();
        let ran = join(scratch, &flags, show).ok();
        assert_eq!(ran.stdout, "1\n2\n3\nown\n.:\nd\nkey\nnew\nown\nsaved\n\nd:\nwritten\n");
    });
    let scratch = Scratch::new();
    let twice =
        "export SBX_TEST_NO_JOIN=1; sbx run --join a --stage true; sbx run --join a --stage true";
    scratch.sh(twice).ok().says("may not show what was edited outside");
}

#[test]
fn many_first_uses_at_once_make_one_sandbox() {
    each_wall(|scratch| {
        let start = |_| {
            let mut run = scratch.sbx([
                "run",
                "--join",
                "dev",
                "-c",
                "readlink /proc/self/ns/pid; echo $TMPDIR",
            ]);
            run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
        };
        let runs: Vec<_> = (0..32).map(start).collect();
        let seen =
            runs.into_iter().map(|run| Ran::from(run.wait_with_output().unwrap()).ok().stdout);
        assert_eq!(seen.collect::<std::collections::HashSet<_>>().len(), 1);
    });
}

#[test]
fn neither_a_kill_nor_an_upgrade_nor_idleness_leaves_a_name_stuck() {
    each_wall(|scratch| {
        let stays = sleep(scratch, 0);
        join(scratch, &[], &format!("touch ${{TMPDIR:-/tmp}}/first; {stays} &")).ok();
        scratch.sh("cp ../bin/sbx ../newer && echo >> ../newer").ok();
        scratch
            .sh("../newer run --join dev true")
            .exits(125)
            .says("another build")
            .says("sbx stop dev");

        rustix::process::kill_process(keeper(scratch), rustix::process::Signal::KILL).unwrap();
        wait_until("its processes are gone", || !is_running(&stays));
        assert!(listed(scratch).is_empty());
        join(scratch, &[], "test ! -e ${TMPDIR:-/tmp}/first").ok().says("was killed");
        scratch.sh("../newer run --join dev true").ok().says("starts anew");
        scratch.sbx(["stop", "dev"]).ran().ok();

        if cfg!(debug_assertions) {
            scratch
                .sh("SBX_TEST_IDLE_MS=300 sbx run --join dev -c '(sleep 1; touch ~/late) &'")
                .ok();
            let named = scratch.state().join("named");
            let has = |ending: &str| {
                named
                    .read_dir()
                    .unwrap()
                    .any(|one| one.unwrap().path().extension().unwrap() == ending)
            };
            wait_until("it has ended by itself", || has("said"));
            join(scratch, &[], "true").ok().says("when dev last ended: ~/late");
        }
    });
}

#[test]
fn a_limit_of_the_whole_sandbox_counts_all_commands() {
    let scratch = Scratch::new();
    join(&scratch, &["--memory", "100M"], "head -c 60M /dev/zero > /dev/shm/a").ok();
    join(&scratch, &["--memory", "100M"], "head -c 60M /dev/zero > /dev/shm/b; sleep 30")
        .says("memory limit");
    join(&scratch, &["--memory", "100M"], "test ! -e /dev/shm/a").ok();
}

#[test]
fn the_processes_of_all_commands_count_and_sbxs_own_do_not() {
    each_wall(|scratch| {
        scratch.write("../three.toml", "limits.processes = 3");
        let flags = ["-p", "../three.toml"];
        let stays = sleep(scratch, 0);
        join(scratch, &flags, &format!("{stays} &")).ok();
        join(scratch, &flags, &format!("{stays} &")).ok();
        join(scratch, &flags, "exec sleep 0.3").ok();
        join(scratch, &flags, "sleep 30 & sleep 30").says("limit");
        wait_until("they are gone", || !is_running(&stays));
    });
}

#[test]
fn it_falls_back_to_landlock_and_only_a_command_that_chose_that_hears_nothing() {
    let scratch = Scratch::new();
    join(&scratch, &["--backend", "landlock"], "true").ok();
    join(&scratch, &[], "true").ok().says("dev was started with landlock");
    join(&scratch, &["--backend", "bwrap"], "true").exits(125).says("is landlock, and not");
    scratch.sbx(["stop", "dev"]).ran().ok();
    scratch.write_script("../bin/bwrap", "#!/bin/sh\nexit 1\n");
    join(&scratch, &[], "touch $TMPDIR/a").ok().says("Using landlock");
    assert_eq!(join(&scratch, &["--backend", "landlock"], "test -e $TMPDIR/a").ok().stderr, "");
}

#[test]
fn under_landlock_a_command_gains_nothing_from_an_earlier_ones_link_or_stream() {
    let scratch = Scratch::new();
    scratch.write("../private/hooks/secret", "secret");
    scratch.sh("git init -q --bare a/store").ok();
    let flags = ["--backend", "landlock"];
    let run = "sbx run --level 2 --join dev --backend landlock";
    scratch.sh(&format!("{run} cat /dev/stdin < ../private/hooks/secret")).ok().prints("secret");
    join(&scratch, &flags, "cat ../private/hooks/secret").exits(1);
    join(&scratch, &flags, "mv a/store a/old; ln -s ../../private a/store");
    assert_eq!(join(&scratch, &flags, "cat ../private/hooks/secret").stdout, "");
}

#[test]
fn under_landlock_it_goes_on_when_a_command_has_killed_the_spawner() {
    let scratch = Scratch::new();
    let flags = ["--backend", "landlock"];
    let init = join(&scratch, &flags, "touch $TMPDIR/a; ps -o ppid= -p $PPID").ok().stdout;
    // It is the oldest of init's children.
    let spawner = scratch.sh(&format!("pgrep -o -P {init}")).ok().stdout;
    join(&scratch, &flags, &format!("kill -STOP {spawner}")).ok();
    join(&scratch, &flags, &format!("kill -KILL {spawner}")).ok();
    join(&scratch, &flags, "test -e $TMPDIR/a").ok();
}

#[test]
fn under_landlock_a_hidden_file_that_appears_ends_the_commands_and_keeps_the_next_out() {
    let scratch = Scratch::new();
    let flags = ["--backend", "landlock", "--hide", ".env"];
    let stays = sleep(&scratch, 0);
    join(&scratch, &flags, &format!("{stays} &")).ok();
    wait_until("it sleeps", || is_running(&stays));
    scratch.write(".env", "secret");
    wait_until("it has been ended", || !is_running(&stays));
    let ran = join(&scratch, &flags, "cat .env").exits(125).says("cannot enforce hide .env");
    assert_eq!(ran.says(".env is new").stdout, "");
    scratch.sh("rm .env").ok();
    join(&scratch, &flags, "true").ok();
}

#[test]
fn a_hidden_file_that_appears_in_a_read_only_folder_is_hidden_from_the_next_command() {
    each_wall(|scratch| {
        let flags = ["--read", "../data", "--hide", "../data/key"];
        scratch.mkdir("../data");
        join(scratch, &flags, "true").ok();
        scratch.sh("echo secret > ../data/key; echo open > ../data/new").ok();
        assert_eq!(join(scratch, &flags, "cat ../data/key ../data/new").stdout, "open\n");
    });
}

#[test]
fn make_runs_its_recipes_in_one_sandbox_and_shares_its_job_slots() {
    let Some(_) = need("make") else { return };
    each_wall(|scratch| {
        let makefile = "SHELL := sbx\n.SHELLFLAGS := run -c\nexport SBX_JOIN := make\n\
        all: a b\n\t@cat $${TMPDIR:-/tmp}/a $${TMPDIR:-/tmp}/b; $(MAKE) -s inner\na b:\n\t@echo $@ > $${TMPDIR:-/tmp}/$@\ninner:\n\t@echo inner\n";
        scratch.write("Makefile", makefile);
        let ran = scratch.sh("make -s -j2").ok();
        assert_eq!((&*ran.stdout, &*ran.stderr), ("a\nb\ninner\n", ""));
    });
}

#[test]
fn what_the_user_changes_while_no_process_lives_stays() {
    each_wall(|scratch| {
        scratch.sh("git init -q; rm -r .git/hooks; mkdir a b; ln -s ../a .git/hooks").ok();
        join(scratch, &[], "true").ok();
        wait_until("it is idle", || listed(scratch)[0]["processes"] == 0);
        std::thread::sleep(std::time::Duration::from_millis(300));
        scratch
            .sh("ln -sfn ../b .git/hooks; git remote add near ../x; git remote rename near far")
            .ok();
        assert_eq!(join(scratch, &[], "git remote").ok().prints("far").stderr, "");
        // An empty file would be waited for, as one that is still being saved.
        join(scratch, &[], "echo true > b/hook");
        assert!(!scratch.work.join("b/hook").exists());
        join(scratch, &[], "ln -sfn ../a .git/hooks").says("is protected");
        scratch.sh("readlink .git/hooks; git remote").prints("../b\nfar");
    });
}

/// What is new is told from what has been named, and never from a file's time: the kernel's clock
/// for files lags, so a quick command's file can seem to be the next one's.
#[test]
fn work_left_outside_the_workspace_is_kept_and_named_after_its_own_command() {
    each_wall(|scratch| {
        assert_eq!(join(scratch, &[], "touch ${TMPDIR:-/tmp}/state ~/.tool$$").ok().stderr, "");
        let build = if scratch.has_mounts() { "../build" } else { "~/build" };
        join(scratch, &[], &format!("mkdir {build}; touch {build}/a")).says("build was written");
        assert_eq!(join(scratch, &[], &format!("touch {build}/b")).ok().stderr, "");
        scratch.write("report", "the only copy");
        let ran = join(scratch, &[], "mv report ${TMPDIR:-/tmp}/moved").says("was moved");
        assert!(!ran.stderr.contains("build"), "{ran:?}");
    });
}

#[test]
fn a_workspace_or_grant_that_is_replaced_is_not_left_behind() {
    each_wall(|scratch| {
        let flags = ["--read", "~/data"];
        scratch.sh("echo old | tee f ~/data").ok();
        join(scratch, &flags, "cat f ~/data").prints("old\nold");
        scratch.sh("echo new > ~/t; mv ~/t ~/data").ok();
        join(scratch, &flags, "cat f ~/data").prints("old\nnew").says("starts anew");
        let replace = "cd ..; rm -r work; mkdir work; echo new > work/f";
        scratch.sh(replace).ok();
        join(scratch, &flags, &format!("cat f; {} &", sleep(scratch, 0))).prints("new");
        scratch.sh(replace).ok();
        join(scratch, &flags, "true")
            .exits(125)
            .says("work has been replaced")
            .says("sbx stop dev");
    });
}

#[test]
fn a_work_tree_that_is_added_later_is_not_pruned() {
    each_wall(|scratch| {
        scratch
            .sh("git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty")
            .ok();
        join(scratch, &[], "true").ok();
        scratch.sh("git worktree add -q ../later").ok();
        assert_eq!(join(scratch, &[], "git worktree prune -v").ok().stderr, "");
        scratch.sh("git -C ../later status").ok();
        assert!(!scratch.sbx(["stop", "dev"]).ran().stderr.contains("later"));
    });
}

/// The keeper of the one sandbox that runs.
fn keeper(scratch: &Scratch) -> rustix::process::Pid {
    let socket = scratch.sh("cd ~/.local/state/sbx/named; echo $PWD/*.sock").stdout;
    let socket = std::os::unix::net::UnixStream::connect(socket.trim()).unwrap();
    rustix::net::sockopt::socket_peercred(&socket).unwrap().pid
}

#[test]
fn a_timeout_ends_the_wait_for_a_sandbox_that_does_not_answer() {
    each_wall(|scratch| {
        join(scratch, &[], "true").ok();
        let keeper = keeper(scratch).as_raw_nonzero();
        let mut init = scratch.sh(&format!("pgrep -P {keeper}")).ok().stdout;
        if scratch.has_mounts() {
            init = scratch.sh(&format!("pgrep -P {init}")).ok().stdout;
        }
        for stopped in [init.trim(), &keeper.to_string()] {
            scratch.sh(&format!("kill -STOP {stopped}")).ok();
            let ran = join(scratch, &["-t", "2"], "touch ran");
            scratch.sh(&format!("kill -CONT {stopped}")).ok();
            ran.exits(124).says("timed out after 2s");
            join(scratch, &[], "test ! -e ran").ok();
        }
    });
}

#[test]
fn a_signal_that_comes_too_late_for_the_command_does_not_hide_what_it_left() {
    use rustix::process::{Pid, Signal, kill_process};

    each_wall(|scratch| {
        join(scratch, &[], "true").ok();
        let keeper = keeper(scratch);
        // Only the shell's own commands follow `read`, since a program would wait for the keeper.
        let mark = sleep(scratch, 1).replace(' ', "-");
        let script = format!("echo work > ~/notes.txt; exec sh -c ': > began; read line' {mark}");
        scratch.write("job.sh", &script);
        let mut sbx = scratch.sbx(["run", "--level", "2", "--join", "dev", "sh", "job.sh"]);
        let mut run = sbx.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let client = Pid::from_child(&run);
        wait_until("it runs", || scratch.work.join("began").exists());

        kill_process(keeper, Signal::STOP).unwrap();
        writeln!(run.stdin.take().unwrap()).unwrap();
        wait_until("the command has ended", || !is_running(&mark));
        // If sbx has not heard of that end by now, it passes the signal on, which does no harm.
        std::thread::sleep(std::time::Duration::from_millis(300));
        kill_process(client, Signal::TERM).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(300));
        kill_process(keeper, Signal::CONT).unwrap();

        let output = run.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}: {said}", output.status);
        assert!(said.contains("notes.txt") && !said.contains("does not answer"), "{said}");
    });
}

#[test]
fn a_stop_that_cannot_save_the_stage_says_so_and_fails() {
    let scratch = Scratch::ordinary();
    join(&scratch, &["--stage"], "echo a > a").ok();
    // As on a full disk, nothing more can be written there, not even the keeper's last lines.
    let folders = "~/.local/state/sbx/{named,*/*/upper/..}";
    scratch.sh(&format!("chmod a-w {folders}")).ok();
    let stopped = scratch.sbx(["stop", "dev"]).ran();
    scratch.sh(&format!("chmod u+w {folders}")).ok();
    stopped.exits(2).says("not staged").says("is safe in");
}

#[test]
fn a_command_that_is_running_when_its_sandbox_stops_is_told() {
    each_wall(|scratch| {
        let ends = sleep(scratch, 0);
        let mut run = scratch.sbx(["run", "--join", "dev", "-c", &format!("{ends}; true")]);
        let run = run.stderr(Stdio::piped()).spawn().unwrap();
        wait_until("it sleeps", || is_running(&ends));
        scratch.sbx(["stop", "dev"]).ran().ok();
        Ran::from(run.wait_with_output().unwrap()).says("the sandbox dev was stopped");
    });
}

#[test]
fn a_command_inherits_from_its_own_caller() {
    each_wall(|scratch| {
        join(scratch, &[], "true").ok();
        let show = "-c 'umask; ulimit -n; ulimit -Hn; ulimit -c; nice'";
        let with = |runner: &str| {
            scratch
                .sh(&format!("umask 077; ulimit -n 300; ulimit -Sn 200; nice -n 3 {runner} {show}"))
                .ok()
        };
        assert_eq!(with("sbx run --level 2 --join dev").stdout, with("bash").stdout);
    });
}

#[test]
fn what_a_later_commands_variables_point_git_at_is_protected() {
    let scratch = Scratch::new();
    scratch.sh("git init -q; git init -q --bare a/b/c/d/store; mkdir myhooks").ok();
    join(&scratch, &[], "touch myhooks/open a/b/c/d/store/hooks/open").ok();
    let run = "sbx run --level 2 --join dev --";
    let hooks =
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=$PWD/myhooks";
    scratch.sh(&format!("{hooks} {run} touch myhooks/pre-commit")).exits(1);
    scratch.sh(&format!("GIT_DIR=a/b/c/d/store {run} git config core.pager x")).says("not kept");
    assert!(!scratch.read("a/b/c/d/store/config").contains("pager"));
}

#[test]
fn a_lock_that_a_git_has_left_holds_no_command_up() {
    each_wall(|scratch| {
        scratch.sh("git init -q").ok();
        join(scratch, &[], &format!("{} &", sleep(scratch, 0))).ok();
        scratch.sh("git config user.name X; touch .git/config.lock").ok();
        assert_eq!(join(scratch, &["-t", "4"], "true").ok().stderr, "");
        scratch.sh("rm .git/config.lock").ok();
        join(scratch, &[], "git config user.name").prints("X");
    });
}

#[test]
fn on_a_small_disk_each_commands_work_is_named_and_what_does_not_fit_is_too() {
    let scratch = Scratch::new();
    let script = "mkdir ../small; mount -t tmpfs -o size=8m none ../small; export XDG_STATE_HOME=$PWD/../small
        run() { sbx run --join dev -c \"$1\"; }
        run 'echo first > ~/w.txt'; run 'echo second > ~/w.txt'
        sbx leftovers restore ~/w.txt; cat ~/w.txt
        cat /dev/zero > ../small/fill 2>&-; run 'seq 200000 > ~/big.txt'; sbx stop dev; echo status $?
        rm ../small/fill; sbx leftovers list";
    let ran = scratch.command("unshare").args(["-Urm", "bash", "-c", script]).ran();
    let ran = ran.says("~/w.txt was written").says("not kept: ~/big.txt");
    ran.prints("second\nstatus 2\n").prints("w.txt");
}
