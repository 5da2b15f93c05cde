//! A file that a command moves to a place which does not last survives, whatever moves it.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Finish, Ran, Scratch, each_user, need, wait_until};
use crate::leftovers::follow;

const ONLY: &str = "the only copy";
const MODES: [&[&str]; 4] =
    [&[], &["--join", "a"], &["--backend", "landlock"], &["--join", "b", "--backend", "landlock"]];

fn run(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2"]).args(flags).args(["-c", script]).ran()
}

fn held(scratch: &Scratch) -> String {
    scratch.sbx(["leftovers", "list", "--all"]).ran().ok().stdout
}

/// A run whose command has done `script`, and waits.
fn start(scratch: &Scratch, script: &str) -> Child {
    let script = format!("{script}; touch ready; sleep 60");
    let mut run = scratch.sbx(["run", "--level", "2", "-c", &script]);
    let child = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command has done that", || scratch.work.join("ready").exists());
    child
}

#[test]
fn it_arrives_by_the_command_that_the_line_gives() {
    each_user(|scratch| {
        let other = tempfile::Builder::new().make(|_| Ok(())).unwrap();
        let places = [scratch.root.join("it's here"), scratch.home.join("r"), other.path().into()];
        for (flags, to) in
            MODES[..2].iter().flat_map(|mode| places.iter().map(move |to| (mode, to)))
        {
            scratch.write("report.txt", ONLY);
            let ran =
                scratch.sbx(["run"]).args(*flags).args(["mv", "report.txt"]).arg(to).ran().ok();
            assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
            assert!(!to.exists());
            follow(scratch, &ran).ok();
            assert_eq!(scratch.read(to), ONLY);
            std::fs::remove_file(to).unwrap();
        }
    });
}

#[test]
fn moves_that_overwrite_each_other_all_survive() {
    each_user(|scratch| {
        for flags in MODES {
            scratch.sh("mkdir ~/archive; for n in 1 2 3 4 5 6; do echo $n > $n.log; done").ok();
            scratch.write_script("tidy", "for f in *.log; do mv \"$f\" ~/archive; done");
            let ran = run(scratch, flags, "./tidy").ok().says("moved to ~/archive only in");
            assert_eq!(ran.stderr.matches("sbx:").count(), 1, "{ran:?}");
            follow(scratch, &ran).ok();
            let arrived =
                scratch.sh("cd ~/archive; cat 1.log 2.log 3.log 4.log 5.log 6.log; rm -r $PWD");
            assert_eq!(arrived.stdout, "1\n2\n3\n4\n5\n6\n");
        }
        scratch.sh("echo 1 > a; mkdir ../real; ln -s ../real ~/linked").ok();
        follow(scratch, &run(scratch, &[], "mv a ~/linked").ok()).ok();
        assert_eq!(scratch.read("a"), "1\n");
        // Bare they would overwrite each other too, and yet each can be had back.
        scratch.sh("echo 1 > a; echo 2 > b").ok();
        follow(scratch, &run(scratch, &[], "mv a ~/x; mv b ~/x").ok()).ok();
        scratch.sh("cat a b").prints("1\n2\n");
    });
}

#[test]
fn it_survives_wherever_it_goes_and_whatever_takes_it_there() {
    let (Some(_), Some(_)) = (need("python3"), need("perl")) else { return };
    each_user(|scratch| {
        scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = A\n");
        for script in [
            "mv f /dev/",
            "mv f /dev/shm",
            "mv f /run/",
            "mv -vt /tmp f",
            "mv f ~/.cache/",
            "mv f ~/.netrc",
            "mv f ~/.gitconfig",
            "mv f ~/x; rm ~/x",
            "mv f /tmp/x; mv /tmp/x ~/y",
            "ln -sfn /dev/shm /tmp/link; mv $PWD/f /tmp/link/g",
            "exec 5</dev/shm; mv /proc/self/cwd/f /dev/fd/5/g",
            "python3 -c 'import shutil; shutil.move(\"f\", \"/dev/shm\")'",
            "perl -MFile::Copy -e 'move(\"f\", \"/dev/shm/g\")'",
        ] {
            scratch.write("f", ONLY);
            scratch.write_script("tool", script);
            let ran = run(scratch, &[], "./tool").ok().says(" was moved to ");
            assert!(!scratch.work.join("f").exists(), "{script}");
            scratch.sh("sbx leftovers restore f").ok();
            assert_eq!(scratch.read("f"), ONLY, "{script}: {ran:?}");
        }
    });
}

#[test]
fn a_folder_survives_when_the_program_first_has_to_make_the_way_there() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::ordinary();
    let script =
        |to: &str| format!("python3 -c 'import shutil, sys; shutil.move(\"d\", sys.argv[1])' {to}");
    for to in ["/dev/shm/job/d", "/run/a/b/../d", "~/Documents/d", "~/.ssh/keys", "~/.cache/t/d"] {
        scratch.write("d/sub/f", ONLY);
        run(&scratch, &[], &script(to)).ok().says(" was moved to ");
        scratch.sh("test ! -e d && sbx leftovers restore d && cat d/sub/f").ok().prints(ONLY);
    }
    run(&scratch, &["-p", "strict"], &script("~/Documents/d")).says("would destroy it");
    assert_eq!(scratch.read("d/sub/f"), ONLY);
}

#[test]
fn two_folders_that_are_moved_under_one_name_both_survive() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::new();
    scratch.sh("mkdir one two; echo 1 > one/f; echo 2 > two/f").ok();
    let program = "import os, shutil\nfor name in 'one', 'two':\n  os.rename(name, 'out')\n  \
                   shutil.move('out', os.path.expanduser('~/results'))\n";
    scratch.write("move.py", program);
    follow(&scratch, &run(&scratch, &[], "python3 move.py").ok()).ok();
    scratch.sh("cat ~/results/f ~/results/out/f").ok().prints("1\n2\n");
}

#[test]
fn it_arrives_as_it_would_be_bare_with_its_edits_and_its_modes() {
    for flags in MODES {
        let scratch = Scratch::new();
        scratch.sh("mkdir -m 700 d; echo 1 | tee d/f d/g app.log").ok();
        let ran = run(&scratch, flags, "mv d ~/; echo 2 >> ~/d/f").ok();
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
        scratch.sbx(["stop", "--all"]).ran().ok();
        scratch.sbx(["leftovers", "discard"]).ran().exits(2).says("the only copy");
        follow(&scratch, &ran).ok();
        scratch.sh("stat -c %a ~/d; cat ~/d/f ~/d/g").ok().prints("700\n1\n2\n1\n");

        let rotate = "exec 9>> app.log; sbx run --level 2 -c 'mv app.log ~/' 9>&-; echo 2 >&9";
        scratch
            .sh(&format!("{rotate}; sbx leftovers restore ~/app.log; cat ~/app.log"))
            .prints("1\n2\n");
    }
    let scratch = Scratch::new();
    scratch.write("app.log", ONLY);
    let ran = run(&scratch, &[], "mv app.log ~/old; touch app.log; gzip ~/old").ok();
    ran.says("until you restore or discard it");
}

#[test]
fn a_disk_that_fills_keeps_the_original_and_no_credential() {
    let scratch = Scratch::new();
    scratch.write("f", ONLY);
    let script = "mkdir ../small; mount -t tmpfs -o size=80m none ../small; export XDG_STATE_HOME=$PWD/../small
        sbx run --level 2 -c 'mv f ~/; touch ~/.netrc; cat /dev/zero > ~/big' 2>&1
        find ../small -name .netrc; sbx leftovers list --all; mount -o remount,size=90m ../small
        sbx leftovers restore ~/f; cat ~/f";
    let ran = scratch.command("unshare").args(["-Urm", "bash", "-c", script]).ran();
    let ran = ran.prints("/f moved only in the sandbox").prints(ONLY);
    assert!(!ran.stdout.contains("/.netrc\n"), "{ran:?}");
}

#[test]
fn a_repository_that_cannot_be_renamed_gets_a_line() {
    let scratch = Scratch::new();
    scratch.sh("git init -q app; mkdir plain").ok();
    assert_eq!(run(&scratch, &[], "mv plain other").ok().stderr, "");
    run(&scratch, &[], "mv app other2").exits(1).says("app holds files that sbx protects");
}

#[test]
fn after_a_kill_the_next_run_merges_what_was_safe_in_gits_config() {
    let scratch = Scratch::new();
    scratch.sh("git init -q").ok();
    let mut killed =
        start(&scratch, "git remote add up https://example.org/b; git config core.pager stand-in");
    kill_process(Pid::from_child(&killed), Signal::KILL).unwrap();
    killed.wait().unwrap();
    wait_until("a run has found it", || run(&scratch, &[], "true").stderr.contains("core.pager"));
    scratch.sh("git config remote.up.url").ok().prints("example.org");
    scratch.sh("git config core.pager").exits(1);
}

#[test]
fn a_repository_that_is_moved_out_comes_back_whole_and_what_is_hidden_is_not_taken() {
    each_user(|scratch| {
        let commit = "git -c user.name=a -c user.email=a@b commit -qm one";
        let make = format!(
            "git init -q a/b/c/d/e/lib; cd a/b/c/d/e/lib; echo a > .f; ln -s .f g; git add .; {commit}"
        );
        scratch.sh(&make).ok();
        let ran = run(scratch, &[], "mv a ../").ok().says("put it back");
        follow(scratch, &ran).ok();
        let log =
            scratch.sh("cd a/b/c/d/e/lib; git fsck && git status -s && git log --format=%s").ok();
        assert_eq!((&*log.stdout, &*held(scratch)), ("one\n", ""));

        scratch.sh("mkdir d; echo secret > d/.env; echo open > d/f").ok();
        run(scratch, &["--hide", "d/.env"], "mv d ~/; rm d/f");
        let copies =
            scratch.sh("grep -rh -e secret -e open ~/.local/state/sbx/leftovers/*/files").stdout;
        assert!(copies.contains("open") && !copies.contains("secret"), "{copies}");
    });
}

#[test]
fn nothing_is_kept_if_the_move_did_not_happen_or_the_file_came_back() {
    let Some(_) = need("python3") else { return };
    for flags in MODES {
        let scratch = Scratch::new();
        scratch.sh("mkdir d; echo 1 | tee f d/g").ok();
        for script in [
            "mv f g; mv g f",
            "mv f ~/x; mv ~/x f",
            "mv d ~/; mv ~/d .; echo 2 >> d/g",
            "mv f ~/x; cp ~/x f; rm ~/x",
            "mv f ~/no/such/folder 2>&-; true",
            "python3 -c 'import os; os.rename(\"f\", \"/dev/shm/x\")' 2>&-; true",
        ] {
            let ran = run(&scratch, flags, script).ok();
            assert_eq!((&*ran.stderr, &*held(&scratch)), ("", ""), "{flags:?}: {script}");
            assert_eq!(scratch.sh("stat -c %h f d/g").ok().stdout, "1\n1\n");
        }
    }
}

#[test]
fn a_large_file_is_kept_without_a_copy_and_one_on_another_disk_with_one() {
    let scratch = Scratch::new();
    let inode = scratch.sh("truncate -s 1100M big; echo end >> big; stat -c %i big").ok().stdout;
    run(&scratch, &[], "mv big ../").ok().says("until you restore or discard it");
    let kept = scratch.sh("find ~/.local/state/sbx -type f -size +1000M -printf '%i\\n'").stdout;
    assert_eq!(kept, inode);

    let state = tempfile::tempdir_in("/dev/shm").unwrap();
    scratch.write("f", ONLY);
    let sbx = format!("XDG_STATE_HOME={} sbx", state.path().display());
    scratch
        .sh(&format!("{sbx} run -- mv f ~/ && {sbx} leftovers restore f && cat f"))
        .ok()
        .prints(ONLY);
}

#[test]
fn where_the_original_cannot_be_kept_the_move_fails_and_nothing_deletes_the_file() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::ordinary();
    let check = |flags: &[&str], why: &str| {
        for script in [
            "mv f ~/",
            "mv -vt $HOME f",
            "python3 -c 'import shutil, os; shutil.move(\"f\", os.environ[\"HOME\"])'",
            "python3 -c 'import shutil, os; shutil.move(\"d\", os.environ[\"HOME\"])'",
        ] {
            scratch.write("f", ONLY);
            scratch.write("d/g", ONLY);
            run(&scratch, flags, "mv f g && mv g f").ok();
            let ran = run(&scratch, flags, script).says("would destroy it").says(why);
            assert_ne!(ran.code, Some(0), "{flags:?}: {script}");
            assert_eq!([scratch.read("f"), scratch.read("d/g")], [ONLY; 2]);
            scratch.sbx(["stop", "--all"]).ran().ok();
        }
    };
    let keeps_nothing = scratch.write("../none.toml", "filesystem.leftovers = false\n");
    for flags in MODES {
        check(&[flags, &["-p", keeps_nothing.to_str().unwrap()]].concat(), "leftovers = false");
    }
    scratch.sbx(["run", "-p", "strict", "--join", "a", "mv", "f", "../"]).ran().exits(1);
    assert_eq!(scratch.read("f"), ONLY);

    let full = scratch
        .mkdir(scratch.state().join(format!("leftovers/1-aaaaaaaa-0-{}-only-copy", 16u64 << 30)));
    check(&[], "holds at most 16G");
    std::fs::remove_dir_all(full).unwrap();
    scratch.sh("sbx stop --all; chmod a-w ~/.local/state/sbx/running").ok();
    check(&[], "cannot keep the original");
    run(&scratch, &[], "echo 1 > ~/note; cat ~/note").ok().prints("1").says("not kept: ~/note");
}

#[test]
fn a_private_folder_that_holds_the_workspace_cannot_be_moved() {
    let scratch = Scratch::new();
    let project = scratch.write(scratch.home.join("code/project/f"), ONLY);
    for to in ["~/other", "/dev/shm"] {
        let mut run = scratch.sbx(["run", "--level", "2", "-c", &format!("mv ~/code {to}")]);
        run.current_dir(project.parent().unwrap())
            .ran()
            .exits(1)
            .says("with your files mounted in it");
        assert_eq!((&*scratch.read(&project), &*held(&scratch)), (ONLY, ""));
    }
}

#[test]
fn a_kill_loses_nothing_and_the_next_run_deletes_the_credentials() {
    each_user(|scratch| {
        scratch.sh("echo 1 > a; echo 2 > b").ok();
        let mut killed =
            start(scratch, "mv a /tmp/; mv b ~/; echo 3 > ~/new; echo token > ~/.netrc");
        assert_eq!(run(scratch, &[], "true").stderr, "", "it is not taken while it runs");
        kill_process(Pid::from_child(&killed), Signal::KILL).unwrap();
        killed.wait().unwrap();
        wait_until("a run has found it", || {
            run(scratch, &[], "true").stderr.contains("run that was cut short")
        });
        scratch.sh("grep -r token ~/.local/state/sbx --exclude='*.json*'").exits(1);
        scratch.sh("sbx leftovers restore a ~/b ~/new && cat a ~/b ~/new").ok().prints("1\n2\n3\n");
    });
}

#[test]
fn one_command_that_ends_does_not_drop_the_original_that_another_still_needs() {
    let Some(_) = need("python3") else { return };
    let scratch = Scratch::new();
    scratch.write("f", ONLY);
    let slow = "python3 -c 'import os; os.rename(\"f\", \"/dev/shm/f\")' 2>&-; touch tried
        for _ in $(seq 6000); do [ -e go ] && break; sleep 0.01; done; cp f /dev/shm; rm f";
    let mut mover = scratch.sbx(["run", "--level", "2", "--join", "a", "-c", slow]);
    let mover = mover.stderr(Stdio::piped()).spawn().unwrap();
    wait_until("it has tried", || scratch.work.join("tried").exists());
    run(&scratch, &["--join", "a"], "true").ok();
    scratch.write("go", "");
    follow(&scratch, &Ran::from(mover.wait_with_output().unwrap()).ok()).ok();
    assert_eq!(scratch.read("f"), ONLY);
}

#[test]
fn it_survives_from_a_stage_a_lasting_home_and_a_run_inside_a_run() {
    let scratch = Scratch::new();
    for (flags, script) in [
        (&["--stage"][..], "mv f ~/"),
        (&["--home", "h"], "mv f ~/"),
        (&[], "sbx run --backend landlock -c 'mv f ~/'"),
    ] {
        scratch.write("f", ONLY);
        run(&scratch, flags, script).ok().says("moved to");
        scratch.sh("rm -f f; sbx leftovers restore f").ok();
        assert_eq!(scratch.read("f"), ONLY);
    }
}

#[test]
fn with_no_listener_a_run_goes_ahead_and_says_once_what_is_weaker() {
    let Some(_) = need("cc") else { return };
    let scratch = Scratch::new();
    scratch.write("holder.c", crate::listener::HOLDER);
    scratch
        .sh("cc -o holder holder.c; ./holder sbx run -c 'touch a; mv a b'")
        .ok()
        .says("cannot watch");
    assert_eq!(scratch.sh("./holder sbx run -- mv b a").ok().stderr, "");
}
