//! git's logins at one host, and the requests that get them. Pure, but for random placeholders.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::http::is_override;
use super::mask::Mask;
use super::secret::placeholder_for;
use crate::git::logins::{Login, Proof, SHORTEST_TOKEN};
use crate::policy::{Host, HostPattern, HostRule, RequestPath, Secret};
use crate::secrets::is_secret_variable;

const PLACEHOLDER_USER: &str = "sbx";
const PLACEHOLDER_LENGTH: usize = 32;

/// It has no `Debug`, so that it cannot end up in a message.
pub struct GitLogins {
    pub rule: HostRule,
    /// The password that git is given inside.
    placeholder: String,
    /// A later one wins.
    headers: Vec<Header>,
    /// Each text that must not get in, with what takes its place in an answer.
    secrets: Vec<(String, String)>,
}

struct Header {
    /// It is for this path and those below. It has no slash at its end.
    path: String,
    name: HeaderName,
    value: HeaderValue,
    /// git sends a header of its config at once, and a password only when the server asks.
    is_sent_unasked: bool,
    /// An LFS server may tell its client to repeat the header, which arrives masked as this.
    echo: String,
}

/// Where a login of the repository's goes.
pub struct Scope {
    /// `None` for every host.
    pub hosts: Option<HostRule>,
    path: String,
}

impl Scope {
    /// `None` if its URL is not one of HTTP's.
    pub fn of(login: &Login) -> Option<Self> {
        let Some(url) = &login.url else { return Some(Self { hosts: None, path: String::new() }) };
        let (scheme, rest) = url.split_once("://")?;
        let usual_port = match &*scheme.to_ascii_lowercase() {
            "https" => 443,
            "http" => 80,
            _ => return None,
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let mut hosts: HostRule = authority.rsplit('@').next()?.parse().ok()?;
        hosts.port.get_or_insert(usual_port);
        Some(Self { hosts: Some(hosts), path: path.trim_end_matches('/').into() })
    }

    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.hosts.as_ref().is_none_or(|hosts| hosts.covers(host, port))
    }
}

impl GitLogins {
    /// With those of the `repository`'s logins that are for the one host and port of `rule`.
    pub fn new(rule: &HostRule, repository: &[Login]) -> Result<Self> {
        let placeholder = placeholder_for(&"z".repeat(PLACEHOLDER_LENGTH))?;
        let mut all =
            Self { rule: rule.clone(), placeholder, headers: Vec::new(), secrets: Vec::new() };
        let (HostPattern::One(host), Some(port)) = (&rule.hosts, rule.port) else { return Ok(all) };
        for login in repository {
            let Some(scope) = Scope::of(login).filter(|it| it.covers(host, port)) else { continue };
            match &login.proof {
                Proof::UserInfo(info) => {
                    let (user, password) = info.split_once(':').unwrap_or((info, ""));
                    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
                    all.add_password(scope.path, &decode(user), &decode(password))?;
                }
                Proof::Header(line) => {
                    let (name, value) = line.split_once(':').unwrap_or_default();
                    // Such a header would change the request after it has been judged.
                    if Secret::parse_header(name).is_ok_and(|name| !is_override(&name)) {
                        all.add_header(scope.path, name, value.trim(), true)?;
                    }
                }
            }
        }
        all.headers.sort_by_key(|header| (header.is_sent_unasked, header.path.len()));
        Ok(all)
    }

    pub fn is_empty(&self) -> bool {
        self.headers.is_empty()
    }

    pub fn covers_whole_host(&self) -> bool {
        self.headers.iter().any(|header| header.path.is_empty() && header.name == AUTHORIZATION)
    }

    /// Adds the login that serves where the repository has none.
    pub fn fall_back_on(&mut self, user: &str, password: &str) -> Result<()> {
        self.add_password(String::new(), user, password)?;
        self.headers.rotate_right(1);
        Ok(())
    }

    fn add_password(&mut self, path: String, user: &str, password: &str) -> Result<()> {
        let value = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        self.add_header(path, AUTHORIZATION.as_str(), &value, false)
    }

    fn add_header(&mut self, path: String, name: &str, value: &str, unasked: bool) -> Result<()> {
        let name: HeaderName = name.parse().context("a header's name is not valid")?;
        let (scheme, token) = value.rsplit_once(' ').unwrap_or(("", value));
        // To mask a plain word, as in `X-Stage: production`, would damage the names of branches.
        let is_plain = name != AUTHORIZATION
            && token.len() < SHORTEST_TOKEN
            && !is_secret_variable(name.as_str().as_ref(), token.as_ref());
        let echo = if is_plain { token.into() } else { self.keep_out(token)? };
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(Ok(login)) = STANDARD.decode(token).map(String::from_utf8)
            && let Some((user, password)) = login.split_once(':')
        {
            // A token may stand in the user's place, with a fixed word or nothing for a password.
            let is_in_user = ["", "x-oauth-basic"].contains(&password);
            self.keep_out(if is_in_user { user } else { password })?;
        }
        let value = value.parse().with_context(|| format!("its {name} header is not valid"))?;
        self.headers.push(Header { path, name, value, is_sent_unasked: unasked, echo });
        Ok(())
    }

    /// Returns what takes the place of `secret`.
    fn keep_out(&mut self, secret: &str) -> Result<String> {
        if let Some((_, stand_in)) = self.secrets.iter().find(|(known, _)| known == secret) {
            return Ok(stand_in.clone());
        }
        let stand_in = placeholder_for(secret)?;
        self.secrets.push((secret.into(), stand_in.clone()));
        Ok(stand_in)
    }

    pub fn add_to_mask(&self, mask: &mut Mask) {
        for (secret, stand_in) in &self.secrets {
            mask.add(secret, stand_in);
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|(secret, _)| secret.as_str())
    }

    /// For `GIT_CONFIG_PARAMETERS`: a helper that gives the placeholder, in place of any other.
    pub fn git_parameters(&self) -> String {
        // With `password=` in it, a run inside this one would drop the variable as a secret.
        let fields = format!("username {PLACEHOLDER_USER} password {}", self.placeholder);
        let answer = format!(r#"printf "%s=%s\n" {fields}"#);
        let for_scheme = |scheme| {
            let key = format!("credential.{scheme}://{}.helper", self.rule);
            format!("'{key}=' '{key}=!f() {{ cat >/dev/null; {answer}; }}; f'")
        };
        ["https", "http"].map(for_scheme).join(" ")
    }

    /// Whether `request` has a placeholder where its login belongs.
    pub fn is_asked_for(&self, request: &Parts) -> bool {
        let own = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let Some(token) = own.and_then(|own| own.rsplit(' ').next()) else { return false };
        STANDARD.decode(token).is_ok_and(|login| login.ends_with(self.placeholder.as_bytes()))
            || self
                .headers
                .iter()
                .any(|header| header.name == AUTHORIZATION && header.echo == token)
    }

    /// Adds the logins for its path. A login of the command's own stays.
    pub fn add_to(&self, request: &mut Parts) {
        let is_asked_for = self.is_asked_for(request);
        let has_own = !is_asked_for && request.headers.contains_key(AUTHORIZATION);
        for header in &self.headers {
            // LFS adds `.git` to a remote's URL that lacks it.
            let rest = request.uri.path().strip_prefix(&header.path);
            let is_below = rest.is_some_and(|it| it.starts_with('/') || it.starts_with(".git/"));
            let is_taken = has_own && header.name == AUTHORIZATION;
            if is_below && !is_taken && (is_asked_for || header.is_sent_unasked) {
                request.headers.insert(header.name.clone(), header.value.clone());
            }
        }
    }
}

/// Whether `request` belongs to git's smart protocol or to LFS, however a server reads it.
pub fn is_gits(request: &Parts) -> bool {
    let path = request.uri.path();
    if path.parse::<RequestPath>().is_err()
        || request.headers.keys().any(|name| is_override(name.as_str()))
    {
        return false;
    }
    let is_service = |name: &str| ["git-upload-pack", "git-receive-pack"].contains(&name);
    let segments: Vec<&str> = path.split('/').collect();
    let method = request.method.as_str();
    let query = request.uri.query();
    match (method, &segments[..], query) {
        ("GET", [.., "info", "refs"], Some(query)) => {
            query.strip_prefix("service=").is_some_and(is_service)
        }
        ("POST", [.., service], None) if is_service(service) => {
            let kind = request.headers.get(CONTENT_TYPE);
            kind.is_some_and(|kind| *kind == format!("application/x-{service}-request"))
        }
        _ => {
            let rest = path.rsplit_once("/info/lfs/").or_else(|| path.rsplit_once("/gitlab-lfs/"));
            (method == "GET" || query.is_none()) && rest.is_some_and(|(_, it)| is_lfs(method, it))
        }
    }
}

fn is_lfs(method: &str, path: &str) -> bool {
    let is_object = |id: &str| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (method, &path.split('/').collect::<Vec<_>>()[..]) {
        ("POST", ["objects", "batch" | "verify"] | ["verify"]) => true,
        ("GET", ["locks"]) => true,
        ("POST", ["locks"] | ["locks", "verify"] | ["locks", _, "unlock"]) => true,
        ("GET" | "PUT", ["objects", id] | ["objects", id, _]) => is_object(id),
        ("POST", ["objects", id, "verify"]) => is_object(id),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Parts {
        let mut words = line.split(' ');
        let builder = hyper::Request::builder().method(words.next().unwrap());
        let mut builder = builder.uri(words.next().unwrap());
        for (name, value) in words.filter_map(|header| header.split_once(':')) {
            builder = builder.header(name, value);
        }
        builder.body(()).unwrap().into_parts().0
    }

    #[test]
    fn only_gits_and_lfss_requests_count() {
        let refs = "info/refs?service=git-upload-pack";
        for (line, expected) in [
            (format!("GET /a/b.git/{refs}"), true),
            (
                "POST /a/git-receive-pack content-type:application/x-git-receive-pack-request"
                    .into(),
                true,
            ),
            ("POST /a.git/info/lfs/objects/batch".into(), true),
            (format!("PUT /a.git/gitlab-lfs/objects/{}/12", "0".repeat(64)), true),
            ("POST /api/contents/git-receive-pack content-type:application/json".into(), false),
            (format!("GET /api/user?/{refs}"), false),
            (format!("GET /api/user;/{refs}"), false),
            (format!("GET /api/user%3f/{refs}"), false),
            (format!("GET /a/{refs} x_original_url:/api/user"), false),
            (format!("DELETE /a/{refs}"), false),
            ("GET /a.git/info/lfs/../../../api/user".into(), false),
            ("POST /a.git/info/lfs/locks?_method=DELETE".into(), false),
        ] {
            assert_eq!(is_gits(&request(&line)), expected, "{line}");
        }
    }

    #[test]
    fn a_repositorys_login_stays_with_its_host_and_path() {
        let config = b"[http \"https://h.test/a\"]\nextraheader = X-Key: one\n\
            extraheader = X-Original-URL: /api\n[http \"https://other.test\"]\nextraheader = X-Other: two";
        let found = crate::git::logins::find(config);
        let logins = GitLogins::new(&"h.test:443".parse().unwrap(), &found).unwrap();
        let added = |line| {
            let mut request = request(line);
            logins.add_to(&mut request);
            request.headers.keys().map(HeaderName::to_string).collect::<Vec<_>>()
        };
        assert_eq!(added("GET /a/info/refs"), ["x-key"]);
        assert!(added("GET /ab/info/refs").is_empty());
    }
}
