//! Profiles in the format of shannot, another wrapper of bubblewrap.

use std::path::Path;

use super::document::{Node, Problem, Value};
use super::keys::Setting;
use super::layer::{Layer, MAX_SETTINGS};
use super::values::{Assignment, CommandPrefix, Label, Syntax, unknown_key};
use crate::policy::{Access, Grant, Inherit, NetworkMode, PathSpec};

/// After `name` and `$schema`, each is one that our own format lacks.
const KEYS: [&str; 10] = [
    "name",
    "$schema",
    "allowed_commands",
    "binds",
    "tmpfs_paths",
    "environment",
    "seccomp_profile",
    "network_isolation",
    "user_namespace_isolation",
    "additional_args",
];

pub fn recognises(root: &Node) -> bool {
    let Value::Table(entries) = &root.value else { return false };
    let has = |is: &dyn Fn(&str) -> bool| entries.iter().any(|entry| is(&entry.key));
    // `environment` beside one of our own tables is a slip for `env`.
    has(&|key| KEYS[2..].contains(&key))
        && !has(&|key| key == "extends" || super::keys::tables().any(|table| table == key))
}

/// Relative paths on the host start at `folder`.
pub fn read(root: &Node, folder: &Path, layer: &mut Layer) {
    let mut arguments: &[Node] = &[];
    for entry in root.entries().into_iter().flatten() {
        let node = &entry.node;
        let mut each = |read: &dyn Fn(&Node) -> Result<Setting, Problem>| {
            node.items().iter().for_each(|item| layer.add(item.focus(), read(item)));
        };
        match entry.key.as_str() {
            "$schema" => {}
            "name" => layer.add(&node.span, Label::read(node).map(Setting::Name)),
            "allowed_commands" => {
                each(&|item| CommandPrefix::read(item).map(Setting::AllowCommand));
            }
            "binds" => each(&|item| bind(item, folder)),
            "tmpfs_paths" => each(&|item| inner_path(item).map(Setting::Tmpfs)),
            "environment" => {
                layer.add_entries(node, |entry| Assignment::read(entry).map(Setting::Set))
            }
            "seccomp_profile" => {
                layer.add(&node.span, host_path(node, folder).map(Setting::Seccomp));
            }
            "network_isolation" => {
                let mode = |isolated| if isolated { NetworkMode::Off } else { NetworkMode::Host };
                layer.add(&node.span, bool::read(node).map(mode).map(Setting::Mode));
            }
            // The backend decides on the user namespace.
            "user_namespace_isolation" => layer.problems.extend(bool::read(node).err()),
            "additional_args" => arguments = node.items(),
            key => layer.problems.push(unknown_key(key, &entry.key_span, KEYS)),
        }
    }
    let has_binds = layer.settings.iter().any(|(_, setting)| shown_at(setting).is_some());
    let mut arguments = arguments.iter();
    // Each `--dir` looks at all before it, and a profile past the limit is refused anyway.
    while let Some(option) = arguments.next().filter(|_| layer.settings.len() <= MAX_SETTINGS) {
        let setting = bwrap_option(option, &mut arguments, folder, layer);
        if setting.is_err() {
            // What follows may be its values.
            arguments = [].iter();
        }
        layer.add(&option.span, setting);
    }
    // Without binds nothing could run, so such a profile gets the system folders alone.
    let base = if has_binds {
        vec![Setting::OwnParents]
    } else {
        let no_workspace = Setting::Workspace(Access::None);
        vec![no_workspace, Setting::Toolchains(false), Setting::Inherit(Inherit::None)]
    };
    base.into_iter().for_each(|setting| layer.add(&root.span, Ok(setting)));
}

fn bind(node: &Node, folder: &Path) -> Result<Setting, Problem> {
    let (mut source, mut target, mut read_only) = (None, None, true);
    for entry in node.entries()? {
        match entry.key.as_str() {
            "source" => source = Some(host_path(&entry.node, folder)?),
            "target" => target = Some(inner_path(&entry.node)?),
            "read_only" => read_only = bool::read(&entry.node)?,
            "create_target" => _ = bool::read(&entry.node)?,
            key => {
                let known = ["source", "target", "read_only", "create_target"];
                return Err(unknown_key(key, &entry.key_span, known));
            }
        }
    }
    let source = source.ok_or_else(|| node.invalid("`source` is missing"))?;
    let grant = Grant { target: target.filter(|path| *path != source), source, optional: true };
    Ok(if read_only { Setting::Read(grant) } else { Setting::Write(grant) })
}

fn bwrap_option(
    option: &Node,
    rest: &mut std::slice::Iter<Node>,
    folder: &Path,
    layer: &Layer,
) -> Result<Setting, Problem> {
    let name = String::read(option)?;
    let mut value = || rest.next().ok_or_else(|| option.invalid(format!("{name} lacks a value")));
    Ok(match name.as_str() {
        "--hostname" => Setting::Hostname(Label::read(value()?)?),
        "--chdir" => Setting::Chdir(inner_path(value()?)?),
        "--tmpfs" => Setting::Tmpfs(inner_path(value()?)?),
        "--setenv" => {
            Setting::Set((String::read(value()?)?.into(), String::read(value()?)?.into()))
        }
        "--dir" => {
            let path = inner_path(value()?)?;
            let mut shown = layer.settings.iter().filter_map(|(_, setting)| shown_at(setting));
            // A folder that a bind already shows must not be covered by an empty one.
            let is_shown = shown.any(|at| Path::new(&path.to_string()).starts_with(at.to_string()));
            if is_shown { Setting::Remark } else { Setting::Tmpfs(path) }
        }
        "--ro-bind" | "--ro-bind-try" | "--bind" | "--bind-try" => {
            let source = host_path(value()?, folder)?;
            let target = Some(inner_path(value()?)?).filter(|target| *target != source);
            let grant = Grant { source, target, optional: name.ends_with("-try") };
            if name.starts_with("--ro") { Setting::Read(grant) } else { Setting::Write(grant) }
        }
        "--die-with-parent" | "--unshare-pid" | "--unshare-ipc" | "--unshare-uts" => {
            Setting::Remark
        }
        _ => {
            let problem = option.invalid(format!("sbx cannot pass `{name}` on to bwrap"));
            return Err(
                problem.help("remove it, or say the same with the keys of `sbx profile schema`")
            );
        }
    })
}

fn shown_at(setting: &Setting) -> Option<&PathSpec> {
    match setting {
        Setting::Read(grant) | Setting::Write(grant) => {
            Some(grant.target.as_ref().unwrap_or(&grant.source))
        }
        _ => None,
    }
}

/// The format has no variables, so a dollar sign is itself.
fn template(path: &str) -> PathSpec {
    PathSpec::Template(path.replace('$', "$$"))
}

fn is_rooted(path: &str) -> bool {
    path.starts_with('/') || path == "~" || path.starts_with("~/")
}

fn host_path(node: &Node, folder: &Path) -> Result<PathSpec, Problem> {
    let path = String::read(node)?;
    if is_rooted(&path) {
        return Ok(template(&path));
    }
    let joined = folder.join(path);
    joined.to_str().map(template).ok_or_else(|| node.invalid("the profile's folder is not UTF-8"))
}

fn inner_path(node: &Node) -> Result<PathSpec, Problem> {
    match String::read(node)? {
        path if is_rooted(&path) => Ok(template(&path)),
        _ => Err(node.invalid("a path inside the sandbox must be absolute")),
    }
}
