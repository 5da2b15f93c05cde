//! Paths as a policy holds them, and their expansion.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::host::Place;

const NO_HOME: &str = "there is no home folder; set HOME";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PathSpec {
    /// From a flag: the shell has expanded it already, and any byte is itself, but for a leading
    /// `~/`, which a quoted word still has. A relative one starts at the working folder.
    Literal(OsString),
    /// From a profile: `~`, `$VAR` and `${VAR}` expand, and `$$` is a dollar sign.
    /// A relative one starts at the workspace.
    Template(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub source: PathSpec,
    /// Where it appears inside, if not at its own path.
    pub target: Option<PathSpec>,
    /// Skipped, and no error, when the source is missing or a variable in it is unset.
    pub optional: bool,
}

impl Grant {
    /// What `--read` and `--write` give.
    pub fn literal(path: impl Into<OsString>) -> Self {
        Self { source: PathSpec::Literal(path.into()), target: None, optional: false }
    }
}

impl PathSpec {
    pub fn starts_at_cwd(&self) -> bool {
        let Self::Literal(path) = self else { return false };
        Path::new(path).is_relative() && below_home(path).is_none()
    }

    /// The same path, for use from another working folder than `cwd`.
    pub fn starting_at(self, cwd: &Path) -> Self {
        match &self {
            Self::Literal(path) if self.starts_at_cwd() => Self::Literal(cwd.join(path).into()),
            _ => self,
        }
    }

    /// The path, expanded and absolute.
    pub fn locate(
        &self,
        place: &Place,
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> Result<PathBuf> {
        let path = self.expand(place.dirs.home.as_deref(), variable)?;
        Ok(match self {
            Self::Literal(_) => place.cwd.join(path),
            Self::Template(_) => place.base().join(path),
        })
    }

    /// The path with `~` and variables replaced. It may still be relative.
    pub fn expand(
        &self,
        home: Option<&Path>,
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> Result<PathBuf> {
        let mut rest = match self {
            Self::Literal(path) => match below_home(path) {
                Some(rest) => return Ok(home.context(NO_HOME)?.join(rest).components().collect()),
                None => return Ok(path.into()),
            },
            Self::Template(text) => text.as_str(),
        };
        let mut path = OsString::new();
        if rest == "~" || rest.starts_with("~/") {
            path.push(home.context(NO_HOME)?);
            rest = &rest[1..];
        }
        while let Some((before, after)) = rest.split_once('$') {
            path.push(before);
            if let Some(after) = after.strip_prefix('$') {
                path.push("$");
                rest = after;
                continue;
            }
            let (name, after) = split_variable(after)?;
            // An empty value would turn `$CACHE/` into `/`.
            let value = variable(name).filter(|value| !value.is_empty());
            path.push(value.with_context(|| format!("${name} is not set"))?);
            rest = after;
        }
        path.push(rest);
        Ok(path.into())
    }
}

fn below_home(path: &OsStr) -> Option<&Path> {
    Path::new(path).strip_prefix("~").ok()
}

fn split_variable(text: &str) -> Result<(&str, &str)> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (name, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}').context("`${` is never closed")?,
        None => text.split_at(text.find(|c| !is_name(c)).unwrap_or(text.len())),
    };
    if name.is_empty() || !name.chars().all(is_name) {
        bail!("`$` must start a variable's name; write `$$` for a dollar sign");
    }
    Ok((name, rest))
}

impl fmt::Display for PathSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Literal(path) => path.display().fmt(f),
            Self::Template(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<PathBuf> {
        let variable = |name: &str| match name {
            "DATA" => Some("/data".into()),
            "EMPTY" => Some("".into()),
            _ => None,
        };
        PathSpec::Template(text.into()).expand(Some(Path::new("/home/u")), &variable)
    }

    #[test]
    fn expands_home_and_variables() {
        assert_eq!(expand("~/x").unwrap(), Path::new("/home/u/x"));
        assert_eq!(expand("$DATA/${DATA}x$$").unwrap(), Path::new("/data//datax$"));
        assert_eq!(expand("~x").unwrap(), Path::new("~x"));
    }

    #[test]
    fn an_unset_or_empty_variable_is_an_error() {
        for text in ["$NONE/x", "$EMPTY/", "${DATA", "a$", "${A:-b}"] {
            assert!(expand(text).is_err(), "{text}");
        }
    }
}
