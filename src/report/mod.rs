//! What sbx prints.

pub mod captured;
#[cfg(target_os = "linux")]
pub mod denial;
pub mod denied;
pub mod diagnostic;
pub mod doctor;
#[cfg(target_os = "linux")]
pub mod explain;
pub mod findings;
#[cfg(target_os = "linux")]
pub mod folders;
#[cfg(target_os = "linux")]
pub mod hints;
#[cfg(target_os = "linux")]
pub mod limits;
pub mod progress;
pub mod terminal;
