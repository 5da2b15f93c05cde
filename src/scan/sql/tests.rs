use proptest::prelude::*;

use super::*;

#[track_caller]
fn assert_tier(tier: Tier, texts: &[&str]) {
    for text in texts {
        let found = scan(text, true);
        assert_eq!(found.tier, tier, "{text}: {found:?}");
    }
}

#[test]
fn each_rule_finds_its_examples_and_passes_its_near_misses() {
    for rule in RULES {
        for text in rule.matches {
            let found = scan(text, false);
            assert!(found.findings.iter().any(|f| f.rule == rule.id), "{text}: {found:?}");
            assert_eq!(found.tier, rule.tier, "{text}");
        }
        for text in rule.passes {
            assert_eq!(scan(text, false).findings, [], "{text}");
        }
    }
}

#[test]
fn comments_strings_and_names_trip_nothing() {
    assert_tier(
        Tier::Safe,
        &[
            "",
            "SELECT 1 /* a /* nested */ ; DROP TABLE t */ -- ; TRUNCATE t",
            "SELECT $a$ $$; DROP TABLE t; $a$, E'\\'; DROP TABLE t; --'",
            "SELECT a AS delete FROM t",
            "SELECT \"drop table\", (update), substring(delete from 1) FROM t",
            "WITH drop AS (SELECT 1), truncate AS (SELECT 2) SELECT * FROM drop",
            "(SELECT 1) UNION (SELECT 2)",
            "BEGIN; SHOW work_mem; EXPLAIN (ANALYZE) TABLE t; COMMIT",
            "\u{feff}SELECT 1;\r\n\\dt\r\n",
        ],
    );
}

#[test]
fn ordinary_changes_are_moderate() {
    assert_tier(
        Tier::Moderate,
        &[
            "INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2",
            "CREATE TABLE t (a int REFERENCES u ON DELETE CASCADE ON UPDATE CASCADE)",
            "WITH new AS (INSERT INTO t VALUES (1) RETURNING a) SELECT * FROM new",
            "SELECT * INTO copy FROM t",
            "SELECT nextval('ids')",
            "DELETE FROM t WHERE a BETWEEN 1 AND 2",
            "DELETE FROM t WHERE false",
            "DELETE FROM t WHERE 1 = 0 OR a IS NOT NULL",
            "DELETE FROM t WHERE a NOT LIKE '%'",
            "DELETE FROM t USING u WHERE t.a = u.a",
            "UPDATE t SET a = 1 WHERE CASE WHEN b OR true THEN c END",
            "COPY t FROM stdin;\nDROP TABLE t;\n\\.\nSELECT 1",
            "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END",
            "NOTIFY a b; SELECT $$; DROP TABLE t; $$",
            "SELECT `drop table` FROM t # it's fine",
        ],
    );
}

#[test]
fn conditions_that_keep_every_row_are_critical() {
    let conditions = "true;1;(1=1);2 > 1;'a' = 'a';NOT false;NOT 1 = 2;1 + 1 = 2;a = 1 OR true;t.a >= T.a;\
        a LIKE '%';a IS NULL OR a IS NOT NULL;a <> 1 OR a = 1;EXISTS (SELECT 1);'t'::boolean;\
        a IS NOT DISTINCT FROM a;1 BETWEEN 0 AND 2;true AND (b OR 1 = 1) RETURNING a";
    for condition in conditions.split(';') {
        assert_tier(Tier::Critical, &[&format!("DELETE FROM t WHERE {condition}")]);
    }
}

#[test]
fn no_wrapping_hides_a_statement() {
    assert_tier(
        Tier::Critical,
        &[
            "dRoP/**/tAbLe t",
            "DELETE FROM t -- WHERE a = 1",
            "DELETE FROM t RETURNING a AS where",
            "SELECT 1 --\r; DROP TABLE t",
            "COPY t FROM stdin; --\rDROP TABLE t;\n\\.\n",
            "SELECT 'a\\'; DROP TABLE t; --'",
            "SELECT E'a'\n'\\''; DROP TABLE t; --'",
            "WITH a AS (SELECT 1 WHERE b) DELETE FROM t",
            "EXPLAIN (VERBOSE, \"analyze\") UPDATE t SET a = 1",
            "PREPARE p AS DELETE FROM t",
            "COPY (DELETE FROM t RETURNING *) TO STDOUT",
            "\\copy (DELETE FROM t RETURNING *) to out.csv",
            "CREATE TABLE u AS WITH d AS MATERIALIZED (DELETE FROM t RETURNING *) TABLE d",
            "MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE",
            "DELETE FROM t \\g\nSELECT 1 WHERE a",
            "DROP TABLE `t`",
            "SELECT TOP 1 a FROM [t]\nDROP TABLE [t]",
            "DELIMITER $$\nSELECT 1; DELETE FROM t; $$",
            "SELECT 1 /*!50000 ; DROP TABLE t */",
            "SELECT `a`, 'it\\'s'; DELETE FROM t; -- '",
        ],
    );
}

#[test]
fn a_finding_has_its_line_and_column() {
    let found = scan("SELECT 'é';\r\n  /* é */ DROP TABLE app.users;", true);
    let [finding] = &found.findings[..] else { panic!("{found:?}") };
    assert_eq!((finding.line, finding.column, found.parsed), (2, 11, true));
    assert!(finding.message.ends_with(": app.users"));
}

#[test]
fn deep_input_is_refused_and_does_not_overflow_the_stack() {
    let repeat =
        |open: &str, close: &str, n| format!("SELECT {}1{}", open.repeat(n), close.repeat(n));
    for text in [repeat("(", ")", 100), repeat("NOT ", "", 9_990), repeat("-+", "", 250)] {
        assert!(scan(&text, true).parsed);
    }
    assert!(scan(&repeat("CASE WHEN ", " THEN 1 END", 1_900), true).parsed);
    for text in
        [repeat("(", ")", 101), repeat("NOT ", "", 50_000), "EXPLAIN ANALYZE ".repeat(4_000)]
    {
        assert_eq!(scan(&text, true).findings[0].rule, "sql-too-complex");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_after_a_drop_hides_it(
        rest in r#"((select|with|delete|where|as|create|function|copy|or|E|é) ?|[()'"$;\\.,=`]|/\*|--|\n){0,14}"#,
    ) {
        prop_assert_eq!(scan(&format!("DROP TABLE t;{rest}"), true).tier, Tier::Critical);
    }
}
