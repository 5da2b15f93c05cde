//! Reads, inherits, discovers and lints profiles.
