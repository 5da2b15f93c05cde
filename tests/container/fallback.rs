//! What a user gets in a container who names no backend.

use crate::common::{Finish, each_user};

#[test]
fn an_agents_profile_has_a_named_sandbox_a_lasting_home_and_guarded_hooks() {
    each_user(|scratch| {
        scratch.sh("git init -q").ok();
        let run = |text: &str| {
            let mut run = scratch.sbx(["run", "--level", "2", "-p", "claude", "--join", "dev"]);
            run.args(["-c", text]).env_remove("SBX_BACKEND").ran().ok().says("Using landlock")
        };
        let ran = run("echo kept > ~/note; sleep 600 & echo $! > $TMPDIR/pid");
        assert_eq!(ran.stderr.lines().count(), 1);
        run("kill $(cat $TMPDIR/pid)");
        run("echo : > .git/hooks/pre-commit").says("is protected");
        assert!(!scratch.work.join(".git/hooks/pre-commit").exists());
        scratch.sbx(["stop", "dev"]).ran().ok();
        run("test ! -e $TMPDIR/pid && cat ~/note").prints("kept");
    });
}
