//! The text of a shim, and of what a shell reads at its start. Pure.

/// A start-up file sets this to its shell's name.
pub const SHELL_VARIABLE: &str = "SBX_SHIM_SHELL";
const CALL: &str = "    [ -x ";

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

/// fish hears of each change to `PATH`. bash and zsh mend it before each typed command. In their
/// scripts, which such a trap would slow and fill with traces, a function of the tool's name outranks it.
pub fn start_up(shell: Shell, bin: &str, tools: &[&str]) -> String {
    let (template, hook) = match shell {
        Shell::Fish => return include_str!("init.fish").replace("@BIN@", &shell.quote(bin)),
        Shell::Bash => (include_str!("init.sh"), include_str!("hooks.bash")),
        Shell::Zsh => (include_str!("init.sh"), include_str!("hooks.zsh")),
    };
    let mut text = template.replace("@SHELL@", shell.name()).replace("@BIN@", &shell.quote(bin));
    text += &format!("\n{hook}\n");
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
