//! Which requests a group lets through to a registry, and which of them get the user's login. Pure.
//!
//! To read is allowed anywhere on the host, since registries lay their files out as they like. The
//! login is stricter: it goes only with a request that has the shape of that tool's downloads.

use crate::policy::{Group, Registry, RegistryKind, RequestPath, Url};

/// Outside a package's name, one of these in a path marks it as an account's.
const OF_ACCOUNTS: &str = "account accounts admin apikey apikeys auth +authcheck login +login logout \
    manage me oauth oauth2 session token tokens user users whoami";
const PYTHON_FILES: [&str; 6] = [".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz", ".egg"];

/// As the client wrote it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Ambiguous(&'static str),
    NoDownload,
    Account,
}

pub fn judge(registry: &Registry, request: Request) -> Result<(), Refusal> {
    if is_for_package(registry, request) {
        return Ok(());
    }
    if !is_reading(request) || request.query.contains("git-receive-pack") {
        return Err(Refusal::NoDownload);
    }
    // Signed addresses have all manner of paths, and no login goes there.
    if registry.kind == RegistryKind::Learned {
        return Ok(());
    }
    let own = request.path.strip_prefix(&registry.url.path).filter(|rest| rest.starts_with('/'));
    let segments = segments(registry.group, own.unwrap_or(request.path));
    let segments = segments.map_err(Refusal::Ambiguous)?;
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    // Poetry asks for these, and a package may have any name.
    let is_release = matches!(segments[..], ["pypi", _, "json"] | ["pypi", _, _, "json"]);
    if is_release || is_package_file(registry.group, &segments) {
        Ok(())
    } else if segments.iter().any(|segment| is_of_accounts(segment)) {
        Err(Refusal::Account)
    } else if registry.kind == RegistryKind::GitIndex {
        // Its host has everybody's repositories.
        Err(Refusal::NoDownload)
    } else {
        Ok(())
    }
}

/// Whether `request` is one of the tool's downloads, below the registry's own path or its files'.
pub fn is_for_package(registry: &Registry, request: Request) -> bool {
    let below = |base: &str| {
        let rest = request.path.strip_prefix(base)?;
        segments(registry.group, if rest.is_empty() { "/" } else { rest }).ok()
    };
    let base = registry.url.path.as_str();
    if let Some(segments) = below(base) {
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        // At the top of a host, such a word may be the server's own page, and no package. npm keeps
        // its accounts below `/-/`.
        let is_at_top = base.is_empty() && segments.len() <= 2 && registry.group != Group::Npm;
        let may_be_account = is_at_top && segments.first().is_some_and(|it| is_of_accounts(it));
        return !may_be_account && is_of_protocol(registry, request, &segments);
    }
    registry.files.as_deref().filter(|_| is_reading(request)).and_then(below).is_some_and(|all| {
        is_package_file(registry.group, &Vec::from_iter(all.iter().map(String::as_str)))
    })
}

/// The folder in which `index` keeps its files, by the `address` that it has given for them: a link
/// of a Python index, or what cargo's `dl` has before its markers.
pub fn folder_of_files(index: &Registry, address: &Url) -> Option<String> {
    if !index.is_at(&address.host, address.port) || address.is_tls != index.url.is_tls {
        return None;
    }
    let parent = index.url.path.rsplit_once('/').map_or("", |(parent, _)| parent);
    let (mut folder, _) = address.without_query().rsplit_once('/')?;
    let beside = folder.strip_prefix(parent).filter(|it| it.is_empty() || it.starts_with('/'));
    if index.group == Group::Pypi {
        // Deeper folders differ from one package to the next.
        let first = beside?.split('/').nth(1).map_or(0, |name| name.len() + 1);
        folder = &folder[..parent.len() + first];
    }
    let own = if beside.is_some() { &folder[parent.len()..] } else { folder };
    let own = segments(index.group, &format!("{own}/")).ok()?;
    let is_fit = !folder.is_empty() && !own.iter().any(|segment| is_of_accounts(segment));
    is_fit.then(|| folder.into())
}

fn is_of_protocol(registry: &Registry, request: Request, segments: &[&str]) -> bool {
    match (registry.kind, request.method, segments) {
        (RegistryKind::Learned, ..) => false,
        (RegistryKind::GitIndex, "GET", ["info", "refs"]) => {
            request.query == "service=git-upload-pack"
        }
        (RegistryKind::GitIndex, "POST", ["git-upload-pack"]) => request.query.is_empty(),
        (_, "POST", ["-", "npm", "v1", "security", audit @ ..]) => {
            registry.group == Group::Npm
                && request.query.is_empty()
                && matches!(audit, ["advisories", "bulk"] | ["audits"] | ["audits", "quick"])
        }
        _ if !is_reading(request) => false,
        _ => is_package_file(registry.group, segments) || is_listing(registry.group, segments),
    }
}

/// A page that tells of packages or their versions.
fn is_listing(group: Group, segments: &[&str]) -> bool {
    match group {
        Group::Npm => match segments {
            ["-", "ping"] | ["-", "v1", "search"] | ["-", "npm", "v1", "keys"] => true,
            ["-", "npm", "v1", "attestations", ..] | ["-", "package", .., "dist-tags"] => true,
            ["-", ..] => false,
            [scope, rest @ ..] if scope.starts_with('@') => is_npm_package(rest),
            _ => is_npm_package(segments),
        },
        Group::Pypi => matches!(segments, [_] | [_, "" | "json"]),
        Group::Cargo => match segments {
            ["config.json"] | ["1" | "2", _] | ["3", _, _] | ["raw", "HEAD", "config.json"] => true,
            [first, second, name] => name.get(..4) == Some(&format!("{first}{second}")),
            _ => false,
        },
        Group::Go => matches!(
            segments,
            [_, .., "@v", _]
                | [_, .., "@latest"]
                | ["sumdb", _, _, ..]
                | ["latest"]
                | ["lookup" | "tile", _, ..]
        ),
        Group::Maven => match segments {
            [_, .., file] if file.starts_with("maven-metadata.xml") => true,
            ["archetype-catalog.xml"] | [".meta", "prefixes.txt"] => true,
            _ => false,
        },
        Group::Registries => false,
    }
}

fn is_npm_package(segments: &[&str]) -> bool {
    match segments {
        [name] | [name, "latest"] => !name.starts_with(['_', '.']),
        [_, version] => is_version(version),
        _ => false,
    }
}

fn is_package_file(group: Group, segments: &[&str]) -> bool {
    !leads_to_an_account(group, segments) && has_shape_of_file(group, segments)
}

/// Whether one of the folders has an account's word, other than as the name of the package.
fn leads_to_an_account(group: Group, segments: &[&str]) -> bool {
    // Any folder of these may be a part of a package's name.
    let (Group::Npm | Group::Pypi | Group::Cargo, [folders @ .., file]) = (group, segments) else {
        return false;
    };
    let is_name = |at: usize| {
        let is_before_version = group != Group::Pypi && is_version(segments[at + 1]);
        is_before_version || file.to_lowercase().starts_with(&format!("{}-", segments[at]))
    };
    (0..folders.len()).any(|at| is_of_accounts(segments[at]) && !is_name(at))
}

fn has_shape_of_file(group: Group, segments: &[&str]) -> bool {
    match (group, segments) {
        (Group::Npm, ["-", ..]) => false,
        // GitHub names a tarball by its hash.
        (Group::Npm, ["download", _, _, version, _]) => is_version(version),
        (Group::Npm, [.., file]) => file.ends_with(".tgz"),
        (Group::Pypi, [.., file]) => {
            PYTHON_FILES.iter().any(|end| file.trim_end_matches(".metadata").ends_with(end))
        }
        (Group::Cargo, [.., version, "download"]) => is_version(version),
        (Group::Cargo, [_, .., file]) => file.ends_with(".crate") || is_version(file),
        (Group::Go, [_, .., "@v", _]) => true,
        (Group::Maven, [_, .., artifact, _, file]) => file.starts_with(&format!("{artifact}-")),
        _ => false,
    }
}

fn is_reading(request: Request) -> bool {
    ["GET", "HEAD"].contains(&request.method)
}

fn is_version(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && text.matches('.').count() >= 2
}

fn is_of_accounts(segment: &str) -> bool {
    OF_ACCOUNTS.split_whitespace().any(|word| word.eq_ignore_ascii_case(segment))
}

/// npm encodes the slash after a scope. Read either way, that names the same package.
fn segments(group: Group, path: &str) -> Result<Vec<String>, &'static str> {
    let decode = |segment: &str| {
        let has_scope = segment.starts_with('@') || segment.starts_with("%40");
        match segment.to_ascii_lowercase().find("%2f") {
            Some(at) if has_scope && group == Group::Npm => {
                format!("{}/{}", &segment[..at], &segment[at + "%2f".len()..])
            }
            _ => segment.into(),
        }
    };
    let path: RequestPath = Vec::from_iter(path.split('/').map(decode)).join("/").parse()?;
    Ok(path.segments().into())
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::policy::{Nearness, Url};

    pub fn registry(group: Group, url: &str) -> Registry {
        Registry {
            group,
            url: Url::parse(url).unwrap(),
            kind: if url.ends_with(".git") { RegistryKind::GitIndex } else { RegistryKind::Index },
            is_default: false,
            nearness: Nearness::Loopback,
            login: None,
            name: None,
            files: None,
            unexplored: None,
        }
    }

    /// Each list holds requests, as `METHOD,PATH` or a path alone.
    fn check(group: Group, base: &str, with_login: &str, without: &str, refused: &str) {
        // The address that it gives for its files may follow its own.
        let (base, file) = base.split_once(' ').unwrap_or((base, "/"));
        let mut registry = registry(group, &format!("https://r.example{base}"));
        registry.files = folder_of_files(&registry, &registry.url.follow(file).unwrap());
        for (lines, expected) in
            [(with_login, (true, true)), (without, (true, false)), (refused, (false, false))]
        {
            for line in lines.split_whitespace() {
                let (method, target) = line.split_once(',').unwrap_or(("GET", line));
                let (path, query) = target.split_once('?').unwrap_or((target, ""));
                let request = Request { method, path, query };
                let found = (judge(&registry, request).is_ok(), is_for_package(&registry, request));
                assert_eq!(found, expected, "{line}");
            }
        }
    }

    #[test]
    fn npm_downloads_and_audits_and_does_nothing_else() {
        check(
            Group::Npm,
            "/team",
            "/team/a /team/token /team/@s%2fa /team/%40s%2Fa/1.0.0 /team/@s/a/-/a-1.0.0.tgz \
             HEAD,/team/a/latest POST,/team/-/npm/v1/security/advisories/bulk /team/-/v1/search?text=a",
            "/other/a /teamwork/a /other/a/-/a-1.0.0.tgz /team/-/all /team/_session",
            "PUT,/team/a PUT,/team/-/package/a/dist-tags/x DELETE,/team/a/-rev/1 POST,/team/a get,/team/a \
             /team/-/whoami /team/-/npm/v1/tokens /team/-/user/org.couchdb.user:me /team/auth/s \
             /team/%2d/WhoAmI POST,/team/-/v1/login POST,/other/-/npm/v1/security/audits \
             /team/@s%2f..%2f-%2fwhoami /team/@s%2f../-/whoami /team/../a /team/a%2fb /team//a",
        );
        check(
            Group::Npm,
            "",
            "/a /oauth /@s%2ftoken /token/-/token-1.0.0.tgz",
            "/api/1",
            "/-/whoami /api/tokens",
        );
        check(Group::Npm, "/g%2Fp", "/g%2Fp/a", "", "/g%2Fp/../a");
    }

    #[test]
    fn an_index_has_its_files_beside_it() {
        check(
            Group::Pypi,
            "/team/simple /team/+f/0/b-1.whl",
            "/team/simple/ /team/simple/a/ /team/+f/oauth/oauth-1.whl /team/+f/1/a-1.whl.metadata",
            "/pypi/oauth/json /team/ /team/settings /other/a-1.whl /team/packages/a-1.whl",
            "POST,/team/ POST,/team/simple/ PUT,/team/packages/a-1.whl /team/+login /manage/account/",
        );
        check(
            Group::Cargo,
            "/index /api/v1/crates/",
            "/index/config.json /index/to/ke/token /index/3/a/abc /api/v1/crates/token/1.0.0/download",
            "/api/v1/crates?q=a /index/api/v1/x",
            "PUT,/api/v1/crates/new DELETE,/api/v1/crates/a/1.0.0/yank /api/v1/me/tokens /me",
        );
    }

    #[test]
    fn the_login_goes_neither_to_the_top_of_a_host_nor_to_an_account() {
        let accounts = "/admin/backup.zip /api/tokens/x.zip /packages/tokens/x.zip";
        check(
            Group::Pypi,
            "/simple /packages/b.whl",
            "/packages/a.whl",
            "/b/main.tar.gz",
            accounts,
        );
        for file in ["/b.whl", "/admin/b.whl", "https://other.example/packages/b.whl"] {
            check(Group::Pypi, &format!("/simple {file}"), "", "/a.whl /packages/a.whl", accounts);
        }
        let accounts = "/api/v1/me/tokens/1.0.0/download /account/tokens/1.2.3";
        check(Group::Cargo, "/index /api/", "/api/a/1.0.0/download", "/b/a/1.0.0", accounts);
        check(Group::Npm, "/team", "", "", "/team/x/-/npm/v1/tokens/a.tgz");
    }

    #[test]
    fn a_git_index_can_be_fetched_and_no_other_repository() {
        check(
            Group::Cargo,
            "/i.git",
            "/i.git/info/refs?service=git-upload-pack POST,/i.git/git-upload-pack",
            "/files/a-1.0.0.crate",
            "/i.git/info/refs?service=git-receive-pack POST,/i.git/git-receive-pack \
             POST,/b.git/git-upload-pack /b.git/info/refs?service=git-upload-pack",
        );
    }

    #[test]
    fn go_and_maven_take_their_own_layouts() {
        let go = "/p/a.example/user/@v/list /p/a.example/b/@latest /p/sumdb/s.example/supported";
        check(Group::Go, "", "/lookup/a.example/user/b@v1.0.0 /tile/8/0/1", "", "/login");
        check(Group::Go, "/p", go, "/a.example/b/@v/list", "PUT,/p/a.example/b/@v/v1.zip /p/login");
        let maven = "/m/org/auth/1/auth-1.jar /m/org/auth/maven-metadata.xml.sha1";
        check(Group::Maven, "/m", maven, "/m/org/", "PUT,/m/org/a/1/a-1.jar /m/api/tokens");
    }
}
