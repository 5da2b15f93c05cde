//! Coding agents: pre-tool hooks and the MCP server.

pub mod dialect;
pub mod hook;
mod last_folder;
pub mod mcp;
pub mod protect;
pub mod rules;
pub mod settings;
pub mod standing;
pub mod starlark;

use std::ffi::OsStr;

use anyhow::{Context, Result};

use crate::api::Assessment;

/// For a model, in place of the cure that a user would get: it must not be told to approve itself.
fn nobody_to_ask(assessment: &Assessment) -> String {
    format!(
        "{}needs a person's approval: {}; sbx cannot ask for it here; \
         do this in a safer way, or ask the user to run it",
        assessment.brief_findings(),
        assessment.cause()
    )
}

/// One word of a line that bash, zsh or fish will read.
pub fn quote(word: &OsStr) -> Result<String> {
    let text = word.to_str().with_context(|| format!("{} is not UTF-8", word.display()))?;
    Ok(shlex::try_quote(text).ok().context("a shell line cannot hold a NUL byte")?.into())
}
