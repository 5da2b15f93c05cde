//! The one path that every request takes: resolve, scan, decide, plan, execute, audit.

pub mod check;
pub mod doctor;
pub mod run;
#[cfg(feature = "postgres")]
pub mod sql;
