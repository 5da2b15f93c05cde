//! git's files and a named profile under landlock, which cannot keep them read-only.

use crate::beside::{Mode, Run, project};
use crate::common::{Finish, Ran, Scratch, each_user};

/// Runs `test` with a plain and a joined way to run a script, as each user.
fn each_way(test: impl Fn(&Scratch, &dyn Fn(&str) -> Ran)) {
    for way in [&[][..], &["--join", "dev"]] {
        each_user(|scratch| {
            project(scratch);
            scratch.sh("git config --unset core.hooksPath; git config core.editor mine").ok();
            let flags = ["run", "--level", "2", "--backend", "landlock", "-p", "./named.toml"];
            test(scratch, &|script| scratch.sbx(flags).args(way).args(["-c", script]).ran());
        });
    }
}

#[test]
fn a_hook_a_program_in_the_config_and_an_edited_profile_are_set_aside() {
    each_way(|scratch, run| {
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        let ran = run("echo : > .git/hooks/pre-commit; echo : >> .git/hooks/pre-push").ok();
        ran.says(".git/hooks is protected");
        scratch.sh("test ! -e .git/hooks/pre-commit && cat .git/hooks.refused-*/pre-commit").ok();
        assert_eq!(scratch.read(".git/hooks/pre-push"), "exit 0\n");

        run("git config user.name Kept; git config core.pager x").ok().says("core.pager x");
        run("printf '[core]\\nfsmonitor = x\\n' >> .git/config").ok().says("core.fsmonitor x");
        let config = scratch.read(".git/config");
        assert!(config.contains("Kept") && !config.contains("= x"), "{config}");

        run("echo 'network.mode = \"host\"' >> named.toml").ok().says("named.toml is protected");
        assert_eq!(scratch.read("named.toml"), "version = 1\n");
    });
}

#[test]
fn a_removed_hook_comes_back_unless_its_repository_has_gone() {
    each_way(|scratch, run| {
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        scratch.sh("chmod 700 .git/hooks/pre-push; ln -s ../../Makefile .git/hooks/linked").ok();
        for removal in [
            "rm .git/hooks/pre-push",
            "rm -r .git/hooks; sleep 1.2; test ! -e .git/hooks",
            "rm .git/hooks/pre-push; sleep 0.5; echo : > .git/hooks/pre-push",
            "mv .git x; sleep 0.5; rm x/hooks/pre-push; mv x .git",
        ] {
            run(removal).ok().says(".git/hooks is protected");
            scratch.sh(".git/hooks/pre-push && test -L .git/hooks/linked").ok();
            assert_eq!(scratch.read(".git/hooks/pre-push"), "exit 0\n", "{removal}");
            scratch.sh("stat -c %a .git/hooks/pre-push").prints("700");
        }
        run("rm -r .git/hooks; sleep 0.5; rm -rf .git").ok();
        assert!(!scratch.work.join(".git").exists());
    });
}

#[test]
fn a_removed_hook_comes_back_beside_a_large_one_and_into_a_locked_folder() {
    each_way(|scratch, run| {
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        scratch.sh("truncate -s 17M .git/hooks/large").ok();
        let ran = run("rm .git/hooks/pre-push; chmod 555 .git/hooks").ok();
        assert!(!ran.says("put back: pre-push").stderr.contains("large"));
        assert_eq!(scratch.read(".git/hooks/pre-push"), "exit 0\n");
        run("echo >> .git/hooks/large").ok().says("hooks/large changed");
        run("rm .git/hooks/large").ok().says("hooks/large changed");
        for removal in ["rm .git/hooks/*", "rm -r .git/hooks"] {
            scratch.sh("chmod 755 .git/hooks; truncate -s 17M .git/hooks/large").ok();
            run(removal).ok().says("hooks/large changed");
        }

        scratch.sh("cd .git/hooks; seq 1001 | xargs touch").ok();
        run("rm .git/hooks/pre-push").ok().says(".git/hooks/pre-push changed");
    });
}

#[test]
fn a_removed_hook_does_not_come_back_in_another_repository() {
    each_way(|scratch, run| {
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        run("rm -rf .git; sleep 0.5; git init -q").ok();
        scratch.sh("test -d .git/hooks && test ! -e .git/hooks/pre-push").ok();
    });
}

#[test]
fn a_submodule_can_be_put_away_or_a_line_says_how() {
    each_way(|scratch, run| {
        let add =
            "git -c protocol.file.allow=always submodule -q add \"$PWD\" lib; git commit -qm lib";
        scratch.sh(add).ok();
        let cure = "run git submodule deinit --force on it outside";
        scratch.sh("sbx run -- git submodule deinit lib").says(cure);
        scratch.sh("git submodule -q deinit --force lib; git submodule -q update --init").ok();
        assert_eq!(run("git submodule -q deinit lib").ok().stderr, "");
        scratch.sh("test ! -e lib/.git && git submodule -q update --init").ok();
        assert_eq!(scratch.sh("test -e lib/.git && git -C lib status -s").ok().stdout, "");
        run("echo 'gitdir: ../elsewhere' > lib/.git").says("lib/.git is protected");
    });
}

#[test]
fn a_submodule_can_be_removed_or_a_line_says_how() {
    each_way(|scratch, run| {
        for name in ["one", "two"] {
            let add = "git -c protocol.file.allow=always submodule -q add \"$PWD\"";
            scratch.sh(&format!("{add} deps/{name}; git commit -qm {name}")).ok();
        }
        let cure =
            "submodule deps/one, and git may have deleted a part of it; to finish, run git rm";
        scratch.sh("cd deps; sbx run -- git rm one").exits(128).says(cure);
        scratch.sh("git rm -q --force deps/one && git commit -qm gone && test ! -e deps/one").ok();
        run("git rm -q deps/two").ok();
        assert!(!scratch.work.join("deps/two").exists());
    });
}

#[test]
fn a_checkout_removes_tracked_hooks_and_hears_nothing() {
    each_way(|scratch, run| {
        scratch.sh("git config core.hooksPath tools/hooks; touch tools/other").ok();
        assert_eq!(run("git switch -q bare").ok().stderr, "");
        assert!(!scratch.work.join("tools/hooks").exists());
    });
}

#[test]
fn moving_the_repository_or_linking_a_hook_gains_nothing() {
    each_way(|scratch, run| {
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        run("ln .git/hooks/pre-push other").ok();
        run("echo : >> other").ok();
        assert_eq!(scratch.read(".git/hooks/pre-push"), "exit 0\n");

        run("mv .git x; sleep 0.5; git config -f x/config core.pager x; mv x .git").ok();
        scratch.sh("git config core.editor && ! git config core.pager").ok();

        run("mv .git x; echo : > x/hooks/pre-commit; echo 'gitdir: x' > .git").says("is protected");
        assert!(!scratch.work.join(".git").exists() && scratch.work.join("x/HEAD").exists());
    });
}

#[test]
fn ordinary_git_works_and_hears_nothing() {
    each_way(|scratch, run| {
        scratch.sh("git init -q --bare near.git; git remote set-url origin $PWD/near.git").ok();
        let script = "set -e; git remote add up https://example.org/b; git push -qu origin main
            git branch -m main trunk; sleep 0.2; git remote rename up other; git init -q
            git worktree add -q tree bare; git worktree remove tree; git gc -q";
        assert_eq!(run(script).ok().stderr, "");
        scratch.sh("git config branch.trunk.remote; git remote").prints("origin\norigin\nother\n");
    });
}

#[test]
fn a_command_that_keeps_planting_a_hook_is_ended() {
    each_way(|scratch, run| {
        let script =
            "for n in $(seq 3000); do echo : > .git/hooks/pre-commit; sleep 0.01; done; touch late";
        run(script).says("again and again");
        scratch.sh("test ! -e .git/hooks/pre-commit && test ! -e late").ok();
    });
}

#[test]
fn what_the_user_changes_beside_a_waiting_command_stays() {
    each_user(|scratch| {
        project(scratch);
        scratch.write_script(".git/hooks/pre-push", "exit 0\n");
        let run = Run::idle(scratch, Mode::Landlock, "");
        let edits =
            "git config core.pager mine; echo : > tools/hooks/pre-commit; echo >> named.toml";
        scratch.sh(edits).ok();
        scratch.sh("rm .git/hooks/pre-push").ok();
        run.wait_for_looks(6);
        assert!(!run.finish().ok().stderr.contains("refused"));
        scratch.sh("git config core.pager && test -e tools/hooks/pre-commit").ok();
        assert_eq!(scratch.read("named.toml"), "version = 1\n\n");
        assert!(!scratch.work.join(".git/hooks/pre-push").exists());
    });
}
