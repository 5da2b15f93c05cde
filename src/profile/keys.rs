//! Every key of a profile. The reader, its suggestions and the schema all come from this table.

use serde_json::Value as Json;

use super::document::{Node, Problem};
use super::setting::Setting;
use super::values::{
    Assignment, Backends, CommandPrefix, Count, FromNode, Label, Memory, PathGlob,
    SandboxedBackends, Size, Time, VariableGlob, Version,
};
use crate::policy::Tier;

pub struct Key {
    /// Empty at the top level.
    pub table: &'static str,
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    /// Reads the value, or one item of it.
    pub read: fn(&Node) -> Result<Setting, Problem>,
    pub schema: fn() -> Json,
}

pub enum Shape {
    One,
    List,
    /// A list that says something even when it is empty.
    ListWith(Setting),
    Map,
}

fn schema_of<T: FromNode>(_: fn(T) -> Setting) -> Json {
    T::schema()
}

macro_rules! keys {
    ($([$table:literal] $($name:literal: $shape:expr, $make:expr, $about:literal;)*)*) => {
        &[$($(Key {
            table: $table,
            name: $name,
            shape: { use Shape::*; $shape },
            about: $about,
            read: |node| FromNode::read(node).map($make),
            schema: || schema_of($make),
        },)*)*]
    };
}

pub static KEYS: &[Key] = keys! {
    [""]
    "$schema": One, |_: String| Setting::Remark, "The schema, for editors.";
    "version": One, |Version| Setting::Remark, "The version of the format.";
    "name": One, |Label(name)| Setting::Name(name), "The name in messages and the audit log.";
    "description": One, Setting::Description, "One line for `sbx profile list`.";
    "extends": ListWith(Setting::OwnParents), Setting::Extends,
        "Profiles to build on: names or relative files. The default is \"default\"; [] is nothing.";
    "level": One, Setting::Level, "1: limits and audit only. 2: sandbox. 3: sandbox and scan.";

    ["filesystem"]
    "workspace": One, Setting::Workspace, "Access to the git work tree, or the current folder.";
    "read": List, Setting::Read, "Paths to show read-only. `~` and $VAR expand.";
    "write": List, Setting::Write, "Paths to show writable. `~` and $VAR expand.";
    "hide": List, |PathGlob(path)| Setting::Hide(path), "Paths or globs to hide. They always win.";
    "tmpfs": List, Setting::Tmpfs, "Empty, writable folders that are thrown away.";
    "devices": List, Setting::Device, "Host devices to let in.";
    "sockets": List, Setting::Socket, "Host Unix sockets to let in.";
    "toolchains": One, Setting::Toolchains, "Show the toolchains on PATH, and git's identity.";
    "cache": One, Setting::Cache, "Keep this workspace's downloads between runs.";

    ["network"]
    "mode": One, Setting::Mode, "\"host\" shares the host's whole network.";
    "allow": List, Setting::AllowHost, "Names, *.names, addresses or ranges, with optional ports.";
    "deny": List, Setting::DenyHost, "Hosts to refuse. They always win.";
    "connect": List, Setting::Connect, "Host loopback ports to reach: PORT or \"INSIDE:HOST\".";
    "publish": List, Setting::Publish, "Ports to offer to the host: PORT or \"HOST:INSIDE\".";

    ["env"]
    "inherit": One, Setting::Inherit, "Which variables get in. \"filtered\" drops secrets.";
    "pass": List, |VariableGlob(name)| Setting::Pass(name),
        "Variables to pass in. An exact name passes even a secret; a glob does not.";
    "set": Map, |Assignment(name, value)| Setting::Set(name, value.into()), "Variables to set.";

    ["limits"]
    "timeout": One, |Time(limit)| Setting::Timeout(limit), "Wall time: 30, \"10m\" or \"none\".";
    "memory": One, |Memory(limit)| Setting::Memory(limit), "Memory: \"2GiB\" or \"none\".";
    "cpu": One, |Time(limit)| Setting::Cpu(limit), "Processor time: \"5m\" or \"none\".";
    "processes": One, |Count(limit)| Setting::Processes(limit), "Processes and threads at once.";
    "file_size": One, |Size(limit)| Setting::FileSize(limit), "The largest file to write.";
    "open_files": One, |Count(limit)| Setting::OpenFiles(limit), "Open descriptors per process.";

    ["process"]
    "hostname": One, |Label(name)| Setting::Hostname(name), "The host name inside.";
    "chdir": One, Setting::Chdir, "The folder to start in, as seen inside.";
    "seccomp": One, Setting::Seccomp, "A file of compiled BPF, loaded on top of sbx's filter.";

    ["commands"]
    "allow": ListWith(Setting::OnlyListedCommands),
        |CommandPrefix(entry)| Setting::AllowCommand(entry),
        "Programs, with leading arguments. When present, nothing else may be named.";
    "deny": List, |CommandPrefix(entry)| Setting::DenyCommand(entry),
        "Programs, with leading arguments, to refuse. They always win.";

    ["scan"]
    "ignore": List, Setting::IgnoreRule, "Rules to switch off; `sbx rules` lists them.";
    "allow": List, Setting::AllowScan, "Commands that are known false positives.";

    ["routing"]
    "safe": One, |Backends(route)| Setting::Route(Tier::Safe, route),
        "Backends for SAFE commands. The first usable one wins.";
    "moderate": One, |Backends(route)| Setting::Route(Tier::Moderate, route),
        "Backends for MODERATE commands.";
    "high": One, |Backends(route)| Setting::Route(Tier::High, route),
        "Backends for HIGH commands.";
    "critical": One, |SandboxedBackends(route)| Setting::Route(Tier::Critical, route),
        "Backends for CRITICAL commands; never \"direct\".";

    ["audit"]
    "required": One, Setting::AuditRequired, "Refuse to run if the log cannot be written.";

    ["lint"]
    "ignore": List, Setting::IgnoreLint, "Lints of `sbx profile validate` to switch off.";
};

pub fn keys_of(table: &str) -> impl Iterator<Item = &'static Key> + Clone {
    KEYS.iter().filter(move |key| key.table == table)
}

pub fn tables() -> impl Iterator<Item = &'static str> + Clone {
    KEYS.chunk_by(|one, next| one.table == next.table).skip(1).map(|keys| keys[0].table)
}
