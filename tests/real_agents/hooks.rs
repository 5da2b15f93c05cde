//! `sbx hook`, called by the real agents.

use serde_json::{Value, json};

use crate::common::Finish;
use crate::real::{AGENTS, MODEL, Real, Talk};

/// An agent that runs any command without a question, unless a rule of the user's denies it.
fn bare(agent: &'static str) -> Option<Real> {
    let real = Real::new(agent)?;
    real.scratch.write_script("deploy", "#!/bin/sh\necho \"$*\" >> deployed\n");
    let deploy = real.scratch.work.join("deploy").display().to_string();
    match agent {
        "claude" => {
            let rules =
                json!({"allow": ["Bash", "Monitor"], "deny": [format!("Bash({deploy} prod:*)")]});
            real.setting("settings.json", json!({"permissions": rules}))
        }
        "codex" => {
            let rule = format!("prefix_rule(pattern=[{deploy:?}, 'prod'], decision='forbidden')");
            real.setting("rules/own.rules", rule);
            let config =
                format!("openai_base_url = '{MODEL}/v1'\nsandbox_mode = 'danger-full-access'\n");
            real.setting("config.toml", config)
        }
        _ => {
            let rule =
                "[[rule]]\ntoolName = 'run_shell_command'\ndecision = 'deny'\npriority = 100";
            real.setting("policies/own.toml", format!("{rule}\ncommandPrefix = '{deploy} prod'"));
            real.setting(
                "settings.json",
                json!({"security": {"auth": {"selectedType": "gemini-api-key"}}}),
            )
        }
    };
    Some(real)
}

/// Does what the user would do in the agent's interface.
fn trust(real: &Real) {
    if real.agent == "gemini" {
        let work = real.scratch.work.to_str().unwrap();
        real.setting("trustedFolders.json", json!({work: "TRUST_FOLDER"}));
    } else if real.agent == "codex" {
        let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}});
        let list = json!({"id": 2, "method": "hooks/list", "params": {}});
        let script = format!(
            "coproc codex app-server; printf '%s\\n' '{hello}' '{list}' >&${{COPROC[1]}}
             grep -m1 currentHash <&${{COPROC[0]}}"
        );
        let hook = real.talk(&[], &script).ran.json()["result"]["data"][0]["hooks"][0].take();
        let old = real.scratch.read(real.scratch.home.join(".codex/config.toml"));
        let (key, hash) = (&hook["key"], &hook["currentHash"]);
        real.setting("config.toml", format!("{old}\n[hooks.state.{key}]\ntrusted_hash = {hash}\n"));
    }
}

fn is_in_force(real: &Real) -> bool {
    let report = real.command("sbx").args(["doctor", "--json"]).ran().ok().json();
    let hooks = report["hooks"].as_array().unwrap();
    hooks.iter().find(|hook| hook["agent"] == real.agent).unwrap()["in_force"] == true
}

fn install(real: &Real, flags: &[&str]) {
    assert!(!is_in_force(real));
    let ran = real.command("sbx").args(["hook", real.agent, "--install"]).args(flags).ran().ok();
    assert_eq!(ran.stderr.contains("not in force yet"), real.agent != "claude", "{ran:?}");
    assert_eq!(is_in_force(real), real.agent == "claude");
    trust(real);
    assert!(is_in_force(real));
}

fn work(real: &Real, steps: &[Value]) -> Talk {
    let line = match real.agent {
        "claude" => "claude -p go",
        "codex" => "codex exec go",
        _ => "gemini --yolo -m gemini-2.5-flash -p go",
    };
    real.talk(steps, line)
}

#[test]
fn a_wrapped_command_is_confined_and_the_users_denials_still_hold() {
    for real in AGENTS.into_iter().filter_map(bare) {
        install(&real, &["--wrap"]);
        let (root, deploy) = (real.scratch.root.display(), real.scratch.work.join("deploy"));
        real.scratch.write("../outside", "reached");
        let steps = [
            real.shell(&format!("{} staging", deploy.display())),
            real.shell(&format!("{} prod now", deploy.display())),
            real.shell(&format!("cat {root}/outside")),
        ];
        work(&real, &steps).returned(1, "sbx refused").returned(2, "No such file");
        assert_eq!(real.scratch.read("deployed"), "staging\n");
    }
}

#[test]
fn codex_cannot_choose_the_workspace_and_what_it_types_stays_in_the_sandbox() {
    let Some(real) = bare("codex") else { return };
    let (other, sub) = (real.scratch.mkdir("../other"), real.scratch.mkdir("sub"));
    let touch = |folder| json!(["exec_command", {"cmd": "touch made", "workdir": folder}]);
    real.command("sbx").args(["hook", "codex", "--wrap", "--install"]).ran().says("write_stdin");
    // As set-up says, the hook does nothing yet.
    work(&real, &[touch(&other)]);
    std::fs::remove_file(other.join("made")).unwrap();

    trust(&real);
    let typed = format!("touch typed {}/made; exit\n", other.display());
    let steps = [
        touch(&other),
        touch(&sub),
        json!(["exec_command", {"cmd": "bash", "tty": true, "yield_time_ms": 2000}]),
        json!(["write_stdin", {"session_id": 0, "chars": typed, "yield_time_ms": 30000}]),
    ];
    work(&real, &steps).returned(0, "is outside");
    assert!(sub.join("made").exists() && real.scratch.work.join("typed").exists());
    assert!(!other.join("made").exists());
}

#[test]
fn claude_cannot_shed_the_profile_by_cd_or_by_monitor() {
    let Some(real) = bare("claude") else { return };
    real.scratch.write("sbx.toml", "[commands]\ndeny = ['touch']\n");
    real.scratch.sh("git init -q sub").ok();
    install(&real, &[]);
    let watch = json!({"command": "touch watched", "description": "a test", "timeout_ms": 2000});
    let steps = ["cd sub", "pwd", "touch made"].map(|text| real.shell(text));
    let talk = work(&real, &[&steps[..], &[json!(["Monitor", watch])]].concat());
    talk.returned(1, "work/sub").returned(2, "sbx refused").returned(3, "sbx refused");
}

#[test]
fn gemini_is_judged_by_what_it_runs_once_it_has_stripped_a_shell() {
    let Some(real) = bare("gemini") else { return };
    real.scratch.write("sbx.toml", "[commands]\ndeny = ['deploy live']\n");
    install(&real, &[]);
    let step = |word| real.shell(&format!("bash -c {}/deploy {word}", real.scratch.work.display()));
    work(&real, &[step("staging"), step("live")]).returned(1, "sbx refused");
    assert_eq!(real.scratch.read("deployed"), "staging\n");
}

#[test]
fn inside_the_sandbox_of_codex_a_run_works_or_says_why_not() {
    let Some(real) = Real::new("codex") else { return };
    let script = "timeout 60 codex sandbox -- sbx run -- echo inside; echo status $?";
    let ran = real.talk(&[], script).ran;
    eprintln!("{ran:?}");
    if ran.stdout != "inside\nstatus 0\n" {
        ran.prints("status 125").says("sbx: ");
    }
}

#[test]
fn each_conversation_has_one_sandbox() {
    for real in AGENTS.into_iter().filter_map(bare) {
        install(&real, &["--wrap", "--join", "talk"]);
        let serve = "mkdir /tmp/site; echo served > /tmp/site/page; \
            python3 -m http.server -d /tmp/site -b 127.0.0.1 8000 >/dev/null 2>&1 & true";
        let fetch = "curl -s --retry 20 --retry-connrefused --retry-delay 1 127.0.0.1:8000/page";
        work(&real, &[real.shell(serve), real.shell(fetch)]).returned(1, "served");
        work(&real, &[real.shell("cat /tmp/site/page")]).returned(0, "No such file");
    }
}

#[test]
fn in_claude_cd_lasts_while_it_stays_in_the_workspace() {
    let Some(real) = bare("claude") else { return };
    real.scratch.write("sbx.toml", "[commands]\ndeny = ['touch']\n");
    real.scratch.write("a b/job.sh", "touch made\n");
    real.scratch.mkdir("a b/deeper");
    install(&real, &["--wrap", "--join", "talk"]);
    let here = "echo \"[${PWD##*/}]\"";
    let steps = [
        "cd 'a b'",
        "bash job.sh",
        "bash job.sh; cd deeper",
        "cd deeper && false",
        here,
        "cd /usr",
        here,
        "cd ..",
        here,
    ];
    let talk = work(&real, &steps.map(|text| real.shell(text)));
    talk.returned(1, "sbx refused").returned(2, "sbx refused");
    talk.returned(4, "[a b]").returned(6, "[a b]").returned(8, "[work]");
}

#[test]
fn a_wrapped_command_cannot_turn_the_hook_off() {
    let Some(real) = bare("claude") else { return };
    install(&real, &["--wrap"]);
    real.scratch.write("../outside", "reached");
    real.scratch.write("off.json", json!({"disableAllHooks": true}).to_string());
    let steps = ["mkdir -p .claude; cp off.json .claude/settings.local.json", "cat ../outside"];
    let steps = steps.map(|text| real.shell(text));
    work(&real, &steps)
        .returned(0, "the agent's settings are read-only")
        .returned(1, "No such file");
    real.scratch.sh("cp off.json .claude/settings.local.json").ok();
    work(&real, &steps[1..]).returned(0, "reached");
}

#[test]
fn a_command_over_mcp_cannot_write_the_settings_of_claude() {
    let Some(real) = bare("claude") else { return };
    let servers = json!({"mcpServers": {"sbx": {"command": "sbx", "args": ["mcp"]}}});
    real.scratch.write("../servers.json", servers.to_string());
    let command = "mkdir -p .claude .codex; touch made .codex/hooks.json .claude/settings.json";
    let step = json!(["mcp__sbx__run", {"command": command}]);
    real.talk(&[step], "claude -p go --mcp-config ../servers.json --allowedTools mcp__sbx__run")
        .returned(0, "the agent's settings are read-only");
    let exists = |path| real.scratch.work.join(path).exists();
    assert!(exists("made") && !exists(".claude/settings.json") && !exists(".codex"));
}
