//! What each release stored, printed and accepted still works. The tests run the real programs
//! beside this one; `scripts/test --slow` builds them.

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "postgres")]
#[path = "../common/postgres.rs"]
mod postgres;
#[path = "../common/sshd.rs"]
mod sshd;

mod interface;
mod library;
mod named;
mod private_folders;
mod stages;
mod state;
mod target;

use std::path::Path;

use common::{Finish, Scratch, skip};

/// The commits of sbx 0.1.0 and 0.2.0.
const V0_1: &str = "e7d3619";
const V0_2: &str = "35ce4f4";
const RELEASES: [&str; 2] = [V0_1, V0_2];

/// Puts the release on the scratch `PATH`, as `old`.
fn install(scratch: &Scratch, commit: &str) -> Option<()> {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/released");
    let built = releases.join(commit).join("sbx");
    if !built.exists() {
        skip(&format!("the release {commit} is not built; `scripts/test --slow` builds it"));
        return None;
    }
    eprintln!("with the release {commit}:");
    let old = scratch.bin.join("old");
    if std::fs::hard_link(&built, &old).is_err() {
        std::process::Command::new("cp").arg(built).arg(old).ran().ok();
    }
    Some(())
}

fn repository(commit: &str) -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.sh("git init -q").ok();
    install(&scratch, commit)?;
    Some(scratch)
}

/// A repository of its own for each release.
fn repositories() -> impl Iterator<Item = Scratch> {
    RELEASES.into_iter().filter_map(repository)
}
