//! What `ssh -G` says of one name, and the part of it that the sandbox's ssh is told. Pure.

use std::path::{Path, PathBuf};

/// Each is copied where it differs from ssh's default. None names a program or a file.
const COPIED: [&str; 8] = [
    "user",
    "hostkeyalias",
    "identitiesonly",
    "ciphers",
    "hostkeyalgorithms",
    "kexalgorithms",
    "macs",
    "pubkeyacceptedalgorithms",
];

#[derive(Clone, Debug)]
pub struct Destination {
    /// What the user types. It may be a pattern, and then `host_name` may hold that too.
    pub alias: String,
    pub host_name: String,
    pub port: u16,
    settings: Vec<(String, String)>,
}

impl Destination {
    /// `None` if `printed` is not what `ssh -G` prints.
    pub fn parse(alias: &str, printed: &str) -> Option<Self> {
        let pairs = printed.lines().filter_map(|line| line.split_once(' '));
        let settings = pairs.map(|(key, value)| (key.into(), value.into())).collect();
        let mut all = Self { alias: alias.into(), host_name: String::new(), port: 0, settings };
        all.host_name = all.value("hostname")?.to_ascii_lowercase();
        all.port = all.value("port")?.parse().ok()?;
        Some(all)
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// The user's, and then the system's. ssh has filled in their tokens.
    pub fn known_hosts_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::<String>::new();
        for key in ["userknownhostsfile", "globalknownhostsfile"] {
            let value = self.value(key).filter(|value| value.starts_with(['/', '~']));
            // ssh does not quote a name that has a space in it.
            for word in value.into_iter().flat_map(|value| value.split(' ')) {
                match files.last_mut() {
                    Some(last) if !word.starts_with(['/', '~']) => last.extend([" ", word]),
                    _ => files.push(word.into()),
                }
            }
        }
        files.into_iter().map(PathBuf::from).collect()
    }

    /// In the order that ssh tries them. It prints these with their tokens as they were written.
    pub fn identity_files(&self, home: &Path, local_user: &str) -> Vec<String> {
        let tokens = [
            ("%d", &*home.to_string_lossy()),
            ("%h", &self.host_name),
            ("%k", self.value("hostkeyalias").unwrap_or(&self.alias)),
            ("%n", &self.alias),
            ("%p", &self.port.to_string()),
            ("%r", self.value("user").unwrap_or_default()),
            ("%u", local_user),
        ]
        .map(|(token, text)| (token, text.to_owned()));
        let fill_in = |part: &str| {
            tokens.iter().fold(part.to_owned(), |part, (token, text)| part.replace(token, text))
        };
        let files = self.settings.iter().filter(|(key, _)| key == "identityfile");
        files.map(|(_, file)| file.split("%%").map(fill_in).collect::<Vec<_>>().join("%")).collect()
    }

    /// The lines below its `Host`. `None` if a value could not be written as it is.
    pub fn to_lines(&self, defaults: &Self, identities: &[PathBuf]) -> Option<String> {
        let mut host_name = self.host_name.replace('%', "%%");
        if super::is_pattern(&self.alias) {
            host_name = host_name.replace(&self.alias.to_ascii_lowercase(), "%h");
        }
        let mut settings = vec![("hostname", host_name), ("port", self.port.to_string())];
        for key in COPIED {
            // The account may have another name inside, so the user is always spelled out.
            let value =
                self.value(key).filter(|it| key == "user" || defaults.value(key) != Some(it));
            settings.extend(value.map(|value| (key, value.into())));
        }
        for file in identities {
            settings.push(("identityfile", file.to_string_lossy().into()));
        }
        let mut lines = String::new();
        for (key, value) in settings {
            if value.is_empty() || value.contains(|c: char| c.is_control() || c == '"') {
                return None;
            }
            lines += &format!("  {key} \"{}\"\n", value.replace('\\', "\\\\"));
        }
        Some(lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_keys_are_copied_and_files_are_found() {
        let printed = "user me\nhostname *.a.example\nport 22\nproxycommand x\nmacs usual\n\
            identityfile %d/%r%%h\nuserknownhostsfile /a b/c /d\nglobalknownhostsfile none\n";
        let to = Destination::parse("*.a", printed).unwrap();
        let lines = to.to_lines(&to, &[]).unwrap();
        assert_eq!(lines, "  hostname \"%h.example\"\n  port \"22\"\n  user \"me\"\n");
        assert_eq!(to.identity_files("/home".as_ref(), "x"), ["/home/me%h"]);
        assert_eq!(to.known_hosts_files(), ["/a b/c", "/d"].map(PathBuf::from));
    }
}
