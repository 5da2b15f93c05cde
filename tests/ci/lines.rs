//! What sbx says in a job: all that a plain run would, with a job's cures, and no piece of a secret.

use crate::common::{Finish, Scratch, each_wall, need};
use crate::runner::Runner;

/// Writes a workflow with these steps, the first on line 4.
fn workflow(scratch: &Scratch, steps: &[&str]) {
    let steps: String = steps.iter().map(|step| format!("    - {step}\n")).collect();
    scratch.write(".github/workflows/ci.yml", format!("jobs:\n  test:\n    steps:\n{steps}"));
}

#[test]
fn no_piece_of_a_secret_in_a_script_is_printed_or_summed_up() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let git = scratch.write_script(scratch.bin.join("git"), "#!/bin/sh\n");
    let scripts = [
        "true outside §".into(),
        "curl -s http://§.invalid/a || curl -s http://open.invalid; false".into(),
        "touch ~/§.txt; cp /bin/true ./§; ./§; ln -s a $RUNNER_TEMP/§".into(),
        format!("{} reset --hard §", git.display()),
    ];
    // Without the workflow, only a secret's shape can tell it.
    for (folder, secret) in [("unknown", "Q7w8e9r0t1y2-u3i4o5p6a7s8"), ("known", "Plover-Quince")] {
        if folder == "known" {
            let steps =
                scripts.clone().map(|it| format!("run: {}", it.replace('§', "${{ secrets.A }}")));
            workflow(&scratch, &steps.each_ref().map(String::as_str));
        }
        let runner = Runner::at(&scratch, folder);
        runner.step_in("/bin/bash {0}", &scripts[0].replace('§', secret)).ran().ok();
        runner.start(&["--allow-host", "other.invalid"]);
        let mut said = String::new();
        for script in &scripts[1..] {
            said += &runner.run(&script.replace('§', secret)).stderr;
        }
        let finished = runner.finish();
        said.extend([finished.stdout, finished.stderr, runner.got("STEP_SUMMARY")]);
        for piece in secret.to_lowercase().split('-') {
            assert!(!said.to_lowercase().contains(&piece[..5]), "{said}");
        }
        for words in
            ["only in the sandbox", "line 1 of the step's script", "Programs", "***.invalid"]
        {
            assert!(said.contains(words), "{words}: {said}");
        }
        assert_eq!(said.contains("sandbox: .github/workflows/ci.yml:4 "), folder == "known");
        assert!(!said.contains("for good"), "{said}");
    }
}

#[test]
fn a_script_file_gets_the_lines_of_its_text() {
    let scratch = Scratch::new();
    let folder = scratch.mkdir(scratch.home.join("hidden"));
    let looks = format!("test -d {} || true", folder.display());
    for (text, words) in [
        (r#"if [ -n "$CODECOV_TOKEN" ]; then echo sent; fi"#, Some("CODECOV_TOKEN looks secret")),
        ("echo x >/tmp/junit.xml", Some("/tmp/junit.xml was written only in the sandbox")),
        ("touch /tmp/report.xml", Some("/tmp/report.xml was written only in the sandbox")),
        (&looks, Some("is hidden by the sandbox")),
        ("echo CODECOV_TOKEN", None),
    ] {
        scratch.write("script.sh", text);
        let runner = Runner::new(&scratch);
        for mut command in [
            scratch.sbx(["run", "-c", text]),
            scratch.sbx(["run", "--", "bash", "script.sh"]),
            runner.step(text),
        ] {
            let ran = command.env("CODECOV_TOKEN", "abcdefghij").ran().ok();
            match words {
                Some(words) => drop(ran.says(words)),
                None => assert_eq!(ran.stderr, ""),
            }
        }
        assert_eq!(runner.finish().stderr, "", "{text}");
    }
}

#[test]
fn a_test_password_is_passed_in_the_shared_sandbox_as_the_line_says() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let step = || {
            let script = r#"test -e ~/shared; echo "[$DB_PASSWORD]""#;
            runner.step(script).env("DB_PASSWORD", "postgres").ran().ok()
        };
        runner.start(&[]);
        runner.run("touch ~/shared").ok().says("later sandboxed steps see that, but no action");
        step().prints("[]").says("`sbx ci start --plain-env NAME`");
        runner.process("sbx").args(["ci", "start"]).env("INPUT_PLAIN-ENV", "").ran().ok();
        step().prints("[]").says("input `env`, and a test's value in `plain-env`");
        runner.start(&["--plain-env", "DB_PASSWORD"]);
        assert_eq!(step().prints("[postgres]").stderr, "");
    });
}

#[test]
fn each_cure_is_one_for_a_job() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = a\n");
    let runner = Runner::new(&scratch);
    runner.start(&["--env", "A_TOKEN"]);
    runner.run("git config --global user.name b").ok().says("~/.gitconfig changed only in the");
    let with_secret = |script| runner.step(script).env("A_TOKEN", "hunter2").ran();
    with_secret("echo in >~/login").ok().says("no other step sees that");
    with_secret("cat ~/login").exits(1).says("make the two one step");
    with_secret("sleep 30 >/dev/null 2>&1 &").ok().says("in the step that uses it");
    let sudo = scratch.write_script(scratch.bin.join("sudo"), "#!/bin/sh\nexit 1\n");
    let git = scratch.write_script(scratch.bin.join("git"), "#!/bin/sh\n");
    // The first is contained, and the second asks.
    for (command, status) in [("make".into(), 1), (format!("{} reset --hard", git.display()), 126)]
    {
        let ran = runner.run(&format!("{} {command}", sudo.display())).exits(status);
        assert!(!ran.says("shell: /bin/bash -e {0}").stderr.contains("SBX_AUTO_APPROVE"));
    }
    assert_eq!(runner.finish().stderr, "");
}

#[test]
fn a_steps_own_variable_outranks_a_written_one_or_a_line_says_that_it_cannot() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    let step = |script| runner.step(script).env("MODE", "job").ran().ok();
    step("echo MODE=written >>$GITHUB_ENV");
    workflow(&scratch, &["{run: echo $MODE, env: {MODE: job}}", "run: echo is $MODE"]);
    assert_eq!(step("echo $MODE").prints("job").stderr, "");
    assert_eq!(step("echo is $MODE").prints("is written").stderr, "");
    step("echo elsewhere $MODE").prints("written").says("MODE has the value that a step wrote");
}

#[test]
fn what_a_step_outside_changes_in_the_temporary_folder_is_named() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.run("cd $RUNNER_TEMP; mkdir out; echo 1 >out/a").ok();
    assert_eq!(runner.run("true").ok().stderr, "");
    scratch.write(runner.temp.join("out/a"), "1\n2\n");
    scratch.write(runner.temp.join("out/b"), "new");
    runner.run("true").ok().says("outside has changed out/a").says("outside has changed out/b");
}

#[test]
fn a_start_whose_options_no_step_could_have_fails_and_still_covers_the_steps() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.process("sbx").args(["ci", "start", "-p", "absent.toml"]).ran().exits(2).says("absent");
    assert_eq!(runner.step_in("bash -e {0}", "echo ran").ran().exits(125).stdout, "");
    runner.finish();
    assert!(runner.got("STEP_SUMMARY").contains("No step ran in the sandbox, so the job may need"));
}
