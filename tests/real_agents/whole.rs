//! `sbx run -p AGENT -- AGENT`, with the real agents.

use serde_json::json;

use crate::common::need;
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
        let ask = format!("sbx allow -p '{agent},rust' --host HOST");
        assert!(json!(talk.requests).to_string().contains(&ask), "{agent}");
        assert!(scratch.work.join("made").exists());
        let record = scratch.sh("sbx audit show --format json").ok().json();
        let commands = record["agent_commands"].as_array().unwrap();
        let count = |start: &str, end: &str| {
            let texts = commands.iter().filter_map(|command| command["text"].as_str());
            texts.filter(|text| text.starts_with(start) && text.ends_with(end)).count()
        };
        assert_eq!(
            (count("env; cat", "touch made"), count("cd; cat", "/seen")),
            (1, 1),
            "{record}"
        );
        assert!(!record.to_string().contains(KEY));
        let said: Vec<_> = talk.ran.stderr.lines().filter(|line| line.contains("sbx:")).collect();
        assert!(matches!(said[..], [line] if line.contains("files changed")), "{:#?}", talk.ran);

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
        // Up and Enter say yes to the folder and to the key. Gemini can outlive a hangup, hence the KILL.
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
            echo "$screen"; pkill -KILL -P "$(t display -p '#{{pane_pid}}')"; t kill-server"#
        );
        real.talk(&[], &script).ran.prints("all steps are done");
    }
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

#[test]
fn an_agent_works_under_landlock_and_resumes() {
    for real in AGENTS.into_iter().filter_map(of_a_user) {
        let agent = real.agent;
        let (start, again) = match agent {
            "claude" => ("--dangerously-skip-permissions -p", "--continue -p"),
            "codex" => ("exec --dangerously-bypass-approvals-and-sandbox", "exec resume --last"),
            _ => ("--yolo -p", "--resume latest -p"),
        };
        let run = format!("sbx run -p {agent} --backend landlock --yes -- {agent}");
        let steps = [real.shell("env; touch made")];
        let talk = real.talk(&steps, &format!("{run} {start} first-words"));
        talk.returned(0, "API_KEY=");
        for request in &talk.requests {
            assert!(request["headers"].to_string().contains(KEY), "{}", request["headers"]);
            assert!(!request["body"].to_string().contains(KEY));
        }
        assert!(real.scratch.work.join("made").exists());
        assert!(json!(talk.requests).to_string().contains("Always rhyme."));
        let talk = real.talk(&steps, &format!("{run} {again} more"));
        assert!(json!(talk.requests).to_string().contains("first-words"), "{:#?}", talk.ran);
    }
}
