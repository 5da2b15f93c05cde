//! A file that is passed for reading can only be read.

use crate::common::{Finish, Scratch, each_user};

/// The variable stands in for a host where sbx cannot mount, and passes a copy.
const MOUNTING: [&str; 4] = [
    "sbx run --level 2",
    "sbx run --level 2 --join box",
    "SBX_TEST_LANDLOCK_ABI=2 sbx run --level 2",
    "SBX_TEST_NO_JOIN=1 sbx run --level 2",
];

const WRITES: [&str; 3] =
    ["echo x >/proc/self/fd/N", "echo x >>/dev/fd/N", "truncate -s 0 /dev/fd/N"];
const OTHER_CHANGES: [&str; 4] = [
    "chmod 777 /dev/fd/N",
    "touch -d 2001-01-01 /dev/fd/N",
    "perl -e \"open F, q(<&=N); chmod 0777, *F\"",
    "ln -L /dev/fd/N link",
];

fn state(scratch: &Scratch) -> String {
    scratch.sh("stat -c '%a %Y %h' ~/notes; cat ~/notes").ok().stdout
}

#[test]
fn it_cannot_be_changed_through_any_descriptor() {
    each_user(|scratch| {
        let fresh = "rm -f ~/notes link; echo mine >~/notes";
        for change in WRITES.iter().chain(&OTHER_CHANGES) {
            scratch.sh(fresh).ok();
            let before = state(scratch);
            scratch.sh(&format!("{{ {}; }} 7<~/notes", change.replace('N', "7"))).ok();
            assert_ne!(state(scratch), before, "{change}");
        }
        scratch.sh(fresh).ok();
        let before = state(scratch);
        let all = [&WRITES[..], &OTHER_CHANGES].concat().join("; ");
        let landlock = ("sbx run --level 2 --backend landlock", WRITES.join("; "));
        for (run, changes) in MOUNTING.map(|run| (run, all.clone())).into_iter().chain([landlock]) {
            for number in ["0", "7"] {
                let script = format!("{changes}; cat /dev/fd/N").replace('N', number);
                let ran = scratch.sh(&format!("{run} -c '{script}' {number}<~/notes")).ok();
                assert_eq!(ran.stdout, "mine\n", "{run}");
                assert_eq!(state(scratch), before, "{run}");
            }
        }
        scratch.sh("sbx run --keep-fd 7 -c 'echo x >/dev/fd/7' 7<~/notes").ok();
        assert_ne!(state(scratch), before);
    });
}

#[test]
fn a_file_with_no_name_of_its_own_and_a_staged_one_are_safe_too() {
    each_user(|scratch| {
        for run in MOUNTING {
            let script = format!(
                "echo mine >~/notes; ln ~/notes ~/gone; exec 7<~/gone; rm ~/gone
                 {run} -c 'echo x >/dev/fd/7; cat <&7'; cat ~/notes"
            );
            assert_eq!(scratch.sh(&script).ok().stdout, "mine\nmine\n", "{run}");
        }
        scratch.sh("echo mine >f; sbx run --stage -c 'echo x >/dev/stdin' <f").exits(1);
        assert_eq!(scratch.read("f"), "mine\n");
    });
}

#[test]
fn offsets_are_shared_as_they_are_bare() {
    each_user(|scratch| {
        scratch.sh("seq 6 >~/notes").ok();
        for run in MOUNTING.into_iter().chain(["sbx run --backend landlock", "bash"]) {
            let script = format!(
                "{{ read a; {run} -c 'read b; read c <&3; read d <&4; echo $b $c $d' 3<&0 4<~/notes
                 read e; echo $a $e; }} <~/notes"
            );
            assert_eq!(scratch.sh(&script).ok().stdout, "2 3 1\n1 4\n", "{run}");
        }
    });
}

#[test]
fn it_is_still_the_same_file_under_the_same_name() {
    each_user(|scratch| {
        scratch.write("f", "mine");
        let script = "'realpath /dev/stdin; stat -Lc %i /dev/stdin' <f";
        let bare = scratch.sh(&format!("bash -c {script}")).ok().stdout;
        for run in &MOUNTING[..2] {
            assert_eq!(scratch.sh(&format!("{run} -c {script}")).ok().stdout, bare);
            scratch.sh(&format!("{run} -c 'echo x >/dev/stdout' >~/out; grep x ~/out")).ok();
        }
    });
}

#[test]
fn a_large_file_that_cannot_be_opened_again_comes_whole() {
    let scratch = Scratch::new();
    scratch.sh("truncate -s 70000000 ~/big").ok();
    let mut command = scratch.sbx(["run", "-c", "wc -c; : >/dev/stdin"]);
    command
        .env("SBX_TEST_NO_JOIN", "1")
        .stdin(std::fs::File::open(scratch.home.join("big")).unwrap());
    command.ran().ok().prints("70000000");
    scratch.sh("stat -c %s ~/big").prints("70000000");
}
