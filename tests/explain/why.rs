//! `sbx why`, and its answers held against real runs.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::common::{Finish, Scratch, need};

const FOLDERS: [&str; 8] =
    ["work", "work/a", "work/a/b", "home/a", "home/a/b", "out", "out/a", "out/a/b"];
/// Each link, and the folder that it leads to.
const LINKS: [(&str, &str); 4] =
    [("work/l", "out/a"), ("home/l", "work/a"), ("out/l", "home/a"), ("work/a/l", "work")];

#[test]
fn answers_about_paths_hold_in_real_runs() {
    let rule = (
        prop::sample::select(&["--read", "--write", "--hide"][..]),
        prop::sample::select(&FOLDERS[1..]),
    );
    let case =
        (prop::sample::select(&["default", "readonly"][..]), prop::collection::vec(rule, 0..5));
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        max_shrink_iters: 32,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&case, |(profile, rules)| {
        let scratch = Scratch::ordinary();
        let at = |path: &str| scratch.root.join(path);
        scratch.sh("git init -q").ok();
        for folder in FOLDERS.into_iter().chain(["work/.git/hooks"]) {
            scratch.write(at(folder).join("f"), "host\n");
        }
        for (link, target) in LINKS {
            std::os::unix::fs::symlink(at(target), at(link)).unwrap();
        }
        let mut flags = vec!["-p".into(), std::path::PathBuf::from(profile)];
        flags.extend(rules.iter().flat_map(|(flag, path)| [flag.into(), at(path)]));
        let folders =
            FOLDERS.into_iter().chain(LINKS.map(|link| link.0)).chain(["work/.git/hooks"]);
        let files: Vec<_> = folders.map(|folder| at(folder).join("f")).collect();
        let script = r#"for f; do grep -qx host "$f" && echo "$f"; echo "$f" >> "$f"; done; true"#;
        let run = scratch
            .sbx(["run", "-y"])
            .args(&flags)
            .args(["bash", "-c", script, "-"])
            .args(&files)
            .ran()
            .ok();
        for file in &files {
            let is_listed = |text: &str| text.lines().any(|line| file == line);
            let real = match (is_listed(&run.stdout), is_listed(&scratch.read(file))) {
                (_, true) => "write",
                (true, _) => "read",
                _ => "none",
            };
            let answer = scratch.sbx(["why", "--json"]).args(&flags).arg(file).ran().ok().json();
            prop_assert_eq!(&answer["access"], real, "{:?}: {}", file, answer);
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
fn answers_about_hosts_hold_in_real_runs() {
    let Some(_) = need("curl") else { return };
    let (scratch, port) = (Scratch::new(), crate::serve().to_string());
    let url = format!("http://localhost:{port}/x");
    for (flags, access) in [
        (&[][..], "none"),
        (&["--net"], "connect"),
        (&["--connect", &port], "connect"),
        (&["--allow-host", "localhost"], "connect"),
        (&["--allow-host", "localhost:1"], "none"),
        (&["--level", "1"], "connect"),
    ] {
        let answer = scratch.sbx(["why", "--json", &url]).args(flags).ran().ok().json();
        let run = scratch.sbx(["run"]).args(flags).args(["curl", "-sf", &url]).ran();
        assert_eq!(answer["access"], access, "{flags:?}");
        assert_eq!(answer["reachable"], run.code == Some(0), "{flags:?}");
    }
}

#[test]
fn an_answer_names_the_rule_its_file_and_the_cure() {
    let scratch = Scratch::new();
    scratch.write("sub/.env", "");
    scratch.write("../data/f", "");
    scratch
        .write("../p.toml", "[filesystem]\nhide = ['sub/.env']\n[network]\ndeny = ['example.org']");
    let why = |word| scratch.sbx(["why", "-p", "../p.toml", word]).ran().ok();
    why("sub/.env").prints("is hidden: hide sub/.env (../p.toml:2)");
    why("../data/f").prints("allow it with --read");
    why("example.org").prints("not reachable: deny example.org (../p.toml:4)");
    why("https://example.com/a").prints("--allow-host example.com:443");
    scratch.sbx(["why", "-C", "../data", "f"]).ran().ok().prints("data/f is readable and writable");
}

#[test]
fn a_path_is_told_from_a_host() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "");
    for (kind, words) in [
        ("path", &["notes.txt", "./example.org", ".env", "build", "a/b.c", "/"][..]),
        ("host", &["example.org", "localhost", "db:5432", "[::1]:80", "ssh://git@example.org/a"]),
    ] {
        for word in words {
            assert_eq!(
                scratch.sbx(["why", "--json", word]).ran().ok().json()["kind"],
                kind,
                "{word}"
            );
        }
    }
    scratch.sbx(["why", "example.org:port"]).ran().exits(2).says("./");
}

#[test]
fn the_backend_and_a_files_own_permissions_count() {
    let scratch = Scratch::ordinary();
    scratch.sh("git init -q; touch locked; chmod 444 locked").ok();
    for (backend, path) in
        [("bwrap", ".git/config"), ("landlock", ".git/config"), ("bwrap", "locked")]
    {
        let answer = scratch.sbx(["why", "--json", "--backend", backend, path]).ran().ok().json();
        let run =
            scratch.sbx(["run", "-y", "--backend", backend, "-c", &format!(": >> {path}")]).ran();
        assert_eq!(
            answer["access"],
            if run.code == Some(0) { "write" } else { "read" },
            "{answer}"
        );
    }
}
