//! What a command leaves that will run outside the sandbox.

use crate::common::{Finish, Scratch, each_user, need};
use crate::{changes, repository, stage, stage_with};

fn paths(list: &serde_json::Value) -> Vec<&str> {
    list["runs_later"].as_array().unwrap().iter().map(|one| one["path"].as_str().unwrap()).collect()
}

fn with_hook_link(scratch: &Scratch) {
    repository(scratch);
    scratch.sh("mkdir scripts; echo true >scripts/check; ln -s ../../scripts/check .git/hooks/pre-commit").ok();
}

#[test]
fn a_stage_puts_them_first_and_says_when_each_runs() {
    let Some(_) = need("git") else { return };
    let scratch = Scratch::new();
    with_hook_link(&scratch);
    let script = "mkdir -p .github/workflows .husky web/node_modules/p
        touch .a .github/workflows/ci.yml .husky/pre-push web/{,node_modules/p/}.envrc
        echo : >>scripts/check; git init -q nested; git init -q --bare --template= bare";
    let result = stage_with(&scratch, &["--json"], script).ok().json();
    let expected = [
        ".github/workflows/ci.yml",
        ".husky/pre-push",
        "bare/config",
        "scripts/check",
        "web/.envrc",
        "nested/.git/config",
    ];
    assert_eq!(paths(&result), expected);
    assert_eq!(paths(&changes(&scratch, "list --json").ok().json()["changes"]), expected);
    let listed = changes(&scratch, "list").ok().stdout;
    assert!(listed.lines().nth(1).unwrap().contains("ci.yml: CI runs it"), "{listed}");
    let diff = changes(&scratch, "diff").ok().prints("# runs later: web/.envrc: direnv").stdout;
    assert!(diff.find("b/web/.envrc").unwrap() < diff.find("b/.a").unwrap(), "{diff}");
    scratch.sh("sbx changes diff | git apply --check").ok();
}

#[test]
fn only_the_part_that_runs_counts() {
    let scratch = Scratch::new();
    scratch.write("package.json", r#"{"version": "1", "scripts": {"test": "a", "prepare": "b"}}"#);
    scratch.write("pyproject.toml", "[project]\nname = 'x'\n[build-system]\nrequires = ['y']\n");
    let found = |script| stage_with(&scratch, &["--json"], script).ok().json();
    assert_eq!(paths(&found(r#"sed -i 's/1/2/; s/"a"/"c"/; s/x/z/' p*"#)), [""; 0]);
    assert_eq!(
        paths(&found(r#"sed -i 's/"b"/"c"/; s/.y.]/"z"]/' p*"#)),
        ["package.json", "pyproject.toml"]
    );
    assert!(!stage(&scratch, "rm package.json").stderr.contains("runs later"));
}

#[test]
fn a_link_is_followed_to_the_file_that_runs() {
    let scratch = Scratch::new();
    let script = "mkdir e; echo {} >e/tasks.json; ln -s e .vscode; touch plain; ln -s plain .envrc";
    let result = stage_with(&scratch, &["--json"], script).ok().json();
    assert_eq!(paths(&result), [".envrc", ".vscode", "e/tasks.json", "plain"]);
}

#[test]
fn an_ordinary_run_gets_one_line_for_what_runs_unasked() {
    let Some(_) = need("git") else { return };
    each_user(|scratch| {
        with_hook_link(scratch);
        scratch.sh("mkdir .husky .vscode .claude; touch .envrc").ok();
        let run = |script| scratch.sbx(["run", "--level", "2", "-c", script]).ran().ok();
        for (script, said) in [
            ("echo : >.envrc", ".envrc changed during the run: direnv"),
            ("echo : >>scripts/check", "scripts/check"),
            ("echo : >.husky/pre-push", ".husky/pre-push changed during the run: git"),
            (
                "mkdir .config; echo : >.config/mise.toml",
                ".config/mise.toml changed during the run: mise",
            ),
            ("mkdir -p .claude/hooks/a; echo : >.claude/hooks/a/b", ".claude/hooks/a/b changed"),
            (r#"echo '{"hooks": 1}' >.claude/settings.json; touch .mcp.json"#, "(and .mcp.json)"),
        ] {
            let ran = run(script).says(said);
            assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
        }
        for script in [
            "touch .envrc scripts/check",
            "rm .mcp.json; mkfifo .mcp.json",
            r#"echo '{"editor.tabSize": 2}' >.vscode/settings.json; touch .travis.yml"#,
        ] {
            assert_eq!(run(script).stderr, "");
        }
        let result = scratch.sbx(["run", "--json", "-c", "echo : >>.envrc"]).ran().json();
        assert_eq!(paths(&result), [".envrc"]);
    });
}

#[test]
fn a_repository_that_git_status_will_enter_gets_a_line_if_it_names_a_program() {
    let Some(_) = need("git") else { return };
    each_user(|scratch| {
        crate::repository(scratch);
        let run = |script| scratch.sbx(["run", "--level", "2", "-c", script]).ran().ok();
        assert_eq!(run("git clone -q . plain; git add plain 2>/dev/null").stderr, "");
        run("git clone -q . own; git -C own config core.fsmonitor 'touch ran; false'");
        run("git add own 2>/dev/null; rm -f own/ran")
            .says("own/.git/config changed during the run: git runs");
        assert_eq!(run("git commit -qm second; rm -f own/ran").stderr, "");
        scratch.sh("git status && ls own/ran").ok();
    });
}
