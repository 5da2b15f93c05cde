//! Profiles: how they resolve, are trusted and are linted.

#[path = "../common/mod.rs"]
mod common;

mod admin;
mod built_in;
mod personal;
mod project;
mod resolve;
mod restrictions;
mod trust;
mod validate;
mod work_trees;
