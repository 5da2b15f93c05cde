//! Text for people and programs, of any subject: colour, escaping, progress and diagnostics.

pub mod captured;
pub mod diagnostic;
pub mod message;
pub mod progress;
#[cfg(target_os = "linux")]
pub mod tail;
pub mod terminal;
