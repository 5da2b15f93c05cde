//! The work trees of one repository share their trust.

use crate::common::{Ran, Scratch};

fn trusted(profile: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("sbx.toml", profile);
    scratch
        .sh("git config --global user.name a; git config --global user.email a@a.invalid
         git init -q; git add .; git commit -qm first; sbx profile trust
         git worktree add -q ../beside; git worktree add -q ../far/away")
        .ok();
    scratch
}

fn show(scratch: &Scratch, tree: &str) -> Ran {
    scratch.sh(&format!("cd {tree} && sbx profile show"))
}

#[test]
fn the_same_profile_needs_no_new_trust_and_another_does() {
    let scratch = trusted("network.connect = 5432\nfilesystem.write = ['out', '~/notes']");
    show(&scratch, "../beside").ok().prints("5432");
    scratch.sh("cd ../beside; sed -i s/5432/5433/ sbx.toml").ok();
    show(&scratch, "../beside").exits(2).says("is not trusted");
    scratch.sh("cd ../beside; sbx profile trust; cp sbx.toml ../work").ok();
    show(&scratch, ".").ok().prints("5433");
    show(&scratch, "../far/away").ok();
    scratch.sh("cd ../far/away; sbx profile trust --revoke").ok().prints("no longer");
    for tree in [".", "../beside", "../far/away"] {
        show(&scratch, tree).exits(2).says("is not trusted");
    }
}

#[test]
fn a_link_counts_only_if_it_holds_both_ways() {
    let scratch = trusted("network.connect = 5432");
    show(&scratch, "../beside").ok();
    for forge in [
        "cp ../beside/.git .",
        "echo gitdir: ../work/.git > .git",
        "ln -s ../work/.git .git",
        "git init -q; mkdir -p .git/worktrees/x; echo $PWD/../work/.git > .git/worktrees/x/gitdir",
    ] {
        scratch
            .sh(&format!("rm -rf ../x; mkdir ../x; cd ../x; cp ../work/sbx.toml .; {forge}"))
            .ok();
        show(&scratch, "../x").exits(2).says("is not trusted");
    }
}

#[test]
fn a_grant_that_leads_to_another_place_needs_new_trust() {
    for profile in [
        "filesystem.read = '../data'",
        "filesystem.write = 'missing/../../data'",
        "secrets.KEY = { hosts = 'a.invalid', file = '../data' }",
    ] {
        let scratch = trusted(profile);
        show(&scratch, "../beside").ok();
        show(&scratch, "../far/away").exits(2).says("is not trusted");
    }
    let scratch = trusted("filesystem.write = 'out'");
    show(&scratch, "../beside").ok();
    scratch.sh("ln -s ~/not-yet ../beside/out").ok();
    show(&scratch, "../beside").exits(2).says("is not trusted");
}

#[cfg(target_os = "linux")]
#[test]
fn each_has_its_own_cache_and_a_run_inside_knows_of_the_trust() {
    let scratch = trusted("env.set.MARK = 'set'");
    scratch.sh("sbx run -c 'touch ~/.cache/mine' && sbx run -c 'ls ~/.cache/mine'").ok();
    let script = "test ! -e ~/.cache/mine && sbx run -- printenv MARK";
    scratch.sh(&format!("cd ../beside; sbx run -c '{script}'")).ok().prints("set");
}
