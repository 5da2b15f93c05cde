//! From profiles, variables and flags to one policy, as `sbx profile show` prints it.

use crate::common::{Finish, Ran, Scratch};
use serde_json::{Value, json};

fn show(scratch: &Scratch, variables_and_args: &str) -> Ran {
    let (variables, args) = variables_and_args.split_once('|').unwrap_or(("", variables_and_args));
    scratch.sh(&format!("{variables} sbx profile show {args}"))
}

fn policy(scratch: &Scratch, variables_and_args: &str) -> Value {
    show(scratch, &format!("{variables_and_args} --json")).ok().json()
}

#[test]
fn a_flag_outranks_a_variable_which_outranks_the_profile() {
    let scratch = Scratch::new();
    scratch.write(
        "p.toml",
        "level = 2\nnetwork.mode = 'host'\nlimits = { timeout = 1, memory = '1G' }",
    );
    let facts = |given: &str| {
        let all = policy(&scratch, given);
        json!([
            all["level"],
            all["network"]["mode"],
            all["limits"]["timeout"],
            all["limits"]["memory"]
        ])
    };
    let variables = "SBX_PROFILE=p.toml SBX_LEVEL=1 SBX_NET=Off SBX_TIMEOUT=2 SBX_MEMORY=none";
    assert_eq!(facts("-p p.toml"), json!([2, "host", "1s", "1GiB"]));
    assert_eq!(facts("SBX_LEVEL= SBX_NET= | -p p.toml"), json!([2, "host", "1s", "1GiB"]));
    assert_eq!(facts(&format!("{variables} |")), json!([1, "off", "2s", "none"]));
    let flags = "--level 3 --net -t none --memory 3G";
    assert_eq!(facts(&format!("{variables} | {flags}")), json!([3, "host", "none", "3GiB"]));
    assert_eq!(policy(&scratch, "SBX_PROFILE=agent | -p strict")["name"], "strict");
}

#[test]
fn a_bad_variable_is_named() {
    let scratch = Scratch::new();
    for name in ["PROFILE", "LEVEL", "TIMEOUT", "MEMORY", "NET", "BACKEND"] {
        show(&scratch, &format!("SBX_{name}=maybe |")).exits(2).says(&format!("SBX_{name}: "));
    }
}

#[test]
fn a_backend_flag_outranks_both_backend_variables() {
    let scratch = Scratch::new();
    show(&scratch, "SBX_BACKEND=direct | --bwrap /b").ok().prints("not block is bwrap");
    let shown = show(&scratch, "SBX_BWRAP=/b | --backend landlock").ok().prints("is landlock");
    assert!(!shown.stdout.contains("SBX_BWRAP"));
    show(&scratch, "SBX_BWRAP=/b |").ok().prints("SBX_BWRAP: bubblewrap is /b");
    show(&scratch, "--backend direct --bwrap /b").exits(2).says("does not go with");
}

#[test]
fn a_list_of_hosts_is_never_ignored_in_silence() {
    let scratch = Scratch::new();
    scratch.write("allow.toml", "network.allow = 'example.org'");
    scratch.write("deny.toml", "network.deny = 'example.org'");
    assert_eq!(
        policy(&scratch, "-p allow.toml --net")["network"],
        json!({ "mode": "host", "ask": false })
    );
    show(&scratch, "-p deny.toml --net").exits(2).says("(deny.toml:1) cannot hold");
    show(&scratch, "SBX_NET=1 | --allow-host example.org").exits(2).says("(SBX_NET)");
}

#[test]
fn lists_add_scalars_replace_and_each_value_has_its_origin() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".config/sbx/profiles/mine.json"), r#"{"scan":{"allow":"a"}}"#);
    scratch.write(
        "conf/base.toml",
        "extends = ['readonly', 'mine']\nlimits = { cpu = 1, timeout = 1 }",
    );
    scratch
        .write("conf/p.toml", "extends = ['base.toml', 'rust']\nscan.allow = 'b'\nlimits.cpu = 2");
    let all = policy(&scratch, "conf/p.toml");
    assert_eq!(all["scan"]["allow"], json!(["a", "b"]));
    assert_eq!(all["limits"], json!({ "timeout": "1s", "cpu": "2s" }));
    // `rust` extends the default too, which must not undo `readonly`.
    assert_eq!(all["filesystem"]["workspace"], "read");

    let text = show(&scratch, "SBX_MEMORY=1G | conf/p.toml --hide x").ok().stdout;
    for (key, origin) in [
        ("cpu =", "# conf/p.toml:3"),
        ("timeout =", "# conf/base.toml:2"),
        ("workspace =", "# built-in profile readonly:5"),
        ("memory =", "# SBX_MEMORY"),
        ("hide =", "# --hide"),
    ] {
        assert!(text.lines().any(|line| line.starts_with(key) && line.ends_with(origin)), "{text}");
    }
}

#[test]
fn cycles_and_depth_are_refused() {
    let scratch = Scratch::new();
    scratch.write("a.toml", "extends = 'b.toml'");
    scratch.write("b.toml", "extends = './a.toml'");
    show(&scratch, "a.toml").exits(2).says("cycle: a.toml -> b.toml -> a.toml");
    scratch.write("0.toml", "level = 3");
    for depth in 1..=8 {
        scratch.write(format!("{depth}.toml"), format!("extends = '{}.toml'", depth - 1));
    }
    show(&scratch, "7.toml").ok();
    show(&scratch, "8.toml").exits(2).says("limit of 8 files deep");
}

#[test]
fn a_name_never_means_a_file_of_the_working_folder() {
    let scratch = Scratch::new();
    for name in ["strict", "strict.toml", "default", "default.toml", "mine"] {
        scratch.write(name, "extends = []\nlevel = 1");
    }
    scratch.write(scratch.home.join(".config/sbx/profiles/strict.toml"), "level = 1");
    assert_eq!(policy(&scratch, "strict")["level"], 3);
    assert_eq!(policy(&scratch, "")["level"], 3);
    assert_eq!(policy(&scratch, "./strict")["level"], 1);
    show(&scratch, "mine").exits(2).says("write ./mine");
    show(&scratch, "stirct").exits(2).says("did you mean `strict`?");
    scratch.sbx(["profile", "list"]).ran().ok().prints("never used, since the name is taken");
}

#[test]
fn what_is_shown_reads_back_as_the_same_policy() {
    let scratch = Scratch::new();
    scratch.write(
        "p.toml",
        r#"extends = ["diagnostics", "strict", "tiered"]
        process = { hostname = "box", chdir = "/tmp", seccomp = "f.bpf" }
        env = { pass = "A_*", set = { "odd name" = "q\"\\\n\u001b\u007f\u202e" } }
        scan = { ignore = "x", allow = "y" }
        commands.deny = "git push"
        audit.required = true
        [filesystem]
        write = { source = "~/a", target = "/b", optional = true }
        tmpfs = "/t"
        devices = "/dev/kvm"
        sockets = "$S""#,
    );
    scratch.write("a[$", "");
    let flags =
        "p.toml --hide 'a[$' --read 'b$' --connect 1:2 --publish 3 --allow-host '*.example.org:1'";
    let original = policy(&scratch, flags);
    assert!(original["filesystem"]["hide"][0].as_str().unwrap().ends_with("/work/a[[]$$"));
    let text = show(&scratch, flags).ok().stdout;
    assert!(!text.contains(['\x1b', '\u{202e}']));
    scratch.write("again.toml", text);
    scratch.write("again.json", original.to_string());
    assert_eq!(policy(&scratch, "again.toml"), original);
    assert_eq!(policy(&scratch, "again.json"), original);
}

#[test]
fn a_profile_of_shannot_is_recognised_and_converted() {
    let scratch = Scratch::new();
    let profile = json!({
        "name": "old",
        "allowed_commands": [],
        "binds": [
            { "source": "data$", "target": "/data", "create_target": true },
            { "source": "/proc", "target": "/proc", "read_only": false },
        ],
        "tmpfs_paths": ["/scratch"],
        "environment": { "A": "1" },
        "seccomp_profile": null,
        "network_isolation": false,
        "user_namespace_isolation": true,
        "additional_args": ["--hostname", "box", "--chdir", "/data", "--dir", "/new", "--dir", "/data/x"],
    });
    scratch.write("conf/old.json", profile.to_string());
    let all = policy(&scratch, "conf/old.json");
    let data = format!("{}/conf/data$$", scratch.work.display());
    let expected = json!({
        "workspace": "none", "toolchains": false, "cache": false,
        "read": [{ "source": data, "target": "/data", "optional": true }],
        "write": [{ "source": "/proc", "optional": true }],
        "tmpfs": ["/scratch", "/new"],
        "user_tools": false,
        "leftovers": true,
    });
    assert_eq!(all["filesystem"], expected);
    assert_eq!(all["env"], json!({ "inherit": "none", "set": { "A": "1" } }));
    assert_eq!(
        all["process"],
        json!({ "hostname": "box", "chdir": "/data", "userns": false, "container": false, "ssh_agent": false })
    );
    assert_eq!((&all["network"]["mode"], &all["commands"]), (&json!("host"), &Value::Null));
    scratch.sh("sbx profile validate conf/old.json").ok().prints("change the host's /proc");

    scratch
        .write("bad.json", r#"{"binds": [], "bindz": 1, "additional_args": ["--cap-add", "ALL"]}"#);
    show(&scratch, "bad.json")
        .exits(2)
        .says("did you mean `binds`?")
        .says("cannot pass `--cap-add`");
}
