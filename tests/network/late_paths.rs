//! A path that `sbx allow` grants to a sandbox that is running.

use crate::client::Running;
use crate::common::{Finish, Scratch, each_user};
use crate::grants::sbx;
use crate::sandboxed;

#[test]
fn it_shows_at_once_with_what_is_hidden_in_it() {
    each_user(|scratch| {
        let elsewhere = tempfile::tempdir_in("/var/tmp").unwrap();
        std::os::unix::fs::chown(elsewhere.path(), scratch.user, scratch.user).unwrap();
        for way in ["", "--join one"] {
            let prepare = "rm -rf ~/data ~/lib ~/link; mkdir ~/data; echo found >~/data/file; echo no >~/data/key
                echo one >~/note; ln -s ~/data ~/link; mkdir ~/lib; echo old >~/lib/old";
            scratch.sh(prepare).ok();
            let mut running = Running::start(
                scratch,
                &format!("--hide {}/data/key {way}", scratch.home.display()),
            );
            assert_eq!(running.run("cat ~/link/file"), "status 1");
            let (home, other) = (scratch.home.display(), elsewhere.path().display());
            let grants =
                format!("--read {home}/link --read {home}/note --write {home}/lib --write {other}");
            sbx(scratch, &format!("allow --once {grants}")).ok();
            assert_eq!(running.run("cat ~/link/file ~/note"), "found\none\nstatus 0");
            for denied in ["cat ~/data/key", "touch ~/data/new"] {
                assert_eq!(running.run(denied), "status 1", "{denied}");
            }
            assert_eq!(
                running.run(&format!("echo kept | tee ~/lib/file >{other}/file")),
                "status 0"
            );
            assert_eq!(scratch.read(scratch.home.join("lib/file")), "kept\n");
            assert_eq!(scratch.read(elsewhere.path().join("file")), "kept\n");
            // The host has none of the sandbox's covers.
            scratch.sh("cat ~/data/key && touch ~/data/new").ok();

            // What is moved out of the new folder is not lost with the sandbox.
            assert_eq!(running.run("mv ~/lib/old /tmp/moved"), "status 0");
            sbx(scratch, "revoke --all").ok().says("keeps --read");
            running.end().ok();
            let left = scratch.sh("sbx stop --all; sbx leftovers list").ok().prints("moved");
            assert!(!left.stdout.contains("note") && !left.stdout.contains("key"), "{left:?}");
        }
    });
}

#[test]
fn a_folder_outside_every_mount_shows_too() {
    let scratch = Scratch::new();
    let place = env!("CARGO_TARGET_TMPDIR");
    let mut running = Running::start(&scratch, "");
    assert_eq!(running.run(&format!("test -d {place}")), "status 1");
    sbx(&scratch, &format!("allow --read {place}")).ok().says("now has");
    assert_eq!(running.run(&format!("test -d {place}")), "status 0");
    assert_eq!(running.run("mkdir /new"), "status 1");
}

#[test]
fn what_cannot_change_while_it_runs_is_said_and_holds_from_the_next_start() {
    let scratch = Scratch::new();
    scratch.write("../home/data/file", "found");
    let mut with_mounts = Running::start(&scratch, "");
    with_mounts.run("mkdir ~/data; echo mine >~/data/own");
    let _without = Running::start(&scratch, "--backend landlock --join one");
    sbx(&scratch, "allow --read ../home/data").ok().says("has written").says("Landlock cannot");
    assert_eq!(with_mounts.run("cat ~/data/own"), "mine\nstatus 0");
    sandboxed(&scratch, "--backend landlock --join one", "true").ran().ok().says("sbx stop one");
    sandboxed(&scratch, "--backend landlock", "cat ~/data/file").ran().ok().prints("found");
}
