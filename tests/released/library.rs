//! The release's library items. If one changes, this no longer compiles.

use std::time::Duration;

use sbx::{Builder, Command, Decision, Error, Finding, Outcome, Report, Sandbox, Tier, Verdict};
use serde_json::Value;

fn is_shareable<T: Send + Sync + std::fmt::Debug>(_: &T) {}
fn is_data<T: Clone + serde::Serialize + serde::de::DeserializeOwned>() {}

#[test]
fn a_program_written_for_it_compiles() {
    let _: fn() = sbx::init;
    let _: fn(&Sandbox, Command) -> Report = Sandbox::run;
    let _: fn(&Sandbox, &Command) -> Result<Verdict, Error> = Sandbox::check;
    let _: [fn(); 3] = [is_data::<Report>, is_data::<Verdict>, is_data::<Finding>];
    let builder: Builder = Sandbox::builder().profile("./no-such.toml").directory("/").read("a");
    let builder = builder.write("b").hide("c").env("A=b").net(false).allow_host("example.org");
    let builder = builder.connect(1).timeout(Duration::from_secs(1)).memory(None).clone();
    is_shareable(&builder);
    let loaded: Result<Sandbox, Error> = builder.load();
    is_shareable(&loaded);
    let error: Box<dyn std::error::Error> = loaded.unwrap_err().into();
    assert!(error.to_string().contains("no-such.toml"));
    is_shareable(&Command::new(["a"]).task("t").stdin("in").max_output(1).inherit_output());
    is_shareable(&Command::shell("a").on_ask(|verdict: &Verdict| verdict.parsed));

    let _ = |it: Finding| -> (Tier, [String; 2], [u32; 2], Option<String>, bool) {
        (it.tier, [it.rule, it.message], [it.line, it.column], it.file, it.contained)
    };
    let _ = |it: Verdict| -> ([String; 2], bool, Vec<Finding>) {
        let _ = [it.tier, Tier::Safe, Tier::Moderate, Tier::High, Tier::Critical];
        let _ = [it.decision, Decision::Allow, Decision::Ask, Decision::Block];
        ([it.backend, it.scan_id], it.parsed, it.findings)
    };

    let it = Report::default();
    let _: (bool, u8, Option<i32>, bool, u64) =
        (it.success, it.exit_code, it.signal, it.truncated, it.duration_ms);
    let _: ([String; 2], [Vec<String>; 2]) = ([it.stdout, it.stderr], [it.hints, it.notices]);
    let _: ([Option<String>; 3], [Option<Value>; 2]) =
        ([it.backend, it.error, it.limit], [it.output, it.staged]);
    let _: (Option<Verdict>, bool) = (it.verdict, it.denials.is_some());
    let ended =
        [Outcome::Exited, Outcome::Signaled, Outcome::Timeout, Outcome::Refused, Outcome::Error];
    assert!(it.outcome == Outcome::Unfinished && !ended.contains(&it.outcome));
}
