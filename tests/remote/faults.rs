//! `--target` when the connection, the settings or the target's sbx is at fault.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::common::{Finish, Ran, Scratch, wait_until};
use crate::sshd::{Remote, last_record};

/// Ignores SIGTERM, and leaves a process of another session that holds `lock` while it lives.
const STUBBORN: &str = "trap '' TERM; setsid flock lock -c 'touch ready; sleep 200' & sleep 200";

fn is_running(remote: &Remote) -> bool {
    remote.far.sh("flock -n lock true").code != Some(0)
}

/// Relays one connection to `port`. While the flag is set, it stays open and carries nothing.
fn cable(port: u16) -> (u16, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own_port, is_cut) = (listener.local_addr().unwrap().port(), Arc::<AtomicBool>::default());
    let flag = is_cut.clone();
    std::thread::spawn(move || {
        let near = Arc::new(listener.accept().unwrap().0);
        let far = Arc::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
        for (from, to) in [(near.clone(), far.clone()), (far, near)] {
            let is_cut = flag.clone();
            std::thread::spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(length @ 1..) = (&*from).read(&mut bytes) {
                    if !is_cut.load(SeqCst) {
                        let _ = (&*to).write_all(&bytes[..length]);
                    }
                }
            });
        }
    });
    (own_port, is_cut)
}

#[test]
fn a_timeout_leaves_nothing_running() {
    let Some(remote) = Remote::start() else { return };
    remote.run(&["-t", "3", "-c", STUBBORN]).exits(124);
    assert!(remote.far.work.join("ready").exists() && !is_running(&remote));
}

#[test]
fn a_killed_client_leaves_nothing_running() {
    let Some(remote) = Remote::start() else { return };
    let mut child = remote.command(&["-c", STUBBORN]).spawn().unwrap();
    remote.wait_for_file("ready");
    assert!(is_running(&remote));
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until("the command is gone", || !is_running(&remote));
}

#[test]
fn a_connection_that_goes_silent_ends_the_run_on_both_sides() {
    let Some(remote) = Remote::start() else { return };
    let (port, is_cut) = cable(remote.port);
    remote.configure(port, "lost_after = \"4s\"");
    remote.run(&["sleep", "6"]).ok();
    let child = remote.command(&["-c", STUBBORN]).stderr(Stdio::piped()).spawn().unwrap();
    remote.wait_for_file("ready");
    assert!(is_running(&remote));
    is_cut.store(true, SeqCst);
    Ran::from(child.wait_with_output().unwrap()).exits(125).says("the connection to box was lost");
    wait_until("the target's log has the end", || {
        last_record(&remote.far)["outcome"] == "signaled"
    });
    assert!(!is_running(&remote));
}

#[test]
fn sshs_own_failure_is_125_with_its_words() {
    let Some(remote) = Remote::start() else { return };
    remote.far.write("../authorized_keys", "");
    remote.run(&["true"]).exits(125).says("ssh cannot connect to box").says("Permission denied");
    remote.near.write("../known_hosts", "");
    let report = remote.run(&["--json", "true"]).exits(125).json();
    assert!(report["error"].as_str().unwrap().contains("Host key verification failed"), "{report}");
    assert_eq!(last_record(&remote.near)["outcome"], "error");

    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    remote.configure(mute.local_addr().unwrap().port(), "lost_after = \"1s\"");
    remote.run(&["true"]).exits(125).says("no answer for 1s");
    let found = remote.near.sbx(["doctor", "--target", "box", "--json"]).ran().exits(1).json();
    assert!(found["ok"] == false && found["error"].is_string(), "{found}");
}

#[test]
fn doctor_installs_a_missing_sbx() {
    let Some(remote) = Remote::start() else { return };
    let install = || remote.near.sbx(["doctor", "--target", "box", "--install"]).ran();
    // Named, so that no sbx on this machine's own PATH is found in its place.
    remote.configure(remote.port, "sbx = \"~/my tools/sbx\"");
    remote.run(&["true"]).exits(125).says("`sbx doctor --target box --install`");
    install().ok().says("installed").prints("box: sbx").prints("A sandboxed run works");
    install().ok();
    remote.run(&["true"]).ok();
    assert_eq!(std::fs::read_dir(remote.far.home.join("my tools")).unwrap().count(), 1);

    remote.configure(remote.port, "");
    std::fs::remove_file(remote.installed()).unwrap();
    let other = "#!/bin/sh\necho another tool >&2\n";
    remote.far.write_script(remote.installed(), other);
    remote.run(&["true"]).exits(125).says("sbx did not start on box");
    install().exits(1).says("is some other program");
    assert_eq!(remote.far.read(remote.installed()), other);

    remote.far.write_script(remote.far.bin.join("uname"), "#!/bin/sh\necho Linux vax\n");
    remote.far.write(remote.far.home.join(".bashrc"), format!("PATH={:?}:$PATH", remote.far.bin));
    install().exits(1).says("box is Linux vax");
}

#[test]
fn another_protocol_runs_nothing() {
    let Some(remote) = Remote::start() else { return };
    let later = remote.far.write_script("../later", "#!/bin/sh\nprintf '\\1sbx-protocol 99\\n'\n");
    remote.configure(remote.port, &format!("sbx = {later:?}"));
    remote
        .run(&["true"])
        .exits(125)
        .says("speaks protocol 99")
        .says("`sbx doctor --target box --install`");
    assert_eq!(remote.far.sbx(["serve", "99"]).ran().ok().stdout, "\u{1}sbx-protocol 2\n");
}

/// A scratch machine whose ssh, at `path`, only notes that it was started.
fn with_stand_in(path: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = format!("#!/bin/sh\n: >{}/started\nexit 255\n", scratch.work.display());
    scratch.write_script(path, &script);
    scratch
}

#[test]
fn a_bad_target_or_flag_never_reaches_ssh() {
    let scratch = with_stand_in("../bin/ssh");
    let run = |args: &[&str]| scratch.sbx(["run"].iter().chain(args).chain(&["true"])).ran();
    for target in ["--target=-V", "--target=me@-V", "--target=a b", "--target="] {
        run(&[target]).exits(125).says("is not a host");
    }
    run(&["--target=box", "--keep-fd=2"]).exits(125).says("--keep-fd");
    run(&["--target=box", "--bwrap=bwrap"]).exits(125).says("--backend bwrap");
    assert!(!scratch.work.join("started").exists());
    run(&["--target=box"]).exits(125).says("ssh cannot connect");
    assert!(scratch.work.join("started").exists());
}

#[test]
fn an_ssh_in_the_workspace_is_not_used() {
    let scratch = with_stand_in("tools/ssh");
    let run = |folder| {
        let mut command = scratch.sbx(["run", "--target=box", "true"]);
        command.env("PATH", scratch.work.join("tools")).current_dir(folder).ran().exits(125)
    };
    run(&scratch.work).says("ssh was not found");
    assert!(!scratch.work.join("started").exists());
    run(&scratch.home).says("ssh cannot connect");
}

#[test]
fn a_fault_in_the_settings_is_named() {
    let scratch = with_stand_in("../bin/ssh");
    let run = |text: &[u8]| {
        scratch.write(scratch.home.join(".config/sbx/config.toml"), text);
        scratch.sbx(["run", "--target=box", "true"]).ran().exits(125)
    };
    for (text, complaint) in [
        ("version = 2\nnew = 1", "reads version 1, not 2"),
        ("[targets.box]\nhots = \"a\"", "line 2: unknown field `hots`"),
        ("[targets.box]\nport = 0", "line 2"),
        ("[targets.box]\nhost = \"-V\"", "is not a host"),
        ("[targets.box]\nuser = \"-V\"", "is not a user"),
        ("[targets.box]\nkey_file = \"~/none\"", "does not exist"),
        ("[targets.box]\nssh_options = [\"-V\"]", "a line of ssh_config"),
        ("[targets.box]\nsbx = \"it's\"", "no quote"),
        ("[targets.box]\nlost_after = \"1ms\"", "between 1s and 24h"),
    ] {
        run(text.as_bytes()).says("config.toml").says(complaint);
    }
    assert!(!scratch.work.join("started").exists());
    let windows = "\u{feff}[targets.box]\r\nprofile = \"absent\"\r\n".encode_utf16();
    run(&windows.flat_map(u16::to_le_bytes).collect::<Vec<_>>()).says("absent");
}

#[test]
fn a_key_at_a_relative_path_is_not_read_from_the_workspace_and_that_is_said() {
    let Some(remote) = Remote::start() else { return };
    remote
        .near
        .sh("cp -p ../key key; sed -i 's|IdentityFile .*/key$|IdentityFile key|' ../ssh_config")
        .ok();
    remote.near.sh("ssh -o BatchMode=yes alias true").ok();
    let ran = remote.near.sbx(["run", "--target", "alias", "true"]).ran().exits(125);
    ran.says("(IdentityFile key)").says("give the full path");
}
