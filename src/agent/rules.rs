//! The rules about commands in an agent's own settings, which never see a wrapped command.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::settings::{self, items};
use super::starlark;
use crate::host::Place;
use crate::policy::Agent;

pub struct Rule {
    pub file: PathBuf,
    /// As the user would know it.
    pub text: String,
    /// The programs with leading words that it denies. Empty if it is any other kind of rule.
    pub denies: Vec<String>,
}

pub fn read(agent: Agent, place: &Place) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (file, value) in settings::all(agent, place)? {
        let lists: &[(&str, bool)] = match agent {
            Agent::Claude => &[
                ("/permissions/deny", true),
                ("/permissions/ask", false),
                ("/permissions/allow", false),
            ],
            Agent::Codex => &[],
            Agent::Gemini => {
                &[("/tools/exclude", true), ("/tools/core", false), ("/tools/allowed", false)]
            }
        };
        for (key, is_denial) in lists {
            let texts = value.pointer(key).into_iter().flat_map(items).filter_map(Value::as_str);
            rules.extend(texts.filter_map(|text| listed(&file, key, text, *is_denial)));
        }
    }
    for folder in settings::folders(agent, place) {
        match agent {
            Agent::Claude => {}
            Agent::Codex => {
                for file in files(&folder.join("rules"), "rules")? {
                    let calls = starlark::prefix_rules(&settings::read(&file)?);
                    rules.extend(calls.into_iter().map(|call| prefix_rule(&file, call)));
                }
            }
            Agent::Gemini => {
                for file in files(&folder.join("policies"), "toml")? {
                    let table = settings::read_toml(&file)?;
                    rules.extend(items(&table["rule"]).iter().filter_map(|it| policy(&file, it)));
                }
            }
        }
    }
    Ok(rules)
}

fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect();
    let files: std::io::Result<Vec<PathBuf>> = list();
    let mut files = files.with_context(|| settings::cannot_read(folder))?;
    files.retain(|file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case(extension)));
    files.sort();
    Ok(files)
}

/// Such as `Bash(git push:*)`. One that names the whole tool still works.
pub fn listed(file: &Path, key: &str, text: &str, is_denial: bool) -> Option<Rule> {
    let (tool, pattern) = text.trim().strip_suffix(')')?.split_once('(')?;
    matches!(tool, "Bash" | "run_shell_command" | "ShellTool").then_some(())?;
    let prefix = [":*", " *"].iter().find_map(|end| pattern.strip_suffix(end)).unwrap_or(pattern);
    let denies = Vec::from_iter(simple(prefix).filter(|_| is_denial));
    let list = key.rsplit('/').next().unwrap_or(key);
    Some(Rule { file: file.into(), text: format!("{list} {text}"), denies })
}

/// A program and its leading words, of which only the last may end in a `*`.
fn simple(prefix: &str) -> Option<String> {
    let stem = prefix.strip_suffix('*').unwrap_or(prefix);
    let is_plain = !stem.trim().is_empty() && !stem.contains(|c| "*?|&;<>()$`\n".contains(c));
    // `A=1 make` starts with no program.
    let program = shlex::split(prefix)?.into_iter().next()?;
    (is_plain && !program.contains('=')).then(|| prefix.into())
}

pub fn prefix_rule(file: &Path, call: starlark::PrefixRule) -> Rule {
    let prefixes = call.prefixes.iter().filter(|_| call.is_forbidden);
    let lines = prefixes.filter_map(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    Rule { file: file.into(), denies: lines.collect(), text: call.text }
}

pub fn policy(file: &Path, rule: &Value) -> Option<Rule> {
    let is_shell = |tool: &Value| tool == "run_shell_command" || tool == "*";
    let tools = items(&rule["toolName"]);
    (tools.is_empty() || tools.iter().any(is_shell)).then_some(())?;
    let key = ["commandPrefix", "commandRegex", "argsPattern"]
        .into_iter()
        .find(|key| rule.get(key).is_some())?;
    let prefixes = items(&rule["commandPrefix"]).iter().map(|one| simple(one.as_str()?));
    let denies = prefixes.collect::<Option<_>>().filter(|_| rule["decision"] == "deny");
    let text = format!("{} {key} = {}", rule["decision"].as_str().unwrap_or_default(), rule[key]);
    Some(Rule { file: file.into(), text, denies: denies.unwrap_or_default() })
}
