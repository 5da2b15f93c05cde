//! The sanitizer: reads shell, scripts and SQL as they would run.

mod finding;
pub mod sql;

pub use finding::Finding;
