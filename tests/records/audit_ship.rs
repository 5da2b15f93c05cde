//! Shipping logs to a real PostgreSQL.

#![cfg(feature = "postgres")]

use std::fs::File;
use std::process::Command;

use crate::common::{Finish, Scratch, wait_until};
use crate::log::{Background, Writer, json_lines};
use crate::postgres::Postgres;

fn start() -> Option<(Scratch, Postgres)> {
    let server = Postgres::start();
    if server.is_none() {
        crate::common::skip("PostgreSQL is not installed");
    }
    Some((Scratch::new(), server?))
}

fn audit(scratch: &Scratch, server: &Postgres, args: &str) -> Command {
    let mut command = scratch.sbx(["audit"]);
    command.args(args.split(' ')).args(["--database", &server.url()]);
    command
}

fn count(server: &Postgres, condition: &str) -> usize {
    match &*server.psql("SELECT to_regclass('execution_audit_log')") {
        "" => 0,
        table => {
            server.psql(&format!("SELECT count(*) FROM {table} WHERE {condition}")).parse().unwrap()
        }
    }
}

#[test]
fn runs_arrive_once_and_read_back_the_same() {
    let Some((scratch, server)) = start() else { return };
    audit(&scratch, &server, "tail").ran().exits(2).says("`sbx audit ship` makes it");
    Writer::new(&scratch.state()).runs(3, "a", 100).rotate().runs(2, "a", 0);
    scratch.sbx(["sql", "--task", "it's", "-d", &server.url(), "DROP TABLE none"]).ran().exits(126);
    audit(&scratch, &server, "ship").ran().ok().prints("shipped 6 runs");
    audit(&scratch, &server, "ship").ran().ok().prints("shipped 0 runs");

    let columns =
        "task_id, command_type, command_hash, command_preview, result_code, block_reason IS NULL";
    assert_eq!(
        server.psql(&format!("SELECT {columns} FROM execution_audit_log WHERE blocked")),
        format!("it's|sql|{}|DROP TABLE none|126|f", crate::log::sha256("DROP TABLE none"))
    );
    assert_eq!(
        count(&server, "executor_host = 'a' AND executed_at < now() - interval '99 days'"),
        3
    );
    assert!(server.psql("SELECT indexdef FROM pg_indexes").contains("(task_id, executed_at)"));
    for filter in ["-n 2", "--blocked", "--task task-1", "--since 1d"] {
        let args = format!("tail --json {filter}");
        let local = scratch.sbx(["audit"]).args(args.split(' ')).ran().ok().stdout;
        assert!(!local.is_empty());
        assert_eq!(audit(&scratch, &server, &args).ran().ok().stdout, local);
    }

    audit(&scratch, &server, "prune").ran().ok().prints("removed 3 runs");
    audit(&scratch, &server, "ship").ran().ok();
    assert_eq!(count(&server, "true"), 3);
    server.psql("DROP TABLE execution_audit_log");
    audit(&scratch, &server, "ship").ran().ok().prints("shipped 6 runs");
}

#[test]
fn an_unfinished_run_is_completed_later() {
    let Some((scratch, server)) = start() else { return };
    Writer::new(&scratch.state()).runs(1, "a", 0);
    let path = scratch.state().join("audit.jsonl");
    let whole = scratch.read(&path);
    scratch.write(&path, whole.split_inclusive('\n').next().unwrap());
    audit(&scratch, &server, "ship").ran().ok();
    assert_eq!(count(&server, "outcome = 'unfinished'"), 1);

    let out = File::create(scratch.work.join("out")).unwrap();
    let _tail = Background::spawn(audit(&scratch, &server, "tail -f --json").stdout(out));
    wait_until("tail starts", || scratch.read("out").ends_with('\n'));
    scratch.write(&path, whole);
    audit(&scratch, &server, "ship").ran().ok();
    assert_eq!((count(&server, "true"), count(&server, "result_code = 0")), (1, 1));
    wait_until("tail shows the end", || scratch.read("out").matches('\n').count() == 2);
    assert_eq!(json_lines(&scratch.read("out"))[1]["outcome"], "exited");
}

#[test]
fn several_hosts_lose_and_double_nothing_across_crashes() {
    const RUNS: usize = 5000;
    let Some((first, mut server)) = start() else { return };
    let hosts = [first, Scratch::new()];
    let mut writers = hosts.each_ref().map(|host| Writer::new(&host.state()));
    let mut write = |count| {
        for (writer, host) in writers.iter_mut().zip(["a", "b"]) {
            writer.runs(count, host, 0);
        }
    };
    write(RUNS);
    let follow = |host, server: &Postgres| {
        Background::spawn(audit(host, server, "ship --follow").stderr(std::process::Stdio::null()))
    };
    let (killed, _survivor) = (follow(&hosts[0], &server), follow(&hosts[1], &server));
    wait_until("shipping starts", || count(&server, "true") > 0);
    drop(killed);
    let _again = follow(&hosts[0], &server);
    server.crash();
    write(10);
    server.restart();
    let total = 2 * (RUNS + 10);
    wait_until("all have arrived", || count(&server, "outcome = 'exited'") >= total);
    assert_eq!(count(&server, "true"), total);
}

#[test]
fn records_that_are_pruned_unshipped_are_told_of_at_both_ends() {
    let Some((scratch, server)) = start() else { return };
    let prune = |age| scratch.sbx(["audit", "prune", "--older-than", age]).ran().ok();
    let ship = || {
        let mut command = scratch.sbx(["audit", "ship"]);
        command.env("SBX_AUDIT_DATABASE_URL", server.url());
        command.env("SBX_DATABASE_URL", server.url() + "_of_the_application").ran().ok()
    };
    Writer::new(&scratch.state()).runs(2, "a", 100).runs(1, "a", 0);
    assert_eq!(ship().prints("shipped 3 runs").stderr, "");
    assert_eq!(prune("90d").prints("removed 2 runs").stderr, "");
    assert_eq!(ship().stderr, "");
    scratch.sbx(["sql", "-d", &server.url(), "SELECT 1"]).ran().ok();
    prune("0.001s").says("not shipped");
    ship().says("pruned or lost before they were shipped");
    assert_eq!(ship().stderr, "");
}
