//! The library, as an outside program sees it. It has its own `main`, since it must call `init`.

mod common;

use std::time::Duration;

use common::{Finish, Scratch};
use sbx::{Command, Decision, Outcome, Sandbox, Tier};

const CASES: [(&str, fn()); 5] = [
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
        scratch.command(std::env::current_exe().unwrap()).env("SBX_LIBRARY_CASE", name).ran().ok();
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
