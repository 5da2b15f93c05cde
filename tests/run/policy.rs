//! The keys of `[filesystem]` and `[env]`, as a command finds them.

use crate::common::{Finish, Ran, Scratch, each_user};

fn run(scratch: &Scratch, profile: &str, script: &str) -> Ran {
    scratch.write("../p.toml", profile);
    let mut command = scratch.sbx(["run", "--level", "2", "-p", "../p.toml", "-c", script]);
    command.env("PLAIN", "1").env("CARGO_X", "2").env("CARGO_REGISTRY_TOKEN", "3").ran()
}

#[test]
fn the_workspace_is_writable_readable_or_empty() {
    each_user(|scratch| {
        scratch.write("f", "");
        let probe = "pwd; ls; touch g 2>/dev/null && echo wrote; true";
        for (access, seen) in [("none", ""), ("read", "f\n"), ("write", "f\nwrote\n")] {
            let ran = run(scratch, &format!("filesystem.workspace = '{access}'"), probe).ok();
            assert_eq!(ran.stdout, format!("{}\n{seen}", scratch.work.display()));
        }
    });
}

#[test]
fn from_the_home_folder_or_the_root_there_is_no_workspace() {
    each_user(|scratch| {
        let notes = scratch.write(scratch.home.join("notes"), "");
        for folder in [&scratch.home, &scratch.root, &"/".into()] {
            let ran = scratch
                .sbx(["run", "-c", "pwd; test ! -e $N"])
                .env("N", &notes)
                .current_dir(folder)
                .ran()
                .ok();
            assert_eq!(ran.stdout, format!("{}\n", folder.display()));
            assert_eq!(ran.says("no workspace").stderr.lines().count(), 1);
        }
    });
}

#[test]
fn a_writable_folder_holds_inside_a_read_only_one_and_the_reverse() {
    each_user(|scratch| {
        scratch.mkdir("../data/out/frozen");
        let (read, write) = ("read = ['../data', '../data/out/frozen']", "write = ['../data/out']");
        for profile in
            [format!("[filesystem]\n{read}\n{write}"), format!("[filesystem]\n{write}\n{read}")]
        {
            run(scratch, &profile, "touch ../data/out/f").ok();
            run(scratch, &profile, "touch ../data/f").exits(1);
            run(scratch, &profile, "touch ../data/out/frozen/f").exits(1);
        }
    });
}

#[test]
fn hidden_paths_cannot_be_read_written_or_moved_into_view() {
    each_user(|scratch| {
        for file in [".env", "keys/a.pem", "keys/b.txt", "deep/er/x.key", "vault/f", "target"] {
            scratch.write(file, "secret");
        }
        scratch.sh("ln -s target link").ok();
        let profile = "filesystem.hide = ['.env', 'keys/*.pem', '**/*.key', 'vault', 'link', 'missing']\nfilesystem.read = ['vault/f']";
        run(scratch, profile, "cat keys/b.txt").ok();
        run(scratch, "version = 1", "cat .env keys/a.pem deep/er/x.key vault/f target").ok();
        for attempt in [
            "cat .env",
            "echo > .env",
            "cat keys/a.pem",
            "cat deep/er/x.key",
            "cat vault/f",
            "touch vault/g",
            "cat target",
            "mv keys k",
            "mv deep d",
        ] {
            run(scratch, profile, attempt).exits(1);
        }
        assert!(!scratch.work.join("missing").exists());
    });
}

#[test]
fn a_glob_with_too_many_matches_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.sh("touch {1..10001}.log").ok();
    run(&scratch, "filesystem.hide = ['1?.log']", "true").ok();
    run(&scratch, "filesystem.hide = ['*.log']", "true")
        .exits(125)
        .says("hide *.log")
        .says("limit of 10000");
}

#[test]
fn targets_private_folders_and_devices_work() {
    each_user(|scratch| {
        scratch.mkdir("../cache");
        let profile = "[filesystem]\nwrite = [{ source = '../cache', target = '/cache' }, { source = '/none', optional = true }]\n\
                       tmpfs = ['/var/cache/app']\ndevices = [{ source = '/dev/zero', target = '/zeros' }]";
        let script = "head -c3 /zeros > /cache/f && touch /var/cache/app/f";
        run(scratch, profile, script).ok();
        assert_eq!(scratch.read("../cache/f"), "\0\0\0");
        run(scratch, profile, "test -e /var/cache/app/f").exits(1);
    });
}

#[test]
fn a_rule_that_is_a_symlink_holds_on_its_target() {
    each_user(|scratch| {
        scratch.write("../real/f", "x");
        scratch.sh("ln -s real ../alias").ok();
        run(scratch, "filesystem.read = ['../alias']", "cat ../alias/f ../real/f").ok();
        run(scratch, "filesystem.read = ['../alias']", "touch ../alias/g").exits(1);
    });
}

#[test]
fn the_profile_in_use_and_sbxs_folders_cannot_be_changed() {
    each_user(|scratch| {
        scratch.write("conf/p.toml", "filesystem.write = ['~']");
        let run =
            |script| scratch.sbx(["run", "--level", "2", "-p", "conf/p.toml", "-c", script]).ran();
        run("touch conf/other ~/other").ok();
        for attempt in [
            "echo >> conf/p.toml",
            "mv conf c",
            "mkdir -p ~/.config/sbx/profiles",
            "mv ~/.config ~/c",
            "touch ~/.local/state/sbx/x",
        ] {
            run(attempt).exits(1);
        }
    });
}

#[test]
fn variables_are_inherited_passed_and_set() {
    let scratch = Scratch::new();
    let show = "echo ${PLAIN-} ${CARGO_X-} ${CARGO_REGISTRY_TOKEN-}";
    for (env, seen) in [
        ("", "1 2"),
        ("inherit = 'all'", "1 2 3"),
        ("inherit = 'none'", ""),
        ("inherit = 'none'\npass = ['CARGO_*']", "2"),
        ("inherit = 'none'\npass = ['CARGO_REGISTRY_TOKEN']\nset = { PLAIN = '$x' }", "$x 3"),
    ] {
        assert_eq!(run(&scratch, &format!("[env]\n{env}"), show).ok().stdout.trim(), seen, "{env}");
    }
}

#[test]
fn a_folder_whose_name_is_not_utf8_works() {
    let scratch = Scratch::new();
    for backend in ["bwrap", "landlock"] {
        scratch.sh(&format!("d=$'\\xff [x]'; mkdir -p \"$d\"; cd \"$d\"; sbx run --backend {backend} touch f; rm f")).ok();
    }
}
