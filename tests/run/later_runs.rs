//! What one run leaves behind does not widen the next.

use crate::common::{Finish, Ran, Scratch, each_user, each_wall};

fn run(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.sbx(["run", "--level", "2"]).args(flags).args(["-c", script]).ran()
}

#[test]
fn git_stays_protected_whatever_was_moved_or_locked() {
    for (first, undo, config) in [
        ("mv .git/HEAD .git/H", "true", ".git/config"),
        ("chmod 0 .git", "chmod 755 .git", ".git/config"),
        ("chmod 311 .git/modules", "chmod 755 .git/modules", ".git/modules/m/config"),
        ("rm .git/modules/m/HEAD", "true", ".git/modules/m/config"),
    ] {
        each_user(|scratch| {
            scratch.sh("git init -q; git init -q --bare .git/modules/m").ok();
            run(scratch, &[], first).ok();
            let attempt = format!("{undo}; echo 'pager = x' >> {config}");
            run(scratch, &[], &attempt);
            scratch.sh(&format!("{undo}; grep pager {config}")).exits(1);
            scratch.sh(&format!("{attempt}; grep pager {config}")).ok();
        });
    }
}

#[test]
fn a_hidden_file_stays_hidden_whatever_was_made_moved_or_locked() {
    for (rule, first) in [
        ("keys/*.pem", "touch 'keys/*.pem'"),
        ("keys/a.pem", "chmod 0 keys"),
        ("keys/*.pem", "chmod 311 keys"),
        ("links/key", "! mv links moved"),
    ] {
        each_user(|scratch| {
            scratch.write("keys/a.pem", "");
            scratch.sh("git init -q; mkdir links; ln -s ../keys/a.pem links/key").ok();
            run(scratch, &["--hide", rule], first).ok();
            run(scratch, &["--hide", rule], "chmod 755 keys; cat keys/a.pem").exits(1);
            run(scratch, &[], "chmod 755 keys; cat keys/a.pem").ok();
        });
    }
}

#[test]
fn a_folder_on_path_in_another_workspace_leads_nowhere() {
    let scratch = Scratch::new();
    let notes = scratch.write(scratch.home.join("documents/notes"), "");
    scratch.sh("mkdir -p env/bin ../other").ok();
    let path = format!("PATH={}/env/bin:$PATH", scratch.work.display());
    let plant = "ln -s ~/documents env/lib; cp /bin/false env/bin/bwrap";
    scratch.sh(&format!("{path} sbx run -c '{plant}'")).ok().says("bwrap is protected");
    scratch.sh("git init -q; cp /bin/false env/bin/bwrap").ok();
    let elsewhere = format!("{path} sbx run -C ../other --backend bwrap");
    scratch.sh(&format!("{elsewhere} true")).ok();
    scratch.sh(&format!("{elsewhere} cat {}", notes.display())).exits(1);
}

#[test]
fn the_users_own_bwrap_and_ssh_on_path_stay_theirs() {
    each_wall(|scratch| {
        let bwrap = "#!/bin/sh\nexec /usr/bin/bwrap \"$@\"\n";
        for folder in [scratch.work.join("tools"), scratch.home.join(".local/bin")] {
            scratch.write_script(folder.join("bwrap"), bwrap);
            let folder = folder.display();
            scratch.sh(&format!("ln -s /bin/true {folder}/ssh")).ok();
            let edit = |flags: &str| {
                let run = format!("sbx run --level 2 --write {folder} {flags}");
                let script = "echo : >> bwrap; ln -sf /bin/false ssh; touch other";
                scratch.sh(&format!("PATH={folder}:$PATH {run} -c 'cd {folder}; {script}'"))
            };
            edit("").ok().says("ssh is protected");
            scratch.sh(&format!("cd {folder}; test -e other && ./ssh")).ok();
            assert_eq!(scratch.read(format!("{folder}/bwrap")), bwrap);
            edit(&format!("--write {folder}/bwrap")).ok();
            assert_ne!(scratch.read(format!("{folder}/bwrap")), bwrap);
        }
        scratch.sh("git init -q; PATH=$PWD/tools:$PATH sbx run -c 'echo new > tools/bwrap'").ok();
        assert_eq!(scratch.read("tools/bwrap"), "new\n");
    });
}

#[test]
fn the_workspaces_profile_outlasts_a_run_under_another() {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", "commands.deny = ['tac']");
    run(&scratch, &["-p", "rust"], "rm sbx.toml").ok().says("stays in force");
    run(&scratch, &[], "tac </dev/null").exits(126);
}
