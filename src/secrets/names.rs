//! Names of variables, options, headers and fields that say their value is secret.

/// A word that ends in one of these is enough: `PGPASSWORD`, `authtoken`.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "secrets",
    "token",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
    "secretkey",
    "credential",
    "credentials",
    "dbpass",
    "pgpass",
    "sshpass",
    "storepass",
    "keypass",
];
const SECRET_WORDS: &[&str] =
    &["pass", "auth", "authorization", "cookie", "creds", "jwt", "dsn", "webhook", "mnemonic"];
/// These are secret only after another word: `MYSQL_PWD` is, and `PWD` is not.
const SECRET_AFTER_A_WORD: &[&str] = &["key", "keys", "pwd", "pw", "pat", "salt"];
/// A first or middle word that makes the next one harmless: `CACHE_KEY`, `--no-password`.
const HARMLESS_BEFORE: &[&str] = &[
    "public",
    "pub",
    "cache",
    "config",
    "sort",
    "primary",
    "foreign",
    "partition",
    "host",
    "recv",
    "jobserver",
    "no",
    "ask",
    "with",
];
/// A last word that shows the value to be about the secret: `TOKEN_FILE`.
const HARMLESS_LAST: &[&str] = &[
    "file", "path", "dir", "name", "type", "stdin", "fd", "length", "size", "method", "mode",
    "enabled", "helper", "provider", "timeout", "ttl",
];
const SECRET_PREFIXES: &[&str] = &["BW_SESSION", "OP_SESSION", "AWS_SESSION"];

pub fn is_secret_name(name: &[u8]) -> bool {
    let (mut secret, mut previous) = (false, None);
    for word in words(name) {
        secret |= (SECRET_ENDINGS.iter().any(|ending| ends_with(word, ending))
            || is_among(word, SECRET_WORDS)
            || previous.is_some() && is_among(word, SECRET_AFTER_A_WORD))
            && !previous.is_some_and(|previous| is_among(previous, HARMLESS_BEFORE));
        previous = Some(word);
    }
    secret && !previous.is_some_and(|last| is_among(last, HARMLESS_LAST))
        || SECRET_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

pub fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|entry| word.eq_ignore_ascii_case(entry.as_bytes()))
}

fn ends_with(word: &[u8], ending: &str) -> bool {
    let start = word.len().checked_sub(ending.len());
    start.is_some_and(|start| word[start..].eq_ignore_ascii_case(ending.as_bytes()))
}

/// The letters of `snake_case`, `kebab-case` and `camelCase`, word by word.
fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}
