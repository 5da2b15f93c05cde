//! Secrets that can be told by their form alone.

use std::ops::Range;

/// A prefix, and the least length of what follows it.
const TOKENS: &[(&str, usize)] = &[
    ("ghp_", 20),
    ("gho_", 20),
    ("ghu_", 20),
    ("ghs_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 20),
    ("glrt-", 20),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxa-", 10),
    ("xapp-", 10),
    ("sk-ant-", 16),
    ("sk-proj-", 16),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("whsec_", 20),
    ("pypi-AgE", 30),
    ("dckr_pat_", 20),
    ("dop_v1_", 40),
    ("shpat_", 30),
    ("hvs.", 24),
    ("ya29.", 20),
    ("AIza", 30),
    ("GOCSPX-", 20),
    ("AGE-SECRET-KEY-", 40),
    ("tskey-", 20),
];
/// Ordinary names begin with these too, so they need an unbroken run of letters and digits.
const SHORT_PREFIXES: &[(&str, usize)] =
    &[("sk-", 20), ("hf_", 30), ("npm_", 30), ("gsk_", 30), ("xai-", 30), ("SG.", 20)];
/// The longest `user:password` that is looked for. It keeps the search linear.
const USER_INFO_LIMIT: usize = 2048;

/// Whether `word`, a run of letters, digits and `_-.`, is a known kind of token.
pub fn is_token(word: &[u8]) -> bool {
    if word.len() < 15 {
        return false;
    }
    let after = |prefix: &str| word.strip_prefix(prefix.as_bytes());
    let longest_run = |rest: &[u8]| {
        rest.split(|byte| !byte.is_ascii_alphanumeric()).map(<[u8]>::len).max().unwrap_or(0)
    };
    let is_aws_key = (after("AKIA").or_else(|| after("ASIA")))
        .is_some_and(|rest| rest.len() >= 16 && rest[..16].iter().all(u8::is_ascii_alphanumeric));
    let is_web_token =
        after("eyJ").is_some_and(|rest| rest.iter().filter(|byte| **byte == b'.').count() >= 2);
    is_aws_key
        || is_web_token
        || TOKENS.iter().any(|(prefix, least)| after(prefix).is_some_and(|r| r.len() >= *least))
        || (SHORT_PREFIXES.iter())
            .any(|(prefix, least)| after(prefix).is_some_and(|rest| longest_run(rest) >= *least))
}

/// The start of `token` that only says what kind it is.
pub fn token_prefix(token: &str) -> &'static str {
    let known = TOKENS.iter().chain(SHORT_PREFIXES).map(|(prefix, _)| *prefix);
    let all = known.chain(["AKIA", "ASIA", "eyJ", "sk-ant-api03-", "sk-ant-oat01-"]);
    all.filter(|prefix| token.starts_with(prefix)).max_by_key(|prefix| prefix.len()).unwrap_or("")
}

/// The password in `rest`, which follows a URL's `://`.
pub fn url_password(rest: &[u8]) -> Option<Range<usize>> {
    let rest = &rest[..rest.len().min(USER_INFO_LIMIT)];
    let colon = rest.iter().position(|byte| b":/[ \t\n\0".contains(byte))?;
    let after_colon = rest[colon..].strip_prefix(b":")?;
    let url = after_colon.split(|byte| b" \t\n\0\"".contains(byte)).next()?;
    let authority = url.split(|byte| *byte == b'/').next()?;
    let is_port = || authority.iter().all(u8::is_ascii_digit) || authority.starts_with(b"$");
    // People leave `@` and `/` in passwords unescaped.
    let length = (authority.iter().rposition(|byte| *byte == b'@'))
        .or_else(|| url.iter().position(|byte| *byte == b'@').filter(|_| !is_port()))?;
    (length > 0).then_some(colon + 1..colon + 1 + length)
}

/// The body of the private key in `rest`, which follows `-----BEGIN`.
pub fn private_key(rest: &[u8]) -> Option<Range<usize>> {
    let start = find(&rest[..rest.len().min(40)], b"PRIVATE KEY")? + "PRIVATE KEY".len();
    let start = start + rest[start..].iter().take_while(|byte| **byte == b'-').count();
    let body = &rest[start..];
    let length = (0..body.len()).find(|&at| body[at] == 0 || body[at..].starts_with(b"-----END"));
    Some(start..start + length.unwrap_or(body.len()))
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    text.windows(needle.len()).position(|window| window == needle)
}
