//! `--sync`: the workspace goes there, and its changes come back as a stage.

use std::path::PathBuf;
use std::process::Stdio;

use crate::common::{Finish, Ran, need, wait_until};
use crate::sshd::{Remote, last_record};

fn sync(remote: &Remote, options: &[&str], script: &str) -> Ran {
    remote.run(&[&["--sync", "--level", "2"], options, &["-c", script]].concat())
}

fn changes(remote: &Remote, action: &str) -> Ran {
    remote.near.sbx(["changes", action]).ran()
}

/// The copy on the target.
fn copy(remote: &Remote) -> PathBuf {
    remote.far.sh("echo -n ~/.local/share/sbx-sync/*/copy/work").stdout.into()
}

const TREE: &str = "find . -mindepth 1 -printf '%p %y %m %l\\n' -type f -exec md5sum {} \\; | LC_ALL=C sort | cat -v";

#[test]
fn the_changes_come_back_as_a_stage_that_gives_the_tree_of_a_local_run() {
    let Some(remote) = Remote::start() else { return };
    let prepare = r"mkdir -p d/in swap empty; echo 1 | tee a gone file d/in/b swap/c $'odd\n\xff %41' $(printf 'n%.0s' {1..200})
        ln -s ./d//in/ link; head -c 5M /dev/urandom >big; chmod 755 a";
    let change = r"echo 2 | tee -a a big odd* nnn*; rm -r gone swap file link; ln -s a swap; mkdir -p file/x new/empty
        echo 3 >file/x/y; mv d/in d/out; chmod 700 d; chmod 600 big; ln -s /no/where link";
    let near = &remote.near;
    let before = near.sh(&format!("{{ {prepare}; }} >/dev/null; {TREE}")).ok().stdout;
    let direct = near
        .sh(&format!("cp -a . ../direct; cd ../direct; {{ {change}; }} >/dev/null; {TREE}"))
        .ok()
        .stdout;
    assert_eq!(sync(&remote, &[], TREE).ok().says("nothing changed").stdout, before);

    sync(&remote, &[], &format!("umask 22; {change}; exit 3")).exits(3).says("staged");
    assert_eq!(near.sh(TREE).stdout, before);
    // The copy follows this side, whether or not the stage is applied.
    assert_eq!(sync(&remote, &[], TREE).ok().stdout, before);
    changes(&remote, "apply").ok();
    assert_eq!(near.sh(TREE).stdout, direct);
    assert_eq!(sync(&remote, &[], TREE).ok().stdout, direct);
    changes(&remote, "undo").ok();
    assert_eq!(near.sh(TREE).stdout, before);
}

#[test]
fn an_edit_of_the_profile_comes_back_and_is_judged_here() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write("sbx.toml", "commands.deny = ['tac']");
    let ran = sync(&remote, &[], "echo 'version = 1' >sbx.toml").ok().says("staged");
    assert!(!ran.stderr.contains("in force"), "{ran:?}");
    changes(&remote, "apply").ok().says("stays in force");
    assert_eq!(remote.near.read("sbx.toml"), "version = 1\n");
    remote.near.sh("sbx run -- tac").exits(126);
}

#[test]
fn what_is_ignored_hidden_or_steers_git_stays_here_and_is_never_deleted() {
    let (Some(remote), Some(_)) = (Remote::start(), need("git")) else { return };
    let near = &remote.near;
    near.sh(r"git init -q; git config user.name kept; mkdir -p sub/build ~/.config/git; echo mine >~/.config/git/ignore
        printf '\xef\xbb\xbf.env\r\n*.log\r\nbuild/\r\n' >.gitignore; echo '!kept.log' >sub/.gitignore; echo own >.git/info/exclude
        touch .env a.log forced.log key.pem mine own plain sub/{kept.log,b.log,x.pem,build/out} .git/hooks/pre-push
        git add -f forced.log").ok();
    let hide = ["--hide", "**/*.pem"];
    let listed = sync(
        &remote,
        &hide,
        "find . -name .git -prune -o -type f -print | LC_ALL=C sort; git ls-files",
    )
    .ok();
    assert_eq!(
        listed.stdout,
        "./.gitignore\n./forced.log\n./plain\n./sub/.gitignore\n./sub/kept.log\nforced.log\n"
    );
    let copy = copy(&remote);
    assert!(copy.join(".git/HEAD").exists() && !copy.join(".git/hooks/pre-push").exists());
    assert!(
        !std::fs::read_to_string(copy.join(".git/config")).unwrap_or_default().contains("kept")
    );

    let script =
        "rm -r sub plain; : >.gitignore; echo theirs | tee .ENV KEY.pem; git init -q nested";
    let result = sync(&remote, &[&hide[..], &["--json"]].concat(), script).ok().json();
    for path in [".ENV", "KEY.pem", "sub"] {
        assert!(
            result["staged"]["withheld"].as_array().unwrap().contains(&path.into()),
            "{result}"
        );
    }
    changes(&remote, "apply").ok();
    near.sh("ls .env key.pem sub/{b.log,x.pem,build/out} .git/hooks/pre-push nested/.git/HEAD")
        .ok();
    near.sh("! ls plain && ! ls sub/kept.log && ! ls .ENV && ! ls nested/.git/config").ok();
    sync(&remote, &hide, "true")
        .ok()
        .says(".env was ignored last time")
        .says("sub/build was ignored");
    assert!(!sync(&remote, &hide, "true").ok().stderr.contains("ignored"));
}

#[test]
fn later_runs_send_only_what_changed_and_build_products_stay_there() {
    let (Some(remote), Some(_)) = (Remote::start(), need("make")) else { return };
    let near = &remote.near;
    near.sh(r"echo '*.o' >.gitignore; echo 1 >a; touch same; printf 'out/a.o: a\n\tmkdir -p out; cp a $@\n' >Makefile").ok();
    sync(&remote, &[], "make").ok().prints("cp a").says("nothing changed");
    let stamp = || remote.far.sh(&format!("stat -c '%i %z' {:?}/same", copy(&remote))).ok().stdout;
    let first = stamp();
    sync(&remote, &[], "make").ok().prints("up to date").says("nothing changed");
    near.sh("echo 2 >a; touch -d @1000 a").ok();
    assert_eq!(sync(&remote, &[], "make -s; cat out/a.o").ok().stdout, "2\n");
    assert_eq!(stamp(), first);
    sync(&remote, &[], "touch out/report").ok();
    changes(&remote, "apply").ok();
    assert_eq!(near.sh("ls out").stdout, "report\n");
}

#[test]
fn git_works_in_the_copy_and_a_commit_comes_back() {
    let (Some(remote), Some(_)) = (Remote::start(), need("git")) else { return };
    const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@a.invalid commit -qm";
    remote
        .near
        .sh(&format!("git init -q --object-format=sha256; mkdir sub; touch sub/a; {COMMIT} one"))
        .ok();
    sync(&remote, &["-C", "sub"], "ls; git status -s").ok().prints("a\n").says("nothing changed");
    sync(&remote, &[], &format!("touch .envrc; {COMMIT} two")).ok().says("runs later: .envrc");
    changes(&remote, "apply").ok();
    assert_eq!(
        remote.near.sh("git fsck && git status -s && git log --format=%s").ok().stdout,
        "two\none\n"
    );
}

#[test]
fn an_edit_here_meanwhile_is_a_conflict_and_a_local_run_can_go_on_from_the_stage() {
    let Some(remote) = Remote::start() else { return };
    remote.near.sh("mkdir d; echo 1 | tee a d/gone").ok();
    let result = sync(&remote, &["--json"], "echo 2 >a; rm -r d").ok().json();
    let id = result["staged"]["id"].as_str().unwrap();
    let onto = remote.near.sbx(["run", "--stage", "--onto", id, "-c", "ls; cat a"]).ran().ok();
    assert_eq!(onto.stdout, "a\n2\n");
    remote.near.write("a", "mine");
    changes(&remote, "apply").exits(2).says("  a\n");
}

#[test]
fn the_transfer_runs_in_a_sandbox_and_follows_no_link_of_the_copy() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write("d/file", "sent");
    let outside = remote.far.write("../outside/file", "theirs");
    let folder = outside.parent().unwrap();
    sync(
        &remote,
        &[],
        &format!("rm -r d; ln -s {folder:?} d; mkdir shut; touch shut/x; chmod 0 shut"),
    )
    .ok()
    .says("shut/");
    assert_eq!(sync(&remote, &[], "ls; cat d/file").ok().stdout, "d\nsent");
    assert_eq!(remote.far.read(&outside), "theirs");
    let log = remote.far.sbx(["audit", "tail", "--json"]).ran().ok().stdout;
    let transfer = log.lines().find(|line| line.contains("serve --files")).unwrap();
    assert!(transfer.contains(r#""backend":"bwrap""#), "{transfer}");
    assert_eq!(last_record(&remote.near)["target"], "box");
}

#[test]
fn changes_that_never_came_back_are_kept_there() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write("a", "1");
    let mut command =
        remote.command(&["--sync", "-t", "60", "-c", "echo work >a; touch began; cat"]);
    let mut run = command.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the command has begun", || copy(&remote).join("began").exists());
    sync(&remote, &[], "true").exits(125).says("another --sync run");
    let input = run.stdin.take();
    run.kill().and_then(|()| run.wait()).unwrap();
    drop(input);
    let ran = sync(&remote, &[], "cat a").ok().prints("1").says("never came back");
    let folder = ran.stderr.lines().find_map(|line| line.split_once("they are in ")).unwrap().1;
    assert_eq!(remote.far.read(format!("{folder}/a")), "work\n");
}

#[test]
fn the_verdict_is_on_the_scripts_as_they_are_here() {
    let Some(remote) = Remote::start() else { return };
    remote.near.write("push.sh", "git push --force\n");
    let check = || {
        remote
            .near
            .sbx(["check", "--target", "box", "--sync", "--json", "--", "sh", "push.sh"])
            .ran()
            .json()
    };
    assert_eq!(check()["findings"][0]["file"], "push.sh");
    remote.near.write("push.sh", "true\n");
    assert_eq!(check()["findings"], serde_json::json!([]));
    sync(&remote, &["-p", "minimal"], "pwd").exits(125).says("nothing to carry");
}

#[test]
fn a_list_of_ignored_files_counts_wherever_gits_settings_name_it() {
    let (Some(remote), Some(_)) = (Remote::start(), need("git")) else { return };
    remote.near.sh("git init -q; touch private plain").ok();
    assert_eq!(sync(&remote, &[], "ls").ok().stdout, "plain\nprivate\n");
    let prepare = "echo private >~/'my list'; git config -f ~/more core.excludesFile '~/my list'
        git config --global includeIf.gitdir:work/.path more; git check-ignore private";
    remote.near.sh(prepare).ok();
    assert_eq!(sync(&remote, &[], "ls").ok().stdout, "plain\n");
}

#[test]
fn a_command_that_makes_a_repository_or_sets_its_config_can_be_run_again() {
    let (Some(remote), Some(_)) = (Remote::start(), need("git")) else { return };
    let prepare =
        "git init -q; git -c user.name=a -c user.email=a@a.invalid commit --allow-empty -m a";
    remote.near.sh(prepare).ok();
    for _ in 0..2 {
        let ran = sync(&remote, &[], "git config user.name b && git clone -q . inner").ok();
        assert!(!ran.says("added    inner/").stderr.contains(".git/"));
    }
}
