//! Setting a project up: `sbx profile init`, and the pre-commit hooks.

use crate::common::{Finish, Scratch, need};

#[test]
fn init_writes_a_clean_profile_that_works_at_once() {
    let scratch = Scratch::new();
    for file in ["Cargo.toml", "package.json", ".env"] {
        scratch.write(file, "");
    }
    scratch.sh("sbx profile init").ok().prints("extends rust, node");
    scratch.sh("sbx profile validate --strict").ok();
    scratch.sh("sbx profile show").ok().prints("cache = true").prints("hide = [\".env\"]");

    let written = scratch.read("sbx.toml");
    scratch.sh("sbx profile init").exits(2).says("exists already");
    assert_eq!(scratch.read("sbx.toml"), written);
    scratch.sh("sed -i -E 's/^# ([a-z]+ = )/\\1/' sbx.toml && sbx profile validate --strict").ok();
    scratch.sh("sbx profile show").exits(2).says("network.connect: 5432");
    scratch.sh("cd ~ && sbx profile init").exits(2).says("no workspace");
}

#[test]
fn init_proposes_the_users_cargo_registry_and_not_the_checkouts() {
    let scratch = Scratch::new();
    let config = |host: &str| {
        format!(
            "source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+https://u:pw@{host}/i/'"
        )
    };
    scratch.write("Cargo.toml", "");
    scratch.write(".cargo/config.toml", config("checkout.example"));
    scratch.write("../home/.cargo/config.toml", config("index.example:8443"));
    let addresses = r#"{"dl": "https://files.example/crates"}"#;
    scratch.write("../home/.cargo/registry/index/index.example-0123/config.json", addresses);
    scratch.sh("sbx profile init").ok();
    let text = scratch.read("sbx.toml");
    assert!(text.contains("\n# allow = [\"files.example\", \"index.example:8443\"]\n"), "{text}");
}

#[test]
fn init_asks_the_users_pip_and_npm_and_runs_nothing_of_the_checkout() {
    let (Some(_), Some(_)) = (need("pip3"), need("npm")) else { return };
    let scratch = Scratch::new();
    for file in ["pyproject.toml", "package.json"] {
        scratch.write(file, "{}");
    }
    scratch
        .write("../home/.config/pip/pip.conf", "[global]\nindex-url = https://u:pw@py.example/s");
    scratch.write("../home/.npmrc", "registry=https://js.example/");
    scratch.write(".npmrc", "registry=https://checkout.example/");
    for program in ["npm", "node", "pip3"] {
        scratch.write_script(format!("bin/{program}"), "#!/bin/sh\necho https://checkout.example/");
    }
    let path = format!("{}/bin:bin:{}", scratch.work.display(), std::env::var("PATH").unwrap());
    scratch.sbx(["profile", "init"]).env("PATH", path).ran().ok();
    let text = scratch.read("sbx.toml");
    assert!(text.contains("\n# allow = [\"js.example\", \"py.example\"]\n"), "{text}");
}

#[test]
fn the_hooks_stop_a_commit_under_the_real_pre_commit() {
    let Some(pre_commit) = need("pre-commit") else { return };
    let scratch = Scratch::new();
    scratch.write("../hooks/.pre-commit-hooks.yaml", include_str!("../../.pre-commit-hooks.yaml"));
    let commit = "git -c user.name=t -c user.email=t@example.org commit -qm hooks";
    scratch
        .sh(&format!("git init -q . && cd ../hooks && git init -q . && git add . && {commit}"))
        .ok();
    // These use this build. `scripts/check-install pre-commit` has pre-commit make its own.
    let hooks = "[{id: sbx-profile, language: system}, {id: sbx-check, language: system}]";
    let revision = scratch.sh("git -C ../hooks rev-parse HEAD").ok().stdout;
    let repo = format!("{{repo: ../hooks, rev: '{}', hooks: {hooks}}}", revision.trim());
    scratch.write(".pre-commit-config.yaml", format!("repos: [{repo}]"));
    let run = || {
        scratch.sh("git add -A").ok();
        scratch.command(&pre_commit).args(["run", "--all-files"]).ran()
    };
    scratch.write("Cargo.toml", "[package]");
    scratch.write("sbx.toml", "level = 3");
    scratch.write_script("tools/tidy", "#!/bin/sh\ngit status\n");
    scratch.write("a.sql", "SELECT 1;\n");
    scratch.write("a.csh", "git reset --hard\n");
    assert_eq!(run().ok().stdout.matches("Passed").count(), 2);

    scratch.write("sbx.toml", "levl = 3");
    scratch.write_script("tools/tidy", "#!/bin/sh\ngit reset --hard\n");
    scratch.write("a.sql", "DROP TABLE users;\n");
    run().exits(1).prints("did you mean `level`?").prints("tools/tidy:2:1").prints("a.sql:1:1");
}
