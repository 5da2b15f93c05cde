//! `--home NAME`, and `sbx home`.

use std::process::Command;

use crate::common::{Finish, Scratch, each_wall, wait_until};

fn in_home(scratch: &Scratch, flags: &[&str], text: &str) -> Command {
    let mut command = scratch.sbx(["run", "--home", "mine"]);
    command.args(flags).args(["-c", text]).current_dir(scratch.mkdir("../home/src/app"));
    command
}

#[test]
fn a_home_lasts_for_its_name_and_workspace_alone() {
    each_wall(|scratch| {
        scratch.write("../home/own", "the user's");
        scratch.write("../home/.gitconfig", "[user]\nname = First\n");
        let save = "mkdir -p ~/.local/share; echo kept > ~/draft; mv ~/draft ~/.local/share/note";
        let ran = in_home(scratch, &[], &format!("{save}; touch made")).ran().ok();
        assert_eq!(ran.stderr, "");
        in_home(scratch, &[], "test ! -e ~/own").ran().ok();
        assert!(scratch.home.join("src/app/made").exists());
        let show = "cat ~/.local/share/note";
        in_home(scratch, &[], show).ran().ok().prints("kept");
        if scratch.has_mounts() {
            in_home(scratch, &["--stage"], &format!("touch staged; {show}"))
                .ran()
                .ok()
                .prints("kept");
            assert!(!scratch.home.join("src/app/staged").exists());
        }
        in_home(scratch, &[], show).env("SBX_TEST_NO_JOIN", "1").ran().ok().prints("kept");
        scratch.sbx(["run", "--home", "mine", "-c", show]).ran().exits(1);
        scratch.sh(&format!("cd ~/src/app; sbx run --home other -c '{show}'")).exits(1);

        let listed =
            scratch.sh("sbx home remove mine; cd ~/src/app; sbx home list --json | grep mine");
        let note = format!("{}/.local/share/note", listed.ok().json()["path"].as_str().unwrap());
        scratch.command("cat").arg(&note).ran().ok();
        scratch.sh(&format!("cd ~/src/app; sbx run --read ~ -- cat {note}")).exits(1);
        in_home(scratch, &["--read", "~/"], show).ran().exits(125).says("does not go with");
        in_home(scratch, &["--backend", "direct"], show).ran().exits(126);
        for backend in ["bwrap", "landlock"] {
            let ran = in_home(scratch, &["--backend", backend], show).ran().ok().prints("kept");
            assert_eq!(ran.stderr, "");
        }

        // A copied file follows the user's until a command changes it.
        scratch.write("../home/.gitconfig", "[user]\nname = Second\n");
        let rename = "git config user.name; git config --global user.name Own";
        in_home(scratch, &[], rename).ran().ok().prints("Second");
        in_home(scratch, &[], "git config user.name; chmod 0 ~/.local/share")
            .ran()
            .ok()
            .prints("Own");

        let remove = "sbx home remove mine -C ~/src/app";
        scratch.sh(&format!("mv ~/src ~/moved; {remove}")).ok();
        scratch.sh(remove).exits(2).says("has no home mine");
        assert_eq!(scratch.sbx(["home", "list", "--all"]).ran().ok().stdout.lines().count(), 1);
    });
}

#[test]
fn no_link_in_a_home_is_followed() {
    for no_join in [&[][..], &[("SBX_TEST_NO_JOIN", "1")]] {
        each_wall(|scratch| {
            scratch.write("../home/.gitconfig", "[user]\nname = First\n");
            let (file, folder) =
                (scratch.write("../outside/file", "old"), scratch.root.join("outside"));
            let run = |flags, text| in_home(scratch, flags, text).envs(no_join.to_vec()).ran().ok();
            let (file, shown) = (file.display(), folder.display());
            let plant =
                format!("ln -sf {file} ~/.gitconfig; ln -s {shown} ~/data; ln -s {file} ~/one");
            run(&[], &plant);
            scratch.write("../home/.gitconfig", "[user]\nname = Second\n");
            scratch.write("../home/data/set/a", "granted ");
            scratch.write("../home/one", "twice");
            let flags = ["--read", "~/data/set", "--read", "~/one"];
            run(&flags, "cat ~/data/set/a ~/one").prints("granted twice").says("~/data.aside-1");
            // Mount points do not pile up.
            run(&[], "test ! -e ~/data && test ! -e ~/one && test -L ~/data.aside-1");
            scratch.sh("cd ~/src/app; sbx home remove mine").ok();
            assert_eq!(scratch.read("../outside/file"), "old");
            assert_eq!(folder.read_dir().unwrap().count(), 1);
        });
    }
}

#[test]
fn two_runs_share_a_home_at_once() {
    each_wall(|scratch| {
        let wait = "touch started; for i in $(seq 600); do test -e ~/go && break; sleep 0.1; done";
        let text = format!("echo first > ~/a; {wait}; cp ~/go ~/src/app/heard");
        let mut first = in_home(scratch, &[], &text).spawn().unwrap();
        wait_until("it starts", || scratch.home.join("src/app/started").exists());
        scratch.sh("cd ~/src/app; sbx home remove mine").exits(2).says("a run is using it");
        if scratch.has_mounts() {
            in_home(scratch, &[], "true")
                .env("SBX_TEST_NO_JOIN", "1")
                .ran()
                .exits(125)
                .says("another run");
        }
        in_home(scratch, &[], "cat ~/a; echo second > ~/b; mv ~/b ~/go").ran().ok().prints("first");
        assert!(first.wait().unwrap().success());
        assert_eq!(scratch.read("../home/src/app/heard"), "second\n");
    });
}

#[test]
fn a_named_sandbox_keeps_its_home() {
    each_wall(|scratch| {
        in_home(scratch, &["--join", "one"], "echo kept > ~/note").ran().ok();
        in_home(scratch, &[], "cat ~/note").ran().ok().prints("kept");
        scratch.sh("cd ~/src/app; sbx home remove mine").exits(2).says("a run is using it");
        scratch.sh("cd ~/src/app; sbx stop one && sbx home remove mine").ok();
    });
}

#[test]
fn it_works_where_a_link_leads_to_the_state_folder() {
    each_wall(|scratch| {
        scratch.sh("mkdir ../disk; ln -s ../disk ~/.local").ok();
        for flags in [&[][..], &["--join", "one"]] {
            let text = "echo echo kept > ~/tool; chmod +x ~/tool; mv ~/tool ~/moved; ~/moved";
            assert_eq!(in_home(scratch, flags, text).ran().ok().prints("kept").stderr, "");
        }
    });
}
