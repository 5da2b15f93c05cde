//! One file through psql and through `sbx sql`, and then `pg_dump` of both.

#![cfg(feature = "postgres")]

use std::fs::File;

use crate::common::Finish;
use crate::postgres::{Postgres, output};
use crate::sql::Database;

const START: &str =
    "CREATE SCHEMA s; GRANT ALL ON SCHEMA s TO owner; CREATE TYPE mood AS ENUM ('up');
    CREATE TABLE parent (id int PRIMARY KEY);
    CREATE TABLE child (id int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)";

/// Without the lines that hold a random key.
fn dump(server: &Postgres, database: &str) -> String {
    let dump = output(server.command("pg_dump").arg(database));
    dump.lines().filter(|line| !line.contains("restrict ")).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_migration_leaves_what_psql_leaves_or_names_the_option_that_would() {
    let Some(db) = Database::new() else { return };
    db.server.psql("CREATE ROLE owner; ALTER ROLE admin SET DateStyle = 'ISO, DMY'");
    db.server.psql("CREATE DATABASE start");
    output(db.server.command("psql").args(["-Xq", "start", "-c", START]));
    let untouched = dump(&db.server, "start");
    let fresh = || {
        let commands =
            ["DROP DATABASE IF EXISTS copy (FORCE)", "CREATE DATABASE copy TEMPLATE start"];
        output(
            db.server.command("psql").arg("-Xq").args(commands.iter().flat_map(|sql| ["-c", sql])),
        )
    };
    let url = db.url_of("copy");
    for case in include_str!("../fixtures/migrations.sql").split("--- ").skip(1) {
        let (title, sql) = case.split_once('\n').unwrap();
        eprintln!("{title}");
        let path = db.scratch.write("migration.sql", sql);
        fresh();
        let mut psql = db.server.command("psql");
        let by_psql =
            psql.args(["-Xq", "-vON_ERROR_STOP=1", "copy"]).stdin(File::open(path).unwrap()).ran();
        assert_eq!(by_psql.code == Some(0), !title.starts_with("fails"), "{by_psql:?}");
        let expected = dump(&db.server, "copy");
        let sbx = |options: &[&str]| {
            db.scratch.sbx(["sql", "-y", "-d", &url, "-f", "migration.sql"]).args(options).ran()
        };

        fresh();
        let atomic = sbx(&[]);
        if title.starts_with("same") {
            atomic.ok();
            assert_eq!(dump(&db.server, "copy"), expected);
            fresh();
        } else {
            atomic.exits(1).says(if title.starts_with("commits") {
                "--no-transaction"
            } else {
                "SQLSTATE"
            });
            assert_eq!(dump(&db.server, "copy"), untouched);
        }
        sbx(&["--no-transaction"]).exits(title.starts_with("fails").into());
        assert_eq!(dump(&db.server, "copy"), expected);
    }
}

#[test]
fn a_dump_restores_whatever_its_size() {
    let Some(db) = Database::new() else { return };
    db.server.psql(
        "CREATE TABLE wide AS SELECT n, E'\\\\.\\n;''' || repeat('é', 500) AS text FROM generate_series(1, 17000) n;
        CREATE VIEW v AS TABLE t; CREATE SEQUENCE ids; SELECT nextval('ids'), lo_from_bytea(0, 'x')",
    );
    let expected = dump(&db.server, "postgres");
    let whole = output(&mut db.server.command("pg_dump"));
    assert!(whole.len() > 16 << 20);
    db.scratch.write("dump.sql", &whole);
    for (name, line) in
        [("a", "sbx sql -f dump.sql"), ("b", "cat dump.sql | sbx sql --no-transaction -f -")]
    {
        db.server.psql(&format!("CREATE DATABASE {name}"));
        db.sh(&format!("{line} -y -d {}", db.url_of(name))).ok();
        assert!(dump(&db.server, name) == expected);
    }
    assert!(!db.scratch.read(db.scratch.state().join("audit.jsonl")).contains('é'));

    let id = |text: &str| db.file(&["--dry-run", "--json"], text).json()["scan_id"].take();
    assert_ne!(id(&whole), id(&whole.replacen("éé", "ée", 1)));
    let line = whole.lines().count() + 1;
    db.file(&["--dry-run"], format!("{whole}\nDROP TABLE none;"))
        .prints(&format!("script.sql:{line}:1"));
    db.file(&[], &whole[..whole.floor_char_boundary(17_000_000)]).exits(2).says("cut short");
}

#[test]
fn rows_that_change_after_the_scan_are_not_committed() {
    let Some(db) = Database::new() else { return };
    let rows = format!("4\t{}\n", "x".repeat(17 << 20));
    let wait = "DO $$ BEGIN FOR i IN 1..6000 LOOP EXIT WHEN EXISTS (SELECT FROM t WHERE id = 9);
        PERFORM pg_sleep(0.01); END LOOP; END $$";
    let script = format!("{wait};\nCOPY t FROM stdin;\n{rows}\\.\n");
    db.scratch.write("script.sql", &script);
    std::thread::scope(|scope| {
        let sbx = scope.spawn(|| db.sql(&["-y", "-f", "script.sql"]));
        crate::common::wait_until("the script starts", || db.is_sleeping());
        db.scratch.write("script.sql", script.replace("4\t", "5\t"));
        db.server.psql("INSERT INTO t VALUES (9)");
        sbx.join().unwrap().exits(2).says("changed since it was scanned");
    });
    assert_eq!(db.ids(), "1 2 3 9");
    db.sql(&["-y", "-f", "script.sql"]).ok();
    assert_eq!(db.ids(), "1 2 3 5 9");
}
