//! What a run writes outside the workspace is kept, named, and restored with care.

use crate::common::{Finish, Ran, Scratch, each_user};

fn run(scratch: &Scratch, script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2", "-c", script]).ran().ok()
}

/// Runs the command at the end of the line, as the user would paste it.
pub fn follow(scratch: &Scratch, ran: &Ran) -> Ran {
    let line = ran.stderr.lines().find_map(|line| line.split_once("with: ")).expect(&ran.stderr);
    scratch.sh(line.1)
}

#[test]
fn they_are_kept_under_landlock_a_stage_and_a_timeout_and_whatever_their_mode() {
    each_user(|scratch| {
        for (flags, end) in [
            (&["--backend", "landlock"][..], "true"),
            (&["--stage"], "true"),
            (&["-t", "1"], "sleep 60"),
            (&[], "chmod 0 ~/out/f ~/out ~"),
            (&[], "chmod 400 ~/out"),
        ] {
            let script = format!("mkdir ~/out; echo kept > ~/out/f; {end}");
            let ran = scratch.sbx(["run", "--level", "2"]).args(flags).args(["-c", &script]).ran();
            follow(scratch, &ran).ok();
            scratch.sh("cat ~/out/f; rm -r ~/out").ok().prints("kept");
        }
    });
}

#[test]
fn scratch_is_kept_in_silence_and_caches_and_credentials_are_not_kept() {
    let scratch = Scratch::new();
    assert_eq!(run(&scratch, "mkdir /tmp/empty").stderr, "");
    assert!(!scratch.state().join("leftovers").exists());
    assert_eq!(scratch.state().join("running").read_dir().unwrap().count(), 0);
    scratch.write_script(
        "tool",
        "mkdir -p ~/.cache/t; echo 1 | tee ~/.cache/t/big ~/.toolrc $(mktemp)",
    );
    assert_eq!(run(&scratch, "./tool").stderr, "");
    let listed = scratch
        .sbx(["leftovers", "list"])
        .ran()
        .ok()
        .prints(".toolrc  (scratch)")
        .prints("/tmp/tmp.");
    assert!(!listed.stdout.contains("big"));

    scratch.write_script(
        "tool",
        "mkdir -p ~/.local/bin; echo 1 | tee ~/.local/bin/new ~/.bashrc ~/.netrc",
    );
    run(&scratch, "./tool")
        .says("~/.bashrc, ~/.local/bin/new were written")
        .says("not kept: ~/.netrc");
    assert!(!scratch.sbx(["leftovers", "list"]).ran().stdout.contains("netrc"));
    scratch.sbx(["leftovers", "discard"]).ran().ok();
    scratch.sbx(["leftovers", "list"]).ran().prints(".toolrc");
}

#[test]
fn a_tree_that_is_deeper_than_any_path_costs_no_other_file() {
    let scratch = Scratch::new();
    let script = "cd; echo kept > notes; name=$(printf %0200d 0)
        for n in {1..30}; do mkdir $name; cd $name; done; touch deep";
    run(&scratch, script).ok().says("it lies too deep");
    scratch.sh("sbx leftovers restore ~/notes").ok();
    assert_eq!(scratch.read(scratch.home.join("notes")), "kept\n");
    assert_eq!(run(&scratch, "true").ok().stderr, "");
}

#[test]
fn strict_and_a_tmpfs_of_the_profile_keep_nothing() {
    let scratch = Scratch::new();
    let json = |flags: &[&str]| {
        scratch.sbx(["run", "--json"]).args(flags).args(["touch", "/var/tmp/a"]).ran().ok().json()
    };
    assert_eq!(json(&[])["leftovers"]["paths"][0], "/var/tmp/a");
    assert!(json(&["-p", "strict"])["leftovers"].is_null());
    scratch.write("p.toml", "version = 1\nfilesystem.tmpfs = ['/var/tmp']\n");
    assert!(json(&["-p", "./p.toml"])["leftovers"].is_null());
}

#[test]
fn restore_brings_out_nothing_that_could_run_unless_it_is_named() {
    each_user(|scratch| {
        scratch.write(scratch.home.join("taken"), "mine");
        scratch.sh("mkdir ../elsewhere; ln -s ../elsewhere ~/link").ok();
        let script = "cd; mkdir -p bin link out/.git .config/sbx; \
            touch bin/git link/f out/f out/.envrc out/.git/config .config/sbx/personal.toml taken; chmod 6755 out/f";
        run(scratch, script);
        scratch.sh("sbx leftovers restore && test ! -e ~/out").ok().prints("out/f");
        let ran = scratch.sh("sbx leftovers restore ~").exits(1);
        ran.says("on PATH")
            .says("dot-file")
            .says("a .git")
            .says("own folders")
            .says("there already")
            .says("a symlink");
        let files = scratch
            .sh("cd; find bin out .config ../elsewhere -type f -printf '%p %m\\n'; cat taken");
        assert_eq!(files.stdout, "out/f 755\nmine");
        scratch
            .sh("sbx leftovers restore ~/bin/git ~/out/.envrc && ls ~/bin/git ~/out/.envrc")
            .ok();
        scratch
            .sh("sbx leftovers restore ~/out/.git/config ~/.config/sbx/personal.toml")
            .exits(1)
            .says("restored 0");
        scratch.sh("sbx leftovers restore ~/nothing").exits(2).says("left nothing at");
    });
}

#[test]
fn of_what_lies_in_memory_only_so_much_is_kept_and_the_home_is_bounded() {
    let scratch = Scratch::new();
    run(&scratch, "truncate -s 2G /var/tmp/huge ~/huge")
        .says("~/huge was written")
        .says("not kept: /var/tmp/huge (a run keeps at most 1G");
    if cfg!(debug_assertions) {
        for join in [&[][..], &["--join", "a"]] {
            let mut run = scratch.sbx(["run"]);
            run.args(join).args(["-c", "head -c 40M /dev/zero > ~/big; sleep 60"]);
            let ran = run.env("SBX_TEST_HOME_BYTES", "1000000").ran().says("passed its limit");
            assert_ne!(ran.code, Some(0));
            scratch.sh("sbx stop --all; sbx leftovers list").ok().prints("big");
        }
    }
}

/// Makes every run look `days` older, with whatever marks it has.
fn let_days_pass(scratch: &Scratch, days: u64) {
    let micros = days * 86_400_000_000;
    let script = format!(
        "cd ~/.local/state/sbx/leftovers; for run in *; do mv $run $((${{run%%-*}} - {micros}))-${{run#*-}}; done
         for file in */old ../leftovers.tidied; do touch -c -r $file -d '-{days} days' $file || true; done"
    );
    scratch.sh(&script).ok();
}

#[test]
fn work_goes_a_day_after_a_line_and_the_only_copy_of_a_moved_file_never_does() {
    let scratch = Scratch::new();
    scratch.write("only", "the only copy");
    run(&scratch, "echo 1 > ~/work");
    run(&scratch, "mv only ~/");
    let_days_pass(&scratch, 6);
    assert_eq!(run(&scratch, "true").stderr, "");
    // A clock that jumps by a year looks the same.
    let_days_pass(&scratch, 365);
    run(&scratch, "true").says("go in a day").says("still hold the only copy");
    scratch.sbx(["leftovers", "list", "--all"]).ran().prints("~/work");
    let_days_pass(&scratch, 2);
    assert_eq!(run(&scratch, "true").stderr, "");
    scratch.sh("sbx leftovers restore ~/work").exits(2);
    let_days_pass(&scratch, 7);
    run(&scratch, "true").says("still hold the only copy");
    scratch.sh("sbx leftovers restore ~/only && cat ~/only").ok().prints("the only copy");
    assert_eq!(scratch.sbx(["leftovers", "list", "--all"]).ran().ok().stdout, "");
}

#[test]
fn a_full_store_gives_up_scratch_first_and_says_when_it_gives_up_more() {
    let scratch = Scratch::new();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let store = scratch.state().join("leftovers");
    let older = |id: &str, bytes: u64, kind: &str| {
        scratch.mkdir(store.join(format!("{now}-{id}-0-{bytes}-{kind}")))
    };
    let only = older("cccccccc", 15 << 30, "only-copy");
    let work = older("aaaaaaaa", (16 << 30) - 10, "work");
    let spare = older("bbbbbbbb", 10, "scratch");
    assert!(!run(&scratch, "echo 1 > ~/a").stderr.contains("make room"));
    assert!(work.exists() && !spare.exists());
    run(&scratch, "seq 99 > ~/b").says("the leftovers of aaaaaaaa were removed");
    assert!(only.exists());
}

#[test]
fn restore_takes_the_newest_version_of_a_path_and_refuses_a_damaged_copy() {
    let scratch = Scratch::new();
    run(&scratch, "echo old > ../r.txt");
    run(&scratch, "echo new > ../r.txt; echo whole > ~/half");
    run(&scratch, "echo 1 > ~/.toolrc$$");
    scratch.sh("sbx leftovers restore ../r.txt && cat ../r.txt").ok().prints("new");
    scratch.sh("truncate -s 2 ~/.local/state/sbx/leftovers/*/files$HOME/half").ok();
    scratch.sh("sbx leftovers restore ~/half").exits(1).says("damaged");
    assert!(!scratch.home.join("half").exists());

    scratch
        .sh("sbx run --join a -c 'echo first > ~/r'; sbx run --join a -c 'echo second > ~/r'")
        .ok();
    scratch.sh("sbx leftovers restore ~/r && cat ~/r").ok().prints("second");
}

#[test]
fn an_install_into_the_users_prefix_gets_a_line() {
    let scratch = Scratch::new();
    scratch.write_script("make-install", "mkdir -p ~/.local/include; echo > ~/.local/include/t.h");
    run(&scratch, "./make-install").says("~/.local/include");
}

#[test]
fn the_advice_for_a_work_tree_or_a_clone_gives_one_that_works() {
    each_user(|scratch| {
        let commit = "git add .; git -c user.name=a -c user.email=a@b commit -qm a";
        scratch.sh(&format!("git init -q; touch .gitignore f; {commit}")).ok();
        for make in ["git worktree add -q ../new", "git clone -q . ../new"] {
            let ran = run(scratch, &format!("{make} && echo edited > ../new/f"));
            follow(scratch, &ran).ok();
            assert_eq!(
                scratch.sh("git -C ../new status -s && rm -rf ../new").ok().stdout,
                " M f\n"
            );
        }
    });
}

#[test]
fn a_command_that_misses_what_an_earlier_run_left_is_told_where_it_is() {
    each_user(|scratch| {
        let read = || scratch.sbx(["run", "cat", "../build/made"]).ran();
        assert!(!read().exits(1).stderr.contains("sbx:"));
        let own = "mkdir ../own; touch ../own/made; cat ../own/made/x ../own/made; false";
        assert!(!scratch.sbx(["run", "-c", own]).ran().exits(1).stderr.contains("earlier run"));
        run(scratch, "mkdir ../build; echo kept > ../build/made");
        follow(scratch, &read().exits(1).says("was left by an earlier run")).ok();
        assert_eq!(scratch.read("../build/made"), "kept\n");
    });
}

#[test]
fn an_empty_folder_is_not_kept_and_a_line_says_so() {
    let scratch = Scratch::new();
    scratch.sbx(["run", "mkdir", "../next"]).ran().ok().says("was made only in the sandbox");
    assert_eq!(scratch.sbx(["run", "mkdir", "-p", "next", "/tmp/next"]).ran().ok().stderr, "");
}

#[test]
fn the_advice_for_a_work_tree_gives_one_that_git_knows() {
    crate::common::each_wall(|scratch| {
        let commit = "git -c user.name=a -c user.email=a@b commit -qm a --allow-empty";
        scratch.sh(&format!("git init -q; {commit}")).ok();
        let ran = scratch.sbx(["run", "-c", "git worktree add -q ~/tree"]).ran().ok();
        scratch.sh(ran.stderr.split_once("get it with: ").unwrap().1).ok();
        scratch.sh(&format!("git worktree prune; cd ~/tree && {commit}")).ok();
    });
}
