//! The path for SQL.
