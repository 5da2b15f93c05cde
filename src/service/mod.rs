//! The one path that every request takes: resolve, scan, decide, plan, execute, audit.

#[cfg(target_os = "linux")]
pub mod allow;
#[cfg(unix)]
pub mod changes;
pub mod check;
pub mod doctor;
#[cfg(target_os = "linux")]
pub mod learn;
#[cfg(unix)]
pub mod plan;
pub mod refusals;
#[cfg(target_os = "linux")]
pub mod rewind;
pub mod run;
#[cfg(feature = "postgres")]
pub mod sql;
pub mod why;
