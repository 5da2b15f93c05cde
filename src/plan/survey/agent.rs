//! For `process.agent`: the agent's program, and the user's instructions and preferences.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::additions::Additions;
use super::home::LastingHome;
use super::inputs::Inputs;
use crate::host::look::FileKind;
use crate::host::parse_json;
use crate::notice::Notice;
use crate::plan::view::Kind;
use crate::policy::Agent;

const WHY: &str = "the agent's program is read-only";
/// Claude Code's file grows with each project.
const LARGEST_SETTINGS: u64 = 64 << 20;
const MOST_FILES: usize = 256;
const MOST_DEPTH: usize = 4;

/// What is copied from the user's folder. None of it is a variable, a hook, a server or a helper.
struct Allowlist {
    /// Files, and folders of them.
    instructions: &'static [&'static str],
    settings: &'static str,
    keys: &'static str,
}

const CLAUDE: Allowlist = Allowlist {
    instructions: &["CLAUDE.md", "keybindings.json", "rules", "output-styles"],
    settings: "settings.json",
    keys: "model effortLevel alwaysThinkingEnabled outputStyle language theme editorMode verbose \
        attribution includeCoAuthoredBy cleanupPeriodDays respectGitignore spinnerTipsEnabled \
        skipDangerousModePermissionPrompt permissions.allow permissions.ask permissions.deny \
        permissions.defaultMode",
};
const CLAUDE_STATE_KEYS: &str = "hasCompletedOnboarding lastOnboardingVersion theme editorMode";
const CODEX: Allowlist = Allowlist {
    instructions: &["AGENTS.md", "AGENTS.override.md", "rules", "prompts"],
    settings: "config.toml",
    keys: "model model_reasoning_effort model_reasoning_summary model_verbosity personality \
        developer_instructions approval_policy file_opener hide_agent_reasoning history \
        project_doc_fallback_filenames analytics.enabled tui.theme tui.alternate_screen",
};
const GEMINI: Allowlist = Allowlist {
    instructions: &["GEMINI.md", "policies"],
    settings: "settings.json",
    keys: "model.name general.vimMode general.preferredEditor general.sessionRetention ui.theme \
        context.fileName privacy security.auth.selectedType tools.core tools.allowed tools.exclude",
};

/// Also returns the preferences to merge into the files of a lasting home. In a throwaway home
/// they are seeds.
pub fn prepare(inputs: &Inputs, home: Option<&LastingHome>) -> (Additions, Vec<(PathBuf, Value)>) {
    let Some(agent) = inputs.policy.process.agent.as_ref().map(|set| set.value) else {
        return Default::default();
    };
    let mut added = show_program(inputs, agent);
    let list = match agent {
        Agent::Claude => CLAUDE,
        Agent::Codex => CODEX,
        Agent::Gemini => GEMINI,
    };
    let from = agent.user_folder(&inputs.home, &|name| inputs.variables.get(name).map(Into::into));
    let to = agent.folder_in(&inputs.home);
    let mut room = MOST_FILES;
    for name in list.instructions {
        added.extend(copy_instructions(
            inputs,
            &from.join(name),
            &to.join(name),
            MOST_DEPTH,
            &mut room,
        ));
    }

    let mut preferences = Vec::new();
    let mut settings = listed_keys(inputs, &mut added, &from.join(list.settings), list.keys);
    match agent {
        Agent::Claude => {
            settings["sandbox"]["enabled"] = false.into();
            let beside = if from == to { &inputs.home } else { &from };
            let file = beside.join(".claude.json");
            let state = listed_keys(inputs, &mut added, &file, CLAUDE_STATE_KEYS);
            preferences.push((inputs.home.join(".claude.json"), state));
        }
        Agent::Codex => adapt_codex(inputs, home, &mut settings),
        Agent::Gemini => {
            settings["general"]["enableAutoUpdate"] = false.into();
            let is_chosen = settings["security"]["auth"]["selectedType"].is_string();
            if is_given(inputs, "GEMINI_API_KEY") && !is_chosen {
                settings["security"]["auth"]["selectedType"] = "gemini-api-key".into();
            }
        }
    }
    if let Some(grantee) = &inputs.place.caller.grantee {
        let note = crate::profile::model_note::for_a_whole_agent(grantee);
        add_note(agent, &note, &to, &mut settings, &mut added);
    }
    preferences.push((to.join(list.settings), settings));
    if home.is_none() {
        for (file, keys) in preferences.drain(..) {
            if !is_toml(&file) {
                added.seed(file, keys.to_string());
            } else if let Ok(text) = toml::to_string(&keys) {
                added.seed(file, text);
            }
        }
    }
    (added, preferences)
}

/// Puts `note` where the agent reads instructions, after any of the user's. `folder` is the agent's.
fn add_note(agent: Agent, note: &str, folder: &Path, settings: &mut Value, added: &mut Additions) {
    let after = |own: &str| if own.is_empty() { note.into() } else { format!("{own}\n\n{note}") };
    let file = match agent {
        Agent::Claude => folder.join("rules/sbx-sandbox.md"),
        Agent::Codex => {
            let own = settings["developer_instructions"].as_str().unwrap_or_default();
            settings["developer_instructions"] = after(own).into();
            return;
        }
        Agent::Gemini => {
            let names = &settings["context"]["fileName"];
            let chosen = names.as_str().or(names[0].as_str()).map(Path::new);
            folder.join(chosen.and_then(Path::file_name).unwrap_or("GEMINI.md".as_ref()))
        }
    };
    let own = added.seeds.iter().find(|(path, _)| *path == file);
    let text = after(&own.map(|(_, text)| String::from_utf8_lossy(text)).unwrap_or_default());
    added.seed(file, text);
}

/// Codex takes a server from its settings only, and a key from a variable only in `exec`.
fn adapt_codex(inputs: &Inputs, home: Option<&LastingHome>, settings: &mut Value) {
    settings["sandbox_mode"] = "danger-full-access".into();
    settings["check_for_update_on_startup"] = false.into();
    // With a daemon, a second run's commands would go to the first run's sandbox.
    settings["features"]["daemon_auto_start"] = false.into();
    let name = Agent::Codex.base_url_variable();
    let set = inputs.policy.env.set.iter().rev().find(|set| set.value.0 == name);
    let url = set.map(|set| &*set.value.1).or(inputs.variables.get(name));
    let url = url.filter(|url| !url.is_empty()).map(|url| url.to_string_lossy());
    let key = ["CODEX_API_KEY", "OPENAI_API_KEY"].into_iter().find(|key| is_given(inputs, key));
    let is_logged_in = home.is_some_and(|home| {
        let folder = Agent::Codex.folder_in(&LastingHome::files_in(&home.folder));
        let kind = |path: &Path| inputs.host.entry(path).ok().flatten().map(|entry| entry.kind);
        kind(&folder) == Some(FileKind::Folder) && kind(&folder.join("auth.json")).is_some()
    });
    if is_logged_in || (key.is_none() && url.is_none()) {
        if let Some(url) = url {
            settings["openai_base_url"] = json!(url);
        }
        return;
    }
    let url = url.unwrap_or("https://api.openai.com/v1".into());
    let mut provider = json!({"name": "OpenAI", "base_url": url, "wire_api": "responses"});
    if let Some(key) = key {
        provider["env_key"] = json!(key);
    }
    settings["model_provider"] = "sbx".into();
    settings["model_providers"]["sbx"] = provider;
}

fn is_given(inputs: &Inputs, key: &str) -> bool {
    inputs.variables.get(key).is_some_and(|value| !value.is_empty())
        || inputs.policy.network.secrets.iter().any(|secret| secret.value.name == key)
        || inputs.policy.env.set.iter().any(|set| set.value.0 == key)
}

/// What is on `PATH` is a link or a script that leads into a package.
fn show_program(inputs: &Inputs, agent: Agent) -> Additions {
    let mut added = Additions::default();
    let on_path = inputs.variables.search_path().map(|folder| folder.join(agent.name()));
    let found = on_path.filter_map(|path| inputs.optional(&path)).find(|it| inputs.is_program(it));
    let Some(found) = found else { return added };
    let program = found.path.clone();
    let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let mut needed = Vec::from_iter(packages.map(Path::to_owned));
    // pnpm, and Claude Code's own installation by npm, keep these beside their scripts.
    needed.extend(["global", "node_modules"].map(|name| program.with_file_name(name)));
    for folder in program.ancestors() {
        if inputs.optional(&folder.join("codex-package.json")).is_some() {
            needed.push(folder.into());
        } else if folder.ends_with("Cellar") {
            needed.extend([folder.into(), folder.with_file_name("opt")]);
        }
    }
    if added.show(inputs, found, Kind::Read, WHY) {
        for folder in needed {
            added.show_if_present(inputs, &folder, WHY);
        }
    }
    added
}

/// `room` is how many more files may be copied.
fn copy_instructions(
    inputs: &Inputs,
    from: &Path,
    to: &Path,
    depth: usize,
    room: &mut usize,
) -> Additions {
    let mut added = Additions::default();
    let Some(found) = inputs.optional(from) else { return added };
    if *room == 0 || depth == 0 {
        added.notices.push(Notice::AgentFileLeftOut { path: from.into(), is_too_large: true });
    } else if found.is_folder() {
        for name in inputs.names(&found.path) {
            if *room > 0 && !name.as_os_str().as_encoded_bytes().starts_with(b".") {
                added.extend(copy_instructions(
                    inputs,
                    &from.join(&name),
                    &to.join(&name),
                    depth - 1,
                    room,
                ));
            }
        }
    } else if !crate::secrets::is_credential(&found.path, Some(&inputs.home)) {
        *room -= 1;
        if let Some(text) = inputs.read_setting(from) {
            added.seed(to.into(), text);
        }
    }
    added
}

/// Picks `keys` from a file of JSON or TOML. One that cannot be read gets a notice.
fn listed_keys(inputs: &Inputs, added: &mut Additions, file: &Path, keys: &str) -> Value {
    let mut kept = json!({});
    let Some(found) = inputs.optional(file).filter(|found| inputs.may_copy(found)) else {
        return kept;
    };
    let read = || -> anyhow::Result<Value> {
        let bytes = inputs.host.read(&found.path, LARGEST_SETTINGS)?.unwrap_or_default();
        let text = crate::host::decode_text(&bytes)?;
        if is_toml(file) { Ok(toml::from_str(&text)?) } else { parse_json(&text) }
    };
    // The error is not shown, since it may quote a line that holds a key.
    let Ok(all) = read() else {
        added.notices.push(Notice::AgentFileLeftOut { path: file.into(), is_too_large: false });
        return kept;
    };
    for key in keys.split_whitespace() {
        let mut value = key.split('.').fold(&all, |table, name| &table[name]).clone();
        // A command that the user once allowed may have had a token in it.
        if key.contains("allow")
            && let Some(items) = value.as_array_mut()
        {
            items.retain(|it| it.as_str().is_some_and(|it| crate::secrets::redact(it) == it));
        }
        if !value.is_null() {
            *key.split('.').fold(&mut kept, |table, name| &mut table[name]) = value;
        }
    }
    kept
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "toml")
}
