//! A workspace's own profile can narrow a run, and needs trust to widen it.

use std::os::unix::fs::symlink;

use crate::common::{Finish, Ran, Scratch};

fn show(scratch: &Scratch) -> Ran {
    scratch.sbx(["profile", "show"]).ran()
}

fn trust(scratch: &Scratch) -> Ran {
    scratch.sbx(["profile", "trust"]).ran()
}

#[test]
fn every_way_to_widen_is_refused_until_it_is_trusted() {
    let scratch = Scratch::new();
    symlink(&scratch.home, scratch.work.join("link")).unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(scratch.work.join("a.sock")).unwrap();
    for line in [
        "level = 2",
        "filesystem.read = '~'",
        "filesystem.read = '../home'",
        "filesystem.read = '/etc/shadow'",
        "filesystem.read = '$HOME'",
        "filesystem.read = 'link'",
        "filesystem.read = 'link/.'",
        "filesystem.read = 'link/x'",
        "filesystem.read = { source = 'bin', target = '/usr/bin' }",
        "filesystem.read = { source = '/etc', target = '/copy' }",
        "filesystem.read = 'a.sock'",
        "filesystem.hide = 'probe/[$API_TOKEN]'",
        "filesystem.hide = '~/*'",
        "filesystem.hide = 'link/*'",
        "filesystem.hide = 'l*/*'",
        "filesystem.hide = '**/link/*'",
        "filesystem.write = '.git/hooks'",
        "filesystem.write = '/usr'",
        "filesystem.tmpfs = '/usr/bin'",
        "filesystem.devices = '/dev/kvm'",
        "filesystem.sockets = 'a.sock'",
        "filesystem.cache = true",
        "filesystem.home = 'work'",
        "process.userns = true",
        "process.container = true",
        "network.ask = true",
        "network.mode = 'host'",
        "network.allow = 'example.org'",
        "network.connect = 5432",
        "network.publish = 3000",
        "env.inherit = 'all'",
        "env.pass = 'API_TOKEN'",
        "env.set = { LD_PRELOAD = 'x.so' }",
        "limits.timeout = 'none'",
        "limits.timeout = '61m'",
        "process.hostname = 'a'",
        "process.chdir = '/'",
        "process.seccomp = 'f.bpf'",
        "scan.ignore = 'git-reset-hard'",
        "scan.allow = 'true'",
        "routing.safe = 'direct'",
        "routing.moderate = ['bwrap', 'direct']",
        "routing.high = 'landlock'",
        "routing.critical = 'bwrap'",
    ] {
        let key = line.split(' ').next().unwrap();
        scratch.write("sbx.toml", line);
        show(&scratch)
            .exits(2)
            .says(&format!("{key}: "))
            .says("(sbx.toml:1)")
            .says("profile trust");
        trust(&scratch).ok().prints(key);
        show(&scratch).ok();
    }
}

#[test]
fn a_file_that_only_narrows_needs_no_trust() {
    let scratch = Scratch::new();
    scratch.write("conf/base.json", r#"{"limits": {"cpu": 1}}"#);
    scratch.write(scratch.home.join(".config/sbx/profiles/mine.toml"), "filesystem.hide = 'a'");
    for text in [
        "extends = []",
        "extends = []\nfilesystem.read = '/usr'",
        "extends = ['readonly', 'minimal', 'strict', 'agent', 'conf/base.json', 'mine']",
        "filesystem = { read = './conf', hide = ['.env', '*.pem'], toolchains = false }",
        "limits = { timeout = '1h', memory = '1G', processes = 9 }",
        "commands = { allow = 'make', deny = 'git push' }",
        "filesystem.hide = ['$HOME/.ssh', '${HOME}/.aws', '**/*.key', 'conf/*.pem', 'conf/**']",
        "env = { inherit = 'none', pass = ['LANG', 'CARGO_*'] }",
        "network.deny = 'example.org'",
        "routing = { safe = 'bwrap', high = 'blocked' }",
        "audit.required = true",
    ] {
        scratch.write("sbx.toml", format!("name = 'ours'\n{text}"));
        show(&scratch).ok().prints("name = \"ours\"");
    }
    trust(&scratch).ok().prints("needs no trust");
}

#[test]
fn a_wider_parent_needs_trust_too() {
    let scratch = Scratch::new();
    scratch.write(scratch.home.join(".config/sbx/profiles/mine.toml"), "level = 1");
    scratch.write("../outside.toml", "level = 3");
    scratch.write("old.json", r#"{"network_isolation": false}"#);
    for parent in ["tiered", "diagnostics", "mine", "../outside.toml", "old.json"] {
        scratch.write("sbx.json", format!(r#"{{"extends": "{parent}"}}"#));
        show(&scratch).exits(2).says("sbx.json is not trusted");
    }
}

#[test]
fn trust_covers_what_the_files_say_in_one_workspace() {
    let scratch = Scratch::new();
    scratch.sh("git init -q . && mkdir sub").ok();
    scratch.write("sbx.toml", "extends = 'base.toml'");
    scratch.write("base.toml", "network.connect = 1");
    scratch.sh("cd sub && sbx profile show").exits(2).says("is not trusted");
    scratch.sh("sbx profile list").ok().prints("not trusted");
    scratch.sh("sbx profile show -p sbx.toml").ok().prints("connect = [1]");
    scratch.sh("sbx profile show -p default").ok();

    trust(&scratch).ok();
    scratch.sh("cd sub && sbx profile show").ok().prints("connect = [1]");
    scratch.sh("cp -r . ../copy && cd ../copy && sbx profile show").exits(2).says("is not trusted");
    scratch.write("sbx.toml", "# Why.\r\nextends = ['./base.toml']\r\ndescription = 'Ours'");
    scratch.write("base.toml", "\n[network] # For the database.\nconnect = [1]");
    show(&scratch).ok();
    for (file, text, change) in [
        ("base.toml", "network.connect = [1, 2]", "adds network.connect: 2 (base.toml:1)"),
        ("base.toml", "network.connect = 1\nfilesystem.hide = 'a'", "drops network.connect: 2"),
        ("base.toml", "network.connect = 1", "drops filesystem.hide: \"a\""),
        ("base.toml", "network.connect = 1\ncommands.allow = []", "adds commands.allow: []"),
        ("base.toml", "network.connect = 1\nenv.pass = 'API_KEY'", "adds env.pass: \"API_KEY\""),
        ("base.toml", "network.connect = 1", "drops env.pass: \"API_KEY\""),
        ("base.toml", "network.connect = 1\nsecrets.API_KEY.hosts = 'a.invalid'", "a.invalid"),
        ("sbx.toml", "extends = ['base.toml', 'tiered']", "adds extends: tiered"),
    ] {
        scratch.write(file, text);
        let refusal = show(&scratch).exits(2).says("has changed since it was trusted").says(change);
        assert!(!refusal.stderr.contains("connect: 1"), "{refusal:?}");
        trust(&scratch).ok().prints(change);
        show(&scratch).ok();
    }
    scratch.write("base.toml", "env.set.API_TOKEN = 'canary-4f9Qx7Lm'");
    assert!(!show(&scratch).exits(2).says("API_TOKEN").stderr.contains("canary"));
    scratch.sh("sbx profile trust --revoke").ok().prints("no longer trusted");
    show(&scratch).exits(2).says("is not trusted");
}

#[test]
fn a_second_file_cannot_displace_the_first() {
    let scratch = Scratch::new();
    scratch.write("sbx.json", r#"{"extends": "readonly"}"#);
    show(&scratch).ok().prints("workspace = \"read\"");
    scratch.write("sbx.toml", "level = 3");
    show(&scratch).exits(2).says("remove one");
}

#[test]
fn links_and_special_files_are_refused() {
    let scratch = Scratch::new();
    scratch.write("conf/base.toml", "level = 3");
    for (make, cause) in [
        ("mkfifo sbx.toml", "not a regular file"),
        ("mkdir sbx.toml", "not a regular file"),
        ("mkfifo f.toml && echo 'extends = \"f.toml\"' > sbx.toml", "not a regular file"),
        ("ln -s conf/base.toml sbx.toml", "symbolic link"),
        ("ln -s nowhere sbx.toml", "symbolic link"),
        ("ln -s conf via && echo 'extends = \"via/base.toml\"' > sbx.toml", "symbolic link"),
    ] {
        scratch.sh(&format!("rm -rf sbx.toml; {make}")).ok();
        scratch.sh("timeout 60 sbx profile show").exits(2).says(cause);
    }
}

#[test]
fn no_message_quotes_a_file_that_the_profile_merely_points_at() {
    let scratch = Scratch::new();
    let is_quoted = |command: &str| {
        let ran = scratch.sh(&format!("sbx profile {command}"));
        assert_ne!(ran.code, Some(0), "{ran:?}");
        (ran.stdout + &ran.stderr).contains("canary")
    };
    for (path, content) in [
        ("../home/keys", "canary canary"),
        ("../home/keys.toml", "canary = 1"),
        ("../home/keys.json", r#"{"token": 1, "extends": "canary.json"}"#),
        ("./.env", "TOKEN=canary"),
    ] {
        scratch.write(path, content);
        assert!(is_quoted(&format!("validate {path}")), "{path}");
        for make in
            [format!("echo 'extends = \"{path}\"' > sbx.toml"), format!("ln -s {path} sbx.toml")]
        {
            scratch.sh(&format!("rm -f sbx.toml; {make}")).ok();
            for command in ["show", "show -p sbx.toml", "trust", "validate", "validate sbx.toml"] {
                assert!(!is_quoted(command), "{make}; {command}");
            }
        }
    }
    scratch.write(scratch.home.join(".config/sbx/profiles/mine.toml"), "scan.allow = 'canary'");
    scratch.sh("rm sbx.toml; echo 'extends = \"mine\"' > sbx.toml").ok();
    assert!(!is_quoted("show"));
    trust(&scratch).ok().prints("canary");
}

#[test]
fn a_nested_repository_does_not_shed_the_profile_above_in_silence() {
    let scratch = Scratch::new();
    scratch.sh("git init -q && sbx run -- git init -q sub && git init -q sub/deeper").ok();
    let said = |folder: &str, options: &str| {
        scratch.sh(&format!("cd {folder} && sbx run {options} -- true")).ok().stderr
    };
    for harmless in ["filesystem.hide = ['.env', '*.pem', 'other/*']", "network.connect = 1"] {
        scratch.write("sbx.toml", harmless);
        assert_eq!(said("sub", ""), "", "{harmless}");
    }
    for (text, key) in [
        ("extends = 'readonly'", "filesystem.workspace"),
        ("filesystem.hide = '**/.env'", "filesystem.hide"),
        ("filesystem.hide = 's*/deeper/key'", "filesystem.hide"),
        ("commands.deny = 'git push'", "commands.deny"),
    ] {
        scratch.write("sbx.toml", text);
        for folder in ["sub", "sub/deeper"] {
            let line = said(folder, "");
            assert!(line.contains(key) && line.contains("has its own .git"), "{text}: {line}");
        }
    }
    scratch.sh("cd sub && sbx run --json -- true").ok().prints("has its own .git");
    scratch.sh("cd sub && sbx check -- true").ok().says("has its own .git");
    let call = r#"{"tool_name":"Bash","tool_input":{"command":"true"}}"#;
    scratch.sh(&format!("cd sub && echo '{call}' | sbx hook claude")).ok().says("has its own .git");
    assert_eq!(said("sub", "-p default"), "");
    scratch.write("sub/sbx.toml", "level = 3");
    assert_ne!(said("sub", ""), "");
    scratch.write("sbx.toml", "commands.deny = 'git push'\nfilesystem.hide = 'sub/key'");
    scratch.write("sub/sbx.toml", "commands.deny = 'git push'\nfilesystem.hide = 'key'");
    assert_eq!(said("sub", ""), "");
}
