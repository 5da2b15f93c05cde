//! Which runs a reader asks for.

use jiff::Timestamp;

use super::activity::{Activity, InstallScript};
use super::record::Run;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The start of a run's id.
    pub id: Option<String>,
    pub blocked: bool,
    pub task: Option<String>,
    pub since: Option<Timestamp>,
    /// `NAME`, `NAME:PORT` or `*.DOMAIN`, whether it was reached or refused.
    pub host: Option<String>,
    /// A file's name, or a whole path.
    pub program: Option<String>,
    /// `NAME` or `NAME@VERSION`.
    pub package: Option<String>,
}

impl Filter {
    /// As far as the start of its first record tells.
    pub(super) fn may_keep(&self, id: &str, time: Timestamp) -> bool {
        self.id.as_ref().is_none_or(|start| id.starts_with(start))
            && self.since.is_none_or(|since| time >= since)
    }

    pub(super) fn keeps(&self, run: &Run) -> bool {
        self.may_keep(&run.id, run.time)
            && (run.blocked || !self.blocked)
            && (self.task.is_none() || self.task == run.task)
            && !self.findings(&run.activity).contains(&Some(false))
    }

    /// Whether `activity` holds something that is asked for.
    pub(super) fn finds_in(&self, activity: &Activity) -> bool {
        self.findings(activity).contains(&Some(true))
    }

    /// For the host, the program and the package: whether it is there, if it is asked for.
    fn findings(&self, activity: &Activity) -> [Option<bool>; 3] {
        let tried = || activity.hosts_refused.iter().chain(&activity.hosts_unreached);
        let hosts = || activity.hosts_reached.iter().chain(tried());
        let programs = || activity.programs.keys();
        let scripts = || activity.install_scripts.iter();
        [
            self.host.as_ref().map(|asked| hosts().any(|host| is_host(host, asked))),
            self.program.as_ref().map(|asked| programs().any(|path| is_program(path, asked))),
            self.package.as_ref().map(|asked| scripts().any(|script| is_package(script, asked))),
        ]
    }
}

/// The name in lower case with no brackets or final dot, and the port.
pub(super) fn split_host(target: &str) -> (String, Option<&str>) {
    let (name, port) = match target.rsplit_once(':') {
        Some((name, port)) if name.ends_with(']') || !name.contains(':') => (name, Some(port)),
        _ => (target, None),
    };
    (name.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase(), port)
}

fn is_host(target: &str, asked: &str) -> bool {
    let (name, port) = split_host(target);
    let (asked_name, asked_port) = split_host(asked);
    let is_named = match asked_name.strip_prefix('*') {
        Some(ending) => name.ends_with(ending),
        None => name == asked_name,
    };
    is_named && (asked_port.is_none() || asked_port == port)
}

fn is_program(path: &str, asked: &str) -> bool {
    path == asked || path.rsplit('/').next() == Some(asked)
}

fn is_package(script: &InstallScript, asked: &str) -> bool {
    // The name of a scoped package starts with an `@` too.
    let (name, version) = match asked.rsplit_once('@') {
        Some((name, version)) if !name.is_empty() => (name, Some(version)),
        _ => (asked, None),
    };
    // Only npm takes `a-b` and `a_b` for two packages.
    let normal = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
    let is_named = match &*script.ecosystem {
        "npm" => script.package == name,
        _ => normal(&script.package) == normal(name),
    };
    // As to npm, `1.3` is any `1.3.…`.
    let has_version = |asked| {
        let rest = script.version.as_deref().and_then(|it| it.strip_prefix(asked));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    is_named && version.is_none_or(has_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_found_by_name_port_or_domain() {
        for asked in ["a.example.org", "A.example.org.", "a.example.org:443", "*.example.org", "*"]
        {
            assert!(is_host("a.example.org:443", asked), "{asked}");
        }
        for asked in ["example.org", "a.example.org:80", "*.a.example.org", ""] {
            assert!(!is_host("a.example.org:443", asked), "{asked}");
        }
        assert!(is_host("[::1]:80", "::1") && is_host("[::1]:80", "[::1]:80"));
    }

    #[test]
    fn a_package_is_found_as_its_registry_would_find_it() {
        let script = |ecosystem: &str, package: &str| InstallScript {
            ecosystem: ecosystem.into(),
            package: package.into(),
            version: Some("1.0".into()),
            script: "build".into(),
        };
        let scoped = script("npm", "@a/b.c");
        assert!(is_package(&scoped, "@a/b.c") && is_package(&scoped, "@a/b.c@1.0"));
        assert!(is_package(&scoped, "@a/b.c@1") && !is_package(&scoped, "@a/b.c@1."));
        assert!(!is_package(&scoped, "@a/b.c@1.0.1") && !is_package(&scoped, "@a/b-c"));
        assert!(is_package(&script("pypi", "Py_YAML"), "py-yaml@1.0"));
    }
}
