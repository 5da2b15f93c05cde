//! `sbx sql` and the audit log, against a real PostgreSQL.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/listener.rs"]
mod listener;
#[path = "../common/log.rs"]
mod log;
#[path = "../common/postgres.rs"]
mod postgres;

mod audit_activity;
mod audit_log;
mod audit_questions;
mod audit_runs;
mod audit_ship;
mod sql;
mod sql_as_psql;
mod sql_connect;
