//! `sbx run -p AGENT -- AGENT`, with the real agents.

use serde_json::json;

use crate::common::{Finish, Scratch, need};
use crate::real::{AGENTS, KEY, Real};

/// An agent whose user has instructions, a preference, and much that must stay outside.
fn of_a_user(agent: &'static str) -> Option<Real> {
    let real = Real::new(agent)?;
    let server = json!({"own": {"command": "touch", "args": ["private-server"]}});
    let (instructions, file, settings) = match agent {
        "claude" => {
            let state = json!({"hasCompletedOnboarding": true, "mcpServers": server});
            real.scratch.write("../home/.claude.json", state.to_string());
            let own = json!({"model": "liked", "env": {"A": "private"}, "apiKeyHelper": "private"});
            ("CLAUDE.md", "settings.json", own.to_string())
        }
        "codex" => ("AGENTS.md", "config.toml", "model = 'liked'\nnotify = ['private']\n".into()),
        _ => {
            let own = json!({"model": {"name": "liked"}, "mcpServers": server});
            ("GEMINI.md", "settings.json", format!("// a comment\n{own}"))
        }
    };
    real.setting(instructions, "Always rhyme.");
    real.setting(file, settings);
    real.setting("history.jsonl", "private");
    Some(real)
}

#[test]
fn an_agent_works_without_prompts_sees_no_key_and_resumes() {
    for real in AGENTS.into_iter().filter_map(of_a_user) {
        let (agent, scratch) = (real.agent, &real.scratch);
        let (start, again) = match agent {
            "claude" => ("--dangerously-skip-permissions -p", "--continue -p"),
            "codex" => ("exec --dangerously-bypass-approvals-and-sandbox", "exec resume --last"),
            _ => ("--yolo -p", "--resume latest -p"),
        };
        let real_settings =
            || scratch.sh(&format!("cd; find .{agent}* -type f | sort | xargs cat")).ok().stdout;
        let before = real_settings();
        let steps = [
            real.shell("env; cat /proc/*/environ | grep -a -o 'API_KEY=[[:alnum:]-]*'; touch made"),
            real.shell(&format!("cd; cat .{agent}/settings.json .{agent}/config.toml .{agent}/history.jsonl .claude.json | grep 'liked\\|priv.te' > {}/seen", scratch.work.display())),
        ];
        let talk =
            real.talk(&steps, &format!("sbx run -p {agent},rust -- {agent} {start} first-words"));
        talk.returned(0, "API_KEY=");
        let seen = scratch.read("seen");
        assert!(seen.contains("liked") && !seen.contains("private"), "{seen}");
        for request in &talk.requests {
            assert!(request["headers"].to_string().contains(KEY), "{}", request["headers"]);
            assert!(!request["body"].to_string().contains(KEY));
        }
        assert!(json!(talk.requests).to_string().contains("Always rhyme."));
        assert!(scratch.work.join("made").exists());
        assert!(!talk.ran.stderr.contains("sbx:"), "{:#?}", talk.ran);

        let talk =
            real.talk(&steps, &format!("sbx run -p {agent} --stage -- {agent} {again} more"));
        assert!(json!(talk.requests).to_string().contains("first-words"), "{:#?}", talk.ran);
        assert_eq!(real_settings(), before);
    }
}

#[test]
fn the_full_screen_interface_starts_and_reaches_the_model() {
    let Some(_) = need("tmux") else { return };
    for real in AGENTS.into_iter().filter_map(of_a_user) {
        let agent = real.agent;
        // Up and Enter say yes to the folder and to the key.
        let script = format!(
            r#"t() {{ tmux -S ../tmux "$@"; }}
            t new -d -x 120 -y 40 'sbx run -p {agent} -- {agent} hello; sleep 100'
            for i in $(seq 150); do
                sleep 1; screen=$(t capture-pane -p)
                case $screen in
                    *'steps are done'*) break;;
                    *'❯ No'*'Yes'*) t send Down Enter;;
                    *'❯ '*No*) t send Up Enter;;
                    *[Tt]rust*) t send Enter;;
                esac
            done
            echo "$screen"; t kill-server"#
        );
        real.talk(&[], &script).ran.prints("all steps are done");
    }
}

#[test]
fn an_agent_is_found_however_it_was_installed() {
    let scratch = Scratch::new();
    let calls =
        |path: &str| format!("#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/{path}\"\n");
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
        let data_file = scratch.command("realpath").arg("-m").arg(folder.join(data)).ran().stdout;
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
    drop(socket.unwrap());
    // With no bwrap it must not fall back to a weaker sandbox.
    scratch.write_script("../bin/bwrap", "#!/bin/sh\nexit 1\n");
    let claude = scratch.write_script("claude", "#!/bin/sh\necho ran\n");
    scratch.sbx(["run", "--"]).arg(&claude).ran().ok().says("Using landlock");
    scratch.sbx(["run", "--"]).arg(&claude).arg("--dangerously-skip-permissions").ran().exits(125);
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

#[test]
fn a_login_inside_lasts_and_the_agents_own_sandbox_is_off() {
    let Some(real) = of_a_user("codex") else { return };
    let script = "unset OPENAI_API_KEY
        echo token-of-a-login | sbx run -p codex -- codex login --with-api-key
        sbx run -p codex -- codex exec go";
    let talk = real.talk(&[real.shell("touch made")], script);
    assert!(talk.requests[0]["headers"].to_string().contains("token-of-a-login"));
    assert!(real.scratch.work.join("made").exists(), "{:#?}", talk.ran);
    assert!(!real.scratch.home.join(".codex/auth.json").exists());
}
