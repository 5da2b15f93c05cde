//! The sanitizer: reads shell, scripts and SQL as they would run.

mod finding;
mod rule;
pub mod sql;

pub use finding::Finding;
pub use rule::Rule;
