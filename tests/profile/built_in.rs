//! Each built-in profile does its job, and so do profiles in shannot's format.

use crate::common::{Finish, Ran, Scratch, each_user, need};
use serde_json::json;

fn run(scratch: &Scratch, profile: &str, script: &str) -> Ran {
    let mut command = scratch.sbx(["run", "-p", profile, "-c", script]);
    command.env("PLAIN", "plain").env("API_TOKEN", "not-for-the-sandbox").ran()
}

fn fails(ran: Ran) {
    assert!(matches!(ran.code, Some(1 | 2)), "the command itself should fail: {ran:#?}");
}

#[test]
fn default_builds_in_the_workspace_and_keeps_the_rest_away() {
    each_user(|scratch| {
        scratch.write("../home/notes", "private");
        let script = "echo built > out; echo \"[$PLAIN,$API_TOKEN]\"";
        run(scratch, "default", script).ok().prints("[plain,]");
        assert_eq!(scratch.read("out"), "built\n");
        scratch.sh("sbx run --read ~/notes -- cat ~/notes").ok().prints("private");
        fails(run(scratch, "default", "cat ~/notes"));
    });
}

#[test]
fn readonly_reads_the_workspace_and_cannot_change_it() {
    each_user(|scratch| {
        run(scratch, "default", "echo one > file").ok();
        fails(run(scratch, "readonly", "echo two > file"));
        run(scratch, "readonly", "cat file").ok().prints("one");
    });
}

#[test]
fn minimal_inspects_the_system_with_a_few_commands() {
    each_user(|scratch| {
        scratch.write("file", "");
        run(scratch, "minimal", "grep root /etc/passwd | head -n 1").ok().prints("root:");
        run(scratch, "default", "cat file && uname").ok();
        fails(run(scratch, "minimal", "cat file"));
        run(scratch, "minimal", "uname").exits(126).says("built-in profile minimal");
    });
}

#[test]
fn diagnostics_sees_logs_disks_and_the_hosts_processes() {
    let Some(_) = need("ps") else { return };
    each_user(|scratch| {
        let find_this_test = format!("ps -o comm= -p {}", std::process::id());
        run(scratch, "diagnostics", &find_this_test).ok().prints("profile-");
        fails(run(scratch, "default", &find_this_test));
        // The shell's own variables are readable outside. Level 2 leaves the denial to the sandbox.
        let read_variables = "head -c 1 /proc/$$/environ; exit $?";
        scratch.sh(read_variables).ok();
        fails(scratch.sh(&format!("sbx run -p diagnostics --level 2 -- {read_variables}")));
        let logs = scratch.sh("ls /var/log | sort").ok().stdout;
        assert_eq!(run(scratch, "diagnostics", "ls /var/log | sort").ok().stdout, logs);
        run(scratch, "diagnostics", "df -h /var/log && free -m && uptime").ok().prints("Mem:");
        let mounts = run(scratch, "diagnostics", "cat /proc/self/mounts").ok().stdout;
        let is_read_only = |line: &str| line.contains(" /var/log ") && line.contains(" ro,");
        assert!(mounts.lines().any(is_read_only), "{mounts}");
    });
}

#[test]
fn strict_drops_variables_and_sets_limits() {
    each_user(|scratch| {
        let script = "echo \"[$PLAIN]\"; cat /proc/self/limits | tr -s ' '";
        run(scratch, "strict", script)
            .ok()
            .prints("[]")
            .prints("Max cpu time 300 ")
            .prints("Max file size 536870912 ")
            .prints("Max open files 256 ");
        let limits = scratch.sh("sbx profile show strict --json").ok().json()["limits"].take();
        assert_eq!((&limits["processes"], &limits["timeout"]), (&json!(64), &json!("5m")));
    });
}

#[test]
fn agent_drops_variables_and_bounds_memory() {
    each_user(|scratch| {
        run(scratch, "agent", "touch made; echo \"[$PLAIN]\"").ok().prints("[]");
        let fill = |size| format!("dd if=/dev/zero of=/dev/null bs={size} count=1");
        run(scratch, "default", &fill("600M")).ok();
        run(scratch, "agent", &fill("100M")).ok();
        assert_ne!(run(scratch, "agent", &fill("600M")).code, Some(0));
        scratch.sh("sbx profile show agent").ok().prints("timeout = \"2m\"");
    });
}

#[test]
fn tiered_sandboxes_only_what_is_risky() {
    each_user(|scratch| {
        scratch.write("../home/notes", "private");
        run(scratch, "tiered", "cat ~/notes").ok().prints("private");
        scratch.write_script("../bin/git", "#!/bin/sh\ntest -e ~/notes || echo sandboxed\n");
        let high = "sbx run -p tiered --read ../bin --yes -- git reset --hard";
        scratch.sh(high).ok().prints("sandboxed");
        let critical = scratch.sbx(["check", "-p", "tiered", "--json", "-c", "rm -rf /"]).ran();
        assert_eq!(critical.exits(1).json()["backend"], "blocked");
    });
}

#[test]
fn ecosystems_combine_and_keep_their_variables_and_cache() {
    each_user(|scratch| {
        scratch.write("all.toml", "extends = ['strict', 'rust', 'python', 'node']");
        let variables = "RUSTFLAGS=r PYTHONHASHSEED=1 NODE_ENV=n PLAIN=p CARGO_REGISTRY_TOKEN=t";
        let echo = "echo \"[$RUSTFLAGS$PYTHONHASHSEED$NODE_ENV$PLAIN$CARGO_REGISTRY_TOKEN]\"";
        scratch.sh(&format!("{variables} sbx run -p all.toml -c '{echo}'")).ok().prints("[r1n]");
        for profile in ["rust", "python", "node"] {
            run(scratch, profile, &format!("echo warm > ~/.cache/{profile}")).ok();
            run(scratch, profile, &format!("cat ~/.cache/{profile}")).ok().prints("warm");
            assert!(!scratch.home.join(".cache").join(profile).exists());
        }
    });
}

/// With the caller's own toolchains, wherever they are kept.
fn builds(profile: &str, files: &[(&str, &str)], script: &str) {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, content)| _ = scratch.write(name, content));
    let mut command = scratch.sbx(["run", "-p", profile, "-c", script]);
    command.env("PATH", std::env::var_os("PATH").unwrap());
    let rustup = std::env::home_dir().map(|home| home.join(".rustup").into());
    command.envs(std::env::var_os("RUSTUP_HOME").or(rustup).map(|home| ("RUSTUP_HOME", home)));
    command.ran().ok().prints("it works");
}

#[test]
fn rust_builds_a_crate() {
    let Some(_) = need("cargo") else { return };
    let manifest = "[package]\nname = 'a'\nedition = '2021'";
    let main = "fn main() { println!(\"it works\") }";
    builds("rust", &[("Cargo.toml", manifest), ("src/main.rs", main)], "cargo run -q");
}

#[test]
fn python_runs_in_a_new_virtual_environment() {
    let Some(_) = need("python3") else { return };
    let script = "python3 -m venv --without-pip .venv && .venv/bin/python a.py";
    builds("python", &[("a.py", "print('it works')")], script);
}

#[test]
fn node_runs_a_packages_script() {
    let Some(_) = need("npm") else { return };
    let package = r#"{"scripts": {"test": "node a.js"}}"#;
    let files = [("package.json", package), ("a.js", "console.log('it', 'works')")];
    builds("node", &files, "npm --no-update-notifier test");
}

#[test]
fn profiles_of_shannot_run_unchanged() {
    each_user(|scratch| {
        scratch.write("tiny.json", r#"{"name":"test","allowed_commands":["echo"]}"#);
        scratch.sh("sbx run -p tiny.json -- echo hello").ok().prints("hello");
        scratch.sh("sbx run -p tiny.json -- ls").exits(126);

        let bind = |path: &str| json!({ "source": path, "target": path });
        let mut binds = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/missing"].map(bind).to_vec();
        binds.push(json!({ "source": "out", "target": "/out", "read_only": false }));
        let profile = json!({
            "name": "full",
            "binds": binds,
            "tmpfs_paths": ["/tmp", "/home/guest"],
            "environment": { "HOME": "/home/guest", "PATH": "/usr/bin:/bin" },
            "additional_args": ["--hostname", "box", "--chdir", "/home/guest", "--dir", "/var/made"],
        });
        scratch.mkdir("conf/out");
        scratch.write("conf/full.json", profile.to_string());
        let script = "test -d /var/made && echo $(uname -n) $(pwd) $HOME $PLAIN > /out/facts";
        run(scratch, "conf/full.json", script).ok();
        assert_eq!(scratch.read("conf/out/facts"), "box /home/guest /home/guest\n");
    });
}

#[test]
fn a_sandboxed_command_cannot_widen_the_next_run() {
    each_user(|scratch| {
        let widen = "echo 'level = 1' > sbx.toml";
        scratch.sbx(["run", "-c", widen]).ran().ok();
        scratch.sh("sbx run -- true").exits(125).says("sbx.toml is not trusted");
        // Trust recorded inside goes to a home folder that is thrown away.
        scratch.sh("sbx run --yes -p default --read ../bin -- sbx profile trust").ok();
        scratch.sh("sbx run -- true").exits(125).says("sbx.toml is not trusted");

        scratch.write("sbx.toml", "extends = 'conf/base.toml'");
        scratch.write("conf/base.toml", "commands.deny = 'uname'");
        for script in [widen, "rm sbx.toml", "echo > conf/base.toml", "mv conf old"] {
            scratch.sbx(["run", "-c", script]).ran().ok().says("stays in force");
            scratch.sh("sbx run -- uname").exits(126);
        }
    });
}

#[test]
fn the_printed_bwrap_line_holds_the_grants() {
    let scratch = Scratch::new();
    let folder = scratch.mkdir(scratch.root.join("it's here"));
    let show = |more: &[&str]| {
        scratch.sbx(["profile", "show", "--argv", "--read"]).arg(&folder).args(more).ran().ok()
    };
    let words: Vec<String> = serde_json::from_value(show(&["--json"]).json()).unwrap();
    let folder = folder.to_str().unwrap();
    assert!(words.windows(3).any(|three| three == ["--ro-bind", folder, folder]), "{words:?}");
    let as_a_shell_reads_it = scratch.sh(&format!("printf '%s\\n' {}", show(&[]).stdout)).ok();
    assert_eq!(as_a_shell_reads_it.stdout.lines().collect::<Vec<_>>(), words);
}
