//! The coding agents that sbx knows.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    /// Whether a file of this name is hidden from a whole agent.
    pub fn is_env_file(name: &std::ffi::OsStr) -> bool {
        const MODELS: [&str; 7] =
            ["example", "examples", "sample", "template", "tmpl", "tpl", "dist"];
        let name = name.to_string_lossy();
        let is_model = |part: &str| MODELS.iter().any(|model| part.eq_ignore_ascii_case(model));
        name == ".env"
            || name.strip_prefix(".env.").is_some_and(|rest| {
                !rest.rsplit('.').next().is_some_and(is_model) && rest != "d.ts"
            })
    }

    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// That of its program too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// The variable that points it at a company's gateway or a local model.
    pub fn base_url_variable(self) -> &'static str {
        match self {
            Self::Claude => "ANTHROPIC_BASE_URL",
            Self::Codex => "OPENAI_BASE_URL",
            Self::Gemini => "GOOGLE_GEMINI_BASE_URL",
        }
    }

    /// Where in its folder of settings Claude Code makes work trees, which are no settings.
    pub const WORK_TREES: &str = "worktrees";

    /// Its folder of settings, in a home folder or a project.
    pub fn folder_in(self, parent: &Path) -> PathBuf {
        parent.join(format!(".{}", self.name()))
    }

    /// The user's folder of settings, which a variable can move.
    pub fn user_folder(self, home: &Path, variable: &dyn Fn(&str) -> Option<OsString>) -> PathBuf {
        let named = |name| variable(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let moved = match self {
            Self::Claude => named("CLAUDE_CONFIG_DIR"),
            Self::Codex => named("CODEX_HOME"),
            Self::Gemini => named("GEMINI_CLI_HOME").map(|home| self.folder_in(&home)),
        };
        moved.unwrap_or_else(|| self.folder_in(home))
    }
}
