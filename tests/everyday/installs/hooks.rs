//! Installs that set git's hooks, and hooks that need an install.

use super::{FILES, NPM, Site, WAYS};
use crate::common::Ran;

const COMMIT: &str = "git commit --allow-empty -m x 2>&1";
const HOOKS: &str = "git config core.hooksPath; grep -r . .git/hooks .husky/_ | grep -v refused-";

/// What the last of sbx's lines that has a command says to run outside.
#[track_caller]
fn cure(ran: &Ran) -> &str {
    let leads =
        ["outside the sandbox with: ", "run outside the sandbox: ", "once the sandbox has ended: "];
    let mut lines = ran.stderr.lines().rev();
    let found = lines.find_map(|line| leads.iter().find_map(|lead| line.split_once(lead)));
    found.unwrap_or_else(|| panic!("no command to run outside: {ran:#?}")).1
}

fn an_install_succeeds_and_names_the_command(package: &str) {
    let Some(site) = Site::new(&format!("hooks_project {package}"), NPM) else { return };
    for way in WAYS {
        eprintln!("with {way}:");
        site.start_again();
        let first = site.inside(way, "online", "npm ci").ok();
        site.sh(COMMIT).ok();
        site.sh(cure(&first)).ok();
        site.sh(COMMIT).exits(1).prints("the hook ran");

        // With the hooks in place, there is nothing to say.
        let hooks = site.sh(HOOKS).stdout;
        let again = site.inside(way, "online", "npm ci").ok();
        assert!(!again.stderr.contains("sbx:") || way.contains("landlock"), "{again:#?}");
        site.inside(way, "online", COMMIT).exits(1).prints("the hook ran");

        // A command still cannot change them, for the user or for a later command.
        let plant = "echo 'exit 0' > $(git rev-parse --git-path hooks)/pre-commit";
        site.inside(way, "online", plant).ok().says("sbx:");
        assert_eq!(site.sh(HOOKS).stdout, hooks);
        site.inside(way, "online", COMMIT).exits(1).prints("the hook ran");

        // So it is in a new work tree, or after `git clean`.
        site.sh("sbx stop --all; rm -rf .husky/_ .git/hooks/*").ok();
        let missing = site.inside(way, "online", "npm ci").ok();
        site.sh(COMMIT).ok();
        assert_eq!(cure(&missing), format!("node_modules/.bin/{package}"));
        site.sh(cure(&missing)).ok();
        site.inside(way, "online", COMMIT).exits(1).prints("the hook ran");
    }
    site.sh("sbx stop --all").ok();
    site.inside(WAYS[0], "online --stage", "npm ci").ok();
}

#[test]
fn husky() {
    an_install_succeeds_and_names_the_command("husky");
}

#[test]
fn simple_git_hooks() {
    an_install_succeeds_and_names_the_command("simple-git-hooks");
}

#[test]
fn a_hook_that_the_user_sets_during_a_run_reaches_the_command() {
    let project = r#"put package.json '{"devDependencies": {"simple-git-hooks": "2"}}'"#;
    let Some(site) = Site::new(project, FILES) else { return };
    let wait =
        |file: &str| format!("for _ in $(seq 600); do [ -e {file} ] && break; sleep 0.1; done");
    site.sh(&format!(
        "({}; program .git/hooks/new 'echo the hook ran') &
         offline -c 'touch .git/hooks/own; rm .git/hooks/own; touch started; {}; sleep 1; .git/hooks/new'",
        wait("started"),
        wait(".git/hooks/new"),
    ))
    .ok()
    .prints("the hook ran");
}

#[test]
fn pre_commit_has_the_users_hooks_with_a_network_too() {
    let project = r#"
        for name in hooks private; do
            repository ../$name
            (cd ../$name; program check 'echo the hook ran; exit 1'; put $name.txt
             put .pre-commit-hooks.yaml '- {id: check, name: check, entry: check, language: script, always_run: true}'
             commit; git tag v1)
            put $name.yaml repos: "- repo: $HOME/src/$name" '  rev: v1' '  hooks: [{id: check}]'
            pre-commit install-hooks -c $name.yaml
        done
        mv hooks.yaml .pre-commit-config.yaml; commit; pre-commit install; put more
        commit() { git add -A; git commit -qnm more; }"#;
    let Some(site) = Site::new(project, FILES) else { return };
    let clones = format!("ls {}/.cache/pre-commit/repo*/", site.world.scratch.home.display());
    site.sh(&clones).ok().prints("private.txt");
    for way in WAYS {
        for start in ["offline --allow-host 127.0.0.1:9", "offline -p claude"] {
            eprintln!("{start}, with {way}:");
            site.start_again();
            site.inside(way, start, COMMIT).exits(1).prints("the hook ran");
            // Another project's hooks stay hidden, although they have the same revision.
            assert!(!site.inside(way, start, &clones).stdout.contains("private.txt"));
        }
    }
    // In a lasting home, an earlier run has left `~/.cache` as a link.
    site.start_again();
    site.sh("mv .pre-commit-config.yaml later; offline -p claude true; mv later .pre-commit-config.yaml").ok();
    site.inside(WAYS[0], "offline -p claude", COMMIT).exits(1).prints("the hook ran");
    // The tools' caches last, although `~/.cache` now holds mounts.
    site.start_again();
    site.quietly(WAYS[0], "online", "mkdir -p ~/.cache/pypoetry; touch ~/.cache/pypoetry/kept");
    site.quietly(WAYS[0], "online", "ls ~/.cache/pypoetry/kept");
}
