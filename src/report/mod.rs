//! Verdicts, denials and hints, in words.

pub mod ceiling;
#[cfg(target_os = "linux")]
pub mod checkpoints;
#[cfg(target_os = "linux")]
pub mod ci;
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
#[cfg(unix)]
mod git_config;
#[cfg(target_os = "linux")]
pub mod hints;
pub mod leftovers;
#[cfg(target_os = "linux")]
pub mod limits;
pub mod notices;
pub mod runs;
#[cfg(target_os = "linux")]
pub mod signs;
