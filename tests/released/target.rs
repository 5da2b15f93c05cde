//! A release at either end of an SSH connection, with the settings file that it reads.

use crate::sshd::Remote;
use crate::{RELEASES, install};

const CURE: &str = "`sbx doctor --target box --install`";

#[test]
fn an_old_target_runs_nothing_until_the_named_cure_replaces_it() {
    for commit in RELEASES {
        let Some(remote) = Remote::start() else { return };
        let Some(()) = install(&remote.near, commit) else { return };
        std::fs::remove_file(remote.installed()).unwrap();
        std::fs::hard_link(remote.near.bin.join("old"), remote.installed()).unwrap();
        remote.near.sh("old run --target box -- echo there").ok().prints("there");

        remote.run(&["--", "touch", "ran"]).exits(125).says("speaks protocol 1").says(CURE);
        remote.run(&["--sync", "--", "true"]).exits(125).says(CURE);
        remote.near.sh("sbx check --target box -- true").exits(2).says(CURE);
        assert!(!remote.far.work.join("ran").exists());

        remote.near.sh(CURE.trim_matches('`')).ok();
        remote.run(&["--", "touch", "ran"]).ok();
        assert!(remote.far.work.join("ran").exists());
    }
}

#[test]
fn an_old_client_is_told_that_the_target_speaks_another_protocol() {
    for commit in RELEASES {
        let Some(remote) = Remote::start() else { return };
        let Some(()) = install(&remote.near, commit) else { return };
        remote.near.sh("old run --target box -- touch ran").exits(125).says("protocol").says(CURE);
        assert!(!remote.far.work.join("ran").exists());
    }
}
