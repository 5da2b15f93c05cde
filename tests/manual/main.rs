//! The manual and the generated files agree with the program.

#[path = "../common/mod.rs"]
mod common;

mod docs;
mod generated;
mod layers;
mod public_api;
mod recipes;
