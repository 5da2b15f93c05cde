//! Verdicts, denials and hints, in words.

#[cfg(target_os = "linux")]
pub mod denial;
pub mod denied;
#[cfg(target_os = "linux")]
pub mod differences;
#[cfg(target_os = "linux")]
pub mod explain;
pub mod findings;
#[cfg(target_os = "linux")]
pub mod folders;
#[cfg(target_os = "linux")]
pub mod hints;
#[cfg(target_os = "linux")]
pub mod leftovers;
#[cfg(target_os = "linux")]
pub mod limits;
#[cfg(target_os = "linux")]
pub mod moves;
#[cfg(target_os = "linux")]
pub mod signs;
