//! Whether an agent would call sbx's hook. Each skips hooks in silence for reasons of its own.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::settings::{self, items};
use crate::host::Place;
use crate::policy::Agent;

#[derive(Serialize)]
pub struct Standing {
    pub agent: Agent,
    pub in_force: bool,
    /// Why not, and what to do.
    pub cause: Option<String>,
}

/// One of sbx's hooks, where it stands.
struct Found<'a> {
    file: &'a Path,
    place_in_list: (usize, usize),
    group: &'a Value,
    hook: &'a Value,
}

/// For each agent that is on `PATH`.
pub fn of_installed(place: &Place) -> Vec<Standing> {
    let installed = Agent::ALL.into_iter().filter(|agent| which::which(agent.name()).is_ok());
    installed.map(|agent| of(agent, place)).collect()
}

pub fn of(agent: Agent, place: &Place) -> Standing {
    let cause = obstacle(agent, place).unwrap_or_else(|error| Some(format!("{error:#}")));
    Standing { agent, in_force: cause.is_none(), cause }
}

fn obstacle(agent: Agent, place: &Place) -> Result<Option<String>> {
    let files = settings::all(agent, place)?;
    let install = format!("run `sbx hook {} --install`", agent.name());
    let mut cause = format!("it is not set up; {install}");
    for (file, value) in &files {
        for (outer, group) in items(&value["hooks"][agent.event()]).iter().enumerate() {
            for (inner, hook) in items(&group["hooks"]).iter().enumerate() {
                let Some(words) = settings::own_words(agent, hook) else { continue };
                let found = Found { file, place_in_list: (outer, inner), group, hook };
                let matcher = group["matcher"].as_str().unwrap_or_default();
                let sees = |tool: &&&str| {
                    matches!(matcher, "" | "*" | ".*") || matcher.split('|').any(|it| it == **tool)
                };
                let obstacle = if let Some(flaw) = settings::flaw(agent, file)? {
                    Some(format!(
                        "the agent ignores {}, which is not plain JSON: {flaw}",
                        file.display()
                    ))
                } else if which::which(&words[0]).is_err() {
                    Some(format!("it calls {}, which is gone; {install}", words[0]))
                } else if let Some(tool) = agent.shell_tools().iter().find(|tool| !sees(tool)) {
                    Some(format!("it does not see the tool {tool}; {install}"))
                } else {
                    match agent {
                        Agent::Claude => in_claude(&found, &files),
                        Agent::Codex => in_codex(&found, place)?,
                        Agent::Gemini => in_gemini(&found, &files, place)?,
                    }
                };
                let Some(obstacle) = obstacle else { return Ok(None) };
                cause = obstacle;
            }
        }
    }
    Ok(Some(cause))
}

/// Says so if the file that has the last word gives `key` this value.
fn switch(files: &[(std::path::PathBuf, Value)], key: &str, bad: bool) -> Option<String> {
    let (file, value) = files.iter().rev().find_map(|(file, it)| Some((file, it.pointer(key)?)))?;
    let key = key[1..].replace('/', ".");
    (*value == bad).then(|| format!("{} sets {key} to {bad}; remove that", file.display()))
}

fn in_claude(found: &Found, files: &[(std::path::PathBuf, Value)]) -> Option<String> {
    let is_managed = found.file.ends_with("managed-settings.json");
    switch(files, "/disableAllHooks", true)
        .or_else(|| switch(files, "/allowManagedHooksOnly", true).filter(|_| !is_managed))
}

fn in_codex(found: &Found, place: &Place) -> Result<Option<String>> {
    let mut files = Vec::new();
    for folder in settings::folders(Agent::Codex, place) {
        let file = folder.join("config.toml");
        files.push((file.clone(), settings::read_toml(&file)?));
    }
    let (outer, inner) = found.place_in_list;
    let key = format!("{}:pre_tool_use:{outer}:{inner}", found.file.display());
    let state = &files.first().context("there is no home folder")?.1["hooks"]["state"][key];
    let is_trusted = state["trusted_hash"] == codex_hash(found) && state["enabled"] != false;
    let untrusted = "Codex skips it until you trust it; start codex, and do that under /hooks";
    Ok(switch(&files, "/features/hooks", false).or((!is_trusted).then(|| untrusted.into())))
}

/// What Codex records when the user trusts a hook: a digest of it with its defaults filled in.
fn codex_hash(Found { group, hook, .. }: &Found) -> String {
    let mut hook = (*hook).clone();
    for (key, default) in [("async", json!(false)), ("timeout", json!(600))] {
        if hook[key].is_null() {
            hook[key] = default;
        }
    }
    let mut identity = json!({"event_name": "pre_tool_use", "hooks": [hook]});
    if let Some(matcher) = group.get("matcher") {
        identity["matcher"] = matcher.clone();
    }
    identity.sort_all_objects();
    let digest = Sha256::digest(identity.to_string());
    format!("sha256:{}", digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn in_gemini(
    found: &Found,
    files: &[(std::path::PathBuf, Value)],
    place: &Place,
) -> Result<Option<String>> {
    let name = found.hook.get("name").unwrap_or(&found.hook["command"]);
    let disables = |(_, it): &&(_, Value)| items(&it["hooksConfig"]["disabled"]).contains(name);
    if let Some((file, _)) = files.iter().find(disables) {
        return Ok(Some(format!("{} lists it in hooksConfig.disabled", file.display())));
    }
    let asks_nobody = switch(&files[..1], "/security/folderTrust/enabled", false).is_some();
    let is_trusted = match std::env::var("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        Ok("true") => true,
        Ok("false") => false,
        _ => asks_nobody || gemini_trusts(place)?,
    };
    let untrusted = "Gemini CLI skips hooks in a folder that you have not trusted, such as this \
        one; start gemini here, and trust it";
    Ok(switch(files, "/hooksConfig/enabled", false).or((!is_trusted).then(|| untrusted.into())))
}

/// The longest rule that covers the folder decides.
fn gemini_trusts(place: &Place) -> Result<bool> {
    let usual = settings::user_folder(Agent::Gemini, place)?.join("trustedFolders.json");
    let file = std::env::var_os("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map_or(usual, Into::into);
    let rules = settings::read_json(&file)?;
    let covers = |(path, level): &(&String, &Value)| {
        let top = Path::new(path).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        top.and_then(|top| top.canonicalize().ok()).is_some_and(|top| place.cwd.starts_with(top))
    };
    let rule = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|it| it.0.len());
    Ok(rule.is_some_and(|(_, level)| level != "DO_NOT_TRUST"))
}
