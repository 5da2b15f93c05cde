//! The sanitizer, through `sbx check`.

#[path = "../common/mod.rs"]
mod common;

mod approval;
mod cli;
mod migrations;
mod profile_rules;
mod scan_id;
mod tiers;
