//! Which of the user's settings a sandbox may have. Nothing here has an effect.
//!
//! A file is parsed (`formats`), each value is judged by its tool's table (`tools`, `rules`), and the
//! copy is written from what is left. So a comment, or text that no parser understood, never gets in.

mod address;
mod command;
mod filter;
mod formats;
#[cfg(unix)]
pub mod git;
mod rules;
#[cfg(test)]
mod tests;
pub mod tools;
#[cfg(unix)]
pub mod variables;

pub use address::holds_login;
pub use filter::{Context, Copied, LeftOut, Reason, copy};
pub use formats::{Format, Node};
pub use rules::{Rule, Table, is_among};
pub use tools::Tool;
