//! What a run writes outside the workspace is kept, named, and restored with care.

use crate::common::{Finish, Ran, Scratch, each_user};

fn run(scratch: &Scratch, script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2", "-c", script]).ran().ok()
}

/// Runs the command at the end of the line, as the user would paste it.
fn follow(scratch: &Scratch, ran: &Ran) -> Ran {
    let line = ran.stderr.lines().find_map(|line| line.split_once("with: ")).expect(&ran.stderr);
    scratch.sh(line.1)
}

#[test]
fn a_file_that_is_moved_out_comes_back_by_the_command_that_the_line_gives() {
    each_user(|scratch| {
        let other = tempfile::Builder::new().make(|_| Ok(())).unwrap();
        for to in [scratch.root.join("it's here"), scratch.home.join("r.txt"), other.path().into()]
        {
            scratch.write("report.txt", "the only copy");
            let ran = scratch.sbx(["run", "mv", "report.txt"]).arg(&to).ran().ok();
            assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
            assert!(!to.exists());
            scratch.sbx(["run", "test", "!", "-e"]).arg(&to).ran().ok();
            follow(scratch, &ran).ok();
            assert_eq!(scratch.read(&to), "the only copy");
        }
    });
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
fn what_is_past_the_limit_is_named_and_old_runs_go() {
    let scratch = Scratch::new();
    run(&scratch, "truncate -s 2G ~/huge; touch ~/small")
        .says("~/small was written")
        .says("not kept: ~/huge (a run keeps at most 1G");
    scratch.sh("cd ~/.local/state/sbx/leftovers; for run in *; do mv $run 1-${run#*-}; done").ok();
    scratch.sbx(["leftovers", "list"]).ran().ok().says("no run");
    assert_eq!(scratch.state().join("leftovers").read_dir().unwrap().count(), 0);
}

#[test]
fn a_full_store_gives_up_scratch_first_and_says_when_it_gives_up_more() {
    let scratch = Scratch::new();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let store = scratch.state().join("leftovers");
    let older = |id: &str, bytes: u64, kind: &str| {
        scratch.mkdir(store.join(format!("{now}-{id}-0-{bytes}-{kind}")))
    };
    let (work, spare) =
        (older("aaaaaaaa", (4 << 30) - 10, "work"), older("bbbbbbbb", 10, "scratch"));
    assert!(!run(&scratch, "echo 1 > ~/a").stderr.contains("make room"));
    assert!(work.exists() && !spare.exists());
    run(&scratch, "seq 99 > ~/b").says("the leftovers of aaaaaaaa were removed");
}

#[test]
fn what_is_moved_to_a_cache_or_into_memory_is_kept() {
    each_user(|scratch| {
        run(scratch, "echo 1 > ~/.cache/older");
        std::thread::sleep(std::time::Duration::from_millis(50));
        for to in ["~/.cache/", "$HOME/.npm/b.txt", "/dev/shm", "/run/", "~/go/pkg"] {
            scratch.write("a.txt", "the only copy");
            let ran =
                run(scratch, &format!("mkdir -p ~/go/pkg; mv *.txt {to}")).says(" was written");
            let copies = "cd ~/.local/state/sbx/leftovers; find . -path '*/files/*' -type f | xargs cat; rm -r *";
            assert_eq!(scratch.sh(copies).stdout, "the only copy", "{to}: {ran:?}");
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
fn a_file_that_is_moved_over_a_copied_setting_is_kept() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = A\n");
    scratch.write("new", "the only copy");
    let ran = run(&scratch, "mv new ~/.gitconfig");
    std::fs::remove_file(scratch.home.join(".gitconfig")).unwrap();
    follow(&scratch, &ran).ok();
    assert_eq!(scratch.read(scratch.home.join(".gitconfig")), "the only copy");
}

#[test]
fn a_move_to_where_nothing_is_kept_is_refused_or_in_shell_text_gets_a_line() {
    let scratch = Scratch::new();
    let store = scratch.home.join(".netrc").display().to_string();
    for (setting, to, line) in [
        ("leftovers = false", "/tmp/", "is thrown away"),
        ("tmpfs = ['/scratch']", "/scratch", "is thrown away"),
        ("", &store, "not kept"),
    ] {
        let profile = scratch.write("../own.toml", format!("[filesystem]\n{setting}\n"));
        scratch.write("a", "");
        let run = |words: &[&str]| {
            scratch.sbx(["run", "--level", "2", "-p"]).arg(&profile).args(words).ran()
        };
        run(&["mv", "a", "b"]).ok();
        run(&["mv", "b", to]).exits(125).says("would destroy");
        run(&["mv", "-t", to, "b"]).exits(125).says("would destroy");
        run(&["-c", &format!("mv b {to}")]).ok().says(line);
    }
}

#[test]
fn an_empty_folder_is_not_kept_and_a_line_says_so() {
    let scratch = Scratch::new();
    scratch.sbx(["run", "mkdir", "../next"]).ran().ok().says("was made only in the sandbox");
    assert_eq!(scratch.sbx(["run", "mkdir", "-p", "next", "/tmp/next"]).ran().ok().stderr, "");
}
