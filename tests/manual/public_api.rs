//! The command line, the hooks and the MCP server can do no more with a sandbox or a stage than a
//! user of the library can.

use std::collections::BTreeSet;
use std::path::Path;

/// The modules that check, run, keep and apply, and the way to a sandbox's own fields.
const BEHIND_THE_API: [&str; 8] =
    ["service", "remote", "sandbox", "changes", "homes", "folders::homes", "audit", "internal_"];

/// Each file that is about something else than the API offers, with what it may use.
const EXCEPTIONS: [(&str, &[&str]); 13] = [
    ("agent/mcp/sql.rs", &["service::sql", "internal_"]),
    ("cli/sql.rs", &["service::sql", "service::check", "internal_"]),
    ("cli/allow/linux.rs", &["service::allow"]),
    ("cli/audit.rs", &["audit"]),
    ("cli/audit/table.rs", &["audit"]),
    ("cli/doctor.rs", &["service::doctor", "remote", "internal_"]),
    ("cli/examination.rs", &["service::doctor"]),
    ("cli/learn.rs", &["service::learn"]),
    ("cli/mod.rs", &["remote::serve"]),
    ("cli/options.rs", &["internal_overrides"]),
    ("cli/profile.rs", &["service::run::bwrap_argv"]),
    ("cli/shim/call.rs", &["internal_"]),
    ("cli/why.rs", &["service::why"]),
];

/// Each file below `src/FOLDER`, by its path from `src`, without its comments.
fn sources(folder: &str) -> Vec<(String, String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder);
    if path.is_file() {
        let text = std::fs::read_to_string(path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        return vec![(folder.into(), code.collect::<Vec<_>>().join("\n"))];
    }
    let names = path.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.flat_map(|name| sources(&format!("{folder}/{}", name.display()))).collect()
}

/// The paths that start at `crate::`, also within one pair of braces, and the `internal_` names.
fn reached(code: &str) -> Vec<&str> {
    fn path(text: &str) -> &str {
        let is_end = |c: char| !c.is_alphanumeric() && c != '_' && c != ':';
        text.trim_start().split(is_end).next().unwrap()
    }
    let mut paths = Vec::new();
    for rest in code.split("crate::").skip(1) {
        match rest.strip_prefix('{') {
            Some(group) => paths.extend(group.split(';').next().unwrap().split(',').map(path)),
            None => paths.push(path(rest)),
        }
    }
    paths.extend(code.match_indices("internal_").map(|(at, _)| path(&code[at..])));
    paths.retain(|path| BEHIND_THE_API.iter().any(|name| path.starts_with(name)));
    paths
}

#[test]
fn the_front_ends_reach_nothing_behind_the_api() {
    let sample = "use crate::{api::A, service::run}; crate::changes::onto(it.internal_parts())";
    assert_eq!(reached(sample), ["service::run", "changes::onto", "internal_parts"]);

    for (file, code) in [sources("cli"), sources("agent")].concat() {
        let allowed = EXCEPTIONS.iter().find(|(name, _)| *name == file).map_or(&[][..], |it| it.1);
        for path in reached(&code) {
            assert!(allowed.iter().any(|start| path.starts_with(start)), "{file} uses {path}");
        }
    }
}

/// The compiler then keeps the front ends to what is public.
#[test]
fn all_that_the_api_offers_within_the_crate_is_exported() {
    let exported = sources("lib.rs").remove(0).1;
    let exported: BTreeSet<_> = exported.split(|c: char| !c.is_alphanumeric()).collect();
    for (file, code) in sources("api") {
        for line in code.lines().map(str::trim_start) {
            let is_for_crate = line.starts_with("pub(crate)") || line.starts_with("pub(in");
            assert!(!is_for_crate || line.contains(" fn internal_"), "{file}: {line}");
            if file == "api/mod.rs" {
                assert!(!line.starts_with("pub mod") && !line.starts_with("pub(super)"), "{line}");
                let names = line.strip_prefix("pub use ").and_then(|it| it.split_once("::"));
                let names = names.map_or("", |(_, names)| names);
                for name in names.split(|c: char| !c.is_alphanumeric()) {
                    assert!(exported.contains(name), "lib.rs does not export {name}");
                }
            }
        }
    }
}
