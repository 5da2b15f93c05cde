//! A migration's down section passes `sbx check`, and the rest of it does not. Nothing here is run.

use crate::common::{Finish, Scratch};

const UP: &str = "CREATE TABLE users (id int);\n";
const DOWN: &str =
    "ALTER TABLE users DROP COLUMN id;\nDELETE FROM users;\nDROP TABLE users;\nDROP TYPE mood;\n";

fn passes(scratch: &Scratch, name: &str, text: &str) -> bool {
    scratch.write(name, text);
    let ran = scratch.sbx(["check", "--profile", "default", name]).ran();
    assert!(matches!(ran.code, Some(0 | 1)), "{ran:?}");
    ran.code == Some(0)
}

#[test]
fn a_section_ends_where_the_next_begins() {
    let scratch = &Scratch::new();
    for (up, down) in [
        ("-- +goose Up", "-- +goose Down"),
        ("-- migrate:up", "-- migrate:down transaction:false"),
        ("-- +migrate Up", "-- +migrate Down notransaction"),
        ("-- Up Migration", "-- Down Migration"),
        ("# --- !Ups", "# --- !Downs"),
        ("-- !Ups", "--!Downs"),
        ("-- Up", "-- DOWN"),
        ("", "-- //@UNDO"),
        ("", "---- create above / drop below ----"),
    ] {
        let whole = format!("{up}\n{UP}{down}\n{DOWN}");
        assert!(passes(scratch, "1_a.sql", &whole), "{whole}");
        assert!(passes(scratch, "1_a.sql", &whole.replace('\n', "\r\n")), "{whole}");
        assert!(!passes(scratch, "1_a.sql", &format!("{up}\n{DOWN}{down}\n{UP}")), "{up}");
        let many = DOWN.repeat(200);
        assert!(
            up.is_empty()
                || !passes(scratch, "1_a.sql", &format!("{up}\n{down}\n{many}{up}\n{DOWN}"))
        );
    }
    for comment in ["-- down", "-- shut it down", "SELECT 1; -- +goose Down"] {
        assert!(!passes(scratch, "1_a.sql", &format!("{comment}\n{DOWN}")), "{comment}");
    }
}

#[test]
fn a_file_may_be_a_down_section_by_its_name() {
    let scratch = &Scratch::new();
    scratch.write("1-a-up.sql", UP);
    scratch.write("db/deploy/a.sql", UP);
    let down = "1_a.down.sql 1_a/down.sql 1-a-down.sql 1.a.rollback.sql 1.undo.a.sql U1.2__a.sql db/revert/a.sql";
    for name in down.split(' ') {
        assert!(passes(scratch, name, DOWN), "{name}");
    }
    for name in ["1_a.up.sql", "2-scale-down.sql", "teardown.sql", "Users__a.sql", "revert/a.sql"] {
        assert!(!passes(scratch, name, DOWN), "{name}");
    }
}

#[test]
fn what_no_down_section_needs_is_still_found_and_so_is_running_one() {
    let scratch = &Scratch::new();
    for text in
        ["DROP DATABASE shop;", "COPY users TO PROGRAM 'true';", "ALTER SYSTEM SET fsync = off;"]
    {
        assert!(!passes(scratch, "1_a.down.sql", text), "{text}");
    }
    assert!(!passes(scratch, "a.down.sh", "# +goose Down\npsql -c 'DROP TABLE users'\n"));
    assert!(passes(scratch, "1_a.down.sql", DOWN));
    scratch.sbx(["check", "--", "psql", "-f", "1_a.down.sql"]).ran().exits(1);
}
