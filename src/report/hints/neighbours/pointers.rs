//! The ways in which a project points at a folder beside it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::host::look::{Host, Machine};
use crate::policy::glob::wildcards_match;

/// The search is for a hint, so it may stop early.
const MOST_ENTRIES: usize = 5000;
const MOST_DEPTH: usize = 3;
const MOST_BYTES: u64 = 256 << 10;
/// What tools have built, which is large and points nowhere.
const BUILT: &[&str] = &["target", "dist", "build", "__pycache__"];

const NODE: &[&str] = &["npm", "npx", "pnpm", "yarn", "bun", "tsc", "jest", "vitest", "make"];
const PYTHON: &[&str] =
    &["python", "python3", "pytest", "mypy", "pyright", "uv", "poetry", "tox", "make"];

/// Files that name paths, each with the programs that would miss one and say so only on stdout.
#[rustfmt::skip]
const MANIFESTS: &[(&[&str], &[&str])] = &[
    (&["tsconfig*.json", "jsconfig.json", "pnpm-workspace.yaml"], NODE),
    (&["*.pth", "*.egg-link", "__editable__*finder.py", "pytest.ini"], PYTHON),
    (&["pom.xml"], &["mvn", "mvnw"]),
    (&["*.csproj", "*.fsproj"], &["dotnet"]),
    (&[
        "package.json", "deno.json", "Cargo.toml", "pyproject.toml", "requirements*.txt", "Pipfile",
        "Gemfile", "composer.json", "pubspec.yaml", "mix.exs", "settings.gradle*", "CMakeLists.txt",
        "Package.swift", "build.zig.zon", "cabal.project", "go.mod", "go.work",
    ], &[]),
];

pub struct Pointer {
    /// The link, the file or the name of the variable.
    pub source: PathBuf,
    pub target: PathBuf,
    /// What the project calls it.
    pub name: String,
    pub quiet_users: &'static [&'static str],
}

pub fn quiet_users() -> impl Iterator<Item = &'static [&'static str]> {
    MANIFESTS.iter().map(|(_, programs)| *programs)
}

/// Those in `folders` and a little below them, the nearest first.
pub fn find(folders: Vec<PathBuf>) -> Vec<Pointer> {
    let mut pending: VecDeque<_> = folders.into_iter().map(|folder| (folder, 0)).collect();
    let mut visited = std::collections::HashSet::new();
    let mut room = MOST_ENTRIES;
    let mut found = Vec::new();
    while let Some((folder, depth)) = pending.pop_front() {
        if !visited.insert(folder.clone()) {
            continue;
        }
        let in_modules = folder.ancestors().take(2).any(|it| it.ends_with("node_modules"));
        for entry in folder.read_dir().into_iter().flatten().flatten().take(room) {
            room -= 1;
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            if kind.is_symlink() {
                let quiet_users = if in_modules { NODE } else { &[] };
                found.push(Pointer { source: path.clone(), target: path, name, quiet_users });
            } else if !kind.is_dir() {
                found.extend(named_in(&path, &name));
            } else if in_modules || folder.ends_with("site-packages") {
                if name.starts_with('@') {
                    pending.push_front((path, depth));
                }
            } else if path.join("pyvenv.cfg").is_file() {
                for packages in site_packages(&path) {
                    pending.push_front((packages, depth));
                }
            } else if name == "node_modules"
                || (depth < MOST_DEPTH && !name.starts_with('.') && !BUILT.contains(&&*name))
            {
                pending.push_back((path, depth + 1));
            }
        }
    }
    found
}

pub fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let versions = prefix.join("lib").read_dir().into_iter().flatten().flatten();
    let pythons = versions.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"python"));
    pythons.map(|python| python.path().join("site-packages")).collect()
}

/// Whatever the format, a path outside starts at `..` or at `/`, and its name comes before it.
fn named_in(file: &Path, name: &str) -> Vec<Pointer> {
    let is_it = |patterns: &[&str]| patterns.iter().any(|pattern| wildcards_match(pattern, name));
    let Some((_, quiet_users)) = MANIFESTS.iter().find(|(patterns, _)| is_it(patterns)) else {
        return Vec::new();
    };
    let bytes = Machine::default().read(file, MOST_BYTES).ok().flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).replace('\\', "/");
    let mut found = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '*'])) {
        let mut name = "";
        let is_part = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        // A file of paths holds one to a line, spaces and all.
        let is_whole = line.starts_with('/') && Path::new(line).exists();
        for word in line.split(|c| !is_whole && !is_part(c)).filter(|word| !word.is_empty()) {
            let word = word.strip_prefix("//").filter(|rest| rest.starts_with('/')).unwrap_or(word);
            if word.starts_with("//") {
                break;
            } else if word.starts_with("../") || word.starts_with("./../") || word.starts_with('/')
            {
                found.push(Pointer {
                    source: file.into(),
                    target: file.with_file_name(word),
                    name: name.trim_end_matches('/').into(),
                    quiet_users,
                });
            } else if !["file", "link", "portal", "path", "@"].contains(&word) {
                name = word;
            }
        }
    }
    found
}
