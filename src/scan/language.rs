//! The languages that are read, and how each is told.

use std::path::Path;

use super::names::canonical;
use super::text::{base_name, listed};

/// The largest script or command that is read.
const MAX_SIZE: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Shell,
    Sql,
    Script(Dialect),
    /// It has a `#!` line for an interpreter that sbx cannot read.
    Other,
}

impl Language {
    pub fn of_interpreter(name: &str) -> Option<Self> {
        Some(match name {
            "sh" | "bash" | "dash" | "ash" | "zsh" | "ksh" | "mksh" | "rbash" | "yash" | "fish"
            | "csh" | "tcsh" => Self::Shell,
            "python" => Self::Script(Dialect::Python),
            "node" | "bun" | "deno" | "tsx" | "ts-node" => Self::Script(Dialect::JavaScript),
            "perl" | "ruby" | "php" | "lua" => Self::Script(Dialect::Other),
            _ => return None,
        })
    }

    /// Whether a file is for a shell that shares only its plain commands with bash.
    pub fn is_other_shell(path: &Path, text: &str) -> bool {
        const SHELLS: &str = "zsh csh tcsh fish";
        const FILES: &str = "zshrc zshenv zprofile zlogin zlogout cshrc tcshrc";
        match text.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
            Some(line) => line.split_whitespace().any(|word| listed(SHELLS, base_name(word))),
            None => {
                let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                name.rsplit_once('.')
                    .is_some_and(|(_, end)| listed(SHELLS, end) || listed(FILES, end))
            }
        }
    }

    pub fn size_limit(known: Option<Self>) -> usize {
        if known == Some(Self::Sql) { super::sql::SIZE_LIMIT as usize } else { MAX_SIZE }
    }

    /// Of Perl and its like, only one-liners are plain enough for the shallow reader.
    pub fn of_file(known: Option<Self>) -> Self {
        match known {
            Some(Self::Script(Dialect::Other)) => Self::Other,
            _ => known.unwrap_or(Self::Shell),
        }
    }

    pub fn of_first_line(text: &str) -> Option<Self> {
        let words = text.strip_prefix("#!")?.lines().next()?.split_whitespace();
        let mut known = words.filter_map(|word| Self::of_interpreter(canonical(base_name(word))));
        Some(known.next().unwrap_or(Self::Other))
    }

    pub fn of_extension(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "sql" | "psql" | "pgsql" => Self::Sql,
            "py" | "pyw" => Self::Script(Dialect::Python),
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" => {
                Self::Script(Dialect::JavaScript)
            }
            "pl" | "rb" | "php" | "lua" => Self::Script(Dialect::Other),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Python,
    JavaScript,
    Other,
}
