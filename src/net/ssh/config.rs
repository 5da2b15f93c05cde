//! The part of ssh's config that says where a name leads: `HostName`, `User` and `Port`.

use anyhow::{Result, ensure};

use super::{is_pattern, matches};

/// As in ssh.
const DEEPEST_INCLUDE: usize = 16;
const MOST_INCLUDED: usize = 1024;

/// Gives the text of each file that the argument of an `Include` names.
pub type Include<'a> = &'a dyn Fn(&str) -> Result<Vec<String>>;

#[derive(Default)]
pub struct Config {
    lines: Vec<Line>,
    aliases: Vec<String>,
    included: usize,
}

struct Line {
    /// The patterns of its `Host`, and of each `Host` that it was included under.
    conditions: Vec<Vec<String>>,
    keyword: String,
    value: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Destination {
    pub alias: String,
    pub host_name: String,
    pub user: Option<String>,
    pub port: u16,
}

impl Config {
    pub fn add(&mut self, text: &str, include: Include) -> Result<()> {
        self.add_under(text, &[], include)
    }

    fn add_under(&mut self, text: &str, outer: &[Vec<String>], include: Include) -> Result<()> {
        self.included += 1;
        ensure!(
            outer.len() <= DEEPEST_INCLUDE && self.included <= MOST_INCLUDED,
            "its Include lines lead to too many files"
        );
        let mut conditions = [outer, &[vec!["*".into()]]].concat();
        for line in text.lines() {
            let Some((keyword, rest)) = line.trim().split_once([' ', '\t', '=']) else { continue };
            let words = shlex::split(rest.trim_start_matches([' ', '\t', '='])).unwrap_or_default();
            match (keyword.to_ascii_lowercase().as_str(), &words[..]) {
                ("host", _) => {
                    self.aliases.extend(words.iter().filter(|word| !is_pattern(word)).cloned());
                    conditions[outer.len()] = words;
                }
                ("match", [all]) if all == "all" => conditions[outer.len()] = vec!["*".into()],
                ("match", _) => conditions[outer.len()].clear(),
                ("include", _) => {
                    for word in &words {
                        for text in include(word)? {
                            self.add_under(&text, &conditions, include)?;
                        }
                    }
                }
                (keyword @ ("hostname" | "user" | "port"), [value]) => {
                    let (keyword, value) = (keyword.into(), value.clone());
                    self.lines.push(Line { conditions: conditions.clone(), keyword, value });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The names that `Host` lines spell out.
    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().map(String::as_str)
    }

    pub fn destination(&self, alias: &str) -> Destination {
        let holds = |patterns: &Vec<String>| matches(patterns.iter().map(String::as_str), alias);
        let first = |keyword: &str| {
            let mut lines = self.lines.iter().filter(|line| line.keyword == keyword);
            lines.find(|line| line.conditions.iter().all(holds)).map(|line| line.value.as_str())
        };
        Destination {
            alias: alias.into(),
            host_name: first("hostname").unwrap_or("%h").replace("%h", alias).to_ascii_lowercase(),
            user: first("user").map(String::from),
            port: first("port").and_then(|port| port.parse().ok()).unwrap_or(22),
        }
    }
}

impl Destination {
    /// `None` if a value is not a plain word, which would need ssh's own quoting.
    pub fn to_block(&self) -> Option<String> {
        let Self { alias, host_name, user, port } = self;
        let is_plain = |c: char| c.is_alphanumeric() || "-_.:@+/%".contains(c);
        let is_word = |word: &String| !word.is_empty() && word.chars().all(is_plain);
        [alias, host_name].into_iter().chain(user).all(is_word).then(|| {
            let user = user.as_ref().map(|user| format!("  User {user}\n")).unwrap_or_default();
            format!("Host {alias}\n  HostName {host_name}\n  Port {port}\n{user}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_value_wins_through_patterns_and_includes() {
        let text = "Host work !other\r\n  Include more\r\n  IdentityFile ~/key\r\n\
            Match exec true\n  User never\nHost *\n  user = \"me\" # all\n  HOSTNAME %h.example\n";
        let mut config = Config::default();
        config.add(text, &|_| Ok(vec!["Port=2222\nHost other\nPort 1\n".into()])).unwrap();
        let block = |alias| config.destination(alias).to_block().unwrap();
        assert_eq!(block("work"), "Host work\n  HostName work.example\n  Port 2222\n  User me\n");
        assert!(block("other").contains("Port 22\n"));
        assert!(Config::default().add("Include a", &|_| Ok(vec!["Include a".into()])).is_err());
    }
}
