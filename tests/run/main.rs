//! Running a command: its walls, its streams and limits, and what sbx says about them.

#[path = "../common/mod.rs"]
mod common;

mod backends;
mod doctor;
mod git;
mod hints;
mod later_runs;
mod limits;
mod make;
mod output;
mod policy;
mod terminal;
mod toolchains;
mod transparency;
mod walls;
