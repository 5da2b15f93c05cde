//! `sbx profile learn`.

use crate::common::{Finish, Ran, Scratch, each_user, need};

const HEAD: &str = "version = 1\nextends = [\"default\"]\n";

fn learn(scratch: &Scratch, flags: &[&str], script: &str) -> Ran {
    scratch.sbx(["profile", "learn"]).args(flags).args(["-c", script]).ran()
}

#[test]
fn the_profile_is_small_valid_and_enough_and_the_workspace_is_untouched() {
    each_user(|scratch| {
        for name in [
            "data/token.h",
            "data/a/1",
            "data/a/2",
            "data/b/3",
            "data/b/4",
            "odd $name\"",
            "optional",
            "out/old",
        ] {
            scratch.write(scratch.home.join(name), "");
        }
        let script = "cat ~/optional; set -e; echo >> made; cat ~/'odd $name\"'; \
            for f in a/1 a/2 b/3 b/4; do cat ~/data/$f; done; echo > ~/out/new";
        learn(scratch, &["--yes", "-o", "p.toml"], script).ok().says("writes there are real");
        let grants = "read = [\"~/data\", \"~/odd $$name\\\"\"]\nwrite = [\"~/out\"]\n";
        assert_eq!(scratch.read("p.toml"), format!("{HEAD}\n[filesystem]\n{grants}"));
        assert!(!scratch.work.join("made").exists());
        assert_eq!(scratch.sbx(["changes", "list", "--json"]).ran().stdout, "");
        scratch.sbx(["profile", "validate", "--strict", "p.toml"]).ran().ok();
        scratch.sbx(["run", "-p", "p.toml", "-c", script]).ran().ok();
    });
}

#[test]
fn nothing_is_granted_without_agreement_and_each_run_is_logged() {
    let scratch = Scratch::new();
    scratch.mkdir("../out");
    let ran = learn(&scratch, &[], "echo > ../out/f").exits(1).says("not granting write");
    assert!(ran.stdout.is_empty() && !scratch.root.join("out/f").exists());
    learn(&scratch, &["--yes"], "echo > ../out/f").ok();
    assert_eq!(scratch.sbx(["audit", "tail", "--json"]).ran().stdout.lines().count(), 3);
}

#[test]
fn yes_never_grants_what_is_risky() {
    let scratch = Scratch::new();
    for name in [
        ".aws/config",
        "app/api_token",
        "other/sub/.env",
        ".bashrc",
        "plain",
        "bin/tool",
        "repo/.git/config",
        ".config/a",
        "vault/k",
    ] {
        scratch.write(scratch.home.join(name), "");
    }
    scratch.sh("ln -s vault ~/.kube").ok();
    for (script, why) in [
        ("cat ~/.aws/config", "holds credentials"),
        ("cat ~/vault/k", "holds credentials"),
        ("cat ~/app/api_token", "holds credentials"),
        ("ls ~/other", "holds credentials"),
        ("ls ~/.config", "far more"),
        ("cat ~/.bashrc", "holds credentials"),
        ("unlink ~/plain", "whole home folder"),
        ("echo > ~/bin/tool", "runs outside"),
        ("echo > ~/repo/.git/config", "runs outside"),
    ] {
        scratch.write("job", script);
        let ran = learn(&scratch, &["--yes"], "sh job").exits(1).says("not granting").says(why);
        assert!(!ran.stderr.contains("sbx: granting"), "{ran:?}");
    }
    let flag = format!("--read={}/.aws", scratch.home.display());
    learn(&scratch, &["--yes", &flag], "cat ~/.aws/config").ok().prints("read = [\"~/.aws\"]");
}

#[test]
fn a_port_and_a_host_are_learned_but_not_the_whole_network() {
    let Some(_) = need("curl") else { return };
    let (scratch, port) = (Scratch::new(), crate::serve());
    let fetch = format!("curl -sf http://localhost:{port}");
    learn(&scratch, &["--yes"], &fetch).ok().prints(&format!("connect = [{port}]"));
    // The name does not resolve inside until it is allowed, and then nothing is sent to it.
    let ran = learn(&scratch, &["--yes"], "getent hosts db.localhost").ok();
    assert_eq!(ran.stdout, format!("{HEAD}\n[network]\nallow = [\"db.localhost\"]\n"));
    // The sandbox has no route, so this goes nowhere.
    let datagram = "echo > /dev/udp/192.0.2.7/123";
    learn(&scratch, &["--yes"], datagram).exits(1).says("not granting network mode \"host\"");
}

#[test]
fn on_a_terminal_each_grant_is_asked_for() {
    let Some(_) = need("script") else { return };
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".aws/config"), "");
    scratch.write("job", "cat ~/.aws/config");
    let line = "sbx profile learn -o p.toml sh job";
    crate::on_terminal(&scratch, line, "n\n").exits(1).prints("holds credentials? [y/N]");
    assert!(!scratch.work.join("p.toml").exists());
    crate::on_terminal(&scratch, line, "y\n").ok();
    assert!(scratch.read("p.toml").contains("~/.aws/config"));
}

#[test]
fn a_read_only_workspace_becomes_writable_and_stays_staged() {
    let scratch = Scratch::new();
    let ran = learn(&scratch, &["--yes", "-p", "readonly"], "touch made").ok();
    ran.prints("extends = [\"readonly\"]").prints("workspace = \"write\"");
    assert!(!scratch.work.join("made").exists());
}

#[test]
fn no_file_and_no_rule_is_lost() {
    let scratch = Scratch::new();
    let own = "[filesystem]\nhide = ['notes']\n";
    scratch.write("notes", "");
    scratch.write("sbx.toml", own);
    learn(&scratch, &["-o", "sbx.toml"], "true").exits(2).says("--force");
    learn(&scratch, &["-o", "sbx.toml", "--force"], "true").exits(2).says("--profile default");
    assert_eq!(scratch.read("sbx.toml"), own);
    scratch.write("ci/p.toml", "old");
    learn(&scratch, &["-o", "ci/p.toml", "--force"], "true").ok();
    scratch.sbx(["why", "-p", "ci/p.toml", "notes"]).ran().ok().prints("is hidden");
    scratch.sh("sbx profile learn true > sbx.toml").ok();
    assert_eq!(scratch.read("sbx.toml"), HEAD);
}

#[test]
fn a_command_that_cannot_pass_or_may_not_run_gives_no_profile() {
    let scratch = Scratch::new();
    learn(&scratch, &["--yes"], "echo broken >&2; exit 3").exits(1).says("| broken");
    scratch.write("p.toml", "[commands]\ndeny = ['date']");
    learn(&scratch, &["--yes", "-p", "p.toml"], "date").exits(2).says("blocked");
    (0..40).for_each(|number| drop(scratch.write(scratch.home.join(format!("f{number}")), "")));
    let endless = "for n in {0..39}; do cat ~/f$n || exit; done";
    learn(&scratch, &["--yes"], endless).exits(1).says("giving up after 16 runs");
}

#[test]
fn under_landlock_the_workspace_changes_only_with_agreement() {
    each_user(|scratch| {
        scratch.write(scratch.home.join("data/f"), "");
        scratch.write("../out/old", "");
        let learn = |flags: &[&str]| {
            let script = "echo > made && cat ~/data/f && echo > ../out/new";
            let mut learn = scratch.sbx(["profile", "learn", "--yes", "-c", script]);
            learn.args(flags).env("SBX_BACKEND", "landlock").ran()
        };
        learn(&[]).exits(2).says("cannot stage").says("--write .");
        assert!(!scratch.work.join("made").exists());
        let out = scratch.root.join("out");
        let grants = format!("read = [\"~/data/f\"]\nwrite = [\"{}\"]\n", out.display());
        assert_eq!(learn(&["--write", "."]).ok().stdout, format!("{HEAD}\n[filesystem]\n{grants}"));
    });
}
