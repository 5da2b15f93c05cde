//! Every key of a profile, a row each.
//!
//! A row gives the key's `Setting`, the syntax of its value, the field of `Policy` that it fills
//! and its rule for trust. Reading, merging, `profile show`, the schema and the man page follow
//! from it. The field's type says whether the key is one value or a list.
//!
//! For `[[table.key]]`, use a `Vec` field and a syntax that reads a table, as `Grant` does. For
//! `[key.NAME]`, use a `Vec` field and a syntax with `IS_NAMED`, as `Assignment` does.

use serde::Serialize;

use super::credentials::LoginHost;
use super::key::{Field, Key, Shape, Stored, keys, shape_of};
use super::values::{
    Assignment, Backends, CommandPrefix, Count, Label, Memory, PathGlob, PlainName,
    SandboxedBackends, SettingName, Size, Syntax, Time, VariableGlob, Version,
};
use super::widening::{self as trust, Comparison};
use crate::policy::{
    Access, Agent, Checkpoints, Grant, HostRule, Inherit, Level, NetworkMode, Origin, PathSpec,
    Policy, PortMap, RequestRule, ScanRule, Secret, Sourced, SshAgent,
};

keys! {
    [""]
    "level": Level(Level) => level, trust::lowered,
        "1: limits and audit only. 2: sandbox. 3: sandbox and scan.";
    "secrets": Secret(Secret) => network.secrets, trust::added,
        "[secrets.NAME]: a value that the proxy adds for its `hosts`, and the command never sees.",
        first: |policy, new| policy.network.secrets.retain(|old| old.value.name != new.name);

    ["filesystem"]
    "workspace": Workspace(Access) => filesystem.workspace, trust::raised,
        "Access to the git work tree, or the current folder.";
    "read": Read(Grant) => filesystem.read, trust::read_outside_workspace,
        "Paths to show read-only. `~` and $VAR expand.";
    // Even in the workspace: a more specific rule could reopen git's hooks or this profile.
    "write": Write(Grant) => filesystem.write, trust::added,
        "Paths to show writable. `~` and $VAR expand.";
    "hide": Hide(PathGlob) => filesystem.hide, trust::revealing_hide,
        "Paths or globs to hide. They always win.";
    "tmpfs": Tmpfs(PathSpec) => filesystem.tmpfs, trust::added,
        "Empty, writable folders that are thrown away.";
    "devices": Device(Grant) => filesystem.devices, trust::added, "Host devices to let in.";
    "sockets": Socket(Grant) => filesystem.sockets, trust::added, "Host Unix sockets to let in.";
    "toolchains": Toolchains(bool) => filesystem.toolchains, trust::raised,
        "Show the toolchains on PATH, and git's identity.", first: drop_user_tools;
    "user_tools": UserTools(bool) => filesystem.user_tools, trust::raised,
        "Also show the user's git settings, downloaded modules and further toolchains.";
    "copy_settings": CopiedKey(SettingName) => filesystem.copy_settings, trust::added,
        "Only in personal.toml: \"TOOL:KEY\" settings to copy although sbx cannot tell that they are harmless.";
    "cache": Cache(bool) => filesystem.cache, trust::raised,
        "Keep this workspace's downloads between runs.";
    "leftovers": Leftovers(bool) => filesystem.leftovers, trust::raised,
        "Keep what a run leaves in its private folders, for `sbx leftovers`.";
    "home": Home(PlainName) => filesystem.home, trust::added,
        "The name of a private home folder that lasts, for this workspace.";
    "checkpoint": Checkpoint(Checkpoints) => filesystem.checkpoint, no_checkpoints,
        "Record the workspace for `sbx rewind`: true before the command, \"5m\" at that interval too.";

    ["network"]
    "mode": Mode(NetworkMode) => network.mode, trust::raised,
        "\"host\" shares the host's whole network.", first: drop_allowed_hosts;
    "allow": AllowHost(HostRule) => network.allow, trust::added,
        "Names, *.names, addresses or ranges, with optional ports, or groups such as @npm.";
    "deny": DenyHost(HostRule) => network.deny, trust::dropped,
        "Hosts to refuse. They always win.";
    // Dropping one may leave its host to a wider rule.
    "requests": AllowRequest(RequestRule) => network.requests, trust::changed,
        "\"METHOD HOST[:PORT]/PATH\": the host is allowed, and takes only such requests.";
    "git_logins": GitLogin(LoginHost) => network.git_logins, trust::added,
        "HOST[:PORT]: git uses your login there, and the command never sees it.";
    "ask": Ask(bool) => network.ask, trust::raised,
        "Hold a connection to a host that no rule names, and ask.";
    // A port can be listened on only once, so the later entry for it wins.
    "connect": Connect(PortMap) => network.connect, trust::added,
        "Host loopback ports to reach: PORT or \"INSIDE:HOST\".",
        first: |policy, new| policy.network.connect.retain(|old| old.value.from != new.from);
    "publish": Publish(PortMap) => network.publish, trust::added,
        "Ports to offer to the host: PORT or \"HOST:INSIDE\".",
        first: |policy, new| policy.network.publish.retain(|old| old.value.from != new.from);

    ["env"]
    "inherit": Inherit(Inherit) => env.inherit, trust::raised,
        "Which variables get in. \"filtered\" drops secrets.";
    "pass": Pass(VariableGlob) => env.pass, trust::passed_secret,
        "Variables to pass in. An exact name passes even a secret; a glob does not.",
        first: |policy, name| policy.env.set.retain(|old| old.value.0 != **name);
    // PATH, LD_PRELOAD and many more change what a command does.
    "set": Set(Assignment) => env.set, trust::added, "Variables to set.";

    ["limits"]
    "timeout": Timeout(Time) => limits.timeout, trust::longer_timeout,
        "Wall time: 30, \"10m\" or \"none\".";
    "memory": Memory(Memory) => limits.memory, trust::looser, "Memory: \"2GiB\" or \"none\".";
    "cpu": Cpu(Time) => limits.cpu, trust::looser, "Processor time: \"5m\" or \"none\".";
    "processes": Processes(Count) => limits.processes, trust::looser,
        "Processes at once. Threads do not count.";
    "file_size": FileSize(Size) => limits.file_size, trust::looser, "The largest file to write.";
    "open_files": OpenFiles(Count) => limits.open_files, trust::looser,
        "Open descriptors per process.";

    // A filter can make a system call seem to succeed, and the other two change what a command
    // means, so no value of these three counts as narrower.
    ["process"]
    "hostname": Hostname(Label) => process.hostname, trust::changed, "The host name inside.";
    "chdir": Chdir(PathSpec) => process.chdir, trust::changed,
        "The folder to start in, as seen inside.";
    "seccomp": Seccomp(PathSpec) => process.seccomp, trust::changed,
        "A file of compiled BPF, loaded on top of sbx's filter.";
    "agent": Agent(Agent) => process.agent, trust::added,
        "A coding agent to show, and to give its key as a secret and the user's preferences.";
    "userns": Userns(bool) => process.userns, trust::raised,
        "Let the command make user, PID and network namespaces.";
    "container": Container(bool) => process.container, trust::raised,
        "This container is the job's own: without namespaces, share its /tmp, /dev/shm, terminals and loopback.";
    "ssh_agent": SshAgent(SshAgent) => process.ssh_agent, other_agent,
        "Let git log in and sign with the ssh agent's keys, or with the one named.";

    ["commands"]
    "allow": AllowCommand(CommandPrefix) => commands.allow, trust::longer_allowlist,
        "Programs, with leading arguments. When present, nothing else may be named.",
        if_present: Setting::OnlyListedCommands;
    "deny": DenyCommand(CommandPrefix) => commands.deny, trust::dropped,
        "Programs, with leading arguments, to refuse. They always win.";

    ["scan"]
    "ignore": IgnoreRule(String) => scan.ignore, trust::added,
        "Rules to switch off; `sbx rules` lists them.";
    "allow": AllowScan(String) => scan.allow, trust::added,
        "Commands that are known false positives.";
    "rules": Rule(ScanRule) => scan.rules, trust::dropped,
        "Your own dangerous commands. They can only raise a tier.";

    ["routing"]
    "safe": SafeRoute(Backends) => routing.safe, trust::other_route,
        "Backends for SAFE commands. The first usable one wins.";
    "moderate": ModerateRoute(Backends) => routing.moderate, trust::other_route,
        "Backends for MODERATE commands.";
    "high": HighRoute(Backends) => routing.high, trust::other_route,
        "Backends for HIGH commands.";
    "critical": CriticalRoute(SandboxedBackends) => routing.critical, trust::other_route,
        "Backends for CRITICAL commands; never \"direct\".";

    ["audit"]
    "required": AuditRequired(bool) => audit_required, trust::lowered,
        "Refuse to run if the log cannot be written.";
}

/// The user's tools come on top of the toolchains, so they go when those do.
fn drop_user_tools(policy: &mut Policy, toolchains: &bool) {
    if !toolchains {
        policy.filesystem.user_tools = Sourced::default();
    }
}

/// A command could otherwise write a profile that lets the next run go unrecorded.
fn no_checkpoints(key: &Comparison<Checkpoints>) -> trust::Wider {
    key.those(|new| *new == Checkpoints::Off && !key.had(|old| old == new))
}

fn other_agent(key: &Comparison<SshAgent>) -> trust::Wider {
    key.those(|new| *new != SshAgent::Off && !key.had(|old| old == new))
}

/// The whole network takes the place of an inherited allowlist.
fn drop_allowed_hosts(policy: &mut Policy, mode: &NetworkMode) {
    if *mode == NetworkMode::Host {
        policy.network.allow.clear();
    }
}

macro_rules! file_key {
    ($name:literal, $syntax:ty, $make:expr, $about:literal) => {
        Key {
            table: "",
            name: $name,
            shape: Shape::One,
            about: $about,
            read: |node| <$syntax>::read(node).map($make),
            schema: <$syntax>::schema,
            if_present: None,
            stored: None,
        }
    };
}

/// These are about the file, and fill no field of the policy.
static HEADING: [Key<Setting>; 6] = [
    file_key!("$schema", String, |_| Setting::Remark, "The schema, for editors."),
    file_key!("version", Version, |()| Setting::Remark, "The version of the format."),
    file_key!("name", Label, Setting::Name, "The name in messages and the audit log."),
    file_key!("description", String, Setting::Description, "One line for `sbx profile list`."),
    Key {
        shape: Shape::List,
        if_present: Some(|| Setting::OwnParents),
        ..file_key!(
            "extends",
            String,
            Setting::Extends,
            "Profiles to build on: names or relative files. The default is \"default\"; [] is nothing."
        )
    },
    Key {
        shape: Shape::List,
        ..file_key!(
            "workspaces",
            PathSpec,
            Setting::ListedWorkspace,
            "Only in personal.toml: the workspaces that get its secrets, git logins and ssh agent."
        )
    },
];
static IGNORED_LINTS: Key<Setting> = Key {
    table: "lint",
    shape: Shape::List,
    ..file_key!(
        "ignore",
        String,
        Setting::IgnoreLint,
        "Lints of `sbx profile validate` to switch off."
    )
};

pub fn all() -> impl Iterator<Item = &'static Key<Setting>> + Clone {
    HEADING.iter().chain(ROWS).chain([&IGNORED_LINTS])
}

pub fn keys_of(table: &str) -> impl Iterator<Item = &'static Key<Setting>> + Clone {
    all().filter(move |key| key.table == table)
}

pub fn tables() -> impl Iterator<Item = &'static str> + Clone {
    let starts = all().zip(all().skip(1)).filter(|(before, key)| before.table != key.table);
    starts.map(|(_, key)| key.table)
}

/// A line for each way in which `policy` is wider than `base`. When in doubt, it is wider.
pub fn widenings(
    policy: &Policy,
    base: &Policy,
    place: &crate::host::Place,
) -> Vec<Sourced<String>> {
    let of_key = |key: &'static Key<Setting>| {
        let found = key.stored.iter().flat_map(|stored| (stored.widenings)(policy, base, place));
        found.map(|one| Sourced::new(format!("{}: {}", key.path(), one.value), one.origin))
    };
    ROWS.iter().flat_map(of_key).collect()
}

/// The keys in which `policy` is wider than `base`.
pub fn wider_keys(policy: &Policy, base: &Policy, place: &crate::host::Place) -> Vec<String> {
    let is_wider = |stored: &Stored| !(stored.widenings)(policy, base, place).is_empty();
    ROWS.iter().filter(|key| key.stored.as_ref().is_some_and(is_wider)).map(Key::path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A field with no row would be left out of `profile show` and of the check for trust.
    #[test]
    fn every_field_of_the_policy_has_a_row() {
        let set_elsewhere = ["name", "routing.backend"];
        let rows = ROWS.iter().flat_map(|key| &key.stored).map(|stored| stored.field.join("."));
        let known: Vec<String> = rows.chain(set_elsewhere.map(String::from)).collect();
        let policy = serde_json::to_value(Policy::default()).unwrap();
        for (name, value) in policy.as_object().unwrap() {
            if !known.contains(name) {
                let fields = value.as_object().filter(|fields| !fields.is_empty());
                for field in fields.unwrap_or_else(|| panic!("{name} has no row")).keys() {
                    assert!(
                        known.contains(&format!("{name}.{field}")),
                        "{name}.{field} has no row"
                    );
                }
            }
        }
    }
}
