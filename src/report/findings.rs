//! Verdicts and their findings, for people.
