//! Reads SQL.
