//! What sbx knows of git's files. Only `edit` writes any.

#![cfg(unix)]

pub mod allowed;
pub mod checkout;
pub mod config;
pub mod edit;
pub mod index;
pub mod logins;
pub mod merge;
pub mod patterns;
pub mod pointer;
pub mod reftable;
pub mod risk;
pub mod search;
pub mod settings;
pub mod split_index;
pub mod variables;

/// The hooks of githooks(5).
#[rustfmt::skip]
pub const HOOKS: &[&str] = &[
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
    "p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
    "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
    "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update",
];
