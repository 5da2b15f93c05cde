//! Carries the allowed changes from a command's copy of a config over to the user's own.

use std::collections::{BTreeMap, BTreeSet};

use super::allowed::is_allowed;
use super::config::{self, Config};
use super::settings::{Key, Settings, Values};

#[derive(Debug, Default)]
pub struct Merged {
    /// The user's config with the changes that were kept. Its comments and order stay.
    pub text: Vec<u8>,
    /// Each change that was not kept, with the values that it would have left.
    pub refused: Vec<(Key, Values)>,
    /// The name and URL of each remote that was added.
    pub new_remotes: Vec<(Vec<u8>, Vec<u8>)>,
}

/// `edited` began as `base`, and `current` is the user's now. `None` if one is no valid config.
pub fn merge(base: &[u8], edited: &[u8], current: &[u8]) -> Option<Merged> {
    let users = Config::parse(current);
    let read = |text| Settings::of(&Config::parse(text));
    let before = read(base)?;
    let after = read(edited)?;
    let now = Settings::of(&users)?;
    let mut merged = Merged::default();
    let mut kept = BTreeMap::new();
    for key in before.changed_keys(&after) {
        let values = after.get(key);
        if values == now.get(key) {
            continue;
        }
        // Where both changed it, the user's change stands.
        if now.get(key) != before.get(key) || !is_allowed(key, &before, &after) {
            merged.refused.push((key.clone(), values.clone()));
            continue;
        }
        if let (Some(name), [Some(url)]) = (&key.subsection, &values[..])
            && *key == Key::url_of(name)
        {
            merged.new_remotes.push((name.clone(), url.clone()));
        }
        kept.insert(key, values);
    }
    merged.text = rewrite(current, &users, kept);
    Some(merged)
}

/// A key's values go where its first value was, else at the end of its section, else in a new one.
pub fn rewrite(text: &[u8], config: &Config, mut changes: BTreeMap<&Key, &Values>) -> Vec<u8> {
    let changed: BTreeSet<Key> = changes.keys().copied().cloned().collect();
    let lines = |key: &Key, values: &Values| -> Vec<u8> {
        values.iter().flat_map(|value| config::line(&key.name, value.as_deref())).collect()
    };
    let mut out = Vec::new();
    let mut copied = 0;
    for section in &config.sections {
        out.extend(&text[copied..section.span.start]);
        let header_at = out.len();
        let mut is_left_empty = !section.entries.is_empty();
        copied = section.span.start;
        let mut end = section.span.end;
        for entry in &section.entries {
            let key = Key::of(section, entry);
            end = entry.span.end;
            if !changed.contains(&key) {
                is_left_empty = false;
                continue;
            }
            out.extend(&text[copied..entry.span.start]);
            copied = entry.span.end;
            end_line(&mut out);
            let values = changes.remove(&key).map(|values| lines(&key, values)).unwrap_or_default();
            is_left_empty &= values.is_empty();
            out.extend(values);
        }
        out.extend(&text[copied..end]);
        copied = end;
        let first = Key {
            section: section.name.clone(),
            subsection: section.subsection.clone(),
            name: String::new(),
        };
        let in_it = |key: &&Key| key.section == first.section && key.subsection == first.subsection;
        let added: Vec<&Key> =
            changes.range::<&Key, _>(&first..).map(|(key, _)| *key).take_while(in_it).collect();
        let added: Vec<Key> = added.into_iter().cloned().collect();
        for key in added {
            let values = changes.remove(&key).map(|values| lines(&key, values)).unwrap_or_default();
            if !values.is_empty() {
                end_line(&mut out);
                out.extend(values);
                is_left_empty = false;
            }
        }
        if is_left_empty && out[header_at + section.span.len()..].trim_ascii().is_empty() {
            out.truncate(header_at);
        }
    }
    out.extend(&text[copied..]);
    let mut open = None;
    for (key, values) in changes.into_iter().filter(|(_, values)| !values.is_empty()) {
        let section = (&key.section, key.subsection.as_deref());
        if open.replace(section) != Some(section) {
            end_line(&mut out);
            out.extend(config::header(section.0, section.1));
        }
        out.extend(lines(key, values));
    }
    out
}

/// Takes off an indent that nothing follows, and makes sure that what comes next starts a line.
fn end_line(text: &mut Vec<u8>) {
    let indent = text.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    text.truncate(text.len() - indent);
    // A backslash at the very end would join the next line to its own.
    let newlines = match text[..] {
        [.., b'\\'] => 2,
        [.., b'\\', b'\n'] | [.., b'\\', b'\r', b'\n'] => 1,
        [] | [.., b'\n'] => 0,
        _ => 1,
    };
    text.extend(std::iter::repeat_n(b'\n', newlines));
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "# mine\n[core]\n\tbare = false\n[remote \"origin\"]\n\turl = /srv/a\n\
                        [branch \"old\"]\n\tremote = /srv/b\n\tmerge = refs/heads/old\n";

    fn merged(edited: &str) -> (String, Vec<String>) {
        let merged = merge(BASE.as_bytes(), edited.as_bytes(), BASE.as_bytes()).unwrap();
        let refused = merged.refused.iter().map(|(key, _)| key.to_string()).collect();
        (String::from_utf8(merged.text).unwrap(), refused)
    }

    #[test]
    fn everyday_changes_are_kept_with_the_users_layout() {
        for edited in [
            BASE.replace(
                "\"old\"]\n\tremote = /srv/b\n\tmerge = refs/heads/old",
                "\"new\"]\n\tmerge = refs/heads/old\n\tremote = /srv/b",
            ),
            BASE.replace("false\n", "false\n\tautocrlf = input\n"),
            format!("{BASE}[branch \"b\"]\n\tmerge = refs/heads/b\n\tremote = origin\n"),
            format!(
                "{BASE}[remote \"up\"]\n\tfetch = +refs/heads/*:refs/remotes/up/*\n\turl = git@h.test:a/b\n"
            ),
        ] {
            assert_eq!(merged(&edited), (edited, Vec::new()));
        }
    }

    #[test]
    fn what_runs_a_program_or_redirects_a_push_is_refused() {
        for (added, key) in [
            ("[core]\nfsmonitor = x", "core.fsmonitor"),
            ("[include]\npath = x", "include.path"),
            ("[alias]\nst = !x", "alias.st"),
            ("[url \"x\"]\npushInsteadOf = /srv", "url.x.pushinsteadof"),
            ("[remote]\npushDefault = x", "remote.pushdefault"),
            ("[remote \"origin\"]\nurl = https://h.test/a", "remote.origin.url"),
            ("[remote \"origin\"]\npushurl = https://h.test/a", "remote.origin.pushurl"),
            ("[remote \"origin\"]\nfetch = +refs/heads/*:refs/heads/*", "remote.origin.fetch"),
            ("[remote \"up\"]\nurl = ../up", "remote.up.url"),
            ("[remote \"up\"]\nurl = ./a:b", "remote.up.url"),
            ("[remote \"up\"]\nurl = ext::x", "remote.up.url"),
            ("[remote \"up\"]\nurl = ssh://-oProxyCommand=x/a", "remote.up.url"),
            ("[remote \"/srv/b\"]\nurl = https://h.test/a", "remote./srv/b.url"),
            ("[branch \"b\"]\nremote = /srv/b", "branch.b.remote"),
            ("[branch \"old\"]\nmergeoptions = -sx", "branch.old.mergeoptions"),
            ("[submodule \"m\"]\nupdate = !x", "submodule.m.update"),
        ] {
            assert_eq!(merged(&format!("{BASE}{added}\n")), (BASE.into(), vec![key.into()]));
        }
    }

    #[test]
    fn the_users_own_change_stands_and_a_value_stays_text() {
        let edited = b"[user]\nname = \"B\\n[core]\\nfsmonitor = x\"\nemail = b";
        let merged = merge(b"", edited, b"[user]\nemail = a\\").unwrap();
        let settings = Settings::of(&Config::parse(&merged.text)).unwrap();
        let values: Vec<_> = settings.0.into_values().flatten().flatten().collect();
        assert_eq!(values, [&b"a"[..], b"B\n[core]\nfsmonitor = x"]);
        assert_eq!(merged.refused.len(), 1);
    }
}
