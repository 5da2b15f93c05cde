//! Which sandbox a step gets.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Finish, Scratch, each_wall, need, processes_with, wait_until};
use crate::runner::Runner;

/// A process that lasts, and whose command line no other test's has.
fn daemon(scratch: &Scratch) -> (String, String) {
    let mark = format!("daemon-of-{}", scratch.root.file_name().unwrap().display());
    (format!("(exec -a {mark} sleep 300) >/dev/null 2>&1 &"), mark)
}

#[test]
fn a_server_and_a_tool_from_one_step_are_there_in_the_next_and_gone_after_the_job() {
    let Some(_) = need("python3").and(need("curl")) else { return };
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let (daemon, mark) = daemon(scratch);
        scratch.write("page", "served");
        let first = format!(
            r#"{daemon}
            timeout 300 python3 -u -m http.server 0 --bind 127.0.0.1 >~/log 2>&1 &
            mkdir ~/bin; printf '#!/bin/sh\necho tool\n' >~/bin/tool; chmod +x ~/bin/tool
            echo ~/bin >>"$GITHUB_PATH"
            for _ in $(seq 600); do grep -q port ~/log && break; sleep 0.1; done
            echo "PORT=$(grep -o 'port [0-9]*' ~/log | cut -c6-)" >>"$GITHUB_ENV""#
        );
        runner.run(&first).ok();
        assert_eq!(runner.run("tool; curl -s 127.0.0.1:$PORT/page").ok().stdout, "tool\nserved");
        assert_eq!(processes_with(&mark), 1);
        runner.finish();
        assert_eq!(processes_with(&mark), 0);
        assert_eq!(scratch.sbx(["ps"]).ran().ok().stdout, "");
    });
}

#[test]
fn an_earlier_steps_process_cannot_read_a_secret_step() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        runner.start(&["--env", "DEPLOY_TOKEN"]);
        // For each `ask`, it copies what it can see of the other steps.
        let watch = r#"own=$(dirname "$0")
            for _ in $(seq 3000); do
              if [ -e ask ]; then
                cat /proc/[0-9]*/environ "$own"/* "$own"/../*/* >seen || true; rm ask
              fi; sleep 0.1
            done >/dev/null 2>&1 &"#;
        runner.step_in("sbx ci step --yes {0}", watch).ran().ok();
        let script = r#"echo "[$DEPLOY_TOKEN]" # in-the-script
            touch ask; for _ in $(seq 600); do [ -e ask ] || exit 0; sleep 0.1; done; exit 1"#;
        let seen = || {
            String::from_utf8_lossy(&std::fs::read(scratch.work.join("seen")).unwrap()).into_owned()
        };

        runner.step(script).env("PLAIN", "ordinary").ran().ok().prints("[]");
        assert!(seen().contains("in-the-script"));
        assert_eq!(seen().contains("PLAIN=ordinary"), scratch.has_mounts());

        let ran = runner.step(script).env("DEPLOY_TOKEN", "hunter2").ran().ok();
        ran.prints("[hunter2]").says("is given DEPLOY_TOKEN, so it has a sandbox of its own");
        assert!(!seen().contains("hunter2") && !seen().contains("in-the-script"), "{}", seen());

        let inline = format!(": ghp_{}\n{script}", "a1B2".repeat(9));
        runner.run(&inline).ok().says("a token in its script");
        assert!(!seen().contains("ghp_"));
    });
}

#[test]
fn a_secret_that_is_handed_on_keeps_later_steps_apart_and_a_test_password_does_not() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.run("touch /tmp/shared; echo PGPASSWORD=test >>$GITHUB_ENV").ok();
    runner.run("test -e /tmp/shared; echo $PGPASSWORD").ok().prints("test");
    runner
        .step("test -e /tmp/shared; echo [$GH_TOKEN]")
        .env("GH_TOKEN", "x")
        .ran()
        .ok()
        .prints("[]");
    let mut declared = runner.step_in("sbx ci step -e PLAIN {0}", "test ! -e /tmp/shared");
    declared.env("PLAIN", "hunter2").ran().ok().says("is given PLAIN");
    let mut hand_on =
        runner.step_in("sbx ci step -e GH_TOKEN {0}", "echo A=x$GH_TOKEN >>$GITHUB_ENV");
    hand_on.env("GH_TOKEN", "hunter2").ran().ok();
    runner.run("test ! -e /tmp/shared; echo $A").ok().prints("xhunter2");
}

#[test]
fn a_secret_for_the_proxy_is_needed_only_in_the_step_that_has_it() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.start(&["--secret", "API_TOKEN@api.localhost"]);
    runner.run("touch /tmp/shared").ok();
    let mut step = runner.step(r#"test ! -e /tmp/shared; test -n "$API_TOKEN"; echo $API_TOKEN"#);
    let secret = "a1B2c3D4".repeat(4);
    assert!(!step.env("API_TOKEN", &secret).ran().ok().stdout.contains(&secret));
    runner.run("test -e /tmp/shared").ok();
}

#[test]
fn the_stand_ins_take_each_shell_of_a_step_and_leave_an_actions_calls_alone() {
    let Some(_) = need("python3").and(need("perl")) else { return };
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        std::os::unix::fs::symlink("/usr/bin/python3", scratch.bin.join("python")).unwrap();
        // It takes `-command ". 'FILE'"`, as PowerShell does.
        let pwsh = "#!/bin/sh\ncase $2 in *.ps1\\') eval \"$2\";; esac\n";
        scratch.write_script(scratch.bin.join("pwsh"), pwsh);
        runner.start(&[]);
        let echo = "echo in $SBX_SANDBOX";
        for (shell, script) in [
            ("bash -e {0}", "false | true; echo in $SBX_SANDBOX; bash -c true"),
            ("sh -e {0}", echo),
            ("pwsh -command \". '{0}'\"", echo),
            ("python {0}", "import os; print('in', os.environ['SBX_SANDBOX'])"),
            ("sbx ci step {0} -- perl", "print \"in $ENV{SBX_SANDBOX}\""),
        ] {
            let ran = runner.step_in(shell, script).ran().ok().prints("in ci-");
            assert_eq!(ran.stderr, "");
        }
        runner.step_in("bash -eo pipefail {0}", "false | true").ran().exits(1);
        let own = scratch.write(runner.temp.join("setup.sh"), "echo \"[$SBX_SANDBOX]\"; env");
        runner
            .process("bash")
            .arg(own)
            .env("INPUT_A-B", "1")
            .ran()
            .ok()
            .prints("[]")
            .prints("A-B=1");
        assert!(!runner.finish().stdout.contains("::warning"));
        runner.step_in("bash -e {0}", echo).ran().ok().prints("in ci-");
    });
}

#[test]
fn a_working_directory_keeps_the_walls_of_the_workspace() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        runner.run("touch ~/shared; mkdir -p app $RUNNER_TEMP/build").ok();
        let mut step = runner.step("test -e ~/shared; touch ../top here");
        step.current_dir(scratch.work.join("app")).ran().ok();
        assert!(scratch.work.join("top").exists() && scratch.work.join("app/here").exists());
        runner.step("echo made >file").current_dir(runner.temp.join("build")).ran().ok();
        assert_eq!(scratch.read(runner.temp.join("build/file")), "made\n");
        runner.step("true").current_dir(&scratch.home).ran().exits(125).says("it is outside");
    });
}

#[test]
fn two_jobs_on_one_machine_share_nothing_and_neither_does_a_job_after_a_killed_one() {
    let scratch = Scratch::new();
    let [one, other] = ["one", "other"].map(|folder| Runner::at(&scratch, folder));
    one.run("touch /tmp/one; echo A=1 >>$GITHUB_ENV").ok();
    let is_alone = "test ! -e /tmp/one; test -z \"$A\"";
    other.run(is_alone).ok();
    other.finish();
    one.run("test -e /tmp/one").ok();
    std::fs::remove_dir_all(&one.temp).unwrap();
    Runner::at(&scratch, "one").run(is_alone).ok();
}

#[test]
fn a_cancelled_step_cleans_up_and_a_killed_one_loses_no_file() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        for (signal, name) in [(Signal::TERM, "asked"), (Signal::KILL, "killed")] {
            let script = format!(
                "trap 'echo a=1 >>$GITHUB_OUTPUT; exit 3' TERM
                echo log >$RUNNER_TEMP/{name}; sleep 300 & touch {name}; wait"
            );
            let mut step = runner.step(&script).stdout(Stdio::null()).spawn().unwrap();
            wait_until("the step runs", || scratch.work.join(name).exists());
            kill_process(Pid::from_child(&step), signal).unwrap();
            let status = step.wait().unwrap();
            if signal == Signal::TERM {
                assert_eq!((status.code(), runner.got("OUTPUT")), (Some(3), "a=1\n".into()));
            }
        }
        runner.finish();
        assert_eq!(scratch.read(runner.temp.join("killed")), "log\n");
        assert_eq!(scratch.sbx(["ps"]).ran().ok().stdout, "");
    });
}

#[test]
fn a_step_with_other_walls_says_so_and_no_step_can_choose_a_later_ones() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        scratch.write("ci.toml", "[env]\nset = { A = \"1\" }\n");
        runner.start(&["-p", "ci.toml"]);
        let in_app = scratch.mkdir("app");
        runner.step("touch ~/shared; echo $A").current_dir(in_app).ran().ok().prints("1");
        let wider = "sbx ci step --allow-host a.localhost {0}";
        runner.step_in(wider, "test ! -e ~/shared").ran().ok().says("other walls");
        runner.run("echo 'network.mode = \"host\"' >later.toml").ok();
        let mut step = runner.step_in("sbx ci step -p later.toml {0}", "touch ran");
        step.ran().exits(125).says("could have written the profile");
        scratch.write("ci.toml", "network.mode = \"host\"");
        runner.run("touch ran").exits(125).says("could have written the profile");
        assert!(!scratch.work.join("ran").exists());
    });
}

#[test]
fn a_step_that_asks_names_a_cure_that_works() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    let git = scratch.write_script(scratch.bin.join("git"), "#!/bin/sh\ntouch ran\n");
    let script = format!("{} reset --hard", git.display());
    runner.run(&script).exits(126).says("set SBX_AUTO_APPROVE=1 for this step");
    assert!(!scratch.work.join("ran").exists());
    runner.step(&script).env("SBX_AUTO_APPROVE", "1").ran().ok();
    assert!(scratch.work.join("ran").exists());
}

#[test]
fn no_step_runs_where_the_runner_would_obey_a_printed_variable() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    let step = |value| runner.step("echo ran").env("ACTIONS_ALLOW_UNSECURE_COMMANDS", value).ran();
    step("false").ok().prints("ran");
    assert_eq!(step(" True").exits(125).says("remove that variable").stdout, "");
}
