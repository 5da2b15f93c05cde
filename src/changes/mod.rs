//! A workspace's staged changes.
