//! System calls that have no safe wrapper. The rest of the crate denies `unsafe`.

#![cfg(any(target_os = "linux", target_os = "macos"))]
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
pub mod join;
#[cfg(target_os = "linux")]
pub mod libraries;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub mod notify;
#[cfg(target_os = "linux")]
pub mod process;
pub mod signals;
#[cfg(target_os = "linux")]
pub mod spawn;

#[cfg(target_os = "linux")]
pub use linux::*;
