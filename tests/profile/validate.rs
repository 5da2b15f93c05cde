//! `sbx profile validate`: errors, lints, report formats and files as people save them.

use crate::common::{Finish, Ran, Scratch};
use serde_json::{Value, json};

fn validate(scratch: &Scratch, args: &[&str]) -> Ran {
    scratch.sbx(["profile", "validate"]).args(args).ran()
}

fn diagnostics(scratch: &Scratch, name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    scratch.write(name, content);
    let report = validate(scratch, &["--format", "json", name]).json();
    report["diagnostics"].as_array().unwrap().clone()
}

fn rules(scratch: &Scratch, toml: &str) -> Vec<String> {
    let found = diagnostics(scratch, "p.toml", toml);
    found.iter().map(|one| one["rule"].as_str().unwrap().into()).collect()
}

#[test]
fn every_problem_of_every_file_is_reported_with_its_place() {
    let scratch = Scratch::new();
    scratch.write("a.toml", "timeout = 5\n[filesystem]\nworkspace = \"wirte\"\nraed = []\nx = \n");
    scratch.write("b.json", "{\n  \"netwrk\": {},\n  \"limits\": {\"memory\": \"lots\"}\n}");
    validate(&scratch, &["a.toml", "missing.toml", "b.json"])
        .exits(1)
        .prints("`timeout` belongs in [limits]")
        .prints("--> a.toml:3:13")
        .prints("3 | workspace = \"wirte\"")
        .prints("did you mean `write`?")
        .prints("did you mean `read`?")
        .prints("--> a.toml:5:")
        .prints("cannot read the profile missing.toml")
        .prints("--> b.json:2:3")
        .prints("did you mean `network`?")
        .prints("--> b.json:3:24")
        .prints("3 profiles: 7 errors, 0 warnings");
}

#[test]
fn warnings_fail_only_under_strict_and_can_be_switched_off() {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", "filesystem.write = '/etc/app'");
    validate(&scratch, &[]).ok().prints("warning[writable-system]");
    validate(&scratch, &["--strict"]).exits(1);
    scratch.write("sbx.toml", "filesystem.write = '/etc/app'\nlint.ignore = 'writable-system'");
    validate(&scratch, &["--strict"]).ok().prints("0 warnings");
}

#[test]
fn each_lint_fires_and_spares_its_innocent_neighbour() {
    let scratch = Scratch::new();
    let host = |rest: &str| format!("network.mode = 'host'\n{rest}");
    for (lint, guilty, innocent) in [
        ("writable-home", "filesystem.write = '~/bin'", "filesystem.write = '~/out'"),
        ("writable-home", "filesystem.write = '/home/a/.local/bin'", "filesystem.read = '~/bin'"),
        ("writable-system", "filesystem.write = '/srv/../etc/x'", "filesystem.write = '/opt/x'"),
        ("writable-file", "filesystem.write = '~/.tool.json'", "filesystem.write = '~/.tool'"),
        ("exposed-credentials", "filesystem.read = '$HOME/.aws'", "filesystem.read = '~/.awsome'"),
        (
            "exposed-credentials",
            "filesystem.read = '~/.cargo'",
            "filesystem = { read = '~/.cargo', hide = '~/.cargo/credentials*' }",
        ),
        ("exposed-credentials", "env.set.DB_PASSWORD = 'hunter2'", "env.set.LANG = 'C'"),
        ("powerful-socket", "filesystem.sockets = '$SSH_AUTH_SOCK'", "filesystem.sockets = '/a'"),
        ("powerful-socket", "filesystem.read = '/var/run'", "filesystem.read = '/run/app'"),
        ("inherits-secrets", "env.inherit = 'all'", "env.inherit = 'filtered'"),
        ("network-with-secrets", &host("env.pass = 'API_TOKEN'"), &host("env.pass = 'EDITOR'")),
        ("shadowed-rule", "filesystem = { read = '/a/b', hide = '/a' }", "filesystem.hide = '/a'"),
        ("shadowed-rule", "filesystem.read = '/usr/share'", "filesystem.read = ['/', '~/a']"),
        ("shadowed-rule", "scan.allow = ['a', 'a']", "scan.allow = ['a', 'b']"),
        (
            "shadowed-rule",
            "network = { allow = 'a.example.com:443', deny = '*.example.com' }",
            "network = { allow = '*.example.com', deny = 'a.example.com' }",
        ),
        (
            "shadowed-rule",
            "commands = { allow = 'git log', deny = 'git' }",
            "commands = { allow = 'git', deny = 'git push' }",
        ),
        (
            "contradictory-rules",
            "filesystem = { read = '/a', tmpfs = '/a/' }",
            "filesystem = { read = '/a', write = '/a/b' }",
        ),
        ("shell-allowed", "commands.allow = '/bin/bash -c'", "commands.allow = 'bash build.sh'"),
        ("shell-allowed", "commands.allow = '/usr/bin/*'", "commands.allow = 'cargo-*'"),
        ("unknown-rule", "scan.ignore = 'no-such-rule'", "scan.ignore = 'git-reset-hard'"),
        ("unknown-rule", "lint.ignore = 'writeable-home'", "lint.ignore = 'writable-home'"),
        ("routes-to-direct", "routing.safe = 'direct'", "routing.safe = 'bwrap'"),
        ("no-sandbox", "level = 1", "level = 2"),
        ("user-profile", "extends = 'team'", "extends = 'strict'"),
    ] {
        assert_eq!(rules(&scratch, guilty), [lint], "{guilty}");
        assert_eq!(rules(&scratch, innocent), [""; 0], "{innocent}");
    }
}

#[test]
fn the_report_does_not_depend_on_the_machine() {
    let scratch = Scratch::new();
    scratch.write("p.toml", "extends = 'team'\nfilesystem.read = ['$DATA/x', '/no/such', '~/y']");
    let bare = scratch.sbx(["profile", "validate", "p.toml"]).env_clear().ran().ok();
    scratch.write(scratch.home.join(".config/sbx/profiles/team.toml"), "broken");
    let mut furnished = scratch.sbx(["profile", "validate", "p.toml"]);
    furnished.env("DATA", "/etc/ssl/private").env("SBX_LEVEL", "9");
    assert_eq!(furnished.ran().ok().stdout, bare.stdout);
}

#[test]
fn sarif_and_github_carry_the_place() {
    let scratch = Scratch::new();
    scratch.write("a b.toml", "\nlevl = 3");
    let sarif = validate(&scratch, &["--format", "sarif", "a b.toml"]).exits(1).json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("unknown-key"), &json!("error")));
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b.toml");
    assert_eq!(place["region"], json!({ "startLine": 2, "startColumn": 1 }));
    validate(&scratch, &["--format", "github", "a b.toml"])
        .exits(1)
        .prints("::error file=a b.toml,line=2,col=1,title=unknown-key::unknown key `levl`%0Adid");
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let scratch = Scratch::new();
    let show = |name: &str, content: &[u8]| {
        let path = scratch.write(name, content);
        scratch.sbx(["profile", "show", "--json"]).arg(path).ran().ok().stdout
    };
    let toml = "name = 'é'\n[filesystem]\nhide = ['a']\n[limits]\ntimeout = 90\nmemory = '512M'\n";
    let json = r#"{"$schema": "s.json", "name": "é", "filesystem": {"hide": "a", "read": null},
        "limits": {"timeout": "1m30s", "memory": "512 MB"}}"#;
    let clean = show("p.toml", toml.as_bytes());
    assert!(clean.contains("512MiB"));
    for (text, names) in [(toml, ["p.toml", "p.TOML", "p"]), (json, ["p.json", "p.JSON", "p"])] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, bytes) in names.iter().zip([&utf16, marked.as_bytes(), text.as_bytes()]) {
            assert_eq!(show(name, bytes), clean, "{name}");
        }
    }
}

#[test]
fn a_faulty_file_gets_one_message_that_names_the_cause() {
    let scratch = Scratch::new();
    let deep_json = format!("{{\"name\":{}{}}}", "[".repeat(50_000), "]".repeat(50_000));
    let many = format!("scan.allow = [{}]", "'a',".repeat(5001));
    for (name, content, cause) in [
        ("p.json", "{\n// note\n}", "JSON has no comments"),
        ("p", "/* note */ {}", "JSON has no comments"),
        ("p.json", "{\"name\": \"a\",\n}", "trailing comma"),
        ("p.json", "{\"extends\": [\"strict\", ]}", "trailing comma"),
        ("p.json", "{'name': 1}", "double quotes"),
        ("p.json", "{\"level\": 3, \"level\": 3}", "`level` is repeated"),
        ("p.json", "[]", "expected a table, not a list"),
        ("p.toml", "level = 3\nlevel = 3", "`level` is repeated"),
        ("p.toml", " \n", "the file is empty"),
        ("p.toml", "version = 2\nfuture = 1", "version 2 is newer"),
        ("p.toml", "limits.timeout = 10m", "must be quoted"),
        ("p.toml", "limits.timeout = 0", "for no limit write none"),
        ("p.toml", "filesystem.read = '${A'", "never closed"),
        ("p.toml", "filesystem.hide = 'a['", "invalid glob"),
        ("p.toml", "network.connect = 70000", "not a port"),
        ("p.toml", "network = { mode = 'host', deny = 'example.org' }", "cannot hold"),
        ("p.toml", "routing.critical = 'direct'", "cannot be routed"),
        ("p.toml", "routing.high = ['blocked', 'bwrap']", "nothing can follow"),
        ("p.toml", "extends = 'defualt'", "did you mean `default`?"),
        ("p.toml", "extends = '/etc/base.toml'", "relative files"),
        ("p.toml", &many, "limit of 5000 settings"),
        ("p.toml", &"#".repeat(256 * 1024 + 1), "limit of 256 KiB"),
    ] {
        let found = diagnostics(&scratch, name, content);
        assert_eq!(found.len(), 1, "{cause}: {found:#?}");
        assert_eq!(found[0]["severity"], "error");
        assert!(found[0]["message"].as_str().unwrap().contains(cause), "{cause}: {found:#?}");
    }
    let messages = |name, content: &[u8]| json!(diagnostics(&scratch, name, content)).to_string();
    assert!(messages("p.json", deep_json.as_bytes()).contains("nested more than 8 deep"));
    assert!(
        messages("p.toml", format!("a = {}", "[".repeat(50_000)).as_bytes()).contains("syntax")
    );
    assert!(messages("p.toml", "level\u{a0}= 3".as_bytes()).contains("invisible character"));
    assert!(messages("p.json", "{“level”: 3}".as_bytes()).contains("curly quotes"));
    assert_eq!(messages("p.json", br#"{"level": 3.0}"#), "[]");
    assert!(messages("p.toml", b"\nname = '\xe9'").contains("line 2 is not UTF-8"));
}

#[test]
fn the_schema_on_disk_is_current() {
    let printed = Scratch::new().sbx(["profile", "schema"]).ran().ok().stdout;
    let kept = include_str!("../../profiles/sbx.schema.json");
    assert!(printed == kept, "run `sbx profile schema > profiles/sbx.schema.json`");
}

#[test]
fn the_built_in_profiles_are_clean_and_all_listed() {
    let scratch = Scratch::new();
    let listed = scratch.sbx(["profile", "list"]).ran().ok().stdout;
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let files: Vec<_> = paths.filter(|path| path.extension().unwrap() == "toml").collect();
    assert_eq!(files.len(), listed.lines().count());
    scratch.sbx(["profile", "validate", "--strict"]).args(files).ran().ok();
}
