//! The audit log at a million runs against a hundred, shipping, a large SQL result and a dump.

mod common;
#[path = "../tests/common/log.rs"]
mod log;
#[path = "../tests/common/postgres.rs"]
mod postgres;

use common::{Bench, compare, time};

const MILLION: usize = 1_000_000;
const SHIPPED: usize = 100_000;

fn with_log(runs: usize) -> Bench {
    let bench = Bench::new();
    log::Writer::new(&bench.home.join(".local/state/sbx")).runs(runs, "bench", 1);
    bench
}

fn main() {
    let (small, large) = (with_log(100), with_log(MILLION));
    for (name, args) in
        [("run -- true", ["run", "--", "true"]), ("tail -n 20", ["audit", "tail", "-n20"])]
    {
        let names = ["a hundred", "a million"].map(|size| format!("{name}, log of {size} runs"));
        compare(200, &mut [(&names[0], small.sbx(args)), (&names[1], large.sbx(args))]);
    }
    let seconds = time(&mut large.sbx(["audit", "verify"])).as_secs_f64();
    let megabytes = large.peak_megabytes(["audit", "verify"]);
    println!("verify, a million runs: {seconds:.1} s in {megabytes:.1} MB");
    let tenth = with_log(MILLION / 10);
    for words in [
        "tail --since 9d",
        "tail --since 9d --json",
        "tail --program curl",
        "show --task task-1 --format markdown",
        "verify",
        "prune --older-than 1s",
    ] {
        let args = || ["audit"].into_iter().chain(words.split(' '));
        let [few, many] = [&tenth, &large].map(|bench| bench.peak_megabytes(args()));
        println!("{words}: {few:.1} MB for 100,000 runs, {many:.1} MB for a million");
    }
    drop((tenth, large));

    let mut server = postgres::Postgres::start().expect("PostgreSQL is not installed");
    server.psql("ALTER SYSTEM SET fsync = on");
    server.restart();
    let (bench, url) = (with_log(SHIPPED), server.url());
    let seconds = time(&mut bench.sbx(["audit", "ship", "--database", &url])).as_secs_f64();
    assert_eq!(server.psql("SELECT count(*) FROM execution_audit_log"), SHIPPED.to_string());
    println!("ship: {:.0} runs a second, each of two records", SHIPPED as f64 / seconds);
    for words in ["tail -n 100", "tail --since 9d", "show --task task-1"] {
        let args = ["audit"].into_iter().chain(words.split(' ')).chain(["--database", &url]);
        println!("{words}, in the table: {:.1} MB", bench.peak_megabytes(args));
    }
    for rows in [100, MILLION] {
        let query = format!("SELECT n, md5(n::text), now() FROM generate_series(1, {rows}) AS n");
        let [table, json] = ["--color=never", "--json"]
            .map(|format| bench.peak_megabytes(["sql", format, "--database", &url, &query]));
        println!("sql, {rows} rows: {table:.1} MB as a table, {json:.1} MB as JSON");
    }
    restore(&bench, &server);
}

/// A dump of a gigabyte, through psql and through sbx.
fn restore(bench: &Bench, server: &postgres::Postgres) {
    server.psql("CREATE DATABASE source");
    let fill =
        "CREATE TABLE t AS SELECT n, repeat(md5(n::text), 6) FROM generate_series(1, 5000000) n";
    postgres::output(server.command("psql").args(["source", "-c", fill]));
    postgres::output(server.command("pg_dump").args(["source", "-f", "dump.sql"]));
    server.psql("DROP DATABASE source");
    let (dump, url) = (server.path("dump.sql").display().to_string(), server.url());
    let sbx = ["sql", "--yes", "--database", &url, "--file", &dump];
    let mut psql = server.command("psql");
    psql.args(["-Xq1", "-o", "/dev/null", &url, "-f", &dump]);
    let mut commands = [("psql", psql), ("sbx", bench.sbx(sbx))];
    for _ in 0..3 {
        for (name, command) in &mut commands {
            println!("restore 1 GB, {name}: {:.1} s", time(command).as_secs_f64());
            server.psql("DROP TABLE t");
            server.psql("CHECKPOINT");
        }
    }
    println!("restore 1 GB, sbx: {:.1} MB", bench.peak_megabytes(sbx));
}
