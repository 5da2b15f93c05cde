//! Help, man pages and completions: current, and good in the real programs.

use std::path::{Path, PathBuf};

use crate::common::{Finish, Scratch, need};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const STALE: &str = "is out of date; run scripts/regenerate";

fn kept(path: &str) -> PathBuf {
    Path::new(SOURCE).join(path)
}

fn pages(folder: &Path) -> Vec<PathBuf> {
    let sections = ["man1", "man5"].map(|section| folder.join(section).read_dir().unwrap());
    let mut pages: Vec<_> =
        sections.into_iter().flatten().map(|page| page.unwrap().path()).collect();
    pages.sort();
    pages
}

/// Each command's words, from the names of the man pages.
fn commands() -> Vec<Vec<String>> {
    let words = |page: PathBuf| {
        let name = page.file_name()?.to_str()?.strip_suffix(".1")?;
        Some(name.split('-').skip(1).map(String::from).collect())
    };
    pages(&kept("man")).into_iter().filter_map(words).collect()
}

#[test]
fn the_kept_files_are_current() {
    let scratch = Scratch::new();
    for (shell, file) in [("bash", "sbx.bash"), ("zsh", "_sbx"), ("fish", "sbx.fish")] {
        let script = scratch.sbx(["completions", shell]).ran().ok().stdout;
        assert!(!script.contains("@PROFILES@"), "a placeholder is left in {file}");
        assert!(script == scratch.read(kept("completions").join(file)), "{file} {STALE}");
    }
    scratch.sbx(["completions", "--man", "man"]).ran().ok();
    let read =
        |folder: PathBuf| Vec::from_iter(pages(&folder).iter().map(|page| scratch.read(page)));
    assert!(read(scratch.work.join("man")) == read(kept("man")), "man/ {STALE}");
}

#[test]
fn mandoc_finds_no_fault() {
    let Some(mandoc) = need("mandoc") else { return };
    let scratch = Scratch::new();
    let lint = ["-T", "lint", "-W", "warning"];
    scratch.command(&mandoc).args(lint).args(pages(&kept("man"))).ran().ok();
    let mut show = scratch.command(&mandoc);
    show.args(["-T", "html"]).arg(kept("man/man5/sbx-profile.5"));
    show.ran().ok().prints("filesystem.hide");
}

#[test]
fn each_help_fits_two_screens_and_ends_with_examples() {
    let scratch = Scratch::new();
    for words in commands() {
        let help = scratch.sbx(&words).arg("--help").ran().ok().stdout;
        let last = help.rsplit("\n\n").next().unwrap();
        assert!(last.starts_with("Examples:\n") && last.contains("sbx "), "{help}");
        assert!(help.lines().count() <= 72, "{help}");
    }
}

/// Gives what `shell` offers for the last word of a line.
fn completer<'a>(scratch: &'a Scratch, shell: &'a str) -> impl Fn(&str) -> Vec<String> + 'a {
    let script = match shell {
        "bash" => {
            r#". ./sbx.bash; read -ra COMP_WORDS <<< "$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _sbx sbx "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}""#
        }
        "fish" => "source sbx.fish; complete -C $LINE",
        // zsh completes only in its line editor, so this types the line, a tab, and Enter.
        _ => {
            r#"zmodload zsh/zpty; zpty shell zsh -fi
            zpty -w shell 'bindkey -e; fpath=($PWD $fpath); autoload compinit; compinit -uD; print REA""DY'
            zpty -r -m shell seen '*READY*'
            zpty -w shell "$LINE"$'\t\C-a''print -l > line '$'\C-e''; exit'
            zpty -r shell > /dev/null; cat line"#
        }
    };
    move |line| {
        let mut command = scratch.command("timeout");
        let ran = command.args(["60", shell, "-c", script]).env("LINE", line).ran().ok();
        ran.stdout.split_whitespace().map(String::from).collect()
    }
}

#[test]
fn each_shell_completes_commands_flags_profiles_and_rules() {
    let scratch = Scratch::new();
    for file in ["sbx.bash", "_sbx", "sbx.fish"] {
        scratch.write(file, scratch.read(kept("completions").join(file)));
    }
    scratch.write(scratch.home.join(".config/sbx/profiles/homemade.toml"), "");
    scratch.write("nearby.toml", "");
    for shell in ["bash", "zsh", "fish"].into_iter().filter(|shell| need(shell).is_some()) {
        let complete = completer(&scratch, shell);
        for (line, word) in [
            ("sbx doc", "doctor"),
            ("sbx audit ver", "verify"),
            ("sbx run --allow-h", "--allow-host"),
            ("sbx run --backend land", "landlock"),
            ("sbx run --profile stri", "strict"),
            ("sbx check -p homem", "homemade"),
            ("sbx run -p nearb", "nearby.toml"),
            ("sbx profile show homem", "homemade"),
            ("sbx rules git-reset-h", "git-reset-hard"),
            ("sbx hook cla", "claude"),
        ] {
            let offered = complete(line);
            assert!(offered.iter().any(|one| one == word), "{shell}, {line}: {offered:?}");
        }
        assert!(!complete("sbx ser").contains(&"serve".into()), "{shell}");
    }
}
