//! The text of a shim, and of what a shell reads at its start. Pure.

/// A start-up file sets this to its shell's name.
pub const SHELL_VARIABLE: &str = "SBX_SHIM_SHELL";
const CALL: &str = "    [ -x ";

const BASH_HOOK: &str = r#"[[ ${PROMPT_COMMAND[*]-} == *__sbx_shims_first* ]] || PROMPT_COMMAND+=$'\n__sbx_shims_first'"#;
const ZSH_HOOK: &str = "typeset -ga precmd_functions\nprecmd_functions=(${precmd_functions:#__sbx_shims_first} __sbx_shims_first)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Shell {
    pub const ALL: [Self; 3] = [Self::Bash, Self::Zsh, Self::Fish];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Zsh => "zsh",
            Self::Fish => "fish",
        }
    }

    /// zsh and fish read these in scripts too. A script for bash inherits what it needs.
    pub fn own_file(self) -> &'static str {
        match self {
            Self::Bash => "~/.bashrc",
            Self::Zsh => "~/.zshenv",
            Self::Fish => "~/.config/fish/config.fish",
        }
    }

    fn quote(self, text: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Fish => format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'")),
        }
    }
}

pub fn shim(tool: &str, sbx: &str) -> String {
    include_str!("shim.sh").replace("@TOOL@", tool).replace("@SBX@", &Shell::Bash.quote(sbx))
}

/// The sbx that the text of a shim starts.
pub fn program_in(shim: &str) -> Option<String> {
    let line = shim.lines().find_map(|line| line.strip_prefix(CALL))?;
    shlex::split(line)?.into_iter().next()
}

/// It starts with a newline, since the file that it is added to may end without one.
pub fn line(shell: Shell, file: &str) -> String {
    let file = shell.quote(file);
    match shell {
        Shell::Bash | Shell::Zsh => format!("\nif [ -r {file} ]; then . {file}; fi # sbx shims"),
        Shell::Fish => format!("\nif test -r {file}; source {file}; end # sbx shims"),
    }
}

/// fish hears of each change to `PATH`. bash and zsh mend it at the next prompt, and until then, as
/// in a script, a function of the tool's name outranks it.
pub fn start_up(shell: Shell, bin: &str, tools: &[&str]) -> String {
    let (template, hook) = match shell {
        Shell::Fish => return include_str!("init.fish").replace("@BIN@", &shell.quote(bin)),
        Shell::Bash => (include_str!("init.sh"), BASH_HOOK),
        Shell::Zsh => (include_str!("init.sh"), ZSH_HOOK),
    };
    let mut text = template.replace("@SHELL@", shell.name()).replace("@BIN@", &shell.quote(bin));
    text += &format!("{hook}\n\n");
    for tool in tools {
        let shim = shell.quote(&format!("{bin}/{tool}"));
        // With `function`, an alias of that name is not expanded.
        text += &format!(
            "function {tool} {{ if [ -e {shim} ]; then {shim} \"$@\"; else command {tool} \"$@\"; fi; }}\n"
        );
    }
    if shell == Shell::Bash {
        text += &format!("export -f {}\n", tools.join(" "));
    }
    text
}

#[test]
fn a_shim_tells_which_sbx_it_starts() {
    let path = "/a b/it's/$sbx";
    assert_eq!(program_in(&shim("npm", path)).as_deref(), Some(path));
}
