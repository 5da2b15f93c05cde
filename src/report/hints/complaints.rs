//! What programs print when they are denied, and the paths in it.

pub const READ_ONLY: &[&str] =
    &["read-only file system", "device or resource busy", "erofs", "readonly database"];
/// A write into a hidden folder fails as a read would, so only the verb tells them apart.
pub const WRITING: &[&str] = &[
    "cannot create",
    "cannot touch",
    "could not create",
    "unable to create",
    "failed to create",
    "for writing",
    "output file",
    "cannot write",
    "could not write",
    "unable to write",
    "failed to write",
    ", mkdir '",
    "saving ",
    "to save",
];
/// Python names no verb, but its traceback quotes the call.
pub const WRITING_CALLS: &[&str] =
    &[", 'w", ", \"w", ".write_text(", ".write_bytes(", ".savefig(", ".to_csv("];
pub const UNREADABLE: &[&str] = &[
    "no such file",
    "nosuchfile",
    "not found",
    "permission denied",
    "not exist",
    "not a directory",
    "cannot open",
    "can't open",
    "could not open",
    "can't cd",
    "cannot find",
    "could not find",
    "could not read",
    "failed to read",
    "no rule to make target",
    "not appear to be a git repository",
    "enoent",
    "eacces",
    "nonexistent",
    "unable to",
];
pub const NO_ROUTE: &[&str] = &["network is unreachable", "enetunreach"];
pub const NO_NAMES: &[&str] = &[
    "could not resolve",
    "failure in name resolution",
    "name or service not known",
    "eai_again",
    "unknownhostexception",
];
pub const REFUSED: &[&str] =
    &["connection refused", "econnrefused", "couldn't connect", "failed to connect"];
pub const SIGNING: &[&str] = &["gpg failed to sign", "couldn't load public key"];

const QUOTES: [char; 5] = ['\'', '"', '‘', '’', '`'];

pub fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

pub fn is_about_a_file(text: &str) -> bool {
    [READ_ONLY, WRITING, UNREADABLE].iter().any(|phrases| has_any(text, phrases))
}

/// Quoted texts, and words that have a slash or come before a colon.
pub fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    // An apostrophe, as in "can't", would put quotes out of step, so each piece is tried.
    let quoted =
        line.split(QUOTES).skip(1).filter(|piece| piece.trim() == *piece && !piece.contains(": "));
    // A message starts with the program's name, which is not what it complains of.
    let message = line.split_once(": ").map_or(line, |(_, message)| message);
    let words = message.split_whitespace().filter(|word| word.contains('/') || word.ends_with(':'));
    let is_punctuation = |c: char| QUOTES.contains(&c) || "(),:".contains(c);
    let bare = words.map(move |word| word.trim_matches(is_punctuation));
    let paths = quoted.chain(bare).map(|path| path.trim_start_matches("file://"));
    let is_code =
        |word: &str| word.starts_with('E') && word.bytes().all(|it| it.is_ascii_uppercase());
    // An inner run's own line has been read by the user already.
    let is_own = line.starts_with("sbx: ");
    paths.filter(move |path| {
        !is_own && !is_code(path) && !path.bytes().all(|byte| byte.is_ascii_digit())
    })
}
