//! The leftovers, lasting homes and caches that the releases kept.

use crate::{V0_2, repositories, repository};

#[test]
fn leftovers_list_restore_and_discard() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.sh("old run -c 'mkdir ~/notes; echo kept > ~/notes/a.txt'").ok().says("~/notes");
    let listed = scratch.sh("old leftovers list").ok().prints("a.txt").stdout;
    assert_eq!(scratch.sh("sbx leftovers list").ok().stdout, listed);
    scratch.sh("sbx run -- test -e ~/notes").exits(1);
    scratch.sh("sbx leftovers restore ~/notes").ok();
    assert_eq!(scratch.read(scratch.home.join("notes/a.txt")), "kept\n");

    let id =
        scratch.sh("old run --json -c 'echo x > ~/b.txt'").ok().json()["leftovers"]["id"].take();
    scratch.sh("sbx run -c 'echo x > ~/c.txt'").ok();
    scratch.sh(&format!("sbx leftovers list {id}")).ok().prints("b.txt");
    scratch.sh(&format!("sbx leftovers discard {id}")).ok();
    let runs = scratch.sh("sbx leftovers list --all").ok().prints("c.txt");
    assert!(!runs.stdout.contains(id.as_str().unwrap()), "{runs:?}");
}

#[test]
fn a_lasting_home_lists_keeps_its_files_and_is_removed() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.sh("old run --home dev -c 'mkdir ~/.tool; echo login > ~/.tool/token'").ok();
    scratch.sh("sbx home list").ok().prints("dev");
    scratch.sh("sbx run --home dev -c 'echo more >> ~/.tool/token'").ok();
    scratch.sh("sbx run --home dev -c 'cat ~/.tool/token'").ok().prints("login\nmore");
    scratch.sh("sbx run --home other -c 'test -e ~/.tool/token'").exits(1);
    scratch.sh("sbx home remove dev").ok();
    scratch.sh("sbx run --home dev -c 'test -e ~/.tool/token'").exits(1);
}

#[test]
fn the_cache_of_downloads_is_found_again() {
    for scratch in repositories() {
        scratch.sh("old run -p node -c 'echo a > ~/.cache/built; echo b > ~/.npm/package'").ok();
        scratch.sh("sbx run -p node -c 'cat ~/.cache/built ~/.npm/package'").ok().prints("a\nb");
    }
}

#[test]
fn the_default_profiles_cache_is_found_again_and_by_no_other_workspace() {
    let Some(scratch) = repository(V0_2) else { return };
    scratch.sh("old run -c 'echo a > ~/.cache/built'").ok();
    scratch.sh("sbx run -c 'cat ~/.cache/built'").ok().prints("a");
    scratch.sh("git init -q ../other; cd ../other; sbx run -c 'test -e ~/.cache/built'").exits(1);
}
