//! The action, and sbx as a job's shell, under act.

use crate::common::Ran;
use crate::project::{Project, recipe};

const ACT: &str = "act -P ubuntu-latest=-self-hosted -P ubuntu-24.04=-self-hosted \
    --container-daemon-socket - --no-cache-server";

const TOOL: &str = r#"name: tool
description: Installs a tool in the home folder.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        install -D "$GITHUB_ACTION_PATH/tool" ~/.local/bin/tool
        echo ~/.local/bin >> "$GITHUB_PATH"
"#;

const UPLOAD: &str = "name: upload\ndescription: Reads a folder.
inputs: {path: {description: The folder}}\nruns: {using: node24, main: main.js}\n";

/// As upload-artifact, it runs outside. Like setup-python, it calls the bash on `PATH`.
const UPLOAD_MAIN: &str = r#"require("child_process").execFileSync("bash", ["-c",
    'echo "uploaded $(cat "$INPUT_PATH/result"), seeing $STAGE [$SBX_SANDBOX$(command -v tool)]"'
], {stdio: "inherit"});"#;

fn act(project: &Project, workflow: &str) -> Ran {
    let scratch = &project.scratch;
    scratch.sh(&format!("cp -r {}/action .", env!("CARGO_MANIFEST_DIR"))).ok();
    scratch.write(".github/workflows/ci.yml", workflow);
    let backend = scratch.backend.unwrap();
    project.run(&format!("sh -c 'actionlint -ignore set-env && {ACT} --env SBX_BACKEND={backend}'"))
}

#[test]
fn the_manuals_workflow_needs_one_line() {
    Project::on_each_backend(|project| {
        let workflow = recipe("GitHub Actions").replace("OWNER/sbx/action@COMMIT", "./action");
        let ran = act(project, &format!("on: push\n{workflow}")).ok();
        let ran = ran.prints("installed in ci-").prints("tested in ci-");
        let ran = ran.prints("The profile for this job");
        assert!(!ran.stdout.contains("ran outside") && !ran.stdout.contains("| sbx:"), "{ran:#?}");
        project.scratch.sh("sbx check .github/workflows/ci.yml").ok();
    });
}

#[test]
fn a_services_pipeline_gives_its_usual_results_and_the_step_that_escapes_is_named() {
    Project::on_each_backend(|project| {
        let scratch = &project.scratch;
        std::os::unix::fs::symlink("/usr/bin/python3", scratch.bin.join("python")).unwrap();
        scratch.write(".github/actions/tool/action.yml", TOOL);
        scratch.write(".github/actions/tool/tool", "#!/bin/sh\necho \"tool saw $1\"\n");
        scratch.write(".github/actions/upload/action.yml", UPLOAD);
        scratch.write(".github/actions/upload/main.js", UPLOAD_MAIN);
        let ran = act(project, include_str!("service.yml")).ok();
        for line in [
            "| python in ci-",
            "| sh in ci-",
            "| released with 7 letters",
            "| escaped to []",
            "| uploaded tool saw written, seeing job []",
            "This step ran outside the sandbox: .github/workflows/ci.yml:52 ",
        ] {
            assert_eq!(ran.stdout.matches(line).count(), 2, "{line}: {}", ran.stdout);
        }
        assert_eq!(ran.stdout.matches("This step ran outside").count(), 2, "{}", ran.stdout);
        assert_eq!(scratch.sh("sbx ps").ok().stdout, "");
        let checked = scratch.sh("sbx check --format github .github/workflows/ci.yml").exits(1);
        assert_eq!(checked.stdout.matches("workflow-unsandboxed").count(), 1, "{checked:?}");
    });
}

#[test]
fn without_the_action_a_failed_job_is_still_finished() {
    Project::on_each_backend(|project| {
        project.scratch.write("Makefile", "test:\n\t@echo made in $$SBX_SANDBOX; exit 1\n");
        let job = recipe("Without the action");
        let workflow = format!("on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n{job}");
        let ran = act(project, &workflow).exits(1).prints("made in ci-");
        assert!(!ran.prints("The profile for this job").stdout.contains("ran outside"));
        assert_eq!(project.scratch.sh("sbx ps").ok().stdout, "");
    });
}
