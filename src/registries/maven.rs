//! The mirrors and repositories in Maven's settings.

use super::defaults;
use super::entry::{Entry, basic};
use super::sources::Sources;
use crate::policy::{RegistryLogin, Secret};
use crate::settings::tools::MAVEN;
use crate::settings::{Format, Node};

const DEFAULT_ID: &str = "central";

pub fn entries(sources: &Sources) -> Vec<Entry> {
    let mut files = Vec::from_iter(sources.settings(&MAVEN.files[0]));
    files.extend(sources.installed("mvn", "conf/settings.xml", Format::Xml));
    let root = Node::List(files);
    let mut mirrors = root.all(&["settings", "mirrors", "mirror"]);
    mirrors.retain(|mirror| mirror.get(&["blocked"]) != Some("true"));
    let mut repositories = Vec::new();
    for profile in root.all(&["settings", "profiles", "profile"]) {
        repositories.extend(profile.all(&["repositories", "repository"]));
        repositories.extend(profile.all(&["pluginRepositories", "pluginRepository"]));
    }
    repositories.retain(|it| !is_mirrored(it.get(&["id"]).unwrap_or_default(), &mirrors));

    let servers = root.all(&["settings", "servers", "server"]);
    let mut all = Vec::new();
    for table in mirrors.iter().chain(&repositories) {
        let Some(url) = sources.setting(table, &["url"]) else { continue };
        let server = servers.iter().find(|server| server.get(&["id"]) == table.get(&["id"]));
        all.push(Entry::index(url).with_login(server.and_then(|it| login(it, sources))));
    }
    if !is_mirrored(DEFAULT_ID, &mirrors) {
        all.extend(defaults::MAVEN.answer(sources).as_ref().map(Entry::of_default));
    }
    all
}

fn is_mirrored(id: &str, mirrors: &[&Node]) -> bool {
    mirrors.iter().filter_map(|mirror| mirror.get(&["mirrorOf"])).any(|list| {
        let has = |wanted: &str| list.split(',').any(|pattern| pattern.trim() == wanted);
        let is_among_all = has("*") || (id == DEFAULT_ID && has("external:*"));
        has(id) || (is_among_all && !has(&format!("!{id}")))
    })
}

fn login(server: &Node, sources: &Sources) -> Option<RegistryLogin> {
    if let Some(user) = sources.setting(server, &["username"]) {
        // Only Maven can read a password that it has encrypted.
        let is_plain = |text: &String| !(text.starts_with('{') && text.ends_with('}'));
        return Some(basic(&user, &sources.setting(server, &["password"]).filter(is_plain)?));
    }
    let property = *server.all(&["configuration", "httpHeaders", "property"]).first()?;
    let header = Secret::parse_header(property.get(&["name"])?).ok()?;
    Some(RegistryLogin { header, value: sources.setting(property, &["value"])? })
}
