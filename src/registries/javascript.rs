//! The registries of npm, pnpm, Yarn and bun.

use std::collections::BTreeMap;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::defaults;
use super::entry::{Entry, authorization, basic, bearer};
use super::sources::Sources;
use crate::policy::{RegistryLogin, Url};
use crate::settings::tools::{BUN, NPM, PNPM, YARN};
use crate::settings::{Format, Node};

/// The keys of several `.npmrc` files, the later over the earlier.
type Npmrc = BTreeMap<String, String>;

pub fn entries(sources: &Sources) -> Vec<Entry> {
    let npm = npmrc(sources);
    let mut all = of_npmrc(&npm);
    let mut defaults = Vec::new();
    if !npm.contains_key("registry") {
        defaults.extend(defaults::NPM.answer(sources));
    }

    let mut pnpm = npm.clone();
    for file in PNPM.files.iter().rev() {
        add(&mut pnpm, sources.settings(file), sources);
    }
    add_variables(&mut pnpm, "pnpm_config_", sources);
    all.extend(of_npmrc(&pnpm));

    let mut yarn_1 = npm.clone();
    add(&mut yarn_1, sources.settings(&YARN.files[1]), sources);
    yarn_1.extend(sources.variable("YARN_REGISTRY").map(|url| ("registry".into(), url)));
    all.extend(of_npmrc(&yarn_1));

    let yarn = sources.settings(&YARN.files[0]).unwrap_or(Node::Table(Vec::new()));
    let server = sources.variable("YARN_NPM_REGISTRY_SERVER");
    let server = server.or_else(|| sources.setting(&yarn, &["npmRegistryServer"]));
    if server.is_none() {
        // Later versions of Yarn do not read `.npmrc`.
        match defaults::YARN.answer(sources) {
            None if yarn_1.contains_key("registry") => {}
            None => defaults.extend(defaults::YARN_1.answer(sources)),
            answer => defaults.extend(answer),
        }
    }
    all.extend(of_yarn(&yarn, server, sources));
    all.extend(of_bun(sources));
    // corepack downloads pnpm and Yarn themselves from here.
    if let Some(url) = sources.variable("COREPACK_NPM_REGISTRY") {
        let token = sources.variable("COREPACK_NPM_TOKEN");
        all.push(Entry::index(url).with_login(token.as_deref().map(bearer)));
    }
    all.extend(defaults.iter().map(Entry::of_default));
    all
}

fn npmrc(sources: &Sources) -> Npmrc {
    let mut all = Npmrc::new();
    // Debian's npm has its global file here.
    add(&mut all, sources.parse(Path::new("/etc/npmrc"), Format::Npmrc), sources);
    for path in ["lib/node_modules/npm/npmrc", "etc/npmrc"] {
        add(&mut all, sources.installed("node", path, Format::Npmrc), sources);
    }
    for file in NPM.files.iter().rev() {
        add(&mut all, sources.settings(file), sources);
    }
    add_variables(&mut all, "npm_config_", sources);
    all
}

fn add(all: &mut Npmrc, file: Option<Node>, sources: &Sources) {
    for (key, node) in file.iter().flat_map(Node::entries) {
        if let Some(key) = sources.expand(key)
            && let Some(value) = sources.setting(node, &[])
        {
            all.insert(key, value);
        }
        // pnpm's YAML has a table of scopes.
        for (scope, url) in node.entries().iter().filter(|_| key == "registries") {
            let key =
                if scope == "default" { "registry".into() } else { format!("{scope}:registry") };
            all.extend(sources.setting(url, &[]).map(|url| (key, url)));
        }
    }
}

fn add_variables(all: &mut Npmrc, prefix: &str, sources: &Sources) {
    for (key, value) in sources.variables(prefix) {
        all.insert(if key.starts_with("//") { key } else { key.to_lowercase() }, value);
    }
}

fn of_npmrc(npmrc: &Npmrc) -> Vec<Entry> {
    let is_registry =
        |key: &str| key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
    let urls = npmrc.iter().filter(|(key, _)| is_registry(key));
    urls.map(|(_, url)| Entry::index(url).with_login(login_in_npmrc(npmrc, url))).collect()
}

/// As in npm, the login of the longest path that leads to the registry counts.
fn login_in_npmrc(npmrc: &Npmrc, registry: &str) -> Option<RegistryLogin> {
    let url = Url::parse(registry)?;
    let mut place = format!("//{}", url.host);
    if url.port != if url.is_tls { 443 } else { 80 } {
        place += &format!(":{}", url.port);
    }
    let mut path = url.without_query().trim_end_matches('/');
    loop {
        let get = |key: &str| {
            let with_slash = npmrc.get(&format!("{place}{path}/:{key}"));
            with_slash.or(npmrc.get(&format!("{place}{path}:{key}")))
        };
        if let Some(token) = get("_authToken") {
            return Some(bearer(token));
        }
        if let Some(encoded) = get("_auth") {
            return Some(authorization(format!("Basic {encoded}")));
        }
        if let (Some(user), Some(password)) = (get("username"), get("_password")) {
            return Some(basic(user, &String::from_utf8(STANDARD.decode(password).ok()?).ok()?));
        }
        path = path.rsplit_once('/')?.0;
    }
}

fn of_yarn(root: &Node, server: Option<String>, sources: &Sources) -> Vec<Entry> {
    let login = |token: Option<String>, identity: Option<String>| match (token, identity) {
        (Some(token), _) => Some(bearer(&token)),
        (None, Some(identity)) => Some(match identity.split_once(':') {
            Some((user, password)) => basic(user, password),
            None => authorization(format!("Basic {identity}")),
        }),
        (None, None) => None,
    };
    let login_in = |table: &Node| {
        login(sources.setting(table, &["npmAuthToken"]), sources.setting(table, &["npmAuthIdent"]))
    };
    let login_for = |url: &str| {
        let place = |url: &str| Some(url.split_once("//")?.1.trim_end_matches('/').to_owned());
        let mut tables = root.all(&["npmRegistries"]).into_iter().flat_map(Node::entries);
        login_in(&tables.find(|(key, _)| place(key) == place(url))?.1)
    };
    let mut all = Vec::new();
    for (_, scope) in root.all(&["npmScopes"]).into_iter().flat_map(Node::entries) {
        if let Some(url) = sources.setting(scope, &["npmRegistryServer"]) {
            all.push(Entry::index(&url).with_login(login_in(scope).or_else(|| login_for(&url))));
        }
    }
    if let Some(url) = server {
        let in_variables =
            login(sources.variable("YARN_NPM_AUTH_TOKEN"), sources.variable("YARN_NPM_AUTH_IDENT"));
        let found = login_for(&url).or(in_variables).or_else(|| login_in(root));
        all.push(Entry::index(url).with_login(found));
    }
    all
}

fn of_bun(sources: &Sources) -> Vec<Entry> {
    let mut all = Vec::new();
    if let Some(url) = sources.variable("BUN_CONFIG_REGISTRY") {
        let token = sources.variable("BUN_CONFIG_TOKEN");
        all.push(Entry::index(url).with_login(token.as_deref().map(bearer)));
    }
    let Some(root) = sources.settings(&BUN.files[0]) else { return all };
    // A value is a text, or `$NAME`.
    let get = |node: &Node, path: &[&str]| match node.get(path)?.strip_prefix('$') {
        Some(name) => sources.variable(name.trim_matches(['{', '}'])),
        None => node.get(path).map(str::to_owned),
    };
    let scopes = root.all(&["install", "scopes"]).into_iter().flat_map(Node::entries);
    for node in scopes.map(|(_, node)| node).chain(root.all(&["install", "registry"])) {
        let Some(url) = get(node, &[]).or_else(|| get(node, &["url"])) else { continue };
        let login = match (get(node, &["token"]), get(node, &["username"])) {
            (Some(token), _) => Some(bearer(&token)),
            (None, Some(user)) => get(node, &["password"]).map(|password| basic(&user, &password)),
            (None, None) => None,
        };
        all.push(Entry::index(url).with_login(login));
    }
    all
}
