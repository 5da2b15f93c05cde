//! git changes its config inside as it does at home, and only what is harmless comes out.

use crate::common::{Finish, Ran, Scratch, each_user};

fn clone(scratch: &Scratch) {
    let config = "[user]\nname = T\nemail = t@example.org\n[protocol \"file\"]\nallow = always\n";
    scratch.write(scratch.home.join(".gitconfig"), config);
    let script = "git init -q -b main ../seed && cd ../seed && git commit -qm one --allow-empty && \
        git branch side && git clone -q --bare . ../origin && cd .. && git clone -q origin work && \
        echo '# my note' >> work/.git/config";
    scratch.sh(script).ok();
}

fn run(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    let start = ["run", "--level", "2", "--write", "../origin"];
    scratch.sbx(start).args(flags).args(["-c", script]).ran()
}

fn settings(scratch: &Scratch) -> String {
    let listed =
        scratch.sh("git config --local --list | sort; git config --worktree --list | sort");
    listed.ok().stdout.replace(scratch.root.to_str().unwrap(), "")
}

#[test]
fn everyday_commands_leave_the_config_as_they_do_bare() {
    for script in [
        "git branch -m main trunk",
        "git switch -q side",
        "git switch -qc new && git push -qu origin new >/dev/null",
        "git branch --unset-upstream",
        "git config user.name Other",
        "git remote set-branches origin main",
        "git sparse-checkout set docs",
    ] {
        let bare = Scratch::new();
        clone(&bare);
        bare.sh(script).ok();
        each_user(|scratch| {
            clone(scratch);
            let ran = run(scratch, &[], script).ok();
            assert_eq!((settings(scratch), &*ran.stderr), (settings(&bare), ""), "{script}");
            assert!(scratch.read(".git/config").contains("# my note"));
            assert!(!scratch.work.join(".git/config").is_symlink());
        });
    }
}

#[test]
fn a_submodule_can_be_fetched() {
    let scratch = Scratch::new();
    clone(&scratch);
    scratch.sh("git submodule -q add ../origin lib && git commit -qm lib && git submodule -q deinit lib && rm -r .git/modules").ok();
    let ran =
        run(&scratch, &[], "git -c protocol.file.allow=always submodule -q update --init").ok();
    assert_eq!(ran.stderr, "");
    scratch.sh("git config submodule.lib.url && git -C lib log --oneline").ok().prints("one");
}

#[test]
fn what_runs_a_program_or_redirects_a_push_stays_inside_and_its_command_is_given() {
    each_user(|scratch| {
        clone(scratch);
        let before = scratch.read(".git/config");
        for (script, command) in [
            ("git config core.fsmonitor 'a b'", "git config core.fsmonitor 'a b'"),
            (
                "git remote set-url origin https://example.org/a",
                "git config remote.origin.url https://example.org/a",
            ),
            ("git remote add near ../seed", "git config remote.near.url ../seed"),
            (
                "git remote remove origin; git branch -q --set-upstream-to x 2>&-; true",
                "--unset-all remote.origin.url",
            ),
        ] {
            run(scratch, &[], script).ok().says("not kept").says(command);
            let now = scratch.read(".git/config");
            assert!(
                now == before || script.contains("remove") && now.contains("/origin\n"),
                "{now}"
            );
        }
        let added = run(
            scratch,
            &[],
            "git remote add up https://example.org/b; git config branch.side.remote up",
        );
        added
            .ok()
            .says("remote up was added, at https://example.org/b")
            .says("git config branch.side.remote up");
        scratch.sh("git remote get-url up && ! git config branch.side.remote").ok();
    });
}

#[test]
fn a_staged_change_waits_for_apply() {
    let scratch = Scratch::new();
    clone(&scratch);
    run(&scratch, &["--stage"], "git config user.name Staged; git config core.pager x").ok();
    scratch.sh("git config --local user.name").exits(1);
    scratch.sbx(["changes", "apply"]).ran().ok().says("git config core.pager x");
    scratch.sh("git config --local user.name && ! git config core.pager").ok().prints("Staged");
}

#[test]
fn an_archive_gets_the_config_and_not_a_link_to_the_copy() {
    let scratch = Scratch::new();
    clone(&scratch);
    scratch.write(
        "Makefile",
        "all:\n\tgit config user.name B; tar cf a.tar .git; cp -a .git backup\n",
    );
    for flags in [&[][..], &["--join", "a"]] {
        run(&scratch, flags, "make -s").ok();
        for copy in ["tar xOf a.tar .git/config", "cat backup/config; rm -rf backup"] {
            scratch.sh(copy).ok().prints("# my note").prints("name = B");
        }
    }
}

#[test]
fn parallel_commands_lose_no_write_that_succeeded() {
    for flags in ["--join a", ""] {
        let scratch = Scratch::new();
        clone(&scratch);
        let one =
            format!("sbx run {flags} -- git config branch.b@.description x 2>> errors && echo @");
        let done =
            scratch.sh(&format!("seq 200 | xargs -P 8 -I @ sh -c '{one}; true'")).ok().stdout;
        assert!(done.lines().count() > 20, "{}", scratch.read("errors"));
        let config = scratch.read(".git/config");
        let lost = done.lines().filter(|number| !config.contains(&format!("\"b{number}\"")));
        // Bare, too, a git that finds the lock taken fails.
        let errors = scratch.sh("grep -v 'could not lock' errors | head -n 3").stdout;
        assert_eq!((lost.collect::<Vec<_>>(), &*errors), (vec![], ""), "{flags}");
    }
}

#[test]
fn a_program_that_writes_the_config_in_place_or_by_another_name_is_merged_too() {
    let scratch = Scratch::new();
    clone(&scratch);
    let script =
        "printf '[user]\\nname = B\\n' >> .git/config; sed -i s/'name = B'/'name = C'/ .git/config";
    assert_eq!(run(&scratch, &[], script).ok().stderr, "");
    scratch.sh("git config --local user.name; ls .git").prints("C\n");
    run(&scratch, &[], "rm .git/config").exits(1);
}

#[test]
fn where_sbx_cannot_join_the_config_is_read_only_and_masks_hold() {
    each_user(|scratch| {
        clone(scratch);
        scratch.write(".env", "secret");
        let sbx = |arguments: &[&str]| scratch.sbx(arguments).env("SBX_TEST_NO_JOIN", "1").ran();
        sbx(&["run", "cat", ".env"]).ok();
        sbx(&["run", "--hide", ".env", "cat", ".env"]).exits(1);
        if cfg!(debug_assertions) {
            assert_ne!(sbx(&["run", "git", "config", "user.name", "B"]).code, Some(0));
            sbx(&["doctor"]).prints("cannot mount in its namespaces");
        }
    });
}

#[test]
fn pruning_keeps_the_records_of_work_trees_that_exist_and_only_those() {
    each_user(|scratch| {
        clone(scratch);
        scratch.sh("for tree in ../near ~/far ../gone; do git worktree add -q $tree; done; rm -r ../gone").ok();
        assert_eq!(run(scratch, &[], "git worktree prune").ok().stderr, "");
        assert_eq!(scratch.sh("ls .git/worktrees").stdout, "far\nnear\n");
    });
}
