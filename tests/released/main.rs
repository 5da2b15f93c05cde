//! What sbx 0.1.0 stored, printed and accepted still works. The tests run that release beside this
//! one; `scripts/test --slow` builds it.

#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "postgres")]
#[path = "../common/postgres.rs"]
mod postgres;
#[path = "../common/sshd.rs"]
mod sshd;

mod interface;
mod library;
mod state;
mod target;

use std::path::Path;

use common::{Finish, Scratch, skip};

/// Puts the release on the scratch `PATH`, as `old`.
fn install(scratch: &Scratch) -> Option<()> {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/released/sbx");
    if !built.exists() {
        skip("sbx 0.1.0 is not built; `scripts/test --slow` builds it");
        return None;
    }
    let old = scratch.bin.join("old");
    if std::fs::hard_link(&built, &old).is_err() {
        std::process::Command::new("cp").arg(built).arg(old).ran().ok();
    }
    Some(())
}

fn repository() -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.sh("git init -q").ok();
    install(&scratch).map(|()| scratch)
}
