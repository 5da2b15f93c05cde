//! The settings that tools take from variables.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::rules::{Rule, Table, is_among, is_switch};
use super::{address, git, tools};

type Variables = BTreeMap<OsString, OsString>;

/// What a command gets of a variable that names an index or keeps scripts from running, whatever
/// the filter for variables thinks of it. `None` for any other variable.
pub fn carried(name: &str, value: &str) -> Option<String> {
    for tool in tools::ALL {
        // Go's variables are its keys, with nothing before them.
        let Some(prefix) = tool.variable_prefix else { continue };
        let Some((start, key)) = name.split_at_checked(prefix.len()) else { continue };
        if !start.eq_ignore_ascii_case(prefix) || (prefix.is_empty() && !name.starts_with("GO")) {
            continue;
        }
        match Table::new(tool.rows).rule(key) {
            Some(Rule::Address) if tool.name == "conda" => {
                let value = address::without_conda_token(value, &|_| false);
                return Some(address::of_index(&value, &|_| false));
            }
            Some(Rule::Address) => return Some(address::of_index(value, &|_| false)),
            Some(Rule::Plain) if is_among(tool.safety, key) => {
                return Some(address::without_logins(value, &|_| false));
            }
            None if is_among(tool.safety, key) && is_switch(key, value) => {
                return Some(value.into());
            }
            _ => {}
        }
    }
    None
}

/// git refuses to run if one of its numbered keys or values is missing, so a pair stays or goes as
/// a whole, and the rest close the gap. `is_asked_for` says which variables the user named.
pub fn mend_git_pairs(inside: &mut Variables, is_asked_for: &dyn Fn(&str) -> bool) {
    let count = inside.get(&OsString::from("GIT_CONFIG_COUNT"));
    let Some(count) = count.and_then(|count| count.to_str()?.parse::<usize>().ok()) else { return };
    let is_pair = |name: &OsString| name.as_encoded_bytes().starts_with(b"GIT_CONFIG_KEY_");
    let numbers = inside.keys().filter(|name| is_pair(name));
    let mut numbers: Vec<usize> =
        numbers.filter_map(|name| name.to_str()?.rsplit('_').next()?.parse().ok()).collect();
    numbers.retain(|number| *number < count);
    numbers.sort_unstable();
    let table = Table::new(tools::GIT.rows);
    let mut pairs = Vec::new();
    for number in numbers {
        let value_name = format!("GIT_CONFIG_VALUE_{number}");
        let key =
            inside.remove(&OsString::from(format!("GIT_CONFIG_KEY_{number}"))).unwrap_or_default();
        let value = inside.remove(&OsString::from(&value_name));
        let name = key.to_string_lossy().into_owned();
        let is_login = table.rule(&name) == Some(Rule::Login) || address::holds_login(&name);
        match value {
            Some(value) if !is_login || value.is_empty() || is_asked_for(&value_name) => {
                pairs.push((key, value));
            }
            _ => {
                let Some(command) = git::stand_in(&name) else { continue };
                pairs.push((key, command.into()));
                if let Some((filter, _)) =
                    name.rsplit_once('.').filter(|_| name.starts_with("filter."))
                {
                    pairs.push((format!("{filter}.required").into(), "true".into()));
                }
            }
        }
    }
    // A value whose key was dropped.
    inside.retain(|name, _| !name.as_encoded_bytes().starts_with(b"GIT_CONFIG_VALUE_"));
    inside.insert("GIT_CONFIG_COUNT".into(), pairs.len().to_string().into());
    for (number, (key, value)) in pairs.into_iter().enumerate() {
        inside.insert(format!("GIT_CONFIG_KEY_{number}").into(), key);
        inside.insert(format!("GIT_CONFIG_VALUE_{number}").into(), value);
    }
}
