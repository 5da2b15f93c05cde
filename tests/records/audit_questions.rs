//! `sbx audit show`, and the search for runs by what they did.

use crate::audit_activity::{latest, server};
use crate::common::{Finish, Scratch, need};
use crate::log::{Writer, json_lines};

/// Three runs: `fetch` reaches the server that it returns, `install` has a script, and `idle` neither.
fn three_runs(scratch: &Scratch) -> String {
    let server = server();
    let fetch = format!("curl -s {server}; curl -s a.other.invalid; curl -s b.invalid; true");
    let run = ["run", "--task", "fetch", "--allow-host", &server, "-c", &fetch];
    scratch.sbx(run).ran().ok();
    let script = "npm_lifecycle_event=install npm_package_name=@t/dep npm_package_version=1.2.3";
    scratch.sh(&format!("sbx run --task install -- env {script} uname")).ok();
    scratch.sh("sbx run --task idle -- true").ok();
    server
}

fn finds_the_three(scratch: &Scratch, server: &str, source: &str) {
    for (options, tasks) in [
        (&*format!("--host {server}"), &["fetch"][..]),
        ("--host 127.0.0.1", &["fetch"]),
        ("--host '*.OTHER.invalid'", &["fetch"]),
        ("--host other.invalid", &[]),
        ("--program uname", &["install"]),
        ("--program name", &[]),
        ("--program curl --host b.invalid:80 -n 1", &["fetch"]),
        ("--program curl --package @t/dep", &[]),
        ("--package @t/dep --since 1h", &["install"]),
        ("--package @t/dep@1.2.3", &["install"]),
        ("--package @t/dep@1.2", &["install"]),
        ("--package @t/dep@1.2.30", &[]),
        ("--package @t/dep@1.3", &[]),
        ("-n 2", &["install", "idle"]),
        ("-n 0", &[]),
    ] {
        let ran = scratch.sh(&format!("sbx audit tail --json {options} {source}")).ok();
        let found: Vec<_> = json_lines(&ran.stdout).iter().map(|run| run["task"].clone()).collect();
        assert_eq!(found, tasks, "{options}");
    }
    let table = scratch.sh(&format!("sbx audit tail --task fetch {source}")).ok();
    let table = table.prints("# refused a.other.invalid:80 and 1 more").stdout;
    let id = table.lines().nth(1).unwrap().split_whitespace().nth(5).unwrap();
    scratch.sh(&format!("sbx audit show {id} {source}")).ok().prints(server).prints("b.invalid:80");
    let shown = scratch.sh(&format!("sbx audit show --task install {source}")).ok();
    shown.prints("@t/dep@1.2.3 (npm install)");
    scratch.sh(&format!("sbx audit show --task none {source}")).exits(1).says("no such run");
}

#[test]
fn runs_are_found_by_host_program_and_package() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(5, "old", 2);
    let server = three_runs(&scratch);
    finds_the_three(&scratch, &server, "");
    scratch.sh("sbx audit show --task task-1").ok().prints("echo 1");
    scratch.sh("sbx audit show fetch").exits(2).says("--task");
}

#[test]
fn a_search_says_what_it_could_not_see() {
    let scratch = Scratch::new();
    scratch.sh("sbx run -- true").ok();
    let search = || scratch.sh("sbx audit tail --host a.invalid").ok();
    assert!(!search().stderr.contains("unrecorded"));
    scratch.sh("sbx run --net -- true").ok();
    search().says("1 run may have reached it unrecorded");
    scratch.sh("sbx audit tail --host https://a.invalid/").exits(2).says("holds no URLs");
    for pattern in [
        "--package '*'",
        "--package 'dep@1.*'",
        "--package dep@^1.0",
        "--package dep@1.x",
        "--package dep==1.0",
        "--program 'cu?l'",
        "--host 'a.*'",
    ] {
        scratch.sh(&format!("sbx audit tail {pattern}")).exits(2).says("give ");
    }

    let old = Scratch::new();
    Writer::new(&old.state()).runs(1, "old", 1);
    old.sh("sbx audit show").ok().prints("Not recorded").prints("an sbx before 0.3.0");
}

#[test]
#[cfg(feature = "postgres")]
fn the_fleets_table_answers_the_same_and_grows_with_a_run() {
    use crate::common::{skip, wait_until};

    let Some(postgres) = crate::postgres::Postgres::start() else {
        return skip("PostgreSQL is not installed");
    };
    let scratch = Scratch::new();
    Writer::new(&scratch.state()).runs(250, "old", 2);
    let server = three_runs(&scratch);
    let database = format!("--database '{}'", postgres.url());
    scratch.sh(&format!("sbx audit ship {database}")).ok();
    finds_the_three(&scratch, &server, &database);

    let wait = "for n in $(seq 600); do [ -e go ] && break; sleep .1; done; id; sleep 100";
    let mut run = scratch.sbx(["run", "--task", "long", "-c", wait]);
    let _running = crate::log::Background::spawn(run.stdout(std::process::Stdio::null()));
    for program in ["sleep", "id"] {
        let find =
            format!("sbx audit ship {database}; sbx audit tail --program {program} {database}");
        wait_until("it is shipped", || scratch.sh(&find).ok().stdout.contains("unfinished"));
        scratch.write("go", "");
    }
    let all = |source: &str| scratch.sh(&format!("sbx audit tail --json --since 9d {source}")).ok();
    assert_eq!(json_lines(&all(&database).stdout)[..253], json_lines(&all("").stdout)[..253]);
}

#[test]
fn many_runs_come_in_order_and_whole() {
    let scratch = Scratch::new();
    let wait = "touch ready; for n in $(seq 600); do [ -e go ] && break; sleep .1; done";
    Writer::new(&scratch.state()).runs(3000, "a", 1).rotate().runs(3000, "b", 1);
    // Its first record and its end lie many batches apart.
    let mut long = crate::log::Background::spawn(&mut scratch.sbx(["run", "-c", wait]));
    crate::common::wait_until("it runs", || scratch.work.join("ready").exists());
    let word = "x".repeat(8000);
    scratch.sh(&format!("for n in $(seq 150); do sbx run --level 1 -- true {word}; done")).ok();
    scratch.write("go", "");
    long.0.wait().unwrap();

    let runs = json_lines(&scratch.sh("sbx audit tail --json --since 9d").ok().stdout);
    assert_eq!(runs.len(), 6151);
    assert!(runs.iter().all(|run| run["outcome"] == "exited"));
    for (number, run) in runs[..6000].iter().enumerate() {
        assert_eq!(run["command"], format!("echo {}", number % 3000));
    }
    let last = json_lines(&scratch.sh("sbx audit tail --json -n 4000").ok().stdout);
    assert!(last == runs[2151..]);
    scratch.sh("sbx audit show --task task-3").ok().prints("600 (0 failed, 0 refused)");
}

#[test]
fn a_task_is_shown_with_its_refusals_and_what_was_left() {
    let scratch = Scratch::new();
    scratch.sh("git init -q; sbx run --task job -c 'echo a >~/out.txt; echo b >.envrc'").ok();
    let left = latest(&scratch)["left"].clone();
    scratch.sh("sbx run --task job --stage -- touch new").ok();
    let stage = latest(&scratch)["left"]["stage"].clone();
    scratch.sh("sbx run --task job -- git reset --hard").exits(126);
    let shown = scratch.sh("sbx audit show --task job").ok().prints("3 (0 failed, 1 refused)");
    let shown = shown.prints("git-reset-hard").prints("Will run later    .envrc");
    let shown = shown.prints(left["leftovers"].as_str().unwrap()).prints("out.txt");
    shown.prints(&format!("Stage             {}", stage.as_str().unwrap()));
}

#[test]
fn what_a_command_chose_stays_text() {
    let scratch = Scratch::new();
    let name = "a`b\n# <img src=x>[c](d)\u{1b}[2J";
    scratch.write_script(name, "#!/bin/sh\n");
    scratch.sbx(["run", "--task", name, "--", &format!("./{name}")]).ran().ok();
    let show = |format| {
        scratch.sbx(["audit", "show", "--task", name, "--format", format]).ran().ok().stdout
    };
    assert!(!show("text").contains('\u{1b}') && !show("json").contains('\u{1b}'));
    let markdown = show("markdown");
    assert_eq!(markdown.matches("<img").count(), 4, "{markdown}");
    for line in markdown.lines().filter(|line| line.contains("<img")) {
        let (before, rest) = line.split_once("`` ").unwrap();
        let (_, after) = rest.split_once(" ``").unwrap();
        assert!(!before.contains("<img") && after.is_empty(), "{line}");
    }
}
