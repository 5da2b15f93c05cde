//! Which package a program is started for, from what its installer tells it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::exec::{Exec, variables_in};
use crate::audit::InstallScript;

/// The scripts that npm, pnpm, Yarn and Bun run without being asked for them.
const NPM_SCRIPTS: [&str; 7] =
    ["preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare"];
const MOST_METADATA: u64 = 256 << 10;

pub fn of(exec: &Exec) -> Vec<InstallScript> {
    let mut scripts = in_environment(&exec.environment());
    scripts.extend(of_python(exec));
    scripts
}

pub fn in_environment(environment: &[u8]) -> Vec<InstallScript> {
    let variables = variables_in(environment, &["npm_", "CARGO_", "OUT_DIR"]);
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.clone());
    [of_npm(&variable), of_cargo(&variable)].into_iter().flatten().collect()
}

type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

fn of_npm(variable: Variable) -> Option<InstallScript> {
    let script = variable("npm_lifecycle_event").filter(|it| NPM_SCRIPTS.contains(&&**it))?;
    let package = variable("npm_package_name")?;
    let version = variable("npm_package_version").filter(|version| !version.is_empty());
    Some(InstallScript { ecosystem: "npm".into(), package, version, script })
}

/// Cargo tells only a build script of the target, and only the compiler of a crate's name.
fn of_cargo(variable: Variable) -> Option<InstallScript> {
    variable("CARGO_CFG_TARGET_ARCH").and(variable("OUT_DIR"))?;
    let package = variable("CARGO_PKG_NAME").filter(|_| variable("CARGO_CRATE_NAME").is_none())?;
    let version = variable("CARGO_PKG_VERSION");
    Some(InstallScript { ecosystem: "cargo".into(), package, version, script: "build".into() })
}

/// pip and uv call a package's build backend in its source folder, and name it in no variable.
fn of_python(exec: &Exec) -> Option<InstallScript> {
    let is_python = exec.name().starts_with("python") || exec.name().starts_with("pypy");
    if !is_python || !calls_a_build_backend(&exec.arguments()) {
        return None;
    }
    let folder = format!("/proc/{}/cwd", exec.process.pid);
    let folder = Path::new(&folder);
    let by_folder = || Some((folder.read_link().ok()?.file_name()?.to_string_lossy().into(), None));
    let (package, version) = python_package(&|name| read(&folder.join(name))).or_else(by_folder)?;
    Some(InstallScript { ecosystem: "pypi".into(), package, version, script: "build".into() })
}

pub fn calls_a_build_backend(arguments: &[OsString]) -> bool {
    arguments.iter().skip(1).take(3).any(|argument| {
        let argument = argument.to_string_lossy();
        let calls = |hook| argument.contains(&format!("backend.{hook}("));
        argument.ends_with("/_in_process.py")
            || argument.contains("<pip-setuptools-caller>")
            || calls("build_wheel")
            || calls("build_editable")
            || (argument.contains("backend") && argument.contains("\"get_requires_for_build_"))
    })
}

/// Its name and version. `read` gives a file of its source folder.
pub fn python_package(read: &dyn Fn(&str) -> Option<String>) -> Option<(String, Option<String>)> {
    // Each source distribution has this file.
    let by_metadata = read("PKG-INFO").and_then(|text| in_metadata(&text));
    by_metadata.or_else(|| in_project(&read("pyproject.toml")?))
}

fn in_metadata(text: &str) -> Option<(String, Option<String>)> {
    let field = |name: &str| {
        let mut head = text.lines().take_while(|line| !line.is_empty());
        head.find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
    };
    Some((field("Name:")?, field("Version:")))
}

fn in_project(text: &str) -> Option<(String, Option<String>)> {
    let file: toml::Table = text.parse().ok()?;
    let field = |name: &str| Some(file.get("project")?.get(name)?.as_str()?.to_owned());
    Some((field("name")?, field("version")))
}

/// The command chose this file, so it is neither followed as a link nor waited for.
fn read(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|about| about.is_file())?;
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MOST_METADATA).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
