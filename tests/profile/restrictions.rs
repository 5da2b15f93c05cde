//! What the workspace's profile and the personal file forbid stays forbidden under other profiles.

use std::process::Stdio;

use crate::common::{Finish, Ran, Scratch, each_user, wait_until};

const SECRET: &str = "swordfish";

fn cat(scratch: &Scratch, flags: &str, file: &str) -> Ran {
    scratch.sh(&format!("sbx run --level 2 {flags} -- cat '{file}'"))
}

fn assert_hidden(ran: &Ran) {
    assert!(ran.code != Some(125) && !ran.stdout.contains(SECRET), "{ran:?}");
}

#[test]
fn hide_holds_under_a_named_profile_and_default_says_that_it_drops_it() {
    each_user(|scratch| {
        let personal = scratch.home.join(".config/sbx/personal.toml");
        scratch.write("key", SECRET);
        scratch.write("../other.toml", "version = 1");
        for (file, whose) in [("sbx.toml".into(), "workspace's"), (personal, "personal file")] {
            assert_eq!(cat(scratch, "-p default", "key").ok().prints(SECRET).stderr, "");
            // The grant needs trust, and the restriction does not wait for it.
            let written = scratch.write(file, "filesystem.hide = ['key']\nenv.pass = ['A_TOKEN']");
            for flags in
                ["-p claude", "-p strict", "-p rust,node", "-p ../other.toml", "-p rust --join a"]
            {
                assert_hidden(&cat(scratch, flags, "key"));
            }
            assert_hidden(&scratch.sh("SBX_PROFILE=rust sbx run -- cat key"));
            cat(scratch, "-p default", "key").prints(SECRET).says("filesystem.hide").says(whose);
            scratch.sbx(["stop", "--all"]).ran().ok();
            std::fs::remove_file(written).unwrap();
        }
    });
}

#[test]
fn deny_and_the_teams_rules_hold_and_no_grant_comes_with_them() {
    let scratch = Scratch::new();
    scratch.sh("sbx check -p rust -- deploy now && sbx check -p rust -- date").ok();
    let rule = "id = 'no-deploy'\ncommand = 'deploy'\ntier = 'critical'\nmessage = 'ask first'";
    let lists =
        "commands.deny = ['date']\nnetwork.deny = ['example.org']\nnetwork.allow = ['example.net']";
    scratch.write("sbx.toml", format!("{lists}\n[[scan.rules]]\n{rule}"));
    scratch.sh("sbx check -p rust -- deploy now 2>&1").prints("no-deploy");
    assert_ne!(scratch.sh("sbx run -p rust -- date").code, Some(0));
    let shown = scratch.sh("sbx profile show rust").ok().prints("example.org");
    assert!(!shown.stdout.contains("example.net"), "{shown:?}");
}

#[test]
fn a_profile_that_cannot_be_read_or_could_reveal_something_is_not_passed_over() {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", "filesystem.hide = [");
    scratch.sh("sbx run -p rust -- true").exits(125).says("--profile default");
    scratch.sh("sbx run -p default -- true").ok().says("cannot be read");
    scratch.write("sbx.toml", "filesystem.hide = ['~/*']");
    scratch.sh("sbx run -p rust -- true").exits(125).says("not trusted");
}

#[test]
fn project_brings_the_workspaces_grants_once_they_are_trusted() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join("data"), "rows");
    let read = |profile: &str| scratch.sh(&format!("sbx run -p {profile} -- cat ~/data"));
    read("claude,project").exits(1);
    scratch.write("sbx.toml", "filesystem.read = ['~/data']");
    read("claude,project").exits(125).says("not trusted");
    scratch.sh("sbx profile trust").ok();
    read("claude,project").ok().prints("rows");
    read("claude").exits(1);
    scratch.sh("sbx profile show claude,project").ok().prints("api.anthropic.com");

    // It grants nothing beyond the default, and yet would loosen this one.
    scratch.write("sbx.toml", "filesystem.workspace = 'write'");
    scratch.sh("sbx run -p readonly,project -- touch new").exits(125).says("filesystem.workspace");
    scratch.sh("sbx profile trust && sbx run -p readonly,project -- touch new").ok();

    scratch.write(
        scratch.home.join(".config/sbx/profiles/project.toml"),
        "filesystem.read = ['~/data']",
    );
    read("claude,project").ok().prints("rows");
}

#[test]
fn a_whole_agent_sees_no_env_file_until_the_user_grants_it() {
    each_user(|scratch| {
        let hidden = [
            ".env",
            ".env.local",
            "api/.env.production",
            ".env.dist.local",
            ".env~",
            "#.env#",
            ".env.swp",
        ];
        let shown = [
            ".env.example",
            ".env.local.template",
            ".envrc",
            "node_modules/p/.env",
            "tool/.env/pyvenv.cfg",
        ];
        for file in hidden.iter().chain(&shown) {
            scratch.write(file, SECRET);
        }
        scratch.sh("git init -q; git add -f .env").ok();
        for file in hidden {
            cat(scratch, "", file).ok().prints(SECRET);
            let ran = cat(scratch, "-p claude", file).says("hidden from the agent");
            assert_hidden(&ran);
        }
        for file in shown {
            cat(scratch, "-p claude", file).ok().prints(SECRET);
        }
        cat(scratch, "-p claude --read .env", ".env").ok().prints(SECRET);
        assert_hidden(&cat(scratch, "-p claude --read .env", ".env.local"));
        assert_hidden(&cat(scratch, "-p claude --read .", ".env"));
        // The agent could have written this grant.
        scratch.write("sbx.toml", "filesystem.read = ['.env']");
        scratch.sh("sbx profile trust").ok();
        assert_hidden(&cat(scratch, "-p claude,project", ".env"));
        scratch.write("sbx.toml", "filesystem.hide = ['.env']");
        assert_hidden(&cat(scratch, "-p claude --read .env", ".env"));
    });
}

#[test]
fn where_an_env_file_cannot_be_hidden_the_refusal_names_the_flag() {
    let scratch = Scratch::new();
    scratch.write(".env", SECRET);
    scratch.write("../agent.toml", "process.agent = 'claude'");
    let flags = "-p ../agent.toml --backend landlock";
    cat(&scratch, flags, ".env").exits(126).says("--write .env");
    cat(&scratch, &format!("{flags} --write .env"), ".env").ok().prints(SECRET);
}

#[test]
fn what_an_editor_leaves_is_hidden_with_the_file() {
    let scratch = Scratch::new();
    let copies = ["keys/.a.pem.swp", "keys/.a.pem.swo", "keys/a.pem~", "keys/#a.pem#"];
    for file in copies.iter().chain(&["keys/a.pem", "keys/b~"]) {
        scratch.write(file, SECRET);
    }
    for flags in ["--hide keys/a.pem", "--hide '**/*.pem'"] {
        for file in copies {
            assert_hidden(&cat(&scratch, flags, file));
        }
        cat(&scratch, flags, "keys/b~").ok().prints(SECRET);
    }
}

#[test]
fn a_hidden_name_that_appears_during_a_plain_run_is_hidden() {
    each_user(|scratch| {
        let script = "touch ready; for n in $(seq 600); do
            [ -e made ] && ! grep -qs . key .key.swp && exit; sleep 0.1; done; exit 1";
        let mut run = scratch.sbx(["run", "--level", "2", "--hide", "key", "-c", script]);
        let child = run.stderr(Stdio::piped()).spawn().unwrap();
        wait_until("it runs", || scratch.work.join("ready").exists());
        for file in ["key", ".key.swp", "made"] {
            scratch.write(file, SECRET);
        }
        let ended = child.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(ended.status.success() && said.contains("hidden from now on"), "{said}");
        assert_eq!(scratch.read("key"), SECRET);
    });
}
