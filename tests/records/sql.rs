//! `sbx sql` on a real PostgreSQL: results, and the guards.

#![cfg(feature = "postgres")]

use crate::common::{Finish, Ran, Scratch, wait_until};
use crate::postgres::Postgres;
use serde_json::{Value, json};

/// A server with a table `t` of the ids 1 to 3.
pub struct Database {
    pub scratch: Scratch,
    pub server: Postgres,
}

impl Database {
    pub fn new() -> Option<Self> {
        let Some(server) = Postgres::start() else {
            crate::common::skip("PostgreSQL is not installed");
            return None;
        };
        server.psql("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, 'c')");
        Some(Self { scratch: Scratch::new(), server })
    }

    pub fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.scratch.sbx(["sql", "--database", &self.server.url()]);
        command.args(args);
        command
    }

    pub fn sql(&self, args: &[&str]) -> Ran {
        self.command(args).ran()
    }

    pub fn file(&self, options: &[&str], content: impl AsRef<[u8]>) -> Ran {
        self.scratch.write("script.sql", content);
        self.command(options).args(["--file", "script.sql"]).ran()
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.scratch.sh(&format!(
            "set -o pipefail; export SBX_DATABASE_URL={}; {script}",
            self.server.url()
        ))
    }

    pub fn url_of(&self, database: &str) -> String {
        format!("postgres://admin@127.0.0.1:{}/{database}", self.server.port)
    }

    pub fn is_sleeping(&self) -> bool {
        self.server.psql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
            != "0"
    }

    pub fn ids(&self) -> String {
        self.server.psql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t")
    }

    pub fn logged(&self, fields: &str) -> Value {
        let run = self.scratch.sbx(["audit", "tail", "-n1", "--json"]).ran().json();
        fields.split(' ').map(|field| run[field].clone()).collect()
    }
}

#[test]
fn queries_give_rows_and_changes_are_committed() {
    let Some(db) = Database::new() else { return };
    let table = db.sql(&["SELECT id, name, E'\\x1b[1m\\n' AS raw FROM t WHERE id < 3"]).ok();
    let expected = "id  name  raw\n--  ----  -----------\n 1  a     \\u{1b}[1m\\n\n 2  NULL  \\u{1b}[1m\\n\n(2 rows)\n";
    assert_eq!((&*table.stdout, &*table.stderr), (expected, ""));
    assert_eq!(db.logged("kind tier backend exit_code"), json!(["sql", "SAFE", "postgres", 0]));

    for (sql, result) in [
        ("SELECT id FROM t WHERE false", r#""columns":["id"],"rows":[],"row_count":0"#),
        ("WITH a AS (SELECT 1 AS n) TABLE a;", r#""columns":["n"],"rows":[[1]],"row_count":1"#),
        ("INSERT INTO t VALUES (4), (5)", r#""columns":[],"rows":[],"row_count":2"#),
        (
            "DELETE FROM t WHERE id = 1 RETURNING name",
            r#""columns":["name"],"rows":[["a"]],"row_count":1"#,
        ),
    ] {
        let start = format!(r#"{{"success":true,{result},"outcome":"exited","exit_code":0,"#);
        let object = db.sql(&["--json", sql]).ok().prints(&start).json();
        assert!(object["duration_ms"].is_u64() && object["verdict"]["decision"] == "allow");
    }
    db.sh("echo 6,f | sbx sql 'COPY t FROM STDIN (FORMAT csv)'").ok().prints("COPY 1");
    assert_eq!(db.sql(&["COPY (TABLE t OFFSET 4) TO STDOUT"]).ok().stdout, "6\tf\n");
    assert_eq!(db.ids(), "2 3 4 5 6");
    db.sql(&["CREATE INDEX CONCURRENTLY ON t (name)"]).ok().prints("CREATE INDEX");

    let failed = db.sql(&["--json", "INSERT INTO t VALUES (2)"]).exits(1).says("(id)=(2)").json();
    assert_eq!((&failed["success"], &failed["sqlstate"]), (&json!(false), &json!("23505")));
    assert!(!db.logged("reason").to_string().contains("(id)=(2)"));
}

#[test]
fn each_type_comes_out_right() {
    let Some(db) = Database::new() else { return };
    db.server.psql("CREATE TYPE mood AS ENUM ('up', 'down'); CREATE DOMAIN age AS int");
    db.server.psql(
        "ALTER ROLE admin SET DateStyle = German; ALTER ROLE admin SET bytea_output = escape",
    );
    let (expressions, values): (Vec<_>, Vec<_>) = [
        ("NULL::int", json!(null)),
        ("'NULL'", json!("NULL")),
        ("false", json!(false)),
        ("9223372036854775807", json!(i64::MAX)),
        ("1.5e300::float8", json!(1.5e300)),
        ("'-Infinity'::float8", json!("-Infinity")),
        ("12345678901234567890.10", json!("12345678901234567890.10")),
        ("timestamp '2024-02-29 01:02:03.5'", json!("2024-02-29T01:02:03.5")),
        ("timestamptz '2024-02-29 01:02:03+01'", json!("2024-02-29T00:02:03+00:00")),
        ("'infinity'::timestamp", json!("infinity")),
        ("date '2024-02-29'", json!("2024-02-29")),
        ("E'{\"a\":\\n[1, null]}'::json", json!({"a": [1, null]})),
        ("'\\x00ff'::bytea", json!("\\x00ff")),
        ("'{{1,2},{NULL,4}}'::int[]", json!([[1, 2], [null, 4]])),
        ("'[0:0]={7}'::age[]", json!([7])),
        ("ARRAY['NULL', NULL, '', 'é \"b\\,}']", json!(["NULL", null, "", "é \"b\\,}"])),
        ("ARRAY['{\"a\": 1}'::jsonb]", json!([{"a": 1}])),
        ("'{up,down}'::mood[]", json!(["up", "down"])),
        ("ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']", json!(["(1,1),(0,0)", "(2,2),(0,0)"])),
        ("'{}'::bool[]", json!([])),
        ("'{a}'", json!("{a}")),
    ]
    .into_iter()
    .unzip();
    let ran = db.sql(&["--json", &format!("SELECT {}", expressions.join(", "))]).ok();
    assert_eq!((ran.stdout.lines().count(), &ran.json()["rows"]), (1, &json!([values])));
}

#[test]
fn a_large_result_streams_and_a_late_error_keeps_it_valid() {
    let Some(db) = Database::new() else { return };
    let query = |last| format!("SELECT repeat('x', 99), 1 / (30000 - generate_series(1, {last}))");
    let whole = db.sql(&["--json", &query(29_999)]).ok().json();
    assert_eq!(
        (&whole["success"], whole["rows"].as_array().unwrap().len()),
        (&json!(true), 29_999)
    );
    let broken = db.sql(&["--json", &query(30_000)]).exits(1).json();
    assert_eq!((&broken["success"], &broken["sqlstate"]), (&json!(false), &json!("22012")));

    let endless = "SELECT generate_series(1, 2000000000)";
    assert_eq!(db.sh(&format!("sbx sql '{endless}' | head -n 3")).ok().stderr, "");
    let change = "INSERT INTO t SELECT generate_series(4, 90000) RETURNING id";
    db.sh(&format!("sbx sql '{change}' | head -n 3")).exits(2).says("rolled back");
    assert_eq!(db.ids(), "1 2 3");
}

#[test]
fn a_refused_statement_opens_no_connection() {
    let Some(db) = Database::new() else { return };
    let connections = || db.server.log().matches("connection received: host=127").count();
    db.sql(&["SELECT 1"]).ok();
    assert_eq!(connections(), 1);
    db.sql(&["--yes", "DROP TABLE t"]).exits(126).says("sql-drop");
    assert_eq!(db.logged("kind blocked tier"), json!(["sql", true, "CRITICAL"]));
    db.file(&[], "SELECT 1;\nDELETE FROM t;").exits(126);
    db.sql(&["--dry-run", "SELECT 1"]).ok().prints("SAFE");
    let stacked = "INSERT INTO t VALUES (4); INSERT INTO t VALUES (5)";
    let refused = db.sql(&["--json", stacked]).exits(126).json();
    assert_eq!((connections(), &refused["outcome"]), (1, &json!("refused")));

    db.sql(&["--level", "2", stacked]).exits(1).says("multiple commands");
    assert_eq!(db.ids(), "1 2 3");
    db.sql(&["--approve", refused["verdict"]["scan_id"].as_str().unwrap(), stacked]).ok();
    assert_eq!((db.ids(), db.logged("approved_by")), ("1 2 3 4 5".into(), json!(["id"])));
}

#[test]
fn a_safe_statement_cannot_write() {
    let Some(db) = Database::new() else { return };
    db.server.psql("CREATE FUNCTION add() RETURNS void AS 'INSERT INTO t VALUES (4)' LANGUAGE sql");
    db.sql(&["SELECT add()"]).exits(1).says("read-only").says("--read-write");
    db.file(&[], "BEGIN; COMMIT; SELECT add()").exits(1).says("read-only");
    assert_eq!(db.ids(), "1 2 3");
    db.sql(&["--read-write", "SELECT add()"]).ok();
    assert_eq!(db.ids(), "1 2 3 4");
}

#[test]
fn a_timeout_or_a_kill_stops_the_query_on_the_server() {
    let Some(db) = Database::new() else { return };
    let is_sleeping = || db.is_sleeping();
    let script = "SET statement_timeout = 0; INSERT INTO t VALUES (4); SELECT pg_sleep(600)";
    db.file(&["--timeout", "1"], script).exits(124).says("timed out after 1s");
    assert_eq!(db.logged("outcome exit_code"), json!(["timeout", 124]));
    wait_until("the server stops", || !is_sleeping());
    assert_eq!(db.ids(), "1 2 3");

    let sbx = crate::log::Background::spawn(&mut db.command(&["SELECT pg_sleep(600)"]));
    wait_until("the query starts", is_sleeping);
    drop(sbx);
    wait_until("the server stops", || !is_sleeping());
}

#[test]
fn max_rows_counts_what_the_server_wrote() {
    let Some(db) = Database::new() else { return };
    db.server.psql("CREATE TABLE part (id int REFERENCES t ON DELETE CASCADE); INSERT INTO part VALUES (3), (3)");
    for sql in [
        "DELETE FROM t WHERE id < 3",
        "WITH gone AS (DELETE FROM t WHERE id < 3 RETURNING id) SELECT count(*) FROM gone",
        "DELETE FROM t WHERE id = 3",
    ] {
        db.sql(&["--max-rows", "1", sql]).exits(1).says("over --max-rows 1");
    }
    db.file(&["--max-rows", "1"], "INSERT INTO t VALUES (4); INSERT INTO t VALUES (5)").exits(1);
    assert_eq!(db.ids(), "1 2 3");
    db.sql(&["--max-rows", "1", "TABLE t"]).ok().prints("(3 rows)");
    db.sql(&["--max-rows", "2", "DELETE FROM t WHERE id < 3"]).ok().prints("DELETE 2");
    assert_eq!(db.ids(), "3");
}

#[test]
fn a_file_is_one_transaction_whatever_it_says() {
    let Some(db) = Database::new() else { return };
    db.file(&[], "BEGIN; INSERT INTO t VALUES (4); COMMIT;\nSELECT 1 / 0")
        .exits(1)
        .says("line 2: division");
    db.file(&[], "BEGIN; INSERT INTO t VALUES (4)").exits(1).says("no COMMIT");
    db.file(&[], "INSERT INTO t VALUES (4);\n\\dt").exits(1).says("line 2: `\\dt`");
    assert_eq!(db.ids(), "1 2 3");

    let script = "\u{feff}BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO t VALUES (4); ROLLBACK;\r\n\
        CREATE FUNCTION five() RETURNS int BEGIN ATOMIC SELECT 4; SELECT 5; END;\r\n\
        INSERT INTO t VALUES (five()) RETURNING id;\r\n\
        COPY t FROM stdin;\r\n6\tit's; é\r\n\\.\r\nSELECT name FROM t WHERE id = 6;\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let earlier = json!([{"columns": ["id"], "rows": [[5]], "row_count": 1}]);
    let object = db.file(&["--json"], utf16).ok().json();
    assert_eq!((&object["earlier"], &object["rows"]), (&earlier, &json!([["it's; é"]])));
    db.sh("echo 'INSERT INTO t VALUES (7); -- end' | sbx sql --file -").ok();
    assert_eq!(db.ids(), "1 2 3 5 6 7");
}

#[test]
fn no_transaction_says_how_far_it_got() {
    let Some(db) = Database::new() else { return };
    let script =
        "INSERT INTO t VALUES (4);\nBEGIN; INSERT INTO t VALUES (5);\nSELECT 1 / 0; COMMIT";
    let ran = db.file(&["--no-transaction", "--json"], script).exits(1).says("line 3: division");
    assert_eq!(ran.says("1 of 5 statements were committed, through line 1").json()["committed"], 1);
    db.file(&["--no-transaction"], "BEGIN; INSERT INTO t VALUES (5)").exits(1).says("no COMMIT");
    db.file(&["--no-transaction", "--max-rows", "1"], script).exits(2).says("--max-rows");
    db.server.psql("CREATE FUNCTION add() RETURNS void AS 'INSERT INTO t VALUES (6)' LANGUAGE sql");
    for safe in ["SELECT add()", "BEGIN; SELECT add(); COMMIT", "BEGIN; COMMIT; SELECT add()"] {
        db.file(&["--no-transaction"], safe).exits(1).says("--read-write");
    }
    assert_eq!(db.ids(), "1 2 3 4");
}

#[test]
fn values_are_bound_and_stay_out_of_the_log() {
    let Some(db) = Database::new() else { return };
    let insert = "-- adds one = row\nINSERT INTO t VALUES ($1, $2)";
    db.sql(&[insert, "--param", "-4", "--param", "--'); hunter2\n"]).ok();
    assert_eq!(db.server.psql("SELECT name FROM t WHERE id = -4"), "--'); hunter2");
    db.sql(&[insert, "--param", "hunter2", "--param", ""]).exits(1).says("hunter2");
    db.sql(&[insert, "--param", "1"]).exits(2).says("takes 2 parameters");
    let script =
        "DELETE FROM t WHERE id = $2; PREPARE p (int, int, int) AS SELECT $3; SELECT $1::text";
    let ran = db.file(&["--json", "--param", "a", "--param", "1"], script).ok();
    assert_eq!((&ran.json()["rows"], &*db.ids()), (&json!([["a"]]), "-4 2 3"));
    db.file(&[], "COPY t FROM stdin;\n7\thunter2\n\\.\nSELECT 77").ok();
    assert_eq!(db.logged("command"), json!(["COPY t FROM stdin;\n***\n\\.\nSELECT 77"]));
    db.file(&[], "COPY t FROM stdin;\nhunter2\ta\n\\.\n").exits(1).says("hunter2");
    db.file(&["-y"], "COPY t FROM stdin;\n8\thunter2\n").exits(1);
    assert!(!db.scratch.read(db.scratch.state().join("audit.jsonl")).contains("hunter2"));
    db.sql(&["--jsno", "SELECT 1"]).exits(2).says("--json");
}

#[test]
fn an_id_is_tied_to_the_database_the_values_and_the_way_of_committing() {
    let Some(db) = Database::new() else { return };
    let sql = "SELECT $1::int; SELECT 2";
    let refused = db.sql(&["--json", sql, "--param", "1"]).exits(126).json();
    let id = refused["verdict"]["scan_id"].as_str().unwrap();
    assert_eq!(db.sql(&["--dry-run", "--json", sql, "--param", "1"]).json()["scan_id"], id);
    db.sql(&["--approve", id, sql, "--param", "1"]).ok();
    db.sql(&["--approve", id, sql, "--param", "2"]).exits(126);
    db.sql(&["--approve", id, sql, "--param", "1", "--no-transaction"]).exits(126);
    let other = ["sql", "-d", &db.url_of("template1"), "--approve", id, sql, "--param", "1"];
    db.scratch.sbx(other).ran().exits(126);
    let checked = db.scratch.sbx(["check", "--json", "--sql", sql]).ran().json();
    db.sql(&["--approve", checked["scan_id"].as_str().unwrap(), sql, "--param", "2"]).ok();
}

#[test]
fn nine_megabytes_are_within_the_limit() {
    let Some(db) = Database::new() else { return };
    db.file(&[], format!("INSERT INTO t VALUES (4, '{}')", "x".repeat(9_000_000))).ok();
    db.scratch.sbx(["check", "script.sql"]).ran().ok();
    assert!(db.logged("command")[0].as_str().unwrap().ends_with("more bytes)"));
    db.file(&[], format!("SELECT '{}'", "x".repeat(17 << 20))).exits(2).says("limit of 16");
}

#[test]
fn copy_goes_on_while_each_row_raises_a_notice() {
    let Some(db) = Database::new() else { return };
    db.server.psql(
        "CREATE FUNCTION tell() RETURNS trigger AS $$ BEGIN RAISE NOTICE '%', NEW.name; RETURN NEW; END $$
        LANGUAGE plpgsql; CREATE TRIGGER tell BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION tell()",
    );
    let rows: String = (4..2004).map(|id| format!("{id}\t{}\n", "x".repeat(10_000))).collect();
    db.scratch.write("rows", rows);
    let ran = db.sh("sbx sql --json -t 120 'COPY t FROM STDIN' < rows").ok();
    assert_eq!(ran.json()["row_count"], 2000);
}

#[test]
fn a_signal_cancels_on_the_server_and_is_recorded() {
    use rustix::process::{Pid, Signal, kill_process};
    use std::os::unix::process::ExitStatusExt;
    let Some(db) = Database::new() else { return };
    for sql in ["INSERT INTO t SELECT 4 FROM pg_sleep(100)", "COPY t FROM STDIN"] {
        let query = format!(
            "SELECT count(*) FROM pg_stat_activity WHERE query = '{sql}' AND state = 'active'"
        );
        let mut sbx =
            crate::log::Background::spawn(db.command(&[sql]).stdin(std::process::Stdio::piped()));
        let _silent = sbx.0.stdin.take();
        wait_until("it starts", || db.server.psql(&query) == "1");
        kill_process(Pid::from_child(&sbx.0), Signal::TERM).unwrap();
        assert_eq!(sbx.0.wait().unwrap().signal(), Some(15));
        assert_eq!(db.logged("outcome exit_code"), json!(["signaled", 143]));
        wait_until("the server stops", || db.server.psql(&query) == "0");
    }
    assert!(db.server.log().contains("canceling statement due to user request"));
    assert_eq!(db.ids(), "1 2 3");
}

#[test]
fn no_setting_reaches_another_client_of_a_pooler() {
    let Some(db) = crate::common::need("/usr/sbin/pgbouncer").and_then(|_| Database::new()) else {
        return;
    };
    let folder = db.server.folder.path().display();
    let settings = format!(
        "[databases]\npostgres = host={folder} port={} user=admin\n[pgbouncer]\nlisten_port = 1\n\
        unix_socket_dir = {folder}\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1",
        db.server.port
    );
    std::fs::write(db.server.path("pool.ini"), settings).unwrap();
    let _pooler = crate::log::Background::spawn(
        db.server.command("/usr/sbin/pgbouncer").args(["-q", "pool.ini"]),
    );
    wait_until("the pooler listens", || db.server.path(".s.PGSQL.1").exists());
    let set = "SELECT pg_backend_pid(), string_agg(name || setting, ' ') FROM pg_settings";
    let seen =
        || crate::postgres::output(db.server.command("psql").args(["-XAt", "-p1", "-c", set]));
    let (before, database) = (seen(), format!("host={folder} port=1 user=admin dbname=postgres"));
    for args in [&["TABLE t"][..], &["VACUUM t"], &["--no-transaction", "INSERT INTO t VALUES (4)"]]
    {
        db.scratch.sbx(["sql", "-t", "100", "-d", &database]).args(args).ran().ok();
        assert_eq!(seen(), before);
    }
}

#[test]
fn a_notice_keeps_its_detail_and_a_setting_that_outlasts_its_statement_is_said() {
    let Some(db) = Database::new() else { return };
    let script =
        "DO $$ BEGIN SET LOCAL search_path = s; RAISE NOTICE 'short' USING DETAIL = 'at length';
        END $$; SELECT 1";
    let ran = db.file(&["--yes"], script).ok().says("NOTICE: short").says("at length");
    assert!(!ran.says("SET LOCAL holds").stderr.contains("PL/pgSQL"));
}
