//! What passes between a step and the runner.

use crate::common::{Finish, Scratch, each_wall, need};
use crate::runner::Runner;

#[test]
fn outputs_the_summary_the_event_and_the_tool_cache_work() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let script = r#"cat "$GITHUB_EVENT_PATH" "${{ runner.temp }}/_github_workflow/event.json"
            echo "report=$RUNNER_TEMP/report" >>"$GITHUB_OUTPUT"
            echo '# Done' >>"$GITHUB_STEP_SUMMARY"; sed -i s/Done/Failed/ "$GITHUB_STEP_SUMMARY"
            exit 4"#;
        assert_eq!(runner.run(script).exits(4).stdout, r#"{"number":7}"#.repeat(2));
        assert_eq!(runner.got("OUTPUT"), format!("report={}/report\n", runner.temp.display()));
        assert_eq!(runner.got("STEP_SUMMARY"), "# Failed\n");

        let tool = scratch.write(runner.temp.with_file_name("_tool/late"), "tool");
        runner.run("cat $RUNNER_TOOL_CACHE/late").ok().prints("tool");
        runner.run("echo changed >$RUNNER_TOOL_CACHE/late").exits(1);
        assert_eq!(scratch.read(tool), "tool");
    });
}

#[test]
fn variables_and_folders_reach_later_commands_and_neither_sbx_nor_the_runner() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let outside = scratch.write(scratch.root.join("outside"), "reached");
        scratch.write_script("tools/bwrap", "#!/bin/sh\ntouch planted-ran\n");
        let script = r#"printf 'TEXT<<END\none\ntwo\nEND\nSBX_LEVEL=1\nSBX_BACKEND=direct\n' >>$GITHUB_ENV
            echo $PWD/tools >>$GITHUB_PATH; echo a=1 >>$GITHUB_STATE"#;
        runner.run(script).ok().says("GITHUB_ENV reaches only").says("GITHUB_PATH reaches only");
        assert_eq!(["ENV", "PATH", "STATE"].map(|name| runner.got(name)), ["", "", ""]);

        let script = format!("echo \"$TEXT\"; command -v bwrap; cat {}", outside.display());
        let expected = format!("one\ntwo\n{}/tools/bwrap\n", scratch.work.display());
        assert_eq!(runner.run(&script).exits(1).stdout, expected);
        let mut fresh = runner.step_in("sbx ci step -e A_TOKEN {0}", &script);
        assert_eq!(fresh.env("A_TOKEN", "hunter2").ran().exits(1).stdout, expected);
        assert!(!scratch.work.join("planted-ran").exists());

        assert_eq!(runner.run("echo B=2 >>$GITHUB_ENV").ok().stderr, "");
        runner.step("echo $B").env("B", "the step's").ran().ok().prints("the step's");
        runner.run("echo broken >>$GITHUB_ENV").exits(125).says("GITHUB_ENV: line 1 is neither");
    });
}

#[test]
fn a_link_in_place_of_an_output_file_is_not_followed() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let outside = scratch.write(scratch.root.join("outside"), "a=private\n");
        let link = format!("ln -sf {} $GITHUB_OUTPUT", outside.display());
        for script in [&link, "rm $GITHUB_OUTPUT; mkfifo $GITHUB_OUTPUT"] {
            runner.run(script).exits(125).says("cannot take the step's GITHUB_OUTPUT");
            assert_eq!(runner.got("OUTPUT"), "");
        }
    });
}

#[test]
fn the_real_temporary_folder_and_a_checkouts_login_are_out_of_reach() {
    let Some(_) = need("git") else { return };
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let login = runner.temp.join("git-credentials-1.config");
        scratch.write(&login, "[http]\nextraheader = AUTHORIZATION: basic hunter2\n");
        let include = format!("includeIf.gitdir:{}/.git.path", scratch.work.display());
        scratch.sh(&format!("git init -q; git config {include} {}", login.display())).ok();
        scratch.write("real", runner.temp.to_str().unwrap());
        let look =
            "git config --list || true; cat $(cat real)/git-* $(cat real)/*/record/* || true";
        scratch.sh(look).prints("hunter2");
        let ran = runner.run(&format!("{look}; git status --short"));
        let ran = match scratch.has_mounts() {
            true => ran.ok().prints("?? real"),
            false => ran.exits(128).says("`persist-credentials: false`"),
        };
        assert!(!ran.stdout.contains("hunter2") && !ran.stdout.contains("sandboxes"), "{ran:?}");
    });
}

#[test]
fn a_runner_that_is_installed_in_a_readable_folder_is_still_out_of_reach() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    let top = scratch.root.join("runner");
    for name in ["open", ".credentials", "_work/_temp/login"] {
        scratch.write(top.join(name), format!("<{name}>"));
    }
    let top = top.to_str().unwrap();
    runner.start(&["--read", top]);
    let script =
        format!("cd {top}; cat open .credentials _work/_temp/login; echo a=1 >$GITHUB_OUTPUT");
    assert_eq!(runner.step_in("bash {0}", &script).ran().ok().stdout, "<open>");
    assert_eq!(runner.got("OUTPUT"), "a=1\n");
}

#[test]
fn regular_files_are_copied_out_and_follow_their_originals() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let script = "mkdir -p ${{ runner.temp }}/a/b; cd $RUNNER_TEMP; echo 1 >a/b/c; echo 1 >key
            echo 1 >$REPORT; ln -s /etc/hostname link; ln -s /etc folder; mkfifo pipe";
        let ran = runner.step(script).env("REPORT", runner.temp.join("report")).ran().ok();
        assert_eq!(ran.stderr.matches("a link or another special file").count(), 3, "{ran:?}");
        for name in ["a/b/c", "key", "report"] {
            assert_eq!(scratch.read(runner.temp.join(name)), "1\n");
        }
        scratch.write(runner.temp.join("report"), "an action's");
        let ran = runner.run("cd $RUNNER_TEMP; echo 2 >a/b/c; echo 2 >report; rm key").ok();
        ran.says("report is not copied out");
        assert_eq!(scratch.read(runner.temp.join("a/b/c")), "2\n");
        assert_eq!(scratch.read(runner.temp.join("report")), "an action's");
        for name in ["link", "folder", "pipe", "key"] {
            assert!(runner.temp.join(name).symlink_metadata().is_err(), "{name}");
        }
    });
}

#[test]
fn nothing_is_copied_to_where_the_runner_would_use_it() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    scratch.write(runner.temp.join("theirs/file"), "theirs");
    let names = [
        "_runner_file_commands/next",
        "_github_home/.bashrc",
        ".npmrc",
        "00000009-0000-4000-8000-000000000000.sh",
        "json.py",
        "json/__init__.py",
        "node_modules/a.js",
        "theirs/new",
        "tools/bin/git",
        "startup",
    ];
    let each = names.map(|name| format!("mkdir -p $(dirname {name}); echo x >{name}"));
    let mut step = runner.step(&format!("cd $RUNNER_TEMP; {}", each.join("; ")));
    let path = format!("{}:/usr/bin:{}/tools/bin", scratch.bin.display(), runner.temp.display());
    step.env("PATH", path).env("ENV", runner.temp.join("startup"));
    let ran = step.ran().ok();
    assert_eq!(ran.stderr.matches("is not copied out").count(), names.len(), "{ran:?}");
    runner.finish();
    for name in names {
        assert!(!runner.temp.join(name).exists(), "{name}");
    }
}

#[test]
fn a_download_in_the_real_folder_is_named_and_can_be_granted() {
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let download = scratch.write(runner.temp.join("download"), "fetched");
        let script = "cat ${{ runner.temp }}/download";
        let cure = format!("--read {}", download.display());
        runner.run(script).exits(1).says(&cure);
        runner.step_in(&format!("sbx ci step {cure} {{0}}"), script).ran().ok().prints("fetched");
    });
}

#[test]
fn the_registry_that_setup_node_chose_holds() {
    let Some(_) = need("npm") else { return };
    each_wall(|scratch| {
        let runner = Runner::new(scratch);
        let settings = scratch.write(runner.temp.join(".npmrc"), "registry=https://npm.example/\n");
        let mut step = runner.step("npm config get registry");
        let ran = step.env("NPM_CONFIG_USERCONFIG", settings).ran().ok();
        assert_eq!((&*ran.stdout, &*ran.stderr), ("https://npm.example/\n", ""));
    });
}
