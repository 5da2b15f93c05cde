//! The `sql` tool, on a real server.

use serde_json::json;

use crate::Server;
use crate::common::{Scratch, skip, wait_until};
use crate::postgres::Postgres;

#[test]
fn sql_is_judged_limited_and_rolled_back_when_cancelled() {
    let Some(postgres) = Postgres::start() else { return skip("PostgreSQL is not installed") };
    postgres.psql("CREATE TABLE t AS SELECT 1 AS n");
    let scratch = Scratch::new();
    let mut server = Server::start(&scratch, &["--database", &postgres.url(), "--max-rows", "1"]);
    assert_eq!(server.request("tools/list", json!({}))["result"]["tools"][2]["name"], "sql");
    let mut sql = |text| server.call("sql", json!({"sql": text}))["structuredContent"].take();
    assert_eq!(sql("SELECT n FROM t, pg_sleep(0.3)")["rows"], json!([[1]]));
    assert_eq!(sql("DELETE FROM t")["outcome"], "refused");
    assert_eq!(sql("INSERT INTO t VALUES (2), (3)")["success"], false);
    assert_eq!(sql("INSERT INTO t VALUES (2)")["row_count"], 1);
    let bound = json!({"sql": "SELECT $1::int, $2::text, $3::text", "params": [1, "it's", null]});
    assert_eq!(server.call("sql", bound)["structuredContent"]["rows"], json!([[1, "it's", null]]));

    let slow = json!({"sql": "INSERT INTO t SELECT 4 FROM pg_sleep(100)"});
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    server.send(1, "tools/call", json!({"name": "sql", "arguments": slow}));
    wait_until("it sleeps", || postgres.psql(sleepers) == "1");
    server.cancel(1);
    wait_until("it stops", || postgres.psql(sleepers) == "0");
    assert_eq!(postgres.psql("SELECT sum(n) FROM t"), "3");
    assert_eq!(server.finish(), [""; 0]);
}
