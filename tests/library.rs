//! The library, as an outside program sees it. It has its own `main`, since it must call `init`.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use common::{Finish, Scratch, need, wait_until};
use sbx::{
    Assessment, Backend, Cancel, Command, Decision, Denied, DiffOptions, ErrorKind, Home, Level,
    Named, Outcome, Sandbox, Stage, Stream, Tier,
};

const TOKEN: &str = "ghp_Real0Secret1Value2That3Stays4Outside";

const CASES: &[(&str, fn())] = &[
    ("joins_lists_and_stops", joins_lists_and_stops),
    ("uses_a_secret_without_showing_it", uses_a_secret_without_showing_it),
    ("keeps_lists_and_removes_a_home", keeps_lists_and_removes_a_home),
    ("reviews_applies_and_undoes_a_stage", reviews_applies_and_undoes_a_stage),
    ("rewinds_a_run", rewinds_a_run),
    ("tells_why_a_stage_fails", tells_why_a_stage_fails),
    ("gives_leftovers_a_type", gives_leftovers_a_type),
    ("passes_output_on_as_it_comes", passes_output_on_as_it_comes),
    ("starts_in_a_folder_of_the_workspace", starts_in_a_folder_of_the_workspace),
    ("explains_a_verdict", explains_a_verdict),
    ("reads_variables_only_when_told", reads_variables_only_when_told),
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
        if *name == "uses_a_secret_without_showing_it" && need("curl").is_none() {
            continue;
        }
        let scratch = Scratch::new();
        scratch.write("../outside", "reached");
        scratch.write_script("tools/git", "#!/bin/sh\necho ran\n");
        let mut case = scratch.command(std::env::current_exe().unwrap());
        let ran =
            case.env("SBX_LIBRARY_CASE", name).env("TOKEN", TOKEN).env("SBX_TIMEOUT", "7").ran();
        // A case that fails must leave no named sandbox behind.
        scratch.sbx(["stop", "--all"]).ran();
        let ran = ran.ok();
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
    for (builder, kind, cause) in [
        (Sandbox::builder().profile("no-such"), ErrorKind::Profile, "no-such"),
        (Sandbox::builder().directory("gone"), ErrorKind::Folder, "gone"),
        (Sandbox::builder().allow_host("a b"), ErrorKind::Setting, "a b"),
        (Sandbox::builder().timeout(Duration::MAX), ErrorKind::Setting, "timeout"),
        (Sandbox::builder().memory(0), ErrorKind::Setting, "memory"),
        (Sandbox::builder().home("../up"), ErrorKind::Setting, "home"),
        (Sandbox::builder().join("a b"), ErrorKind::Setting, "join"),
        (Sandbox::builder().secret("TOKEN"), ErrorKind::Setting, "secret"),
        (Sandbox::builder().onto("00000000"), ErrorKind::NotFound, "00000000"),
    ] {
        let error = builder.load().unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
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
    let denials: Vec<Denied> = report.denials.unwrap();
    assert_eq!(denials.len(), 1);
    assert_eq!((denials[0].access.as_str(), denials[0].allow[0].as_str()), ("read", "--read"));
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
    let (sender, heard) = mpsc::channel();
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

fn joins_lists_and_stops() {
    let sandbox = Sandbox::builder().join("dev").load().unwrap();
    let run = |text| sandbox.run(Command::shell(text).stage());
    assert!(run("echo shared >/tmp/state; touch made; sleep 100 &").success);
    assert_eq!(run("cat /tmp/state").stdout, "shared\n");
    let plain = Sandbox::builder().load().unwrap();
    assert!(!plain.run(Command::shell("cat /tmp/state")).success);
    assert!(!plain.stop().unwrap().was_running);

    let [named] = &Named::list().unwrap()[..] else { panic!("one should run") };
    assert_eq!((named.name.as_str(), named.processes), ("dev", 1));
    assert_eq!(Some(named.workspace.as_path()), sandbox.workspace());
    let stopped = sandbox.stop().unwrap();
    let says_staged = stopped.notices.iter().any(|line| line.contains("staged 1 change"));
    assert!(stopped.was_running && says_staged, "{stopped:?}");
    assert!(Named::list().unwrap().is_empty() && !Named::stop(".", "dev").unwrap().was_running);
    Stage::latest(".").unwrap().apply().unwrap();
    assert!(Path::new("made").exists());

    assert!(!run("cat /tmp/state").success);
    assert!(Named::stop(".", "dev").unwrap().was_running);
    assert!(run("true").success);
    assert!(Named::stop_all().unwrap().remove(0).unwrap().was_running);
    assert!(Named::list().unwrap().is_empty());
}

fn uses_a_secret_without_showing_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    let server = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let lines = BufReader::new(&client).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take(100).take_while(|line| !line.is_empty()).collect();
        client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").unwrap();
        head.join("\n")
    });
    let sandbox = Sandbox::builder().secret(format!("TOKEN@{host}")).level(Level::Sandbox);
    let text = format!(
        "curl -sSm 60 --noproxy '' -H \"Authorization: Bearer $TOKEN\" http://{host}/; echo \" $TOKEN\""
    );
    let report = sandbox.load().unwrap().run(Command::shell(text));
    assert!(report.stdout.starts_with("ok ghp_") && !report.stdout.contains(TOKEN), "{report:?}");
    assert!(server.join().unwrap().contains(TOKEN));
}

fn keeps_lists_and_removes_a_home() {
    let sandbox = Sandbox::builder().home("work").load().unwrap();
    let read = || Command::shell("cat ~/note");
    assert!(sandbox.run(Command::shell("echo kept >~/note")).success);
    assert_eq!(sandbox.run(read()).stdout, "kept\n");
    assert!(!Sandbox::builder().load().unwrap().run(read()).success);

    let [home] = &Home::list(Some(".".as_ref())).unwrap()[..] else { panic!("there is one") };
    assert!(home.name == "work" && home.path.join("note").exists());
    assert!(Home::list(Some("tools".as_ref())).unwrap().is_empty());
    assert_eq!(Home::list(None).unwrap().len(), 1);
    assert_eq!(Home::remove(".", "work").unwrap(), home.workspace);
    assert_eq!(Home::remove(".", "work").unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!sandbox.run(read()).success);
}

fn stage(text: &str) -> Stage {
    let report = Sandbox::builder().load().unwrap().run(Command::shell(text).stage());
    Stage::open(&report.staged().unwrap().id).unwrap()
}

fn reviews_applies_and_undoes_a_stage() {
    std::fs::write("notes", "one\n").unwrap();
    let notes = || std::fs::read_to_string("notes").unwrap();
    let id = stage("echo two >notes").id().to_owned();
    let onto = Sandbox::builder().onto(&id).load().unwrap();
    let staged = onto.run(Command::shell("cp notes .envrc")).staged().unwrap();
    assert_eq!((&staged.id, staged.added, staged.modified), (&id, 1, 1));
    assert_eq!(staged.runs_later[0].path, ".envrc");
    let listed = Stage::list(None).unwrap().stages.remove(0);
    assert_eq!((&listed.id, listed.changes.unwrap().added), (&id, 1));

    let part = Stage::latest(".").unwrap().only(["notes"]);
    let mut patch = Vec::new();
    part.diff(DiffOptions::default(), &mut patch).unwrap();
    let patch = String::from_utf8(patch).unwrap();
    assert!(patch.ends_with("-one\n+two\n") && !patch.contains(".envrc"), "{patch}");
    assert!(part.apply().unwrap()[0].ends_with("1 still staged"));
    assert!(notes() == "two\n" && !Path::new(".envrc").exists());
    assert_eq!(part.discard().unwrap_err().kind(), ErrorKind::Setting);

    assert_eq!(Stage::list_applied(None).unwrap().stages[0].id, id);
    let whole = Stage::last_applied(".").unwrap();
    whole.undo().unwrap();
    assert_eq!(notes(), "one\n");
    whole.discard().unwrap();
    assert_eq!(Stage::open(&id).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(Stage::latest(".").unwrap_err().kind(), ErrorKind::NotFound);
}

fn rewinds_a_run() {
    std::fs::write("draft", "mine").unwrap();
    let sandbox = Sandbox::builder().checkpoint_every(Duration::from_secs(60)).load().unwrap();
    let id = sandbox.run(Command::new(["rm", "draft"])).checkpoint.unwrap();
    let listed = sbx::Checkpoint::list(".").unwrap();
    assert_eq!((&listed[1].id, &listed[0].deleted[..]), (&id, &["draft".into()][..]));
    let rewound = sbx::Rewind::new(".").to(id).only(["draft"]).stage().unwrap();
    Stage::open(&rewound.staged.unwrap().id).unwrap().apply().unwrap();
    assert_eq!(std::fs::read_to_string("draft").unwrap(), "mine");
    assert!(sbx::Checkpoint::forget_all(".").unwrap());
    assert_eq!(sbx::Rewind::new(".").stage().unwrap_err().kind(), ErrorKind::NotFound);
}

fn tells_why_a_stage_fails() {
    let stage = stage("echo staged >notes");
    std::fs::write("notes", "mine").unwrap();
    assert_eq!(stage.apply().unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(std::fs::read("notes").unwrap(), b"mine");
    std::fs::remove_file("notes").unwrap();

    let folder = Path::new("../home/.local/state/sbx/stages").join(stage.id());
    let lock = std::fs::File::open(&folder).unwrap();
    lock.lock().unwrap();
    assert_eq!(stage.apply().unwrap_err().kind(), ErrorKind::InUse);
    drop(lock);
    std::fs::write(folder.join("upper/notes"), "other").unwrap();
    assert_eq!(stage.apply().unwrap_err().kind(), ErrorKind::Damaged);
    std::fs::write(folder.join("stage.json"), "{").unwrap();
    assert_eq!(Stage::latest(".").unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(Stage::list(None).unwrap().damaged.len(), 1);
    stage.discard().unwrap();
}

fn gives_leftovers_a_type() {
    let sandbox = Sandbox::builder().load().unwrap();
    let kept = sandbox.run(Command::shell("echo hello >~/made")).leftovers().unwrap();
    assert!(kept.files == 1 && kept.bytes > 0 && kept.paths[0].ends_with("/made"), "{kept:?}");
    let mut list = std::process::Command::new("sbx");
    list.args(["leftovers", "list", &kept.id]).ran().ok().prints("made");
    let idle = sandbox.run(Command::new(["true"]));
    assert!(idle.leftovers().is_none() && idle.staged().is_none());
}

fn passes_output_on_as_it_comes() {
    for name in [None, Some("dev")] {
        let sandbox =
            Sandbox::builder().join(name).timeout(Duration::from_secs(60)).load().unwrap();
        // The command goes on only once its first line has come through.
        let (input, answer) = std::io::pipe().unwrap();
        let answer = Mutex::new(answer);
        let (sender, heard) = mpsc::channel();
        let text = "echo ready; read word; echo $word >&2; sleep 100 & head -c 300000 /dev/zero";
        let command = Command::shell(text).stdin_from(input).max_output(6);
        let report = sandbox.run(command.on_output(move |stream, bytes| {
            if bytes == b"ready\n" {
                answer.lock().unwrap().write_all(b"go\n").unwrap();
            }
            sender.send((stream, bytes.len())).unwrap();
        }));
        assert_eq!((&*report.stdout, &*report.stderr, report.truncated), ("ready\n", "go\n", true));
        let pieces: Vec<_> = heard.iter().collect();
        let total =
            |stream| pieces.iter().filter(|it| it.0 == stream).map(|it| it.1).sum::<usize>();
        assert_eq!([Stream::Stdout, Stream::Stderr].map(total), [300_006, 3]);
        sandbox.stop().unwrap();
    }
}

fn starts_in_a_folder_of_the_workspace() {
    let sandbox = Sandbox::builder().read("../outside").load().unwrap();
    let inner = sandbox.start_in("tools").unwrap();
    let report = inner.run(Command::shell("ls; touch ../made; cat ../../outside"));
    assert!(report.stdout == "git\nreached" && Path::new("made").exists(), "{report:?}");
    assert_eq!(sandbox.start_in("..").unwrap_err().kind(), ErrorKind::Folder);
}

fn explains_a_verdict() {
    let sandbox = Sandbox::builder().load().unwrap();
    let risky = Command::shell("git reset --hard").task("turned-down");
    let assessment = sandbox.assess(&risky).unwrap();
    assert_eq!(assessment.cause(), "HIGH (git-reset-hard)");
    assert!(assessment.refusal().unwrap().contains(&assessment.verdict().scan_id));
    sandbox.log_refusal(&risky, &assessment);
    let mut log = std::process::Command::new("sbx");
    log.args(["audit", "tail", "--json", "--task", "turned-down"]).ran().prints("refused");

    let checker = sandbox.checker().unwrap();
    assert_eq!(checker.sql("DROP TABLE t").unwrap().verdict().decision, Decision::Block);
    std::fs::write("job.sh", "git reset --hard\n").unwrap();
    assert!(Assessment::to_github(&[checker.file("job.sh").unwrap()]).contains("file=job.sh"));
    assert_eq!(checker.file("gone.sh").unwrap_err().kind(), ErrorKind::Check);
}

fn reads_variables_only_when_told() {
    let timeout = |builder: sbx::Builder| builder.load().unwrap().timeout().unwrap().as_secs();
    assert_ne!(timeout(Sandbox::builder()), 7);
    assert_eq!(timeout(Sandbox::builder().read_variables().unwrap()), 7);
    let given = Sandbox::builder().timeout(Duration::from_secs(9));
    assert_eq!(timeout(given.read_variables().unwrap()), 9);
}
