//! What comes along for the user's tools opens nothing else.

use crate::common::need;
use crate::world::World;

/// Prints each file in the home folder that holds a secret or a private note.
const SEARCH: &str = "grep -RIls -e hunter2 -e 'private note' ~/ --exclude-dir=state; true";

const SETTINGS: &str = r#"
git config --global alias.pr '!curl -u me:hunter2 https://example.org'
git config --global url.https://hunter2@example.org/.insteadOf https://example.org/
git config --global includeIf.onbranch:main.path .work; put ~/.work '[github]' 'token = hunter2' '[user]' 'name = Work'
git config --global core.hooksPath ~/.githooks; program ~/.githooks/pre-commit true
put ~/.config/pip/pip.conf '[global]' 'index-url = https://me:hunter2@example.org/simple'
put ~/.config/uv/uv.toml '[[index]]' 'url = "https://hunter2@example.org"'
put ~/.yarnrc.yml 'npmAuthIdent: me:hunter2'; put ~/.hgrc '[auth]' 'x.password = hunter2'
put ~/.m2/settings.xml '<settings><servers><server><password>hunter2</password></server></servers></settings>'
put ~/.config/go/env GOPROXY=https://me:hunter2@example.org
put ~/go/pkg/mod/cache/vcs/1/config 'url = https://hunter2@example.org'; put ~/go/pkg/mod/a/a.go ''
program ~/bin/go true; put ~/.cache/ms-playwright/one ''; put ~/.terminfo/m/mine ''
program ~/apps/tool true; ln -s ~/apps/tool ~/.local/bin; put ../.editorconfig ''
"#;

#[test]
fn no_secret_comes_along() {
    let world = World::new(SETTINGS, false);
    world.in_project(SEARCH).prints(".work").prints("cache/vcs");
    for flags in ["", "--net", "-p agent", "--backend landlock"] {
        assert_eq!(
            world.in_project(&format!("sbx run -y {flags} -c \"{SEARCH}\"")).ok().stdout,
            ""
        );
    }
    world.in_project("sbx run cat ~/.config/pip/pip.conf").prints("https://example.org/simple");
}

#[test]
fn profiles_without_user_tools_see_none_of_it() {
    let world = World::new(SETTINGS, false);
    let list = "-c 'cd; find -L . ! -path \"./src/app*\" -type f | sort; git config --global -l'";
    world.in_project("sbx run -c 'touch ~/.cache/go-build/mine'").ok();
    world.in_project(&format!("sbx run {list}")).prints("mine").prints("a.go").prints("alias.st");
    for profile in ["strict", "agent", "readonly"] {
        assert_eq!(
            world.in_project(&format!("sbx run -p {profile} {list}")).ok().stdout,
            "./.config/git/hooks-left-out/pre-commit\n./.gitconfig\n./.gitconfig.2\n./.gitignore\n\
             ./.npmrc\n./bin/go\n./bin/greet\nuser.name=Tester\nuser.email=tester@example.org\n\
             init.defaultbranch=main\nprotocol.file.allow=always\n\
             url.https://example.org/.insteadof=https://example.org/\nincludeif.onbranch:main.path=.gitconfig.2\n\
             core.hookspath=~/.config/git/hooks-left-out\ncore.excludesfile=~/.gitignore\n"
        );
    }
}

#[test]
fn nothing_that_a_command_writes_gets_more_shown() {
    let world = World::new(
        "program ~/Documents/bin/python3 '# a private note'; repository ../other; put ../other/src/x 'a private note'",
        false,
    );
    let plant = "mkdir -p .venv/bin bin .git/objects/info
        ln -s ~/Documents/bin/python3 .venv/bin; ln -s ~/Documents/bin/python3 bin/tool
        echo ~/src/other/.git/objects > .git/objects/info/alternates
        rm -r /run/sbx/cache/xdg; ln -s ~/Documents /run/sbx/cache/xdg";
    world.in_project(&format!("sbx run -y -c '{plant}'")).ok();
    world.in_project("sbx run -C ../other -c 'mkdir -p bin pkg/tool'").ok();
    world.in_project("sbx run -C .. -c 'ln -s ~/Documents/notes.txt .editorconfig'").ok();
    let path = "mkdir ~/.cache/ms-playwright; PATH=$PWD/bin:~/src/other/bin:$PATH";
    let search = format!("{path} sbx run -y -c \"{SEARCH}; ls ~/src/other/.git\"");
    assert_eq!(world.in_project(&search).exits(2).stdout, "");
    world.in_project("test ! -e ~/Documents/go-build").ok();
}

#[test]
fn pre_commits_store_shows_no_patch_and_no_git_settings() {
    let Some(_) = need("pre-commit") else { return };
    let given = r#"
        repository ../hooks; (cd ../hooks; put .pre-commit-hooks.yaml '- {id: a, name: a, entry: a, language: fail}'; commit; git tag v1)
        put .pre-commit-config.yaml repos: "- repo: $HOME/src/hooks" '  rev: v1' '  hooks: [{id: a}]'
        pre-commit install-hooks; cd ~/.cache/pre-commit
        put patch1 'a private note'; git -C repo* config http.extraHeader hunter2"#;
    let world = World::new(given, false);
    let script = format!("sbx run -y -c \"{SEARCH}; cat ~/.cache/pre-commit/repo*/lib.txt\"");
    assert_eq!(world.in_project(&script).ok().stdout, "library\n");
}

#[test]
fn the_cures_for_a_half_switched_tree_and_a_hidden_folder_work() {
    let given = "put sbx.toml 'version = 1'; put 'my keys/a' a; commit; git branch old
        put sbx.toml 'version = 1' '# new'; commit; git branch new; git branch bare main~2";
    for run in [
        "-p sbx.toml git switch old",
        "-p sbx.toml git switch bare",
        "--hide 'my keys' git commit -am x",
    ] {
        let world = World::new(given, false);
        let said = world.in_project(&format!("sbx run {run}")).ok().stderr;
        assert_ne!(world.in_project("git status -s").stdout, "");
        let cure =
            said.rsplit('`').nth(1).expect(&said).replace("--no-edit", "--no-edit --allow-empty");
        assert_eq!(world.in_project(&format!("{{ {cure}; }} >&2; git status -s")).stdout, "");
    }
}

#[test]
fn what_root_cannot_do_is_explained() {
    if !crate::common::is_root() {
        return;
    }
    let world =
        World::new("tar cf a.tar --owner 7 README.md; mkdir ../theirs; chown 7 ../theirs", true);
    world.in_project("sbx run tar xf a.tar").exits(2).says("--no-same-owner");
    world.in_project("sbx run tar xf a.tar --no-same-owner").ok();
    world.in_project("sbx run -C ../theirs touch f").exits(1).says("run sbx as that user");
}
