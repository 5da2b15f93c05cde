//! Groups against real private registries on the loopback: Verdaccio and pypiserver.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod javascript;
mod maven;
mod python;
mod server;
