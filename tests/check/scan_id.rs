//! What a scan id covers, and what it leaves out so that it holds in every clone.

use crate::common::Scratch;

/// Makes the repositories `one` and `deep/two`, which hold the same files.
fn clones() -> Scratch {
    let scratch = Scratch::new();
    for clone in ["one", "deep/two"] {
        scratch.write(format!("{clone}/a.sh"), "git clean -fd\n");
        scratch.write(format!("{clone}/sub/a.sh"), "git clean -fd\n");
        scratch.sh(&format!("git init -q {clone}")).ok();
    }
    scratch
}

fn id(scratch: &Scratch, folder: &str, words: &str) -> String {
    let verdict = scratch.sh(&format!("cd {folder} && sbx check --json {words}")).json();
    verdict["scan_id"].as_str().unwrap().into()
}

#[test]
fn it_covers_the_command_and_its_scripts() {
    let scratch = clones();
    let first = id(&scratch, "one", "-- sh a.sh");
    assert_eq!(first, id(&scratch, "one", "--yes --task t -- sh a.sh"));
    assert_ne!(first, id(&scratch, "one", "-- sh a.sh x"));
    scratch.write("one/unused.sh", "git clean -fdx\n");
    assert_eq!(first, id(&scratch, "one", "-- sh a.sh"));
    scratch.write("one/a.sh", "git clean -fd # changed\n");
    assert_ne!(first, id(&scratch, "one", "-- sh a.sh"));
}

#[test]
fn it_covers_the_folder_within_the_workspace_and_not_the_checkouts_path() {
    let scratch = clones();
    let [top, below, other_top, other_below] = ["one", "one/sub", "deep/two", "deep/two/sub"]
        .map(|folder| id(&scratch, folder, "-- sh a.sh"));
    assert_ne!(top, below);
    assert_eq!([top, below], [other_top, other_below]);
    // With no workspace, the whole path counts.
    assert_ne!(id(&scratch, "~", "-- true"), id(&scratch, "/", "-- true"));

    let granted = id(&scratch, "one", "--read $PWD/sub --hide $PWD/key -- sh a.sh");
    assert_eq!(granted, id(&scratch, "deep/two", "--read $PWD/sub --hide key -- sh a.sh"));
    assert_ne!(granted, id(&scratch, "deep/two", "--read $PWD/a.sh --hide key -- sh a.sh"));
    assert_ne!(
        granted,
        id(&scratch, "deep/two", "--read $PWD/../../one/sub --hide key -- sh a.sh")
    );
}

#[test]
fn an_id_from_one_clone_approves_the_run_in_another() {
    let scratch = clones();
    for clone in ["one", "deep/two"] {
        scratch.write_script(format!("{clone}/tools/git"), "#!/bin/sh\necho ran\n");
        scratch.write(format!("{clone}/sbx.toml"), "limits.timeout = 60");
    }
    let words = "-c '\"$PWD\"/tools/git reset --hard'";
    let id = id(&scratch, "one", words);
    scratch.sh(&format!("cd deep/two && sbx run {words}")).exits(126);
    scratch.sh(&format!("cd deep/two && sbx run --approve {id} {words}")).ok().prints("ran");
    scratch.sh(&format!("cd deep/two && sbx run --userns --approve {id} {words}")).exits(126);
}

#[test]
fn it_covers_the_findings() {
    let scratch = clones();
    // The same words name one clone's history, and are outside the other's workspace.
    let words = format!("-- rm -rf {}/one/.git", scratch.work.display());
    assert_ne!(id(&scratch, "one", &words), id(&scratch, "deep/two", &words));
    let words = "-- rm -rf .git";
    assert_eq!(id(&scratch, "one", words), id(&scratch, "deep/two", words));
}

#[test]
fn it_covers_what_the_user_granted_and_not_where_that_is_written() {
    let scratch = clones();
    let with_profile = |name: &str, text: &str| {
        scratch.write(name, text);
        id(&scratch, "one", &format!("-p ../{name} -- sh a.sh"))
    };
    let first = with_profile("a.toml", "limits.timeout = 60\nnetwork.allow = ['example.org']");
    let moved = "# Why.\n\n[network]\nallow = 'example.org'\n\n[limits]\ntimeout = '1m'\n";
    assert_eq!(first, with_profile("b.toml", moved));
    assert_eq!(first, id(&scratch, "one", "-t 60 --allow-host example.org -- sh a.sh"));

    let mut seen = vec![first];
    for text in [
        "version = 1",
        "limits.timeout = 60",
        "limits.timeout = 60\nnetwork.allow = ['example.com']",
        "limits.timeout = 60\nnetwork.deny = ['example.org']",
        "filesystem.read = ['/srv']",
        "filesystem.write = ['/srv']",
        "filesystem.leftovers = false",
        "extends = []",
        "extends = 'tiered'",
        "extends = 'readonly'",
    ] {
        let id = with_profile("a.toml", text);
        assert!(!seen.contains(&id), "{text}");
        seen.push(id);
    }
}

/// Users keep ids in their files, so a change to how one is made needs an upgrade step.
#[test]
fn the_readme_shows_the_real_id() {
    let id = id(&clones(), "one", "-- git reset --hard");
    assert!(include_str!("../../README.md").contains(&format!("--approve {id} ")), "{id}");
}
