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
fn an_applied_stage_leaves_the_cache_as_a_plain_run_would() {
    let world = World::new("", false);
    let fill = "cd ~/.cache; mkdir -p gone/a again both; touch gone/a/f again/old both/old file";
    let change = "touch f; cd ~/.cache; rm -r gone again file; mkdir -p again file module/v1; \
                  touch again/new both/new module/v1/f; ln -s both link; chmod -R a-w module";
    let list = "sbx run -c 'find ~/.cache/ -printf \"%P %y %m\n\" | sort'";
    let after = |flag: &str, then: &str| {
        let runs = format!("sbx run -y -c '{fill}' && sbx run -y {flag} -c '{change}' && {then}");
        world.in_project(&format!("wipe ~/.cache/sbx; rm -f f; {runs} && {list}")).ok().stdout
    };
    let plain = after("", "true");
    assert!(plain.contains("module/v1 d 555"), "{plain}");
    assert_eq!(after("--stage", "sbx changes apply"), plain);
}

#[test]
fn a_cache_that_was_not_used_for_a_month_is_removed() {
    let world = World::new("", false);
    world.in_project("sbx run -c 'touch ~/.cache/old'; ls ~/.cache/sbx/*/xdg/old").ok();
    world.in_project("touch -d '31 days ago' ~/.cache/sbx/*.size; mkdir ../other").ok();
    world.in_project("sbx run -C ../other true && ! ls ~/.cache/sbx/*/xdg/old").ok();
}
