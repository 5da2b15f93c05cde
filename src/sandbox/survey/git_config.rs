//! Enough of git's config format to find an identity and a hooks folder without running git.

use std::path::{Path, PathBuf};

use super::resolve::read_small;
use crate::sandbox::wildcard;

/// git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 100;

pub struct GitConfig<'a> {
    home: &'a Path,
    git_folder: Option<&'a Path>,
    /// Keys such as `user.name`, in the order read. All but a subsection is in lower case.
    pub entries: Vec<(String, String)>,
    /// Every file that was included, or would have been if it existed.
    pub included: Vec<PathBuf>,
}

impl<'a> GitConfig<'a> {
    pub fn new(home: &'a Path, git_folder: Option<&'a Path>) -> Self {
        Self { home, git_folder, entries: Vec::new(), included: Vec::new() }
    }

    pub fn read(&mut self, file: &Path) {
        self.read_nested(file, 0);
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// `text` as a path, which if relative starts at `base`.
    pub fn path(&self, text: &str, base: &Path) -> PathBuf {
        text.strip_prefix("~/").map_or_else(|| base.join(text), |rest| self.home.join(rest))
    }

    fn read_nested(&mut self, file: &Path, depth: usize) {
        let folder = file.parent().unwrap_or(file);
        for (key, value) in parse(&read_small(file).unwrap_or_default()) {
            let condition =
                key.strip_prefix("includeif.").and_then(|key| key.strip_suffix(".path"));
            if key != "include.path" && condition.is_none() {
                self.entries.push((key, value));
            } else if depth < MAX_INCLUDE_DEPTH && self.included.len() < MAX_FILES {
                let path = self.path(&value, folder);
                self.included.push(path.clone());
                if condition.is_none_or(|condition| self.holds(condition, folder)) {
                    self.read_nested(&path, depth + 1);
                }
            }
        }
    }

    /// Only `gitdir:` conditions are judged.
    fn holds(&self, condition: &str, folder: &Path) -> bool {
        let (Some((kind, pattern)), Some(git_folder)) =
            (condition.split_once(':'), self.git_folder)
        else {
            return false;
        };
        let mut pattern = match pattern.strip_prefix("./") {
            Some(rest) => format!("{}/{rest}", folder.display()),
            None if pattern.starts_with(['/', '~']) => {
                self.path(pattern, folder).display().to_string()
            }
            None => format!("*/{pattern}"),
        };
        if pattern.ends_with('/') {
            pattern.push('*');
        }
        let text = git_folder.to_string_lossy();
        match kind {
            "gitdir" => wildcard::matches(&pattern, &text),
            "gitdir/i" => wildcard::matches(&pattern.to_lowercase(), &text.to_lowercase()),
            _ => false,
        }
    }
}

pub fn parse(text: &str) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    let mut section = String::new();
    for line in text.replace("\\\r\n", "").replace("\\\n", "").lines() {
        let mut line = line.trim();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            section = match header.split_once(char::is_whitespace) {
                Some((name, subsection)) => {
                    format!("{}.{}", name.to_lowercase(), unquote(subsection))
                }
                None => header.to_lowercase(),
            };
            line = rest.trim();
        }
        if line.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let (name, value) = line.split_once('=').unwrap_or((line, "true"));
            entries.push((format!("{section}.{}", name.trim().to_lowercase()), unquote(value)));
        }
    }
    entries
}

fn unquote(text: &str) -> String {
    let (mut value, mut quoted, mut kept) = (String::new(), false, 0);
    let mut chars = text.trim_start().chars();
    while let Some(c) = chars.next() {
        match c {
            '#' | ';' if !quoted => break,
            '"' => quoted = !quoted,
            '\\' => value.extend(chars.next().map(|c| match c {
                'n' => '\n',
                't' => '\t',
                other => other,
            })),
            _ => value.push(c),
        }
        if quoted || !c.is_whitespace() {
            kept = value.len();
        }
    }
    value.truncate(kept);
    value
}

pub fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sections_quotes_and_comments() {
        let text = "[User]\r\n Name = A \"B ;\" \\\"C\\\" # note\n[includeIf \"gitdir:~/W/\"] path=x\n; a=b\n";
        let expected = [("user.name", "A B ; \"C\""), ("includeif.gitdir:~/W/.path", "x")];
        assert_eq!(parse(text), expected.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }

    #[test]
    fn a_quoted_value_reads_back() {
        let value = " a\"b\\c\n#d ";
        assert_eq!(unquote(&quote(value)), value);
    }
}
