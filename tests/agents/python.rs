//! The Python module: its own tests in `python/tests`, and the examples of docs/reference/python.md.

use std::process::Command;

use crate::common::{Finish, Scratch, each_user, need, skip};
use crate::postgres::Postgres;

/// With a copy of the module, since an ordinary user may not reach the checkout.
fn python(scratch: &Scratch, postgres: &Postgres) -> Command {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/python");
    Command::new("cp").args(["-r", source]).arg(&scratch.root).ran().ok();
    let mut command = scratch.command("/usr/bin/python3");
    let copy = scratch.root.join("python");
    command.env("PYTHONPATH", format!("{0}:{0}/tests", copy.display()));
    command.env("TEST_DATABASE", postgres.url()).args(["-W", "error"]);
    command
}

#[test]
fn its_tests_pass() {
    let Some(_) = need("/usr/bin/python3") else { return };
    each_user(|scratch| {
        let Some(postgres) = Postgres::start() else { return skip("PostgreSQL is not installed") };
        python(scratch, &postgres)
            .args(["-m", "unittest", "test_sbx_run"])
            .ran()
            .ok()
            .says("\nOK\n");
    });
}

#[test]
fn the_examples_of_its_page_print_what_they_show() {
    let Some(_) = need("/usr/bin/python3") else { return };
    let Some(postgres) = Postgres::start() else { return skip("PostgreSQL is not installed") };
    let blocks = include_str!("../../docs/reference/python.md").split("```python\n").skip(1);
    let code: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let shown: Vec<_> = code.lines().filter_map(|line| Some(line.split_once("  # ")?.1)).collect();
    assert!(shown.len() > 3);
    let scratch = Scratch::new();
    let mut command = python(&scratch, &postgres);
    let ran = command.env("SBX_DATABASE_URL", postgres.url()).args(["-c", &code]).ran().ok();
    assert_eq!(ran.stdout.lines().collect::<Vec<_>>(), shown);
}
