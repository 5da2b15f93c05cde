//! The one path that every request takes: resolve, scan, decide, plan, execute, audit.

pub mod check;
#[cfg(feature = "postgres")]
pub mod run;
pub mod sql;
