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
fn the_readme_gives_the_count_of_each_outcome() {
    let files = std::fs::read_dir(case::FOLDER).unwrap().count();
    assert_eq!(files, TABLES.len(), "a table is not run");
    let cases: Vec<_> =
        TABLES.iter().flat_map(|name| case::load(name).cases.into_values()).collect();
    let told = cases.iter().filter(|case| case.says.is_some()).count();
    let differing = |mode| cases.iter().filter(|case| case.except.contains_key(&mode)).count();
    let claim = format!(
        "Of {} everyday cases, {} give the same result as without sbx, in silence, and {told} get \
         a line that names the cause. With `--join`, {} of them go otherwise, and with stderr on a \
         terminal {}",
        cases.len(),
        cases.len() - told,
        differing(mode::Mode::Joined),
        differing(mode::Mode::Terminal),
    );
    let readme = include_str!("../../README.md").split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(readme.contains(&claim), "the README should say: {claim}");
}
