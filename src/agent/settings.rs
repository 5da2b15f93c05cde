//! An agent's files of settings: reading them, and putting sbx's hook in or taking it out.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use jsonc_parser::json;
use serde_json::Value;

use crate::host::{self, Place};
use crate::policy::Agent;

const LARGEST: u64 = 8 << 20;

pub fn user_folder(agent: Agent, place: &Place) -> Result<PathBuf> {
    let home = place.dirs.home.as_deref().context("there is no home folder; set HOME")?;
    Ok(agent.user_folder(home, &|name| std::env::var_os(name)))
}

/// The user's file that hooks go in.
pub fn hook_file(agent: Agent, place: &Place) -> Result<PathBuf> {
    let name = if agent == Agent::Codex { "hooks.json" } else { "settings.json" };
    Ok(user_folder(agent, place)?.join(name))
}

/// The project's folders of settings, from the top down. Only Codex reads those in between.
pub fn project_folders(agent: Agent, place: &Place) -> Vec<PathBuf> {
    let around = place.cwd.ancestors().take_while(|folder| folder.starts_with(place.base()));
    let is_read = |at: &&Path| agent == Agent::Codex || [place.base(), &place.cwd].contains(at);
    let mut folders: Vec<_> = around.filter(is_read).map(|at| agent.folder_in(at)).collect();
    folders.reverse();
    folders
}

/// Each folder of settings that applies at `place`. A later one outranks an earlier.
pub fn folders(agent: Agent, place: &Place) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(user_folder(agent, place).ok());
    for project in project_folders(agent, place) {
        if !folders.contains(&project) {
            folders.push(project);
        }
    }
    folders.push(PathBuf::from(match agent {
        Agent::Claude => "/etc/claude-code",
        Agent::Codex => "/etc/codex",
        Agent::Gemini => "/etc/gemini-cli",
    }));
    folders
}

/// The files of JSON in those folders, each with what it holds.
pub fn all(agent: Agent, place: &Place) -> Result<Vec<(PathBuf, Value)>> {
    let names: &[&str] = match agent {
        Agent::Claude => &["settings.json", "settings.local.json", "managed-settings.json"],
        Agent::Codex => &["hooks.json"],
        Agent::Gemini => &["settings.json"],
    };
    let folders = folders(agent, place);
    let files = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    files.map(|file| read_json(&file).map(|value| (file, value))).collect()
}

/// A file that is missing is empty.
pub fn read(file: &Path) -> Result<String> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    match file.metadata() {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(String::new()),
        _ => host::read_text(file, LARGEST),
    }
}

pub fn read_json(file: &Path) -> Result<Value> {
    host::parse_json(&read(file)?).with_context(|| cannot_read(file))
}

/// Why the agent would pass over a file that sbx can read.
pub fn flaw(agent: Agent, file: &Path) -> Result<Option<serde_json::Error>> {
    Ok(match agent {
        Agent::Claude => serde_json::from_str::<Value>(&read(file)?).err(),
        // It takes no byte order mark either.
        Agent::Codex => serde_json::from_slice::<Value>(&host::read_bytes(file, LARGEST)?).err(),
        // It takes comments, and does not start with any other flaw.
        Agent::Gemini => None,
    })
}

pub fn read_toml(file: &Path) -> Result<Value> {
    toml::from_str(&read(file)?).with_context(|| cannot_read(file))
}

pub fn cannot_read(file: &Path) -> String {
    format!("cannot read {}", file.display())
}

/// The items of a list, or the value itself if it is none.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The words of a hook, if it is one that calls `sbx hook AGENT`.
pub fn own_words(agent: Agent, hook: &Value) -> Option<Vec<String>> {
    let words = shlex::split(hook["command"].as_str()?)?;
    let [program, subcommand, rest @ ..] = &words[..] else { return None };
    let is_sbx = Path::new(program).file_name()?.to_str()?.starts_with("sbx")
        || std::env::current_exe().is_ok_and(|own| own == Path::new(program));
    (is_sbx && subcommand == "hook" && rest.iter().any(|word| word == agent.name()))
        .then_some(words)
}

/// Puts a hook that runs `line` in the place of sbx's earlier ones, or only removes those.
/// Returns whether the file changed.
pub fn set_hook(agent: Agent, file: &Path, line: Option<&str>) -> Result<bool> {
    let old = read(file)?;
    let new = with_hook(agent, &old, line)
        .with_context(|| format!("{} is left as it is", file.display()))?;
    if new != old {
        replace(file, &new).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(new != old)
}

/// The rest of the text stays, with its comments and its layout.
pub fn with_hook(agent: Agent, text: &str, line: Option<&str>) -> Result<String> {
    let root = CstRootNode::parse(text, &Default::default())?;
    let top = root.object_value_or_create().context("it holds no JSON object")?;
    ensure_once(&top, "hooks")?;
    let events = top.object_value_or_create("hooks").context("its `hooks` is no object")?;
    let event = agent.event();
    ensure_once(&events, event)?;
    let groups = events.array_value_or_create(event).context("its hooks are no list")?;
    let matcher = agent.matcher();
    let mut wanted = line
        .map(|line| json!({"matcher": matcher, "hooks": [{"type": "command", "command": line}]}));
    let is_own =
        |hook: &CstNode| hook.to_serde_value().and_then(|it| own_words(agent, &it)).is_some();
    let mut had_own = false;
    for group in groups.elements().iter().filter_map(CstNode::as_object) {
        ensure_once(&group, "hooks")?;
        let hooks = group.array_value("hooks").map(|list| list.elements()).unwrap_or_default();
        let (own, others): (Vec<_>, Vec<_>) = hooks.into_iter().partition(is_own);
        had_own |= !own.is_empty();
        if own.is_empty() || !others.is_empty() {
            own.into_iter().for_each(CstNode::remove);
        // Codex trusts a hook by its place in the list, so the others keep theirs.
        } else if let Some(new) = wanted.take() {
            group.replace_with(new);
        } else {
            group.remove();
        }
    }
    if let Some(new) = wanted {
        groups.append(new);
    } else if !had_own {
        return Ok(text.into());
    }
    if let Some(empty) = events.get(event).filter(|_| groups.elements().is_empty()) {
        empty.remove();
    }
    if let Some(empty) = top.get("hooks").filter(|_| events.properties().is_empty()) {
        empty.remove();
    }
    Ok(root.to_string())
}

/// Of two members with one name, the first would be edited, and an agent reads the last.
fn ensure_once(object: &CstObject, name: &str) -> Result<()> {
    let names = object.properties().into_iter().filter_map(|one| one.name()?.decoded_value().ok());
    ensure!(names.filter(|one| one == name).count() < 2, "it has `{name}` twice; join the two");
    Ok(())
}

/// In one step, keeping the file's mode and any symlink that leads to it.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = if file.is_symlink() { file.canonicalize()? } else { file.into() };
    let folder = file.parent().unwrap_or(&file);
    host::create_private(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = file.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&file).map(drop).map_err(|failure| failure.error)
}
