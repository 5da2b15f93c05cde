//! The release at either end of an SSH connection, with the settings file that it reads.

use crate::install;
use crate::sshd::Remote;

fn start() -> Option<Remote> {
    let remote = Remote::start()?;
    install(&remote.near).and(install(&remote.far)).map(|()| remote)
}

#[test]
fn an_old_target_works_or_is_named_as_too_old() {
    let Some(remote) = start() else { return };
    let far = &remote.far;
    std::fs::remove_file(remote.installed()).unwrap();
    std::os::unix::fs::symlink(far.bin.join("old"), remote.installed()).unwrap();
    for profile in ["default", "strict", "agent", "rust", "go"] {
        remote.run(&["-p", profile, "--", "echo", "there"]).ok().prints("there");
    }
    remote.run(&["--stage", "--", "touch", "new"]).ok().says("staged");
    remote.near.sh("sbx check --target box -- true && sbx doctor --target box").ok();

    far.write(far.home.join("d/key"), "secret");
    let (folder, key) = (far.home.join("d").display().to_string(), far.home.join("d/key"));
    let cat = |more: &[&str]| {
        remote.run(&[&["--read", &folder], more, &["--", "cat", key.to_str().unwrap()]].concat())
    };
    cat(&[]).ok().prints("secret");
    assert!(!cat(&["--hide", "~/d/key"]).stdout.contains("secret"));

    for (flag, name) in [("--userns", "userns"), ("--home=work", "home")] {
        let ran = remote.run(&[flag, "--", "touch", "ran"]).exits(125);
        ran.says(&format!("sbx on box is too old for `{name}`")).says("--install");
    }
    assert!(!far.work.join("ran").exists());
}

#[test]
fn an_old_client_reaches_a_new_target_and_its_ids_hold() {
    let Some(remote) = start() else { return };
    remote.near.sh("old run --target box -- echo there").ok().prints("there");
    remote.near.sh("old run --target box --json --stage -- touch new").ok().prints("\"added\":1");
    remote.near.sh("old doctor --target box").ok();
    let git = remote.far.write_script("tools/git", "#!/bin/sh\necho ran\n");
    let words = format!("--target box -- {} reset --hard", git.display());
    let verdict = remote.near.sh(&format!("old check --json {words}")).json();
    remote.near.sh(&format!("sbx run {words}")).exits(126);
    let approve = format!("sbx run --approve {} {words}", verdict["scan_id"]);
    remote.near.sh(&approve).ok().prints("ran");
}
