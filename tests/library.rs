//! The library, as an outside program sees it. It has its own `main`, since it must call `init`.

mod common;

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use common::{Finish, Scratch, wait_until};
use sbx::{Backend, Cancel, Command, Decision, Level, Outcome, Sandbox, Tier};

const CASES: [(&str, fn()); 10] = [
    ("chooses_backend_and_level", chooses_backend_and_level),
    ("stages_and_explains", stages_and_explains),
    ("streams_stdin", streams_stdin),
    ("cancels", cancels),
    ("gives_notices_as_values", gives_notices_as_values),
    ("runs_with_overrides", runs_with_overrides),
    ("asks_the_callback", asks_the_callback),
    ("runs_from_many_threads", runs_from_many_threads),
    ("names_a_bad_setting", names_a_bad_setting),
    ("without_init", without_init),
];

/// Each case runs in a process of its own, for the scratch home.
fn main() {
    let chosen = std::env::var("SBX_LIBRARY_CASE").unwrap_or_default();
    if chosen != "without_init" {
        sbx::init();
    }
    if let Some((_, case)) = CASES.iter().find(|(name, _)| *name == chosen) {
        return case();
    }
    for (name, _) in CASES {
        let scratch = Scratch::new();
        scratch.write("../outside", "reached");
        scratch.write_script("tools/git", "#!/bin/sh\necho ran\n");
        let mut case = scratch.command(std::env::current_exe().unwrap());
        let ran = case.env("SBX_LIBRARY_CASE", name).ran().ok();
        assert_eq!(ran.stdout + &ran.stderr, "", "the library printed in {name}");
        eprintln!("test {name} ... ok");
    }
}

fn runs_with_overrides() {
    let cat = || Command::new(["cat", "../outside", "-"]).stdin(" and read");
    let granted = Sandbox::builder().read("../outside").env("A=b").load().unwrap();
    assert_eq!(granted.run(cat()).stdout, "reached and read");
    assert_eq!(granted.run(Command::shell("echo $A$A").max_output(1)).stdout, "b");
    let denied = Sandbox::builder().load().unwrap().run(cat());
    assert_eq!((denied.exit_code, denied.stdout.as_str()), (1, " and read"));

    let brief = Sandbox::builder().timeout(Duration::from_millis(200)).load().unwrap();
    let unread = Command::new(["sleep", "100"]).stdin(vec![0; 1 << 20]);
    assert_eq!(brief.run(unread).outcome, Outcome::Timeout);
}

fn asks_the_callback() {
    let sandbox = Sandbox::builder().load().unwrap();
    let risky = || Command::shell("PATH=tools git reset --hard");
    let verdict = sandbox.check(&risky()).unwrap();
    assert_eq!((verdict.tier, verdict.decision), (Tier::High, Decision::Ask));
    assert_eq!(sandbox.run(risky()).outcome, Outcome::Refused);
    assert_eq!(sandbox.run(risky().on_ask(|_| false)).outcome, Outcome::Refused);
    assert_eq!(sandbox.run(risky().approve("0")).outcome, Outcome::Refused);
    assert_eq!(sandbox.run(risky().approve(&verdict.scan_id)).stdout, "ran\n");
    assert_eq!(sandbox.run(risky().on_ask(move |asked| *asked == verdict)).stdout, "ran\n");
}

fn runs_from_many_threads() {
    let sandbox = &Sandbox::builder().load().unwrap();
    std::thread::scope(|scope| {
        for text in ["a", "b", "c", "d", "e", "f", "g", "h"] {
            let cat = Command::new(["cat"]).stdin(text);
            scope.spawn(move || assert_eq!(sandbox.run(cat).stdout, text));
        }
    });
}

fn names_a_bad_setting() {
    for (builder, cause) in [
        (Sandbox::builder().profile("no-such"), "no-such"),
        (Sandbox::builder().directory("gone"), "gone"),
        (Sandbox::builder().allow_host("a b"), "a b"),
        (Sandbox::builder().timeout(Duration::MAX), "timeout"),
        (Sandbox::builder().memory(0), "memory"),
    ] {
        let error = builder.load().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn without_init() {
    let (sandbox, command) = (Sandbox::builder().load().unwrap(), Command::new(["true"]));
    assert_eq!(sandbox.check(&command).unwrap().decision, Decision::Allow);
    assert!(sandbox.run(command).error.unwrap().contains("sbx::init()"));
}

fn chooses_backend_and_level() {
    let cat = || Command::new(["cat", "../outside"]);
    let report = Sandbox::builder().backend(Backend::Landlock).load().unwrap().run(cat());
    assert_eq!((report.backend.as_deref(), report.exit_code), (Some("landlock"), 1));
    let report = Sandbox::builder().level(Level::Limits).load().unwrap().run(cat());
    assert_eq!((report.backend.as_deref(), report.stdout.as_str()), (Some("direct"), "reached"));
}

fn stages_and_explains() {
    let sandbox = Sandbox::builder().load().unwrap();
    let report = sandbox.run(Command::new(["touch", "new"]).stage());
    assert_eq!(report.staged.unwrap()["added"], 1);
    assert!(!Path::new("new").exists());
    std::process::Command::new("sbx").args(["changes", "apply"]).ran().ok();
    assert!(Path::new("new").exists());
    let report = sandbox.run(Command::new(["cat", "../outside"]).explain());
    assert_eq!(report.denials.unwrap().len(), 1);
}

fn streams_stdin() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the disk left"))
        }
    }
    let sandbox = Sandbox::builder().timeout(Duration::from_secs(60)).load().unwrap();
    let many = std::io::repeat(b'x').take(5 << 20);
    assert_eq!(sandbox.run(Command::new(["wc", "-c"]).stdin_from(many)).stdout, "5242880\n");

    // The source stays open, and must not hold the run.
    let (source, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"first\n").unwrap();
    assert_eq!(sandbox.run(Command::new(["head", "-n1"]).stdin_from(source)).stdout, "first\n");

    let report = sandbox.run(Command::shell("cat && touch whole").stdin_from(b"a".chain(Broken)));
    assert_eq!((report.outcome, report.exit_code), (Outcome::Error, 125));
    assert!(report.error.unwrap().contains("the disk left") && !Path::new("whole").exists());
}

fn cancels() {
    let sandbox = &Sandbox::builder().timeout(Duration::from_secs(90)).load().unwrap();
    let cancel = &Cancel::new();
    let start = move |name| {
        sandbox.run(Command::shell(format!("touch {name}; sleep 100")).cancel_on(cancel))
    };
    std::thread::scope(|scope| {
        let runs = ["a", "b"].map(|name| scope.spawn(move || start(name)));
        wait_until("both run", || Path::new("a").exists() && Path::new("b").exists());
        cancel.clone().cancel();
        runs.into_iter().for_each(|run| assert_eq!(run.join().unwrap().outcome, Outcome::Signaled));
    });
    assert!(cancel.is_cancelled());
    assert_eq!(start("late").outcome, Outcome::Signaled);
    assert!(!Path::new("late").exists());
}

fn gives_notices_as_values() {
    // A file where the state folder should be, so that the log cannot be written.
    std::fs::write("../home/.local", "").unwrap();
    let (sender, heard) = std::sync::mpsc::channel();
    let command = Command::new(["true"]).on_notice(move |it| sender.send(it.to_owned()).unwrap());
    let report = Sandbox::builder().level(Level::Limits).load().unwrap().run(command);
    let mut lists = [heard.iter().collect(), report.notices];
    lists.iter_mut().for_each(|list| list.sort());
    assert_eq!(lists[0], lists[1]);
    assert!(
        lists[0][0].starts_with("level 1") && lists[0][1].contains("XDG_STATE_HOME"),
        "{lists:?}"
    );
}
