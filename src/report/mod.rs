//! What sbx prints.

pub mod captured;
pub mod diagnostic;
pub mod doctor;
pub mod findings;
#[cfg(target_os = "linux")]
pub mod hints;
#[cfg(target_os = "linux")]
pub mod limits;
pub mod progress;
pub mod terminal;
