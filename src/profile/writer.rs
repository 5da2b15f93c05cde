//! A policy, written back as a profile.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::choice::Choice;
use super::values::VERSION;
use crate::output::terminal::escape;
use crate::policy::units::{format_duration, format_size};
use crate::policy::{
    Commands, Env, Filesystem, Grant, Limit, Limits, Network, Origin, PathSpec, Policy, PortMap,
    Process, Route, Routing, ScanSettings, Sourced,
};

const COMMENT_COLUMN: usize = 56;

/// A profile's keys and values in order, each value with its origin.
pub struct Listing {
    rows: Vec<Row>,
    /// What flags said that no key can.
    notes: Vec<String>,
}

struct Row {
    table: &'static str,
    key: String,
    values: Vec<Sourced<Value>>,
    is_list: bool,
}

impl Listing {
    /// All of `policy`, as a profile that extends nothing. Paths from flags start at `cwd`.
    pub fn whole(policy: &Policy, cwd: &Path) -> Self {
        let Policy {
            name,
            level,
            filesystem,
            network,
            env,
            limits,
            process: Process { hostname, chdir, seccomp },
            commands: Commands { allow, deny },
            scan: ScanSettings { ignore, allow: allowed_commands },
            routing,
            audit_required,
            files: _,
            signature: _,
        } = policy;
        let mut listing = Self { rows: Vec::new(), notes: Vec::new() };
        let unset = |value| Sourced::new(value, Origin::Unset);
        listing.one("", "version", &unset(json!(VERSION)), Value::clone);
        listing.maybe("", "name", &(!name.is_empty()).then(|| unset(json!(name))), Value::clone);
        listing.one("", "extends", &unset(json!([])), Value::clone);
        listing.one("", "level", level, |level| json!(*level as u8));
        listing.filesystem(filesystem, cwd);
        listing.network(network);
        listing.env(env);
        listing.limits(limits);
        listing.maybe("process", "hostname", hostname, text);
        listing.maybe("process", "chdir", chdir, |path| template(path, cwd).into());
        listing.maybe("process", "seccomp", seccomp, |path| template(path, cwd).into());
        if let Some(allow) = allow {
            listing.row("commands", "allow", allow, text, true);
        }
        listing.list("commands", "deny", deny, text);
        listing.list("scan", "ignore", ignore, text);
        listing.list("scan", "allow", allowed_commands, text);
        listing.routing(routing);
        listing.one("audit", "required", audit_required, |on| json!(on));
        listing
    }

    pub fn to_json(&self) -> Value {
        let mut root = Value::Object(Map::new());
        for Row { table, key, values, is_list } in &self.rows {
            let mut values = values.iter().map(|one| one.value.clone());
            let tables = table.split('.').filter(|name| !name.is_empty());
            tables.fold(&mut root, |outer, name| &mut outer[name])[key] =
                if *is_list { values.collect() } else { values.next().unwrap_or_default() };
        }
        root
    }

    /// TOML, with each value's origin in a comment.
    pub fn to_toml(&self) -> String {
        let mut out = String::new();
        let mut line = |text: String, origin: &Origin| {
            let _ = match origin {
                Origin::Unset => writeln!(out, "{text}"),
                _ => writeln!(out, "{text:<COMMENT_COLUMN$} # {}", escape(&origin.to_string())),
            };
        };
        let mut current = "";
        for Row { table, key, values, is_list } in &self.rows {
            if std::mem::replace(&mut current, table) != *table {
                line(format!("\n[{table}]"), &Origin::Unset);
            }
            let key = toml_key(key);
            match (&values[..], is_list) {
                ([one], false) => line(format!("{key} = {}", toml_value(&one.value)), &one.origin),
                ([one], true) => line(format!("{key} = [{}]", toml_value(&one.value)), &one.origin),
                ([], _) => line(format!("{key} = []"), &Origin::Unset),
                _ => {
                    line(format!("{key} = ["), &Origin::Unset);
                    for one in values {
                        line(format!("  {},", toml_value(&one.value)), &one.origin);
                    }
                    line("]".into(), &Origin::Unset);
                }
            }
        }
        self.notes.iter().for_each(|note| line(format!("\n# {}", escape(note)), &Origin::Unset));
        out
    }

    fn filesystem(&mut self, filesystem: &Filesystem, cwd: &Path) {
        let Filesystem { workspace, read, write, hide, tmpfs, devices, sockets, toolchains, cache } =
            filesystem;
        let grant = |grant: &Grant| grant_value(grant, cwd);
        self.one("filesystem", "workspace", workspace, |access| access.word().into());
        self.one("filesystem", "toolchains", toolchains, |on| json!(on));
        self.one("filesystem", "cache", cache, |on| json!(on));
        self.list("filesystem", "read", read, grant);
        self.list("filesystem", "write", write, grant);
        self.list("filesystem", "hide", hide, |path| match path {
            // From a flag, it is a glob only if no file has that very name.
            PathSpec::Literal(name) if cwd.join(name).exists() => {
                globset::escape(&template(path, cwd)).into()
            }
            _ => template(path, cwd).into(),
        });
        self.list("filesystem", "tmpfs", tmpfs, |path| template(path, cwd).into());
        self.list("filesystem", "devices", devices, grant);
        self.list("filesystem", "sockets", sockets, grant);
    }

    fn network(&mut self, Network { mode, allow, deny, connect, publish }: &Network) {
        let ports = |&PortMap { from, to }: &PortMap| {
            if from == to { json!(from) } else { json!(format!("{from}:{to}")) }
        };
        self.one("network", "mode", mode, |mode| mode.word().into());
        self.list("network", "allow", allow, text);
        self.list("network", "deny", deny, text);
        self.list("network", "connect", connect, ports);
        self.list("network", "publish", publish, ports);
    }

    fn env(&mut self, Env { inherit, pass, set }: &Env) {
        self.one("env", "inherit", inherit, |inherit| inherit.word().into());
        self.list("env", "pass", pass, text);
        let latest: std::collections::BTreeMap<_, _> =
            set.iter().map(|entry| (entry.value.0.to_string_lossy(), entry)).collect();
        for (name, entry) in latest {
            self.one("env.set", &name, entry, |(_, value)| text(&value.display()));
        }
    }

    fn limits(&mut self, limits: &Limits) {
        let Limits { timeout, memory, cpu, processes, file_size, open_files } = limits;
        self.limit("timeout", timeout, format_duration);
        self.limit("memory", memory, format_size);
        self.limit("cpu", cpu, format_duration);
        self.limit("processes", processes, |count| count);
        self.limit("file_size", file_size, format_size);
        self.limit("open_files", open_files, |count| count);
    }

    fn routing(
        &mut self,
        Routing { safe, moderate, high, critical, backend, bwrap, target: _ }: &Routing,
    ) {
        let route = |route: &Route| match route[..] {
            [] => json!(["blocked"]),
            _ => route.iter().map(text).collect(),
        };
        self.one("routing", "safe", safe, route);
        self.one("routing", "moderate", moderate, route);
        self.one("routing", "high", high, route);
        self.one("routing", "critical", critical, route);
        if let Some(Sourced { value, origin }) = backend {
            self.notes.push(format!("{origin}: every route that does not block is {value}"));
        }
        if let Some(Sourced { value, origin }) = bwrap {
            self.notes.push(format!("{origin}: bubblewrap is {}", value.display()));
        }
    }

    fn limit<T: Copy, V: Into<Value>>(&mut self, key: &str, limit: &Limit<T>, show: fn(T) -> V) {
        self.maybe("limits", key, limit, |value| value.map_or("none".into(), |v| show(v).into()));
    }

    fn maybe<T>(
        &mut self,
        table: Table,
        key: &str,
        value: &Option<Sourced<T>>,
        show: impl Show<T>,
    ) {
        if let Some(value) = value {
            self.one(table, key, value, show);
        }
    }

    fn one<T>(&mut self, table: Table, key: &str, value: &Sourced<T>, show: impl Show<T>) {
        self.row(table, key, std::slice::from_ref(value), show, false);
    }

    fn list<T>(&mut self, table: Table, key: &str, items: &[Sourced<T>], show: impl Show<T>) {
        if !items.is_empty() {
            self.row(table, key, items, show, true);
        }
    }

    fn row<T>(
        &mut self,
        table: Table,
        key: &str,
        items: &[Sourced<T>],
        show: impl Show<T>,
        is_list: bool,
    ) {
        let values = items.iter().map(|one| Sourced::new(show(&one.value), one.origin.clone()));
        self.rows.push(Row { table, key: key.into(), values: values.collect(), is_list });
    }
}

type Table = &'static str;

trait Show<T>: Fn(&T) -> Value {}
impl<T, F: Fn(&T) -> Value> Show<T> for F {}

fn text(value: &impl ToString) -> Value {
    value.to_string().into()
}

fn template(path: &PathSpec, cwd: &Path) -> String {
    match path {
        PathSpec::Literal(path) => cwd.join(path).display().to_string().replace('$', "$$"),
        PathSpec::Template(text) => text.clone(),
    }
}

fn grant_value(Grant { source, target, optional }: &Grant, cwd: &Path) -> Value {
    if target.is_none() && !optional {
        return template(source, cwd).into();
    }
    let mut table = json!({ "source": template(source, cwd) });
    if let Some(target) = target {
        table["target"] = template(target, cwd).into();
    }
    if *optional {
        table["optional"] = true.into();
    }
    table
}

fn toml_key(key: &str) -> String {
    let is_bare = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { key.into() } else { toml_value(&key.into()) }
}

/// On one line, and safe to print on a terminal.
pub fn toml_value(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml_value).collect::<Vec<_>>().join(", "))
        }
        Value::Object(table) => {
            let pairs = table.iter().map(|(key, value)| format!("{key} = {}", toml_value(value)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        // JSON's scalars are TOML's too.
        _ => value.to_string().chars().map(printable).collect(),
    }
}

fn printable(c: char) -> String {
    let plain = c.to_string();
    if escape(&plain) == plain { plain } else { format!("\\u{:04x}", c as u32) }
}
