//! The settings that git takes from its environment. Pure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::config::{self, Config};

/// Those of `GIT_CONFIG_COUNT` and of `git -c`, which passes them on in `GIT_CONFIG_PARAMETERS`.
pub fn config<'a>(variable: impl Fn(&str) -> Option<&'a OsStr>) -> Config {
    let bytes = |name: &str| variable(name).map(OsStr::as_bytes);
    let mut text = Vec::new();
    // Every pair counts, whatever the count says, since a script may raise that.
    for number in 0.. {
        let Some(key) = bytes(&format!("GIT_CONFIG_KEY_{number}")) else { break };
        text.extend(setting(key, bytes(&format!("GIT_CONFIG_VALUE_{number}"))));
    }
    let words = bytes("GIT_CONFIG_PARAMETERS").and_then(shlex::bytes::split);
    for word in words.unwrap_or_default() {
        let mut sides = word.splitn(2, |byte| *byte == b'=');
        text.extend(setting(sides.next().unwrap_or_default(), sides.next()));
    }
    Config::parse(&text)
}

/// As a file would spell it. Nothing for a key that git would refuse.
fn setting(key: &[u8], value: Option<&[u8]>) -> Vec<u8> {
    let is_dot = |byte: &u8| *byte == b'.';
    let (Some(first), Some(last)) = (key.iter().position(is_dot), key.iter().rposition(is_dot))
    else {
        return Vec::new();
    };
    let section = String::from_utf8_lossy(&key[..first]);
    let name = String::from_utf8_lossy(&key[last + 1..]);
    let text = [config::header(&section, key.get(first + 1..last)), config::line(&name, value)];
    let text = text.concat();
    if Config::parse(&text).is_malformed { Vec::new() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_variable_are_read_and_a_bad_key_hides_no_other() {
        let variables = [
            ("GIT_CONFIG_KEY_0", "not a.key"),
            ("GIT_CONFIG_KEY_1", "Core.HooksPath"),
            ("GIT_CONFIG_VALUE_1", "a \"#b"),
            ("GIT_CONFIG_PARAMETERS", "'core.hookspath'='c d' 'core.hooksPath=e' 'a.b.c'"),
        ];
        let config = config(|name| Some(variables.iter().find(|it| it.0 == name)?.1.as_ref()));
        let values: Vec<_> = config.values("core", "hookspath").collect();
        assert_eq!(values, [&b"a \"#b"[..], b"c d", b"e"]);
    }
}
