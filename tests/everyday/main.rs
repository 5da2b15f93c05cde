//! Everyday work, run bare and under sbx from equal homes. Each case in `cases/` expects the same
//! status, stdout and files with no word from sbx, or a line that names the cause.
//! It runs in each `Mode`, and says why wherever one of those goes otherwise.
//!
//! `SBX_TEST_CASE=WORDS` runs only the cases whose names hold those words, and `SBX_TEST_MODE=NAME`
//! only that mode.

mod caches;
mod case;
#[path = "../common/mod.rs"]
mod common;
mod install_scripts;
mod installs;
mod mode;
mod settings;
mod walls;
mod world;

macro_rules! tables {
    ($($name:ident),*) => {
        const TABLES: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            case::run_table(stringify!($name));
        })*
    };
}

tables!(
    git,
    git_settings,
    git_config,
    leftovers,
    repositories,
    files,
    make,
    cargo,
    go,
    node,
    python,
    maven,
    programs,
    variables
);

#[test]
fn every_table_is_run() {
    assert_eq!(std::fs::read_dir(case::FOLDER).unwrap().count(), TABLES.len());
}
