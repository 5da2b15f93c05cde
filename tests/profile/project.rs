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
fn init_proposes_the_groups_of_the_projects_tools() {
    let scratch = Scratch::new();
    for file in ["Cargo.toml", "pyproject.toml", "package.json", "go.mod", "pom.xml"] {
        scratch.write(file, "");
    }
    scratch.write(".npmrc", "registry=https://checkout.example/");
    scratch.sh("sbx profile init").ok().prints("@npm");
    let text = scratch.read("sbx.toml");
    assert!(text.contains(r#"# allow = ["@cargo", "@pypi", "@npm", "@go", "@maven"]"#), "{text}");
    scratch.sh("sed -i 's/^# allow/allow/' sbx.toml && sbx profile validate --strict").ok();
    scratch.sh("sbx profile show").exits(2).says(r#"network.allow: "@npm""#);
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
