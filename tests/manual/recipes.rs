//! The recipes of docs/guides/make.md, and those for CI that sbx 0.2.0's manual showed.

use crate::common::{Finish, Scratch, need};

const PAGE: &str = include_str!("../../docs/guides/make.md");

/// The rest of the page's first line that starts with `start`.
fn recipe(start: &str) -> &'static str {
    PAGE.lines().find_map(|line| line.trim_start().strip_prefix(start)).unwrap()
}

/// The runner writes a step to a file outside the checkout, and puts its path in place of `{0}`.
#[test]
fn a_github_step_is_scanned_sandboxed_and_can_set_an_output() {
    let scratch = Scratch::new();
    let profile = r#"filesystem.write = [
        { source = "$GITHUB_OUTPUT", optional = true },
        { source = "$GITHUB_STEP_SUMMARY", optional = true },
    ]"#;
    scratch.write(".github/sbx.toml", profile);
    scratch.sh("git init -q").ok();
    scratch.write_script(scratch.bin.join("git"), "#!/bin/sh\ntouch ran\n");
    let [output, env] = ["output", "env"].map(|name| scratch.write(format!("../_temp/{name}"), ""));
    let step_in = |folder: &str, text: &str| {
        let script = scratch.write("../_temp/step", text).canonicalize().unwrap();
        let line = format!("sbx run --read {0} -- bash -eo pipefail {0}", script.display());
        let profile = scratch.work.join(".github/sbx.toml");
        let mut command = scratch.sbx(line.split(' ').skip(1));
        command.current_dir(scratch.mkdir(folder)).env("SBX_PROFILE", profile);
        command.env("GITHUB_OUTPUT", &output).env("GITHUB_ENV", &env).env("CI", "true");
        command.env("DEPLOY_TOKEN", "hunter2").ran()
    };
    let step = |text: &str| step_in(".", text);
    step("echo made > file; echo \"a=$CI$DEPLOY_TOKEN\" >> \"$GITHUB_OUTPUT\"").ok();
    assert_eq!((scratch.read("file"), scratch.read(&output)), ("made\n".into(), "a=true\n".into()));
    // As under `working-directory`.
    step_in("app", "echo again > ../file; echo b=2 > \"$GITHUB_OUTPUT\"").ok();
    assert_eq!((scratch.read("file"), scratch.read(&output)), ("again\n".into(), "b=2\n".into()));
    step(&format!("echo A=b >> {}", env.display()));
    assert_eq!(scratch.read(&env), "");
    step("false | true; touch ran").exits(1);
    step("git reset --hard").exits(126);
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn a_gitlab_job_runs_its_script_in_the_sandbox() {
    let Some(_) = need("make") else { return };
    let scratch = Scratch::new();
    scratch.write("Makefile", "test:\n\t@echo \"[$$CI_JOB_TOKEN]\" $$CI_JOB_ID\n");
    let line =
        r#"export CI_JOB_TOKEN=hunter2 CI_JOB_ID=7; sbx run --task "$CI_JOB_ID" -- make test"#;
    assert_eq!(scratch.sh(line).ok().stdout, "[] 7\n");
    assert_eq!(scratch.sbx(["audit", "tail", "--json"]).ran().json()["task"], "7");
}

#[test]
fn a_first_line_sandboxes_a_script() {
    let scratch = Scratch::new();
    scratch.write("../outside", "reached");
    let body = "printf '[%s]' \"$@\"; cat - ../outside; exit 3\n";
    scratch.write_script("job", &format!("#!{}\n{body}", recipe("#!")));
    let call = "job 'a b' --yes <<< typed";
    scratch.sh(&format!("bash {call}")).exits(3).prints("reached");
    assert_eq!(scratch.sh(&format!("./{call}")).exits(3).stdout, "[a b][--yes]typed\n");
}

#[test]
fn two_lines_sandbox_every_recipe_of_a_makefile() {
    let Some(_) = need("make") else { return };
    let scratch = Scratch::new();
    scratch.write("../outside", "reached");
    let rule = "all:\n\t@echo built > out; cat ../outside\n";
    scratch.write("Makefile", rule);
    scratch.sh("make && rm out").ok().prints("reached");
    let lines = PAGE.split_once("```make\n").unwrap().1.split_once("```").unwrap().0;
    scratch.write("Makefile", format!("{lines}{rule}"));
    assert_eq!(scratch.sh("make").exits(2).stdout, "");
    assert_eq!(scratch.read("out"), "built\n");
}
