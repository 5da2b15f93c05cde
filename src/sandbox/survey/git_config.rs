//! Enough of git's config format to find an identity and a hooks folder without running git.

use std::path::{Path, PathBuf};

use super::resolve::read_small;
use crate::sandbox::wildcard;

/// git's own limit.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 100;
/// No key that sbx looks up is in a longer section, and each key holds a copy of its section.
const LONGEST_SECTION: usize = 32;

/// A header such as `user` or `includeif.gitdir:~/`, and the names and values under it.
type Section = (String, Vec<(String, String)>);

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
        self.read_nested(file, &[]);
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// `text` as a path, which if relative starts at `base`.
    pub fn path(&self, text: &str, base: &Path) -> PathBuf {
        text.strip_prefix("~/").map_or_else(|| base.join(text), |rest| self.home.join(rest))
    }

    /// `outer` holds the files that led here. git refuses a file that includes itself.
    fn read_nested(&mut self, file: &Path, outer: &[&Path]) {
        if outer.contains(&file) {
            return;
        }
        let folder = file.parent().unwrap_or(file);
        for (section, entries) in parse(&read_small(file).unwrap_or_default()) {
            let condition = section.strip_prefix("includeif.");
            for (name, value) in entries {
                if name != "path" || section != "include" && condition.is_none() {
                    if section.len() <= LONGEST_SECTION {
                        self.entries.push((format!("{section}.{name}"), value));
                    }
                } else if outer.len() < MAX_INCLUDE_DEPTH && self.included.len() < MAX_FILES {
                    let path = self.path(&value, folder);
                    self.included.push(path.clone());
                    if condition.is_none_or(|condition| self.holds(condition, folder)) {
                        self.read_nested(&path, &[outer, &[file]].concat());
                    }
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

pub fn parse(text: &str) -> Vec<Section> {
    let mut sections = Vec::new();
    for line in text.replace("\\\r\n", "").replace("\\\n", "").lines() {
        let mut line = line.trim();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            let section = match header.split_once(char::is_whitespace) {
                Some((name, subsection)) => {
                    format!("{}.{}", name.to_lowercase(), unquote(subsection))
                }
                None => header.to_lowercase(),
            };
            sections.push((section, Vec::new()));
            line = rest.trim();
        }
        if line.starts_with(|c: char| c.is_ascii_alphabetic())
            && let Some((_, entries)) = sections.last_mut()
        {
            let (name, value) = line.split_once('=').unwrap_or((line, "true"));
            entries.push((name.trim().to_lowercase(), unquote(value)));
        }
    }
    sections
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
        let expected = [["user", "name", "A B ; \"C\""], ["includeif.gitdir:~/W/", "path", "x"]];
        let section =
            |[section, name, value]: [&str; 3]| (section.into(), vec![(name.into(), value.into())]);
        assert_eq!(parse(text), expected.map(section));
    }

    #[test]
    fn a_quoted_value_reads_back() {
        let value = " a\"b\\c\n#d ";
        assert_eq!(unquote(&quote(value)), value);
    }

    #[test]
    fn long_sections_and_circular_includes_are_not_multiplied() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        let long = "s".repeat(1000);
        let text = format!("[include]\npath=config\npath=config\n[{long}]\na\nb\n[user]\nname=A\n");
        std::fs::write(&file, text).unwrap();
        let mut config = GitConfig::new(folder.path(), None);
        config.read(&file);
        assert_eq!(config.entries, [("user.name".into(), "A".into())]);
    }
}
