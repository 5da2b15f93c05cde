//! The agents' profiles, with stand-ins. `tests/real_agents` has the real ones.

use crate::common::{Finish, Scratch, each_wall};

const KEY: &str = "the-key-of-a-test";

#[test]
fn an_agent_is_found_however_it_was_installed() {
    each_wall(|scratch| {
        let calls = |path: &str| {
            format!("#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/{path}\"\n")
        };
        for (agent, program, data, link) in [
            ("claude", ".local/share/claude/versions/2.1", "2.1", ".local/bin"),
            ("claude", ".claude/local/claude", "node_modules/cli/data", ""),
            ("codex", ".codex/packages/1/bin/codex", "../codex-package.json", ".local/bin"),
            ("codex", ".bun/install/global/node_modules/a/cli.js", "../b/data", ".bun/bin"),
            ("gemini", ".local/share/pnpm/gemini", "global/5/data", ""),
            ("gemini", ".brew/Cellar/gemini/1/bin/gemini", "../../../../opt/data", ".brew/bin"),
        ] {
            let program = scratch.home.join(program);
            let folder = scratch.mkdir(program.parent().unwrap());
            let data_file =
                scratch.command("realpath").arg("-m").arg(folder.join(data)).ran().stdout;
            scratch.write(data_file.trim(), "found");
            scratch.write_script(&program, &(calls(data) + "# found\n"));
            let bin = if link.is_empty() { folder } else { scratch.mkdir(scratch.home.join(link)) };
            if !link.is_empty() {
                std::os::unix::fs::symlink(&program, bin.join(agent)).unwrap();
            }
            let mut run = scratch.sbx(["run", "-p", agent, "--", agent]);
            run.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", bin.display()))
                .ran()
                .ok()
                .prints("found");
        }
    });
}

#[test]
fn skipping_prompts_asks_only_where_the_sandbox_has_a_way_out() {
    let scratch = Scratch::new();
    let socket = std::os::unix::net::UnixListener::bind(scratch.root.join("socket"));
    scratch.write("socket.toml", "[filesystem]\nsockets = ['../socket']\n");
    scratch.mkdir("out");
    let decide = |flags: &str| {
        let line = format!("sbx check --json {flags} -- claude --dangerously-skip-permissions");
        scratch.sh(&line).json()["decision"].take()
    };
    for flags in ["", "-p claude", "-p claude --allow-host example.org --write out --read ../bin"] {
        assert_eq!(decide(flags), "allow", "{flags}");
    }
    for flags in
        ["--net", "--write ../bin", "-p socket.toml", "--backend landlock", "--backend direct"]
    {
        assert_eq!(decide(flags), "ask", "{flags}");
    }
    scratch.sh("sbx check --net -- codex exec -s danger-full-access go").exits(1);
    scratch.sh("sbx check --net -- codex exec -s read-only go").ok();
    drop(socket.unwrap());
    // With no bwrap it must not fall back to a weaker sandbox.
    scratch.write_script("../bin/bwrap", "#!/bin/sh\nexit 1\n");
    let claude = scratch.write_script("claude", "#!/bin/sh\necho ran\n");
    scratch.sbx(["run", "--"]).arg(&claude).ran().ok().says("Using landlock");
    let skipping = "./claude --dangerously-skip-permissions";
    scratch.sh(&format!("sbx run -- {skipping}")).exits(125).says("add --backend landlock");
    scratch.sh(&format!("sbx run --backend landlock -- {skipping}")).exits(126);
    scratch.sh(&format!("sbx run --backend landlock --yes -- {skipping}")).ok().prints("ran");
}

#[test]
fn an_agent_works_in_an_ordinary_repository_and_keeps_its_history() {
    each_wall(|scratch| {
        scratch.write("../home/.gitconfig", "[user]\nname = T\nemail = t@example.org\n");
        scratch.write("../home/.claude/CLAUDE.md", "be brief");
        scratch.write("../home/.claude/history", "of another project");
        scratch.write(".claude/settings.json", "{}");
        scratch.write(".env.example", "KEY=");
        scratch.sh("git init -q").ok();
        let run = |text: &str| {
            scratch.sbx(["run", "-p", "claude", "-c", text]).env("ANTHROPIC_API_KEY", KEY).ran()
        };
        let first = "cat ~/.claude/CLAUDE.md; git add -A; git commit -qm a; echo one >> ~/.claude/history; env";
        let ran = run(first).ok().prints("be brief").prints("ANTHROPIC_API_KEY=");
        assert!(ran.stderr.is_empty() && !ran.stdout.contains(KEY), "{ran:?}");
        assert_eq!(run("cat ~/.claude/history").ok().stdout, "one\n");
    });
}

#[test]
fn the_model_is_told_what_to_ask_for_after_the_users_own_instructions() {
    each_wall(|scratch| {
        scratch.write("../home/.gemini/GEMINI.md", "be brief");
        scratch.write("../home/.codex/config.toml", "developer_instructions = 'be brief'");
        scratch.write("../home/.claude/rules/own.md", "be brief");
        for (agent, files) in
            [("gemini", "GEMINI.md"), ("codex", "config.toml"), ("claude", "rules/*")]
        {
            let cat = format!("cat ~/.{agent}/{files}");
            let ran = scratch.sbx(["run", "-p", agent, "-c", &cat]).ran().ok();
            ran.prints("be brief").prints(&format!("`sbx allow -p {agent} --host HOST`"));
            assert!(!scratch.sh(&cat).ok().stdout.contains("sbx"));
        }
    });
}

#[test]
fn a_wrapped_commands_denial_says_what_to_ask_the_user_for() {
    let scratch = Scratch::new();
    scratch.write("../notes", "text");
    let wrapped = "sbx run --for-agent claude --for-agent-in \"$PWD\" -c 'cat ../notes'";
    scratch.sh(wrapped).exits(1).says("ask the user to run `sbx allow --last`");
    scratch.sh("sbx allow --last --yes").ok();
    scratch.sh(wrapped).ok().prints("text");
}

#[test]
fn under_landlock_an_env_file_is_refused_and_each_cure_works() {
    let scratch = Scratch::new();
    scratch.write("app/.env", KEY);
    let cat = |flags: &str| {
        scratch.sh(&format!("sbx run --level 2 -p claude --backend landlock {flags} cat app/.env"))
    };
    for flags in ["", "--read app/.env"] {
        cat(flags).exits(126).says("leave a symlink").says("--write app/.env");
    }
    cat("--write app/.env").ok().prints(KEY);
    scratch.sh("mv app/.env ~/app.env; ln -s ~/app.env app/.env; cat app/.env").ok().prints(KEY);
    cat("").exits(1).says("Permission denied");
}

#[test]
fn under_landlock_an_env_file_that_appears_ends_the_run() {
    let scratch = Scratch::new();
    let text = "echo A=1 > .env; sleep 30; touch late";
    let ran = scratch.sbx(["run", "-p", "claude", "--backend", "landlock", "-c", text]).ran();
    ran.says(".env is new").says("has ended all");
    assert!(scratch.work.join(".env").exists() && !scratch.work.join("late").exists());
}

#[test]
fn the_key_goes_only_to_the_server_that_the_base_url_names() {
    let scratch = Scratch::new();
    let why = |url: &str, flags: &[&str]| {
        let mut command = scratch.sbx(["why", "-p", "claude"]);
        command.args(flags).env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", KEY).ran()
    };
    why("HTTPS://gw.example.org/v1", &["gw.example.org:443"]).prints("is reachable");
    why("https://gw.example.org:8443", &["gw.example.org:443"]).prints("is not reachable");
    for url in ["gw.example.org", "https://*.example.org", "https://me:pw@gw.example.org"] {
        why(url, &["gw.example.org:443"]).exits(2).says("ANTHROPIC_BASE_URL is no");
    }
    why("", &["--net", "gw.example.org:443"]).exits(2).says("-e ANTHROPIC_API_KEY");
    why("", &["--net", "-e", "ANTHROPIC_API_KEY", "gw.example.org:443"]).prints("is reachable");
    scratch.write("sbx.toml", "[process]\nagent = 'claude'\n");
    scratch.sbx(["run", "--", "true"]).ran().exits(125).says("sbx profile trust");
}
