//! The hosts that the user's own package tools download from.
//!
//! A checkout is not asked: its settings are not read, and its programs are not run.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::overrides::Variables;
use crate::host::{Place, programs, read_text};
use crate::policy::HostRule;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_BYTES: u64 = 1 << 20;

pub fn cargo(place: &Place) -> Vec<String> {
    let named = Variables::PROCESS.get("CARGO_HOME").map(PathBuf::from);
    let home = named.or_else(|| Some(place.dirs.home.as_ref()?.join(".cargo")));
    let Some(home) = home.filter(|home| is_outside(home, place)) else { return Vec::new() };
    let read = |name| read_text(&home.join(name), MAX_BYTES).ok()?.parse::<toml::Table>().ok();
    let config = read("config").or_else(|| read("config.toml")).unwrap_or_default();
    let setting = |table, name: &str, key| config.get(table)?.get(name)?.get(key)?.as_str();

    let replacement = |name: &&str| setting("source", name, "replace-with");
    let source = std::iter::successors(Some("crates-io"), replacement).take(8).last();
    let index = source.and_then(|name| {
        setting("source", name, "registry").or_else(|| setting("registries", name, "index"))
    });
    let mut hosts = hosts_in(index.unwrap_or_default());
    let others = config.get("registries").and_then(toml::Value::as_table).into_iter().flatten();
    hosts.extend(others.filter_map(|(_, one)| one.get("index")?.as_str()).flat_map(hosts_in));

    // cargo keeps each index that it has used as HOST-HASH, with the address of its downloads.
    for folder in home.join("registry/index").read_dir().into_iter().flatten().flatten() {
        let name = folder.file_name().display().to_string();
        let host = name.rsplit_once('-').unwrap_or_default().0;
        let is_named = hosts.iter().any(|known| known.split(':').next() == Some(host));
        if is_named || source == Some("crates-io") {
            hosts.extend(hosts_in(&format!("https://{host}")).into_iter().filter(|_| !is_named));
            let addresses = read_text(&folder.path().join("config.json"), MAX_BYTES).ok();
            let addresses = addresses.and_then(|text| text.parse::<serde_json::Value>().ok());
            hosts
                .extend(hosts_in(addresses.unwrap_or_default()["dl"].as_str().unwrap_or_default()));
        }
    }
    hosts
}

pub fn pip(place: &Place) -> Vec<String> {
    let pip = |arguments| ask("pip3", arguments, place).or_else(|| ask("pip", arguments, place));
    let lines_with = |text: Option<String>, mark: &str| -> Vec<String> {
        text.unwrap_or_default()
            .lines()
            .filter(|line| line.contains(mark))
            .flat_map(hosts_in)
            .collect()
    };
    let mut hosts = from_variables(&["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"]);
    let settings = pip(&["config", "list"]);
    if hosts.is_empty() {
        hosts = lines_with(settings.clone(), ".index-url=");
    }
    if hosts.is_empty() {
        // Only its help tells pip's default.
        hosts = lines_with(pip(&["download", "--help"]), "--index-url");
    }
    hosts.extend(lines_with(settings, ".extra-index-url="));
    hosts
}

pub fn npm(place: &Place) -> Vec<String> {
    let hosts = from_variables(&["npm_config_registry", "NPM_CONFIG_REGISTRY"]);
    if !hosts.is_empty() {
        return hosts;
    }
    let arguments = ["config", "get", "registry", "--no-update-notifier", "--logs-max=0"];
    hosts_in(&ask("npm", &arguments, place).unwrap_or_default())
}

pub fn go(place: &Place) -> Vec<String> {
    let settings = ask("go", &["env", "GOPROXY", "GOSUMDB"], place).unwrap_or_default();
    let (proxies, checksums) = settings.split_once('\n').unwrap_or_default();
    let mut hosts = hosts_in(&proxies.replace([',', '|'], " "));
    // The database is `NAME[+KEY] [URL]`, or `off`.
    match checksums.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["off"] => {}
        [name] => hosts.extend(hosts_in(&format!("https://{}", name.replace('+', " ")))),
        _ => hosts.extend(hosts_in(checksums)),
    }
    hosts
}

fn from_variables(names: &[&str]) -> Vec<String> {
    let values = names.iter().filter_map(|name| Variables::PROCESS.get(name));
    values.flat_map(|value| hosts_in(&value.to_string_lossy())).collect()
}

fn is_outside(path: &Path, place: &Place) -> bool {
    path.is_absolute() && path.canonicalize().is_ok_and(|real| !real.starts_with(place.base()))
}

/// What one of the user's own programs prints, run away from the workspace.
fn ask(program: &str, arguments: &[&str], place: &Place) -> Option<String> {
    let path = std::env::join_paths(programs::safe_folders(place)).ok()?;
    let root = place.cwd.ancestors().last()?;
    let mut output = tempfile::tempfile().ok()?;
    let mut command = Command::new(programs::find(program, place, &[])?);
    command.args(arguments).current_dir(root).env("PATH", path).env("COLUMNS", "1000");
    for loads_code in ["PYTHONPATH", "PYTHONUSERBASE", "VIRTUAL_ENV", "NODE_OPTIONS", "NODE_PATH"] {
        command.env_remove(loads_code);
    }
    command.stdin(Stdio::null()).stderr(Stdio::null()).stdout(output.try_clone().ok()?);
    let (mut child, deadline) = (command.spawn().ok()?, Instant::now() + PATIENCE);
    while child.try_wait().ok()?.is_none() {
        if Instant::now() > deadline {
            child.kill().ok()?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut text = String::new();
    output.rewind().and_then(|()| output.take(MAX_BYTES).read_to_string(&mut text)).ok()?;
    Some(text)
}

/// The host and port of each URL in `text`, never its password.
fn hosts_in(text: &str) -> Vec<String> {
    let host = |rest: &str| {
        let url = rest.split(char::is_whitespace).next()?;
        let host = url.rsplit('@').next()?.split(['/', '\'', '"', ')', '\\', '?', '#']).next()?;
        (!host.is_empty() && host.parse::<HostRule>().is_ok()).then(|| host.to_owned())
    };
    text.split("://").skip(1).filter_map(host).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_host_and_port_alone() {
        let text = "a='sparse+https://me:p/w@d@one.example/x\\nhttp://two.example:81' file:///y";
        assert_eq!(hosts_in(text), ["one.example", "two.example:81"]);
    }
}
