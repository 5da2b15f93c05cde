//! Addresses without their logins.
//!
//! A library for URLs does not fit: it refuses `${HOST}` and a password with a slash in it, and
//! what it accepts it rewrites.

use super::rules::referenced_variable;

/// These hosts take a token as the first part of the path, unless that is one of the given words.
const TOKEN_FIRST: &[(&str, &[&str])] = &[
    ("dl.cloudsmith.io", &["public", "basic"]),
    ("npm-proxy.fury.io", &[]),
    ("npm.fury.io", &[]),
    ("pypi.fury.io", &[]),
];

/// `text` with each URL in it cut down to what is not a login. `has_variable` says which
/// references may stay.
pub fn without_logins(text: &str, has_variable: &dyn Fn(&str) -> bool) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        let (url, later) = after.split_at(end_of_url(after));
        result.push_str(before);
        result.push_str("://");
        result.push_str(&clean(url, before.ends_with("ssh"), has_variable));
        rest = later;
    }
    result + rest
}

pub fn holds_login(text: &str) -> bool {
    without_logins(text, &|_| false) != text
}

/// The same for a value that is known to be an address, which may lack its scheme, and may have a
/// token in its query or path.
pub fn of_index(text: &str, has_variable: &dyn Fn(&str) -> bool) -> String {
    let mut result = String::new();
    for piece in without_logins(text, has_variable).split_inclusive(char::is_whitespace) {
        let word = piece.trim_end();
        let mut kept = word.split('?').next().unwrap_or(word);
        if !kept.contains("://")
            && let Some((login, host)) = kept.rsplit_once('@')
            && login.contains(':')
        {
            kept = host;
        }
        // The host stays, so that the public index is not asked.
        if let Some((scheme, rest)) = kept.split_once("://")
            && let Some((host, path)) = rest.split_once('/')
            && crate::secrets::is_secret_variable("".as_ref(), path.as_ref())
        {
            kept = &kept[..scheme.len() + "://".len() + host.len() + 1];
        }
        result.push_str(kept);
        result.push_str(&piece[word.len()..]);
    }
    result
}

/// Go separates addresses with `,` and `|`, which a password may hold too.
fn end_of_url(text: &str) -> usize {
    let word = text.split(char::is_whitespace).next().unwrap_or(text);
    match word.split_once("://") {
        Some((first, _)) => first.rfind([',', '|', '=']).unwrap_or(first.len()),
        None => word.len(),
    }
}

/// `url` starts after the scheme.
fn clean(url: &str, is_ssh: bool, has_variable: &dyn Fn(&str) -> bool) -> String {
    let is_reference = |text: &str| referenced_variable(text).is_some_and(has_variable);
    let (login, place) = split_login(url);
    let mut result = String::new();
    if let Some(login) = login {
        let (user, secret) = login.split_once(':').unwrap_or((login, login));
        if is_reference(secret) {
            result = format!("{login}@");
        } else if is_ssh {
            result = format!("{user}@");
        }
    }
    let mut parts: Vec<&str> = place.split('/').collect();
    if parts[0].split('.').any(|label| label == "anaconda") {
        drop_conda_token(&mut parts, has_variable);
    }
    if let [host, first, _, _, ..] = parts[..]
        && TOKEN_FIRST.iter().any(|(known, words)| host == *known && !words.contains(&first))
        && !is_reference(first)
    {
        parts.remove(1);
    }
    result + &parts.join("/")
}

/// One of conda's addresses, at any host, without its token.
pub fn without_conda_token(text: &str, has_variable: &dyn Fn(&str) -> bool) -> String {
    let of_one = |url: &str| {
        let mut parts = Vec::from_iter(url.split('/'));
        if url.contains("://") {
            drop_conda_token(&mut parts, has_variable);
        }
        parts.join("/")
    };
    Vec::from_iter(text.split(',').map(of_one)).join(",")
}

/// It follows `/t/`, which in another tool's address may be an ordinary folder.
fn drop_conda_token(parts: &mut Vec<&str>, has_variable: &dyn Fn(&str) -> bool) {
    if let Some(at) = parts.iter().position(|part| *part == "t")
        && parts
            .get(at + 1)
            .is_some_and(|token| !referenced_variable(token).is_some_and(has_variable))
    {
        parts.drain(at..=at + 1);
    }
}

fn split_login(url: &str) -> (Option<&str>, &str) {
    let authority = url.split('/').next().unwrap_or(url);
    let host = authority.rsplit(['@', ']']).next().unwrap_or(authority);
    // What follows a colon and is no port is the start of a password that has a slash in it.
    let is_cut_short = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let searched = if is_cut_short { url } else { authority };
    // After a slash, `@` starts the name of a scope.
    let mut signs = searched.rmatch_indices('@').map(|(at, _)| at);
    match signs
        .clone()
        .find(|at| !searched[..*at].ends_with('/'))
        .or(signs.next_back().filter(|_| is_cut_short && !host.contains('$')))
    {
        Some(at) => (Some(&url[..at]), &url[at + 1..]),
        None => (None, url),
    }
}
