//! An entry of `[network] requests`, and the paths that it is matched against.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::glob::{matches_with_stars, wildcards_match};
use super::{HostPattern, HostRule};

const EXAMPLE: &str = "'GET api.example.org/repos/**'";

/// `METHOD HOST[:PORT]/PATH`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RequestRule {
    /// Upper case, or `*`.
    method: String,
    pub host: HostRule,
    written_path: String,
    path: RequestPath,
}

/// The decoded segments of a path that every server reads the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestPath(Vec<String>);

impl RequestRule {
    /// `*` stands for any text within a segment, and a segment `**` for any number of segments.
    pub fn matches(&self, method: &str, path: &RequestPath) -> bool {
        let match_segment = |patterns: &[String], segment: &String| {
            // To most servers `/repos/` is `/repos`, which `/repos/*` does not name.
            let is_named = patterns[0].is_empty() || !segment.is_empty();
            (is_named && wildcards_match(&patterns[0], segment)).then_some(1)
        };
        (self.method == "*" || self.method == method)
            && matches_with_stars(&self.path.0, &path.0, |pattern| pattern == "**", match_segment)
    }
}

impl RequestPath {
    pub fn segments(&self) -> &[String] {
        &self.0
    }
}

/// The error says what makes the path ambiguous.
impl FromStr for RequestPath {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        let path = path.strip_prefix('/').ok_or("its path does not start with a slash")?;
        let segments = path.split('/').map(decode_segment).collect::<Result<Vec<_>, _>>()?;
        if segments.iter().rev().skip(1).any(String::is_empty) {
            return Err("its path has two slashes in a row");
        }
        Ok(Self(segments))
    }
}

fn decode_segment(written: &str) -> Result<String, &'static str> {
    let is_escape =
        |rest: &str| rest.get(..2).is_some_and(|two| two.bytes().all(|b| b.is_ascii_hexdigit()));
    let escapes = || written.split('%').skip(1);
    if !escapes().all(is_escape) {
        return Err("its path has a stray %");
    }
    if escapes().any(|rest| ["2e", "2f"].iter().any(|code| rest[..2].eq_ignore_ascii_case(code))) {
        return Err("its path has an encoded dot or slash");
    }
    let segment = percent_decode_str(written).decode_utf8().map_err(|_| "its path is not UTF-8")?;
    if segment.split('%').skip(1).any(is_escape) {
        return Err("its path is encoded twice");
    }
    // Some servers end a segment or the path at these, the full-width forms once normalised.
    let is_separator = |c: char| c.is_control() || "\\;?#\u{ff0f}\u{ff3c}".contains(c);
    if segment.contains(is_separator) {
        return Err("its path has a backslash, `;`, `?`, `#` or a control character");
    }
    if !segment.is_empty() && segment.chars().all(|c| ". \u{2024}\u{2025}\u{ff0e}".contains(c)) {
        return Err("its path has a segment such as `..`");
    }
    Ok(segment.into_owned())
}

impl FromStr for RequestRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [method, target] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("{text:?} is not a method and a place, such as {EXAMPLE}"));
        };
        if method != "*" && !method.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-') {
            return Err(format!("{method:?} is not a method; write one, such as GET, or *"));
        }
        if target.contains("://") {
            return Err(format!("a rule has no http:// or https://; write it as {EXAMPLE}"));
        }
        let Some((host, path)) = target.find('/').map(|slash| target.split_at(slash)) else {
            return Err(format!("{target:?} has no path; for every path, write {target}/**"));
        };
        if path.contains('?') {
            return Err(format!("in {text:?}, leave the query out: only the path is judged"));
        }
        let host: HostRule = host.parse()?;
        if matches!(host.hosts, HostPattern::Any | HostPattern::Group(_)) {
            return Err(format!("{text:?} names no host; write one, or *.example.org"));
        }
        let parsed: RequestPath =
            path.parse().map_err(|cause| format!("{text:?} could match nothing: {cause}"))?;
        if parsed.0.iter().any(|segment| segment != "**" && segment.contains("**")) {
            return Err(format!("in {text:?}, `**` must stand alone between slashes"));
        }
        Ok(Self { method: method.to_uppercase(), host, written_path: path.into(), path: parsed })
    }
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.host, self.written_path)
    }
}

impl TryFrom<String> for RequestRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<RequestRule> for String {
    fn from(rule: RequestRule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_match_within_a_segment_and_double_stars_across() {
        for (pattern, matching, others) in [
            ("/repos/**", "/repos /repos/ /repos/a/b /%72epos/a", "/ /reposx /Repos/a /a/repos"),
            ("/repos/*", "/repos/a /repos/a%20b", "/repos /repos/ /repos/a/ /repos/a/b"),
            ("/**/v*.json", "/v.json /a/b/v1.json.json", "/v1.jsonx /v/1.json"),
            ("/", "/", "/a"),
            ("/caf%C3%A9", "/caf%c3%a9 /café", "/cafe"),
        ] {
            let rule: RequestRule = format!("get a.example{pattern}").parse().unwrap();
            let matches = |method, path: &str| rule.matches(method, &path.parse().unwrap());
            assert!(matching.split(' ').all(|path| matches("GET", path)), "{pattern}");
            assert!(!matching.split(' ').any(|path| matches("POST", path)), "{pattern}");
            assert!(!others.split(' ').any(|path| matches("GET", path)), "{pattern}");
        }
    }

    #[test]
    fn a_path_with_two_readings_has_none() {
        let paths = "a /a/../b /a/./b /a/%2e%2E/b /a%2Fb /a%5cb /a\\b /a//b /a/..;/b /a;.json \
            /%252e /%c0%ae /a%00 /a%3f /% /%u002e /%é /..%20/b /%ef%bc%8e%ef%bc%8e/b";
        for path in paths.split(' ') {
            assert!(path.parse::<RequestPath>().is_err(), "{path}");
        }
        for path in ["/a..b/.well-known/c.", "/100%25", "/@scope/a+b:c"] {
            assert!(path.parse::<RequestPath>().is_ok(), "{path}");
        }
    }

    #[test]
    fn a_bad_rule_is_refused_with_its_cause() {
        for (text, cause) in [
            ("a.example/x", "not a method and a place"),
            ("GET,PUT a.example/x", "not a method"),
            ("GET https://a.example/x", "no http://"),
            ("GET a.example", "a.example/**"),
            ("GET a.example/x?y", "query"),
            ("GET */x", "names no host"),
            ("GET a.example/x**", "stand alone"),
            ("GET a.example/../x", "could match nothing"),
        ] {
            let error = text.parse::<RequestRule>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
