//! The files that other programs run, or take commands from, outside any sandbox. Pure.

use std::path::Path;

use super::part::Part;

pub struct Row {
    /// How a path ends, in any folder. A last `/` takes in all that the folder holds.
    pub paths: &'static [&'static str],
    pub when: &'static str,
    /// It runs with no command that means "run this project's code".
    pub is_unasked: bool,
    pub part: Part,
}

const fn unasked(paths: &'static [&'static str], part: Part, when: &'static str) -> Row {
    Row { paths, when, is_unasked: true, part }
}

const fn asked(paths: &'static [&'static str], part: Part, when: &'static str) -> Row {
    Row { paths, when, is_unasked: false, part }
}

pub const GIT_HOOK: &str = "git runs it as a hook, as when you commit";
pub const GIT_CONFIG: &str = "git runs the programs that it names, even for `git status`";

const GIT_STEPS: &str = "git runs what it names when you go on with the rebase or the pick";
const GIT_REMOTE: &str = "git takes it for a remote when you fetch or push";

/// In a git folder, what acts later besides the hooks and the config. Each path starts there.
pub const IN_A_GIT_FOLDER: &[Row] = &[
    unasked(
        &["rebase-merge/git-rebase-todo", "sequencer/todo"],
        Part::Lines(runs_a_command),
        GIT_STEPS,
    ),
    unasked(&["rebase-merge/strategy"], Part::Lines(is_other_strategy), GIT_STEPS),
    unasked(&["sequencer/opts"], Part::Lines(sets_other_strategy), GIT_STEPS),
    unasked(&["remotes/", "branches/"], Part::All, GIT_REMOTE),
];

/// A step is `exec`, or `x` for short, and no other step starts so.
fn runs_a_command(line: &str) -> bool {
    line.starts_with("exec") || line.starts_with('x')
}

/// git runs `git-merge-NAME` for a strategy that is not its own.
fn is_other_strategy(name: &str) -> bool {
    !["", "ort", "recursive", "resolve", "octopus", "ours", "subtree"].contains(&name)
}

fn sets_other_strategy(line: &str) -> bool {
    let Some((key, value)) = line.split_once('=') else { return false };
    key.trim_end().to_ascii_lowercase().ends_with("strategy") && is_other_strategy(value.trim())
}

/// Words in the names of the editor's settings that name a program, or what one is given.
const EDITOR_PROGRAMS: &[&str] = &[
    "path",
    "command",
    "cmd",
    "exec",
    "arg",
    "env",
    "shell",
    "terminal",
    "task",
    "tool",
    "runtime",
    "interpreter",
    "server",
    "script",
    "tsdk",
    "home",
    "binary",
    "plugin",
    "runonsave",
    "mcp",
];
const AGENT_PROGRAMS: &[&str] = &[
    "hook",
    "mcp",
    "env",
    "helper",
    "statusline",
    "command",
    "permission",
    "plugin",
    "tool",
    "auth",
    "sandbox",
];
const NPM_INSTALL: &[&str] = &[
    "/scripts/preinstall",
    "/scripts/install",
    "/scripts/postinstall",
    "/scripts/prepublish",
    "/scripts/preprepare",
    "/scripts/prepare",
    "/scripts/postprepare",
    "/scripts/dependencies",
    "/scripts/pnpm:devPreinstall",
    "/packageManager",
    "/pnpm/onlyBuiltDependencies",
    "/trustedDependencies",
    "/husky",
    "/simple-git-hooks",
    "/lint-staged",
];

pub const TABLE: &[Row] = &[
    unasked(
        &[".envrc", ".envrc.local"],
        Part::All,
        "direnv runs it when you enter the folder, once allowed",
    ),
    unasked(
        &[
            "mise.toml",
            ".mise.toml",
            "mise.local.toml",
            ".mise.local.toml",
            "mise/config.toml",
            ".mise/config.toml",
            ".config/mise.toml",
            ".config/mise/config.toml",
            ".config/mise/conf.d/",
            ".rtx.toml",
        ],
        Part::All,
        "mise runs its hooks and sets its variables when you enter the folder",
    ),
    unasked(
        &[".vscode/tasks.json"],
        Part::All,
        "the editor can run its tasks when you open the folder",
    ),
    unasked(
        &[".vscode/settings.json", ".zed/settings.json"],
        Part::KeysWith(EDITOR_PROGRAMS),
        "the editor starts the programs that it names when you open the folder",
    ),
    unasked(
        &[".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".dir-locals.el", ".helix/languages.toml"],
        Part::All,
        "the editor can run it when you open a file here",
    ),
    unasked(
        &[".devcontainer.json", ".devcontainer/devcontainer.json"],
        Part::All,
        "the editor runs its commands, some on the host, when you open the folder in a container",
    ),
    unasked(
        &[".claude/settings.json", ".claude/settings.local.json", ".gemini/settings.json"],
        Part::KeysWith(AGENT_PROGRAMS),
        "the agent runs its hooks and obeys its permissions when you start it here",
    ),
    unasked(
        &[
            ".claude/hooks/",
            ".codex/config.toml",
            ".codex/hooks.json",
            ".cursor/hooks.json",
            ".gemini/.env",
            "opencode.json",
            "opencode.jsonc",
            ".opencode/plugin/",
            ".opencode/plugins/",
        ],
        Part::All,
        "the agent runs its hooks and servers when you start it here",
    ),
    unasked(
        &[".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json"],
        Part::All,
        "the agent starts the MCP servers that it lists when you start it here",
    ),
    unasked(
        &[".gitmodules"],
        Part::All,
        "`git status` enters each submodule, and runs what that one's config names",
    ),
    unasked(&[".husky/", ".githooks/"], Part::All, GIT_HOOK),
    asked(&[".git/hooks/"], Part::All, GIT_HOOK),
    asked(&[".git/config", ".git/config.worktree", ".git"], Part::All, GIT_CONFIG),
    asked(
        &[
            ".pre-commit-config.yaml",
            "lefthook.yml",
            "lefthook.yaml",
            "lefthook.toml",
            ".lefthook.yml",
            "lefthook-local.yml",
        ],
        Part::All,
        "its hooks run when you commit",
    ),
    asked(
        &[".vscode/launch.json", ".zed/tasks.json", ".idea/runConfigurations/", ".run/"],
        Part::All,
        "the editor runs it when you start a task or the debugger",
    ),
    asked(&["package.json"], Part::Json(NPM_INSTALL), "its install scripts run at `npm install`"),
    asked(&["composer.json"], Part::Json(&["/scripts"]), "its scripts run at `composer install`"),
    asked(
        &[
            ".npmrc",
            ".yarnrc",
            ".yarnrc.yml",
            ".yarn/plugins/",
            ".yarn/releases/",
            ".pnpmfile.cjs",
            "pnpm-workspace.yaml",
            "bunfig.toml",
            "binding.gyp",
        ],
        Part::All,
        "the package manager obeys it at the next install",
    ),
    asked(&["setup.py", "uv.toml", "pip.conf"], Part::All, "it takes effect at `pip install`"),
    asked(
        &["pyproject.toml"],
        Part::Toml(&["/build-system", "/tool/hatch/build/hooks", "/tool/uv/index"]),
        "its build backend runs at `pip install`",
    ),
    asked(
        &["build.rs", ".cargo/config.toml", ".cargo/config", "rust-toolchain.toml"],
        Part::All,
        "cargo runs it, or what it names, at the next build, which an editor may start",
    ),
    asked(
        &["Cargo.toml"],
        Part::Toml(&["/package/build", "/build-dependencies", "/lib/proc-macro"]),
        "what it adds to the build runs at the next one, which an editor may start",
    ),
    asked(&["Gemfile", ".bundle/config"], Part::All, "bundler runs it at its next command"),
    asked(
        &["gradlew", "gradle/wrapper/", "mvnw", ".mvn/"],
        Part::All,
        "it starts the next build, which an editor may do",
    ),
    asked(
        &[
            ".github/workflows/",
            ".github/actions/",
            ".gitlab-ci.yml",
            ".circleci/config.yml",
            ".buildkite/",
            ".forgejo/workflows/",
            ".travis.yml",
            "azure-pipelines.yml",
            "bitbucket-pipelines.yml",
            "Jenkinsfile",
        ],
        Part::All,
        "CI runs it, with CI's secrets, when you push",
    ),
];

/// Installed packages bring thousands of such files, which no tool looks at there.
const INSTALLED: [&str; 2] = ["/node_modules/", "/site-packages/"];

/// The row for the file at `path`, whatever its case.
pub fn find(path: &Path) -> Option<&'static Row> {
    let text = format!("/{}", path.to_string_lossy().to_ascii_lowercase());
    if INSTALLED.iter().any(|folder| text.contains(folder)) || text.ends_with(".sample") {
        return None;
    }
    let ends_with = |text: &str, end: &str| {
        let Some(start) = text.len().checked_sub(end.len() + 1) else { return false };
        let tail = &text.as_bytes()[start..];
        tail[0] == b'/' && tail[1..].eq_ignore_ascii_case(end.as_bytes())
    };
    let folders: Vec<&str> = text.match_indices('/').map(|(at, _)| &text[..=at]).collect();
    let matches = |pattern: &&str| match pattern.ends_with('/') {
        true => folders.iter().any(|folder| ends_with(folder, pattern)),
        false => ends_with(&text, pattern),
    };
    TABLE.iter().find(|row| row.paths.iter().any(matches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_matches_whole_names_in_any_folder_and_case() {
        for path in [".envrc", "a/b/.ENVRC", ".github/workflows/ci.yml", "web/.husky/_/h"] {
            assert!(find(path.as_ref()).is_some(), "{path}");
        }
        for path in ["x.envrc", ".envrc/x", "my.husky/x", "node_modules/a/package.json", ""] {
            assert!(find(path.as_ref()).is_none(), "{path}");
        }
    }
}
