//! What the user does to protected paths during a run stays.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::beside::{BUILD, Mode, Run, project};
use crate::common::{Finish, Scratch, each_user, need, processes_with, wait_until};

const COVERED: &[&str] = &[".env", "named.toml", ".git/config", "tools/hooks"];
/// Three ways to add a line to a file: by a rename, as vim does, and in place.
const SAVES: &str = r#"set -e
    by_rename() { { cat "$1"; echo "$2"; } > saved; mv saved "$1"; }
    like_vim() { mv "$1" "$1~"; echo "$(<"$1~")"$'\n'"$2" > "$1"; rm "$1~"; }
    in_place() { echo "$2" >> "$1"; }
"#;
const EVERY_KIND: &str = "by_rename .env one; like_vim .env two; like_vim named.toml '# mine'
    git config core.editor vi; git config core.pager cat; like_vim .git/config '[alias] x = !true'
    git remote set-url origin https://example.org/b; git checkout -q bare; git checkout -q main
    rm -r tools; mkdir -p tools/hooks; echo true > tools/hooks/pre-commit";

/// A script of 1,000 steps. Those that `may_run_programs` allows are kept only beside an idle command.
fn steps(seed: u8, may_run_programs: bool) -> String {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut script = String::from(SAVES);
    let mut remotes: Vec<String> = Vec::new();
    for n in 0..1000 {
        let save = ["by_rename", "like_vim", "in_place"][random.next_u32() as usize % 3];
        let kind = random.next_u32() % if may_run_programs { 15 } else { 11 };
        let remote = remotes.last().cloned();
        let step = match (kind, remote) {
            (0 | 1, _) => format!("{save} .env {n}"),
            (2, _) => format!("{save} .git/config '[branch \"v{n}\"] description = saved'"),
            (3, _) => format!("git config gc.auto {n}"),
            (4, _) => "git checkout -q bare; git checkout -q main".into(),
            (5, Some(old)) => {
                remotes.pop();
                remotes.push(format!("r{n}"));
                format!("git remote rename {old} r{n}")
            }
            (6, Some(old)) => {
                remotes.pop();
                format!("git remote remove {old}")
            }
            (7, Some(remote)) => format!("git config branch.t{n}.remote {remote}"),
            (5..=9, _) => {
                remotes.push(format!("r{n}"));
                let place = if kind == 9 { "/srv" } else { "https://example.org" };
                format!("git remote add r{n} {place}/{n}")
            }
            (10, _) => format!("git branch -q --track b{n} main"),
            (11, _) => format!("git config alias.a{n} '!echo {n}'"),
            (12, _) => format!("git remote set-url origin https://example.org/{n}"),
            (13, _) => format!("{save} named.toml '# {n}'"),
            _ => format!(
                "{save} tools/hooks/pre-push '# {n}'; chmod +x tools/hooks/*; git commit -qam {n}"
            ),
        };
        script += &format!("{step}\n");
    }
    script
}

/// All that the user could lose, and the name of anything that was set aside.
fn state(scratch: &Scratch) -> String {
    let show = "cat .git/config named.toml tools/hooks/*; uniq .env; find . -name '*refused*'";
    scratch.sh(show).ok().stdout
}

fn bare_state(script: &str) -> String {
    let bare = Scratch::new();
    project(&bare);
    bare.sh(script).ok();
    state(&bare)
}

#[test]
fn a_thousand_saves_and_git_commands_stand_beside_an_idle_command() {
    let script = steps(1, true);
    let scratch = Scratch::new();
    project(&scratch);
    let run = Run::idle(&scratch, Mode::Plain, "");
    scratch.sh(&script).ok();
    run.catch_up();
    run.wait_until_covered(COVERED);
    assert_eq!(run.finish().ok().stderr, "");
    assert_eq!(state(&scratch), bare_state(&script));
}

#[test]
fn a_thousand_that_run_no_program_stand_beside_a_busy_build() {
    let script = steps(2, false);
    let scratch = Scratch::new();
    project(&scratch);
    let run = Run::start(&scratch, Mode::Plain, BUILD, "");
    scratch.sh(&script).ok();
    run.wait_until_covered(COVERED);
    let ran = run.finish().ok();
    assert!(!ran.stderr.contains("refused"), "{ran:?}");
    assert_eq!(state(&scratch), bare_state(&script));
}

#[test]
fn beside_an_idle_command_all_stands_in_every_mode_and_is_covered_again() {
    let script = format!("{SAVES}{EVERY_KIND}");
    let expected = bare_state(&script);
    for mode in [Mode::Plain, Mode::Joined, Mode::NoInotify] {
        each_user(|scratch| {
            project(scratch);
            let attempts = "exec 2>&-; cat .env; echo x >> named.toml; touch tools/hooks/update";
            let run = Run::idle(scratch, mode, attempts);
            // The watcher then finds all of it at once.
            run.in_a_gap(|| drop(scratch.sh(&script).ok()));
            run.catch_up();
            // The mount is back before sbx has seen that the command still sleeps.
            run.wait_for_looks(4);
            let ran = run.finish().ok();
            assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""), "{mode:?}");
            assert_eq!(state(scratch), expected, "{mode:?}");
        });
    }
}

#[test]
fn while_a_busy_command_is_suspended_all_stands_and_a_saved_secret_is_hidden_again() {
    let script = format!("{SAVES}{EVERY_KIND}");
    let expected = bare_state(&script);
    for mode in [Mode::Plain, Mode::Joined, Mode::NoInotify] {
        each_user(|scratch| {
            project(scratch);
            let reader = "(for n in $(seq 100000); do cat .env 2>&-; done) &";
            let run = Run::start(scratch, mode, reader, "");
            run.suspended(|| {
                run.catch_up();
                run.catch_up();
                scratch.sh(&script).ok();
                run.catch_up();
            });
            let ran = run.finish().ok();
            assert_eq!(ran.stdout, "", "{mode:?}");
            assert!(!ran.stderr.contains("refused"), "{mode:?} {ran:?}");
            assert_eq!(state(scratch), expected, "{mode:?}");
        });
    }
}

#[test]
fn nothing_of_a_suspended_run_outlives_sbx() {
    let scratch = Scratch::new();
    project(&scratch);
    let mark = scratch.root.display().to_string();
    let run = Run::start(&scratch, Mode::Plain, &format!(": {mark}"), "");
    run.suspended(|| {
        rustix::process::kill_process(run.sbx(), rustix::process::Signal::KILL).unwrap();
        wait_until("all of it has gone", || processes_with(&mark) == 0);
    });
}

#[test]
fn a_save_in_vim_stands_and_beside_a_build_only_a_program_is_taken_back() {
    let Some(_) = need("vim") else { return };
    let scratch = Scratch::new();
    project(&scratch);
    let vim = |line: &str| {
        let add = format!("call append('$', '{line}')");
        let flags =
            ["-Nesu", "NONE", "-i", "NONE", "-c", "set backupskip=", "-c", &add, "-c", "wq"];
        scratch.command("vim").args(flags).arg(".git/config").ran().ok();
    };
    let run = Run::idle(&scratch, Mode::Plain, "");
    vim("[core] editor = vim");
    run.catch_up();
    assert_eq!(run.finish().ok().stderr, "");

    let run = Run::start(&scratch, Mode::Plain, BUILD, "");
    vim("[gc] auto = 7");
    vim("[core] pager = less");
    let ran = run.finish().ok().says("git config core.pager less");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    scratch.sh("git config core.editor && git config gc.auto && ! git config core.pager").ok();
}

#[test]
fn a_rebase_over_the_hooks_folder_stands_beside_a_build() {
    let scratch = Scratch::new();
    project(&scratch);
    scratch
        .sh("git checkout -q bare; git commit -qm three --allow-empty; git checkout -q main")
        .ok();
    let run = Run::start(&scratch, Mode::Plain, BUILD, "");
    scratch.sh("git rebase -q bare").ok();
    run.wait_until_covered(COVERED);
    assert_eq!(run.finish().ok().stderr, "");
    scratch.sh("git diff --quiet && test -x tools/hooks/pre-push").ok();
}

#[test]
fn a_file_that_must_not_appear_stands_if_the_user_made_it() {
    for mode in [Mode::Plain, Mode::Landlock] {
        let scratch = Scratch::new();
        project(&scratch);
        scratch.sh("git checkout -q bare").ok();
        let run = Run::idle(&scratch, mode, "");
        scratch.sh("git checkout -q main").ok();
        run.wait_for_looks(6);
        assert!(!run.finish().ok().stderr.contains("refused"), "{mode:?}");
        scratch.sh("git diff --quiet && test -x tools/hooks/pre-push").ok();
    }
}

#[test]
fn parallel_runs_keep_each_others_merges() {
    let scratch = Scratch::new();
    project(&scratch);
    let build = Run::start(&scratch, Mode::Plain, BUILD, "");
    let one = |n| {
        // As it does bare, git gives up if another holds its lock.
        let script = format!(
            "try() {{ for _ in $(seq 1000); do git config \"$@\" 2>&- && break; done; }}
            try remote.r{n}.url https://example.org/{n}; try branch.b{n}.remote origin"
        );
        let mut run = scratch.sbx(["run", "--level", "2", "-c", &script]);
        run.stderr(std::process::Stdio::piped()).spawn().unwrap()
    };
    for run in (0..8).map(one).collect::<Vec<_>>() {
        let ran = crate::common::Ran::from(run.wait_with_output().unwrap());
        assert_eq!(ran.stderr.lines().count(), 1, "only the new remote is named: {ran:?}");
    }
    assert_eq!(build.finish().ok().stderr, "");
    let count = scratch.sh("git remote | wc -l; git config --get-regexp '^branch.b' | wc -l");
    assert_eq!(count.stdout, "9\n8\n");
}
