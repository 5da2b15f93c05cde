//! One file through psql and through `sbx sql`, and then `pg_dump` of both.

#![cfg(feature = "postgres")]

use std::fs::File;

use crate::common::{Finish, Scratch};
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

/// What `script` leaves in a new database that has this `encoding` and `setting`: by psql, and by sbx.
fn both_leave(db: &Database, encoding: &str, setting: &str, client: &str, script: &[u8]) -> String {
    let path = db.scratch.write("script.sql", script);
    let variables = [("PGCLIENTENCODING", client)].into_iter().filter(|_| !client.is_empty());
    let mut dumps = Vec::new();
    for way in ["psql", "--yes", "--no-transaction"] {
        db.server.psql("DROP DATABASE IF EXISTS copy (FORCE)");
        db.server.psql(&format!("CREATE DATABASE copy TEMPLATE template0 ENCODING '{encoding}'"));
        db.server.psql(&format!("ALTER DATABASE copy SET {setting}"));
        let mut command = db.scratch.sbx(["sql", "-f", "script.sql", "-d", &db.url_of("copy")]);
        command.env("SBX_AUTO_APPROVE", "1").arg(way);
        if way == "psql" {
            command = db.server.command("psql");
            command.args(["-Xq", "-vON_ERROR_STOP=1", "copy"]).stdin(File::open(&path).unwrap());
        }
        command.envs(variables.clone()).ran().ok();
        let dump = db.server.command("pg_dump").arg("copy").output().unwrap().stdout;
        let lines = dump.split(|byte| *byte == b'\n').map(|line| line.escape_ascii().to_string());
        dumps.push(lines.filter(|line| !line.contains("restrict ")).collect::<Vec<_>>().join("\n"));
    }
    assert_eq!(dumps[1], dumps[0]);
    assert_eq!(dumps[2], dumps[0]);
    dumps.remove(0)
}

#[test]
fn the_databases_own_settings_decide_what_is_stored() {
    let Some(db) = Database::new() else { return };
    let script = br"CREATE TABLE t (a text);
        INSERT INTO t VALUES (date '2024-02-29'), (decode('41', 'hex')), ('a\\b');";
    for (setting, stored) in [
        ("DateStyle = 'SQL, DMY'", "\n29/02/2024\n"),
        ("bytea_output = escape", "\nA\n"),
        ("standard_conforming_strings = off", "\na\\\\\\\\b\n"),
    ] {
        let dump = both_leave(&db, "UTF8", setting, "", script);
        assert!(dump.contains(stored), "{dump}");
    }
    // To the scanner this is one string, and to that server a query as well.
    let hidden = r"SELECT 'a\'', (SELECT 2) --'";
    let run = |database| db.scratch.sbx(["sql", "-d", &db.url_of(database), hidden]).ran();
    run("postgres").ok();
    run("copy").exits(1).says("standard_conforming_strings is off");
}

#[test]
fn text_in_another_encoding_is_stored_as_psql_stores_it() {
    let Some(db) = Database::new() else { return };
    let script = |first: &str, word: &[u8]| {
        let form = "CREATE TABLE t (§ text UNIQUE DEFERRABLE); INSERT INTO t VALUES (E'a§'), ('§');
            BEGIN; INSERT INTO t VALUES ('b'); COMMIT; TABLE t;\nCOPY t FROM stdin;\nc§\n\\.\n";
        let form = form.replace("UNIQUE", "CONSTRAINT k§ UNIQUE");
        [first.as_bytes(), &form.split('§').map(str::as_bytes).collect::<Vec<_>>().join(word)]
            .concat()
    };
    for (server, client, word) in [
        ("LATIN1", "LATIN1", &b"\xe9\x80"[..]),
        // These bytes are UTF-8 too.
        ("UTF8", "LATIN1", b"\xc3\xa9"),
        ("UTF8", "win1251", b"\xe6\xff"),
        ("SQL_ASCII", "SQL_ASCII", b"\xc3\xa9"),
        ("EUC_JP", "EUC_JP", b"\xc9\xbd\x8f\xb0\xa1"),
        // Each of these ends in the byte of a backslash.
        ("UTF8", "SJIS", b"\xed\x40\x95\x5c"),
        ("UTF8", "BIG5", b"\xb3\x5c"),
        ("UTF8", "GB18030", b"\x81\x30\x81\x30\x81\x5c"),
    ] {
        eprintln!("{client} to {server}");
        let setting = "work_mem = '4MB'";
        let by_variable = both_leave(&db, server, setting, client, &script("", word));
        let set = format!("SET client_encoding = '{client}';\n");
        assert_eq!(both_leave(&db, server, setting, "", &script(&set, word)), by_variable);
        for options in [&["copy"][..], &["--inserts", "copy"]] {
            let dump = db.server.command("pg_dump").args(options).output().unwrap().stdout;
            assert_eq!(both_leave(&db, server, setting, "", &dump), by_variable);
        }
    }
}

#[test]
fn the_scanner_reads_what_the_server_would_in_any_encoding() {
    let Some(db) = Database::new() else { return };
    let hidden = b"SET NAMES 'SJIS'; SELECT E'\x95\x5c'; DROP TABLE none; --'";
    db.file(&["--dry-run"], hidden).prints("DROP");
    db.file(&[], b"SET NAMES 'SJIS'; SELECT E'\x95\x5c' AS \x95\x5c").ok().prints("表\n--\n表\n");
    // In UTF-8 a backslash follows this character, and in SJIS it ends the next.
    let unseen =
        "SELECT set_config('client_' || 'encoding', 'SJIS', false); SELECT E'ぁ\\'', 2 --'";
    db.file(&["-y"], unseen).exits(1).says("scanned as UTF8, and the server now reads SJIS");
    db.file(&[], b"SET NAMES 'SJIS'; SELECT $\xed\x40$ a $\xed\x40$")
        .exits(1)
        .says("must be ASCII");
    db.file(&[], b"SET NAMES 'SHIFT_JIS_2004'; SELECT '\x81\x5f'").exits(2).says("cannot read the");
    db.file(&[], b"SELECT '\xe9'").exits(2).says("PGCLIENTENCODING");
    let latin =
        r#"PGCLIENTENCODING=LATIN1 sbx sql $'SELECT \'\xe9\' || $1 || 1/$2::int' --param $'\xe8'"#;
    db.sh(&format!("{latin} --param 1")).ok().prints("éè1");
    db.sh(&format!("{latin} --param $'\\xe0'")).exits(1).says("\"à\"");
}

#[test]
fn check_and_run_follow_a_files_own_encoding() {
    let scratch = Scratch::new();
    let hidden = b"SET client_encoding = 'SJIS';\nCOPY t FROM stdin;\n\x95\x5c\nb\n\\.\n\
        COPY t FROM stdin;\n\\.\nSELECT E'\x95\x5c'; DROP TABLE none; --'";
    scratch.write("hidden.sql", hidden);
    for line in ["sbx check hidden.sql", "sbx check -- psql -f hidden.sql"] {
        scratch.sh(line).prints("sql-drop").prints("hidden.sql:8:");
    }
}

#[test]
fn the_servers_options_can_name_the_encoding() {
    let Some(db) = Database::new() else { return };
    let length = |options: &str, client: &str| {
        let mut command = db.command(&["--json", "SELECT length('é')"]);
        command.env("PGOPTIONS", options).env("PGCLIENTENCODING", client);
        command.ran().ok().json()["rows"][0][0].take()
    };
    for options in [
        "-c client_encoding=LATIN1",
        "-cCLIENT_ENCODING=latin1 -c work_mem=4MB",
        "-c client_encoding=UTF8 --client-encoding=LATIN1",
    ] {
        assert_eq!(length(options, ""), 2, "{options}");
        assert_eq!(length(options, "UTF8"), 1, "{options}");
    }
    assert_eq!(length("-c application_name=a\\ client_encoding=LATIN1", ""), 1);
}

#[test]
fn bytes_that_cannot_be_shown_get_a_warning_and_undo_nothing() {
    let Some(db) = Database::new() else { return };
    db.server.psql("CREATE DATABASE raw TEMPLATE template0 ENCODING 'SQL_ASCII'");
    let sql = |client: &str, text: &str| {
        let mut command = db.scratch.sbx(["sql", "--json", "-d", &db.url_of("raw"), text]);
        command.env("PGCLIENTENCODING", client).ran().ok().json()
    };
    sql("SQL_ASCII", "CREATE TABLE t (a text)");
    for (client, text, shown) in [
        ("SQL_ASCII", r"INSERT INTO t VALUES (E'caf\xe9') RETURNING a", "caf\u{fffd}"),
        ("SQL_ASCII", "COPY t TO STDOUT", "caf\u{fffd}"),
        ("LATIN1", "COPY t TO STDOUT", "café"),
    ] {
        let result = sql(client, text);
        assert_eq!(result["rows"], serde_json::json!([[shown]]));
        assert_eq!(result["notices"].to_string().contains("no text"), shown != "café");
    }
}

#[test]
fn json_has_the_same_dates_and_bytes_in_each_style() {
    let Some(db) = Database::new() else { return };
    let query = r"SELECT date '2024-02-03', date '0044-03-15 BC', timestamp '2024-02-03 01:02:03.5',
        ARRAY[timestamptz '2024-10-27 00:30Z', '2024-10-27 01:30Z', 'infinity'],
        timestamptz '9999-12-31 12:00Z', timestamptz '20024-07-01 12:00Z', '\x005c78ff'::bytea";
    for zone in ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "-3.5"] {
        let rows = |style: &str| {
            let mut command = db.command(&["--json", query]);
            let bytes = if style == "ISO" { "" } else { "-c bytea_output=escape" };
            command.env("PGTZ", zone).env("PGDATESTYLE", style).env("PGOPTIONS", bytes);
            command.ran().ok().json()["rows"].take()
        };
        for style in ["SQL, DMY", "SQL, YMD", "German, MDY", "Postgres, DMY", "Postgres, MDY"] {
            assert_eq!(rows(style), rows("ISO"), "{style} in {zone}");
        }
    }
}
