//! State that the release wrote.

use crate::repository;

#[test]
fn a_pruned_log_verifies_reads_and_grows() {
    let Some(scratch) = repository() else { return };
    scratch.sh("old run -- true; old run -- false; sleep 1.1").ok();
    scratch.sh("old audit prune --older-than 1s").ok().prints("2");
    scratch.sh("old run --task kept -- true; old run -p minimal -- true").exits(126);
    let before = scratch.sh("old audit tail --json").ok().stdout;
    assert_eq!(before.lines().count(), 2);
    let now = scratch.sh("sbx audit tail --json").ok().stdout;
    assert_eq!(now.lines().count(), 2);
    for (old, new) in before.lines().zip(now.lines()) {
        let (old, new): (serde_json::Value, serde_json::Value) =
            (old.parse().unwrap(), new.parse().unwrap());
        old.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&new[key], value));
    }
    scratch.sh("sbx audit verify && sbx run -- true && sbx audit verify").ok();
    scratch
        .sh("sed -i s/kept/edit/ $(grep -rl kept ~/.local/state/sbx); sbx audit verify")
        .exits(1);
}

#[test]
fn trust_holds_and_then_outlasts_a_comment() {
    let Some(scratch) = repository() else { return };
    scratch.write("sbx.toml", "extends = ['rust', 'base.json']\n");
    scratch.write("base.json", r#"{"env": {"set": {"A": "1"}}}"#);
    scratch.sh("sbx run -- true").exits(125).says("is not trusted");
    scratch.sh("old profile trust").ok();
    scratch.sh("sbx run -c 'echo [$A]'").ok().prints("[1]");
    scratch.sh("old run -- true").ok();
    scratch.sh("echo '# why' >> sbx.toml && sbx run -- true").ok();
    scratch.sh("sed -i s/1/2/ base.json && sbx run -- true").exits(125).says("has changed");
}

#[test]
fn a_profile_that_needed_no_trust_needs_none() {
    let Some(scratch) = repository() else { return };
    for text in [
        "version = 1",
        "extends = []",
        "extends = []\nfilesystem = { workspace = 'write', toolchains = true }",
        "extends = ['readonly', 'minimal', 'strict', 'agent']",
        "extends = ['strict', 'default']",
        "extends = 'minimal'\nfilesystem.toolchains = true",
        "filesystem = { toolchains = false, hide = '.env', read = 'src' }",
        "limits.timeout = '1h'\ncommands.deny = 'git push'\nenv.pass = 'GO*'",
    ] {
        scratch.write("sbx.toml", text);
        for program in ["old", "sbx"] {
            scratch.sh(&format!("{program} profile trust")).ok().prints("needs no trust");
        }
    }
}

#[test]
fn profiles_that_it_wrote_mean_the_same() {
    let Some(scratch) = repository() else { return };
    scratch.sh("touch Cargo.toml .env && old profile init && sbx run -- true").ok();
    for name in ["sbx.toml", "diagnostics", "strict", "tiered"] {
        scratch.sh(&format!("old profile show {name} -e A=b --connect 1:2 > ../shown.toml")).ok();
        let [old, new] = ["old", "sbx"].map(|program| {
            scratch.sh(&format!("{program} profile show --json ../shown.toml")).ok().json()
        });
        for (table, keys) in old.as_object().unwrap() {
            match keys.as_object() {
                Some(keys) => keys.iter().for_each(|(key, it)| assert_eq!(&new[table][key], it)),
                None => assert_eq!(&new[table], keys),
            }
        }
    }
}

#[test]
fn a_stage_lists_diffs_and_applies() {
    let Some(scratch) = repository() else { return };
    scratch.sh("echo 1 > edited; echo 1 > gone; mkdir emptied; touch emptied/a").ok();
    let script = "echo 2 > edited; rm gone emptied/a; mkdir made; ln -s ../edited made/link";
    scratch.sh(&format!("old run --stage -c '{script}'")).ok();
    assert_eq!(scratch.read("edited"), "1\n");
    let patch = scratch.sh("old changes diff").ok().prints("+2").stdout;
    assert_eq!(scratch.sh("sbx changes diff").ok().stdout, patch);
    scratch.sh("sbx changes list").ok().prints("echo 2");
    scratch.sh("sbx changes apply && ! test -e gone && ! test -e emptied/a").ok();
    assert_eq!(scratch.read("made/link"), "2\n");
}

#[test]
#[cfg(feature = "postgres")]
fn a_shipped_table_reads_and_takes_more() {
    let Some(scratch) = repository() else { return };
    let Some(server) = crate::postgres::Postgres::start() else {
        return crate::common::skip("PostgreSQL is not installed");
    };
    let audit = |words: &str| scratch.sh(&format!("{words} --database '{}'", server.url())).ok();
    audit("old run --task first -- true && old audit ship").prints("shipped 1 run");
    audit("sbx audit tail --json").prints("first");
    audit("sbx run --task second -- true && sbx audit ship").prints("shipped 1 run");
    assert_eq!(server.psql("SELECT count(*) FROM execution_audit_log"), "2");
    // A fleet is not upgraded all at once.
    audit("XDG_STATE_HOME=$HOME/other; export XDG_STATE_HOME; old run -- true && old audit ship");
    assert_eq!(server.psql("SELECT count(*) FROM execution_audit_log"), "3");
}
