//! The audit records, trust records and profiles that each release wrote or read.

use crate::{V0_2, repositories, repository};

#[test]
fn a_pruned_log_verifies_reads_and_grows() {
    for scratch in repositories() {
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
}

#[test]
fn it_reads_verifies_ships_and_prunes_a_log_of_this_release() {
    for scratch in repositories() {
        let long = "for n in $(seq 600); do [ -e go ] && break; sleep .1; done";
        scratch
            .sh(&format!(
                r#"sbx run --task long -c '{long}' &
                for n in $(seq 600); do grep -q '"seen"' ~/.local/state/sbx/audit.jsonl && break; sleep .1; done
                old run --task between -- true; touch go; wait"#
            ))
            .ok();
        let ran = scratch.sh("old audit tail --json --task long").ok();
        assert_eq!((ran.json()["outcome"].as_str(), &*ran.stderr), (Some("exited"), ""));
        scratch.sh("sbx audit tail --program sleep").ok().prints("long");
        scratch.sh("sbx audit show --task between && old audit verify").ok();
        #[cfg(feature = "postgres")]
        if let Some(server) = crate::postgres::Postgres::start() {
            let database = format!("--database '{}'", server.url());
            scratch.sh(&format!("old audit ship {database}")).ok().prints("shipped 2 runs");
            scratch.sh(&format!("sbx run --task new -- id && sbx audit ship {database}")).ok();
            scratch.sh(&format!("old audit tail {database}")).ok().prints("new");
        }
        scratch.sh("sleep 1.1; old audit prune --older-than 1s && sbx audit verify").ok();
    }
}

#[test]
fn trust_holds_and_then_outlasts_a_comment() {
    for scratch in repositories() {
        scratch.write("sbx.toml", "extends = ['rust', 'base.json']\n");
        scratch.write("base.json", r#"{"env": {"set": {"A": "1"}}}"#);
        scratch.sh("sbx run -- true").exits(125).says("is not trusted");
        scratch.sh("old profile trust").ok();
        scratch.sh("sbx run -c 'echo [$A]'").ok().prints("[1]");
        scratch.sh("old run -- true").ok();
        scratch.sh("echo '# why' >> sbx.toml && sbx run -- true").ok();
        scratch.sh("sed -i s/1/2/ base.json && sbx run -- true").exits(125).says("has changed");
    }
}

#[test]
fn a_profile_that_needed_no_trust_needs_none() {
    for scratch in repositories() {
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
}

#[test]
fn profiles_that_it_wrote_mean_the_same() {
    for scratch in repositories() {
        scratch.sh("touch Cargo.toml .env && old profile init && sbx run -- true").ok();
        for name in ["sbx.toml", "diagnostics", "strict", "tiered"] {
            scratch
                .sh(&format!("old profile show {name} -e A=b --connect 1:2 > ../shown.toml"))
                .ok();
            let [old, new] = ["old", "sbx"].map(|program| {
                scratch.sh(&format!("{program} profile show --json ../shown.toml")).ok().json()
            });
            for (table, keys) in old.as_object().unwrap() {
                match keys.as_object() {
                    Some(keys) => {
                        keys.iter().for_each(|(key, it)| assert_eq!(&new[table][key], it))
                    }
                    None => assert_eq!(&new[table], keys),
                }
            }
        }
    }
}

#[test]
fn the_personal_file_and_a_users_profile_still_apply() {
    let Some(scratch) = repository(V0_2) else { return };
    let settings = scratch.home.join(".config/sbx");
    scratch.write(settings.join("personal.toml"), "version = 1\nenv.set.A = 'personal'\n");
    // A profile of the user's wins over the built-in one of that name.
    scratch.write(settings.join("profiles/go.toml"), "version = 1\nenv.set.A = 'own'\n");
    for program in ["old", "sbx"] {
        scratch.sh(&format!("{program} run -c 'echo $A'")).ok().prints("personal");
        scratch.sh(&format!("{program} run -p go -c 'echo $A'")).ok().prints("own");
    }
}

#[test]
fn trust_in_a_profiles_meaning_outlasts_an_edit_made_before_the_upgrade() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.write("sbx.toml", "network.allow = ['example.org']\nfilesystem.read = ['/var']\n");
    scratch.sh("old run -- true").exits(125).says("is not trusted");
    scratch.sh("old profile trust && sed -i '1i # why' sbx.toml && sbx run -- true").ok();
    scratch.sh("sed -i s/org/com/ sbx.toml && sbx run -- true").exits(125).says("example.com");
}

#[test]
#[cfg(feature = "postgres")]
fn a_shipped_table_reads_and_takes_more() {
    for scratch in repositories() {
        let Some(server) = crate::postgres::Postgres::start() else {
            return crate::common::skip("PostgreSQL is not installed");
        };
        let audit =
            |words: &str| scratch.sh(&format!("{words} --database '{}'", server.url())).ok();
        audit("old run --task first -- true && old audit ship").prints("shipped 1 run");
        audit("sbx audit tail --json").prints("first");
        audit("sbx run --task second -- true && sbx audit ship").prints("shipped 1 run");
        assert_eq!(server.psql("SELECT count(*) FROM execution_audit_log"), "2");
        // A fleet is not upgraded all at once.
        audit(
            "XDG_STATE_HOME=$HOME/other; export XDG_STATE_HOME; old run -- true && old audit ship",
        );
        assert_eq!(server.psql("SELECT count(*) FROM execution_audit_log"), "3");
    }
}
