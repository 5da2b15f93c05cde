//! The bodies of the fuzz targets in `fuzz/`. Each gives any bytes to a reader, and panics if a
//! promise of that reader is broken. Nothing that they are given is run, dialled or written.

mod agents;
mod ci;
#[cfg(feature = "postgres")]
mod database;
mod downloads;
mod git;
mod monitor;
mod network;
mod records;
mod registries;
mod remote;
mod scan;
mod settings;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use crate::host::{Dirs, Place};
use crate::output::diagnostic::{Diagnostic, Severity, Source};
use crate::output::terminal::Painter;

/// Reads one input.
pub type Target = fn(&[u8]);

/// Each has a folder of its name in `fuzz/seeds`.
pub const TARGETS: &[(&str, Target)] = &[
    ("agent", agents::messages),
    ("agent-settings", agents::settings),
    ("ci", ci::job),
    #[cfg(feature = "postgres")]
    ("database", database::texts),
    ("downloads", downloads::request),
    #[cfg(feature = "postgres")]
    ("dump", database::dump),
    ("git-files", git::files),
    ("git-index", git::index),
    ("git-merge", git::merge),
    ("git-plan", git::plan),
    ("log", records::log),
    ("monitor", monitor::process),
    ("output", records::output),
    ("profile", settings::profile),
    ("proxy", network::proxy),
    ("registries", registries::project),
    ("remote", remote::messages),
    ("runs-later", settings::runs_later),
    ("scan-rules", scan::rules),
    ("script", scan::script),
    ("shell", scan::shell),
    ("sql", scan::sql),
    ("ssh", network::ssh),
    ("sync", remote::sync),
    ("tool-settings", settings::of_tools),
];

/// Rendering is slow beside reading, and would take the fuzzer's time.
const MOST_RENDERED: usize = 2;

/// In an empty folder, which is removed at once: a fuzzer ends without cleaning up.
static PLACE: LazyLock<Place> = LazyLock::new(|| {
    let home = tempfile::tempdir().expect("a scratch folder").path().to_owned();
    let cwd = home.join("project");
    Place {
        workspace: Some(cwd.clone()),
        cwd,
        dirs: Dirs { home: Some(home), ..Dirs::default() },
        onto: None,
        caller: Default::default(),
    }
});

/// Several files in one input, with a form feed between them. Those that it lacks are empty.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == b'\x0c');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

fn texts<const N: usize>(input: &[u8]) -> [Cow<'_, str>; N] {
    parts(input).map(String::from_utf8_lossy)
}

fn renders_safely(message: &str, text: &str, span: &Range<usize>) {
    let diagnostic = Diagnostic::new("input", Severity::Error, "rule", message);
    let placed = diagnostic.at(&Source::new("input", text), span.clone());
    prints_safely(&placed.render(Painter { enabled: false }));
}

fn prints_safely(printed: &str) {
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn every_seed_and_past_failure_is_read() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
        if !seeds.exists() {
            return eprintln!("SKIPPED: the published package has no fuzz/");
        }
        for (name, target) in TARGETS {
            for seed in seeds.join(name).read_dir().unwrap() {
                let path = seed.unwrap().path();
                let input = std::fs::read(&path).unwrap();
                assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{}", path.display());
            }
        }
    }
}
