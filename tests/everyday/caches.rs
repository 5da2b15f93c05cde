//! Build caches last from one run to the next, but not past a stage.

use crate::common::need;
use crate::world::World;

#[test]
fn a_second_go_build_compiles_nothing() {
    let Some(_) = need("go") else { return };
    let given = "put go.mod 'module app'; put a.go 'package app'";
    for shell in ["", "mkdir -p ~/.cache/ms-playwright", "export GOCACHE=~/elsewhere"] {
        let world = World::new(given, false);
        let build = || world.in_project(&format!("{shell}\nsbx run -- go build -v .")).ok().stderr;
        assert_eq!([build(), build()], ["app\n", ""], "{shell}");
    }
}

#[test]
fn what_a_staged_run_writes_to_the_cache_goes_with_its_stage() {
    let world = World::new("", false);
    world.in_project("sbx run -c 'echo plain > ~/.cache/a'").ok();
    let staged = "sbx run --stage -c 'cat ~/.cache/a; echo staged | tee ~/.cache/a ~/.npm/b f'";
    world.in_project(staged).ok().prints("plain\n");
    world.in_project("sbx changes discard && ! grep -rx staged ~/.cache ~/.local/state").ok();
    assert_eq!(world.in_project("sbx run -c 'cat ~/.cache/a; ls ~/.npm/'").ok().stdout, "plain\n");
}

#[test]
fn a_cache_that_was_not_used_for_a_month_is_removed() {
    let world = World::new("", false);
    world.in_project("sbx run -c 'touch ~/.cache/old'; ls ~/.cache/sbx/*/xdg/old").ok();
    world.in_project("touch -d '31 days ago' ~/.cache/sbx/*.size; mkdir ../other").ok();
    world.in_project("sbx run -C ../other true && ! ls ~/.cache/sbx/*/xdg/old").ok();
}
