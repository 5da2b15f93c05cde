//! For `process.agent`: the agent's program, and the user's instructions and preferences.

use std::path::Path;

use serde_json::{Value, json};

use super::Survey;
use crate::host::look::FileKind;
use crate::host::parse_json;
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

impl Survey<'_> {
    pub(super) fn add_agent(&mut self) {
        let Some(agent) = self.policy.process.agent.as_ref().map(|set| set.value) else { return };
        self.show_agent(agent);
        let list = match agent {
            Agent::Claude => CLAUDE,
            Agent::Codex => CODEX,
            Agent::Gemini => GEMINI,
        };
        let from = agent.user_folder(&self.home, &|name| self.variables.get(name).map(Into::into));
        let to = agent.folder_in(&self.home);
        let mut room = MOST_FILES;
        for name in list.instructions {
            self.copy_instructions(&from.join(name), &to.join(name), MOST_DEPTH, &mut room);
        }
        let mut settings = self.preferences(&from.join(list.settings), list.keys);
        match agent {
            Agent::Claude => {
                settings["sandbox"]["enabled"] = false.into();
                let beside = if from == to { &self.home } else { &from };
                let state = self.preferences(&beside.join(".claude.json"), CLAUDE_STATE_KEYS);
                self.prefer(&self.home.join(".claude.json"), state);
            }
            Agent::Codex => self.adapt_codex(&mut settings),
            Agent::Gemini => {
                settings["general"]["enableAutoUpdate"] = false.into();
                let is_chosen = settings["security"]["auth"]["selectedType"].is_string();
                if self.is_given("GEMINI_API_KEY") && !is_chosen {
                    settings["security"]["auth"]["selectedType"] = "gemini-api-key".into();
                }
            }
        }
        self.prefer(&to.join(list.settings), settings);
    }

    /// Codex takes a server from its settings only, and a key from a variable only in `exec`.
    fn adapt_codex(&self, settings: &mut Value) {
        settings["sandbox_mode"] = "danger-full-access".into();
        settings["check_for_update_on_startup"] = false.into();
        // Or a second run's commands would go to the first run's sandbox.
        settings["features"]["daemon_auto_start"] = false.into();
        let name = Agent::Codex.base_url_variable();
        let set = self.policy.env.set.iter().rev().find(|set| set.value.0 == name);
        let url = set.map(|set| &*set.value.1).or(self.variables.get(name));
        let url = url.filter(|url| !url.is_empty()).map(|url| url.to_string_lossy());
        let key = ["CODEX_API_KEY", "OPENAI_API_KEY"].into_iter().find(|key| self.is_given(key));
        let is_logged_in = self.lasting_home.as_ref().is_some_and(|home| {
            let folder = Agent::Codex.folder_in(&super::LastingHome::files_in(&home.folder));
            let kind = |path: &Path| self.host.entry(path).ok().flatten().map(|entry| entry.kind);
            kind(&folder) == Some(FileKind::Folder) && kind(&folder.join("auth.json")).is_some()
        });
        if is_logged_in || (key.is_none() && url.is_none()) {
            url.inspect(|url| settings["openai_base_url"] = json!(url));
            return;
        }
        let url = url.unwrap_or("https://api.openai.com/v1".into());
        let mut provider = json!({"name": "OpenAI", "base_url": url, "wire_api": "responses"});
        key.inspect(|key| provider["env_key"] = json!(key));
        settings["model_provider"] = "sbx".into();
        settings["model_providers"]["sbx"] = provider;
    }

    fn is_given(&self, key: &str) -> bool {
        self.variables.get(key).is_some_and(|value| !value.is_empty())
            || self.policy.network.secrets.iter().any(|secret| secret.value.name == key)
            || self.policy.env.set.iter().any(|set| set.value.0 == key)
    }

    /// What is on `PATH` is a link or a script that leads into a package.
    fn show_agent(&mut self, agent: Agent) {
        let mut on_path = self.variables.search_path().map(|folder| folder.join(agent.name()));
        let found = on_path.find_map(|path| self.optional(&path).filter(|it| self.is_program(it)));
        let Some(found) = found else { return };
        let program = found.path.clone();
        let packages = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        let mut needed = Vec::from_iter(packages.map(Path::to_owned));
        // Beside the scripts of pnpm and of Claude Code's own installation by npm.
        needed.extend(["global", "node_modules"].map(|name| program.with_file_name(name)));
        for folder in program.ancestors() {
            if self.optional(&folder.join("codex-package.json")).is_some() {
                needed.push(folder.into());
            } else if folder.ends_with("Cellar") {
                needed.extend([folder.into(), folder.with_file_name("opt")]);
            }
        }
        if self.show(found, Kind::Read, WHY) {
            needed.iter().for_each(|folder| _ = self.show_if_present(folder, WHY));
        }
    }

    fn copy_instructions(&mut self, from: &Path, to: &Path, depth: usize, room: &mut usize) {
        let Some(found) = self.optional(from) else { return };
        if *room == 0 || depth == 0 {
            self.notices.push(format!("{} is not copied in: there is too much", from.display()));
        } else if found.is_folder() {
            for (name, _) in self.host.list(&found.path).unwrap_or_default() {
                if *room > 0 && !name.as_encoded_bytes().starts_with(b".") {
                    self.copy_instructions(&from.join(&name), &to.join(&name), depth - 1, room);
                }
            }
        } else if !crate::secrets::is_credential(&found.path, Some(&self.home)) {
            *room -= 1;
            self.seeds.extend(self.read_setting(from).map(|text| (to.into(), text.into())));
        }
    }

    /// The listed keys of a file of JSON or TOML.
    fn preferences(&mut self, file: &Path, keys: &str) -> Value {
        let mut kept = json!({});
        let Some(found) = self.optional(file).filter(|found| self.may_copy(found)) else {
            return kept;
        };
        let read = || -> anyhow::Result<Value> {
            let bytes = self.host.read(&found.path, LARGEST_SETTINGS)?.unwrap_or_default();
            let text = crate::host::decode_text(&bytes)?;
            let is_toml = file.extension().is_some_and(|ending| ending == "toml");
            if is_toml { Ok(toml::from_str(&text)?) } else { parse_json(&text) }
        };
        // The error may quote a line that holds a key.
        let Ok(all) = read() else {
            self.notices.push(format!("cannot read {}, so it is not copied in", file.display()));
            return kept;
        };
        for key in keys.split_whitespace() {
            let mut value = key.split('.').fold(&all, |table, name| &table[name]).clone();
            // A command that the user once allowed may have had a token in it.
            if let Some(items) = value.as_array_mut().filter(|_| key.contains("allow")) {
                items.retain(|it| it.as_str().is_some_and(|it| crate::secrets::redact(it) == it));
            }
            if !value.is_null() {
                *key.split('.').fold(&mut kept, |table, name| &mut table[name]) = value;
            }
        }
        kept
    }

    fn prefer(&mut self, file: &Path, keys: Value) {
        let is_toml = file.extension().is_some_and(|ending| ending == "toml");
        match &mut self.lasting_home {
            Some(home) => home.preferences.push((file.into(), keys)),
            None if is_toml => {
                self.seeds.extend(toml::to_string(&keys).map(|text| (file.into(), text.into())));
            }
            None => self.seeds.push((file.into(), keys.to_string().into())),
        }
    }
}
