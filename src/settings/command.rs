//! Which commands in a setting are known to hold no login.
//!
//! Any word could be a password, so a command is copied only if each of its programs is one that
//! takes no login, or is given nothing but bare options, paths, variables and common verbs.

use super::address::holds_login;
use super::rules::{Rule, Table, is_among, is_switch, is_version};
use crate::secrets::is_secret_variable;

const MAX_DEPTH: usize = 8;

/// These work on local text, and have no option for a login.
const TAKE_NO_LOGIN: &str = "[ [[ ack ag astextplain awk basename bat bc bcompare black bzip2 case cat cd \
    clang-format code codium col colordiff column comm cp cut date delta diff diff-highlight \
    diff-so-fancy difft dirname dos2unix egrep emacs emacsclient exiftool exit expand expr false fgrep \
    fmt fold fzf gedit gitk gofmt grep gunzip gvim gzip head helix hexdump hx iconv idea indent jq jupyter \
    jupytext kak kate kdiff3 less ln ls meld mergiraf micro mkdir more most mv nano nbstripout nl nvim od \
    pandoc paste pdftotext plutil prettier pwd read readlink realpath return rev rg rm rmdir ruff rustfmt sed \
    seq shift sleep sort strings subl tac tail tee test tig touch tr true unexpand uniq vi vim \
    vimdiff wc which xxd xz zcat zed zstd";
/// Except for these, of pdftotext and pandoc.
const LOGIN_OPTIONS: &[&str] = &["-upw", "-opw", "--request-header"];
const USUAL_BRANCHES: &[&str] =
    &["HEAD", "develop", "main", "master", "origin", "trunk", "upstream"];
/// The words of these may be a password for the next program.
const PRINTERS: &[&str] = &["echo", "for", "printf", "set"];
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "!", "command", "do", "done", "elif", "else", "env", "esac", "exec", "export", "fi", "function",
    "if", "local", "nice", "then", "time", "until", "while", "{", "}",
];
/// The subcommands of git, Mercurial, Jujutsu and cargo that take no login but in an address.
const SUBCOMMANDS: &str = "abandon add am amend annotate apply archive b bench bisect blame bookmark br \
    branch build c cat-file check check-ignore checkout cherry cherry-pick ci clean clippy clone co commit \
    count-objects describe diff diff-files diff-index diff-tree difftool doc edit fetch fmt for-each-ref \
    format-patch fsck gc git grep init lfs log ls-files ls-remote ls-tree merge merge-base merge-file \
    mergetool mv name-rev new nextest notes prune pull push r range-diff rebase reflog remote repack reset \
    restore rev-list rev-parse revert rm run shortlog show show-branch show-ref sparse-checkout squash \
    st stash status submodule switch symbolic-ref t tag test tree update update-index update-ref \
    verify-commit verify-tag whatchanged worktree";
const VERBS: &str = "add build check clean commit commit-msg create dec decrypt detect diff enc encrypt \
    filter filter-process fmt format git hook install lint list merge nbstripout pr pre-commit pre-push \
    protect push run scan secret secrets smudge staged status test textconv view";
const HARMLESS_VARIABLES: &str =
    "LANG LC_* TZ LESS IFS *PAGER *EDITOR GIT_AUTHOR_* GIT_COMMITTER_*";
const JAVA_PROPERTIES: &str = "file.encoding user.* java.* sun.* jdk.* kotlin.* org.gradle.*";

/// What stands for the hook or filter `key` of `tool`. It speaks for itself, since only it knows
/// that it was called. It has no `%`, which git would expand.
pub fn failing_command(tool: &str, key: &str) -> String {
    let mut key = key.to_owned();
    key.retain(|letter| letter.is_alphanumeric() || "._- ".contains(letter));
    format!(
        "echo 'sbx: your {key} may hold a login, so the sandbox has no copy; run this outside, \
         or add \"{tool}:{key}\" to filesystem.copy_settings in personal.toml' >&2; false"
    )
}

pub fn is_harmless(text: &str) -> bool {
    !holds_login(text) && !is_secret_variable("".as_ref(), text.as_ref()) && is_script(text, 0)
}

/// `text` is what follows `program` on a command line, or shell text after a `!`.
pub fn is_harmless_alias(program: &str, text: &str) -> bool {
    if let Some(script) = text.strip_prefix('!') {
        return is_harmless(script);
    }
    let Some(words) = shlex::split(text) else { return false };
    !holds_login(text)
        && !is_secret_variable("".as_ref(), text.as_ref())
        && are_subcommand_words(program, &words, 0)
}

/// A value that an option defines for the program, as `-Dname=value` does, is free text.
pub fn are_harmless_options(text: &str) -> bool {
    let is_harmless = |word: &str| match word.strip_prefix("-D").and_then(|it| it.split_once('=')) {
        Some((name, value)) => is_among(JAVA_PROPERTIES, name) || is_small(name, value),
        None => !is_secret_option(word),
    };
    !holds_login(text)
        && !is_secret_variable("".as_ref(), text.as_ref())
        && text.split_whitespace().all(is_harmless)
}

fn is_script(text: &str, depth: usize) -> bool {
    let mut commands = Vec::new();
    if depth > MAX_DEPTH || split(&mut text.chars(), None, depth, &mut commands).is_none() {
        return false;
    }
    let is_function = |name: &str| {
        let mut definitions = text.match_indices("()").map(|(at, _)| text[..at].trim_end());
        definitions.any(|before| before.rsplit([' ', ';']).next() == Some(name))
    };
    let mut prints = false;
    let mut has_stranger = false;
    for command in &commands {
        let Some(words) = shlex::split(command) else { return false };
        match judge(&words, depth) {
            Call::Unsafe => return false,
            Call::Prints => prints = true,
            // The commands of a function that the text defines are judged by themselves.
            Call::Stranger if is_function(&words[0]) => {}
            Call::Stranger => has_stranger = true,
            Call::Known => {}
        }
    }
    !(prints && has_stranger)
}

/// Adds the simple commands up to `end`, with those of each substitution. `None` for text that is
/// left open, or that has a comment or a here-document.
fn split(
    letters: &mut std::str::Chars,
    end: Option<char>,
    depth: usize,
    commands: &mut Vec<String>,
) -> Option<()> {
    let mut command = String::new();
    let mut quote = None;
    while let Some(letter) = letters.next() {
        let rest = letters.as_str();
        match (quote, letter) {
            _ if depth > MAX_DEPTH => return None,
            (Some(open), _) if letter == open => {
                quote = None;
                command.push(letter);
            }
            (Some('\''), _) => command.push(letter),
            (_, '\\') => command.extend([letter, letters.next()?]),
            (None, _) if Some(letter) == end => {
                commands.push(command);
                return Some(());
            }
            (_, '`') => {
                split(letters, Some('`'), depth + 1, commands)?;
                command.push_str("$_");
            }
            (_, '$') if rest.starts_with('(') => {
                letters.next();
                split(letters, Some(')'), depth + 1, commands)?;
                command.push_str("$_");
            }
            (None, '\'' | '"') => {
                quote = Some(letter);
                command.push(letter);
            }
            (None, '<') if rest.starts_with('<') => return None,
            (None, '#') if command.ends_with(' ') && !rest.trim().is_empty() => return None,
            (None, '&') if command.ends_with('>') => command.push(letter),
            // The name of a function that is being defined.
            (None, '(') if rest.starts_with(')') && command.split_whitespace().count() <= 2 => {
                letters.next();
                command.clear();
            }
            (None, '(') => split(letters, Some(')'), depth + 1, commands)?,
            (None, ';' | '|' | '&' | '\n' | ')') => commands.push(std::mem::take(&mut command)),
            _ => command.push(letter),
        }
    }
    commands.push(command);
    (quote.is_none() && end.is_none()).then_some(())
}

enum Call {
    Known,
    Prints,
    /// An unknown program, with no word that could be a login.
    Stranger,
    Unsafe,
}

fn judge(words: &[String], depth: usize) -> Call {
    let known_if = |is_safe| if is_safe { Call::Known } else { Call::Unsafe };
    let Some((first, arguments)) = words.split_first() else { return Call::Known };
    if depth > MAX_DEPTH {
        return Call::Unsafe;
    }
    if KEYWORDS.contains(&first.as_str()) {
        return judge(arguments, depth + 1);
    }
    if let Some((name, value)) = first.split_once('=') {
        let is_safe =
            is_among(HARMLESS_VARIABLES, name) || is_small(name, value) || is_variable(value);
        return if is_safe { judge(arguments, depth + 1) } else { Call::Unsafe };
    }
    let program = first.rsplit('/').next().unwrap_or(first);
    match (program, arguments) {
        ("git" | "hg" | "jj" | "cargo", _) => {
            let is_listed = arguments.iter().any(|word| is_among(SUBCOMMANDS, word));
            match known_if(are_subcommand_words(program, arguments, depth)) {
                Call::Known if !is_listed => Call::Stranger,
                other => other,
            }
        }
        ("sh" | "bash" | "zsh", [option, script, rest @ ..]) if option == "-c" => {
            known_if(is_script(script, depth + 1) && are_bare(rest))
        }
        ("xargs", _) => {
            let is_own = |word: &&String| word.starts_with(['-', '{', '%']) || is_switch("", word);
            let options = arguments.iter().take_while(is_own).count();
            judge(&arguments[options..], depth + 1)
        }
        ("find", _)
            if !arguments.iter().any(|it| it.starts_with("-exec") || it.starts_with("-ok")) =>
        {
            Call::Known
        }
        // The module's name is a program's.
        ("python" | "python3", [option, _, rest @ ..]) if option == "-m" && are_bare(rest) => {
            Call::Stranger
        }
        _ if arguments.iter().any(|word| LOGIN_OPTIONS.iter().any(|it| word.starts_with(it))) => {
            Call::Unsafe
        }
        _ if PRINTERS.contains(&program) => Call::Prints,
        _ if TAKE_NO_LOGIN.split_ascii_whitespace().any(|name| name == program) => Call::Known,
        _ if are_bare(arguments) => Call::Stranger,
        _ => Call::Unsafe,
    }
}

fn are_subcommand_words(program: &str, mut words: &[String], depth: usize) -> bool {
    // The options before the subcommand.
    loop {
        match words {
            [option, setting, rest @ ..] if option == "-c" && program == "git" => {
                let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
                let is_safe = match Table::new(super::tools::GIT.rows).rule(key) {
                    Some(Rule::Plain) => true,
                    Some(Rule::Command) => is_script(value, depth + 1),
                    _ => is_small(key, value),
                };
                if !is_safe {
                    return false;
                }
                words = rest;
            }
            [option, _, rest @ ..] if option == "-C" => words = rest,
            [option, rest @ ..] if option.starts_with('-') && is_bare(option) => words = rest,
            _ => break,
        }
    }
    let Some((subcommand, arguments)) = words.split_first() else { return true };
    if subcommand == "config" {
        // With one word it only reads.
        return arguments.iter().filter(|word| !is_bare(word)).count() <= 1;
    }
    if !is_among(SUBCOMMANDS, subcommand) {
        return !subcommand.starts_with('-') && are_bare(arguments);
    }
    for (index, word) in arguments.iter().enumerate() {
        let rest = &arguments[index + 1..];
        match (subcommand.as_str(), word.as_str()) {
            ("rebase" | "difftool", "-x" | "--exec" | "--extcmd")
                if !rest.first().is_none_or(|script| is_script(script, depth + 1)) =>
            {
                return false;
            }
            ("submodule", "foreach") | ("bisect", "run") => {
                let command = rest.iter().skip_while(|word| word.starts_with('-'));
                return is_script(&command.cloned().collect::<Vec<_>>().join(" "), depth + 1);
            }
            // What follows is for the project's own program.
            ("run" | "r", "--") => return are_bare(rest),
            ("clone", "-c") | (_, "--config") => return false,
            // It is free text for the server.
            ("push", _) if word.starts_with("-o") || word.starts_with("--push-option") => {
                let has_value = |text: &&String| {
                    text.matches('=').count() > usize::from(text.starts_with("--"))
                };
                if arguments[index..].iter().take(2).any(|text| has_value(&text)) {
                    return false;
                }
            }
            _ if word.starts_with("--config=") || is_secret_option(word) => return false,
            _ => {}
        }
        if let Some(script) = word.strip_prefix("--exec=")
            && !is_script(script, depth + 1)
        {
            return false;
        }
    }
    true
}

fn is_secret_option(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    word.starts_with("--") && is_secret_variable(name.as_ref(), "x".as_ref())
}

fn are_bare(words: &[String]) -> bool {
    words.iter().all(|word| is_bare(word))
}

/// Whether a word has no room for a login.
fn is_bare(word: &str) -> bool {
    if let Some(option) = word.strip_prefix("--") {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        return name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
            && (is_small(name, value) || is_variable(value) || is_path(value));
    }
    let word = word.trim_start_matches(['<', '>']);
    // Up to two letters cover `-v`, `%f`, `{}` and `.`.
    word.len() <= 2
        || word.strip_prefix('-').is_some_and(|count| count.len() <= 3 && is_switch("", count))
        || USUAL_BRANCHES.contains(&word)
        || is_variable(word)
        || is_path(word)
        || word.starts_with("2>")
        || VERBS.split_ascii_whitespace().any(|verb| verb == word)
}

fn is_small(name: &str, value: &str) -> bool {
    value.is_empty() || is_switch(name, value) || is_version(value)
}

/// Such as `$1`, `$LOCAL` or `${1:-HEAD}`. A password may start with `$`, but the shell would need
/// it quoted, and mixed letter case gives most of those away.
fn is_variable(word: &str) -> bool {
    let Some(name) = word.strip_prefix('$') else { return false };
    let name = name.trim_start_matches('{').trim_end_matches('}');
    let (name, default) = name.split_once(":-").unwrap_or((name, ""));
    let is_in = |letters: &str| name.chars().all(|letter| letters.contains(letter));
    (is_in("ABCDEFGHIJKLMNOPQRSTUVWXYZ_")
        || is_in("abcdefghijklmnopqrstuvwxyz_")
        || name.len() == 1)
        && (["", "."].contains(&default) || USUAL_BRANCHES.contains(&default))
}

fn is_path(word: &str) -> bool {
    let starts =
        ["~/", "./", "../", "$HOME/", "/dev/", "/etc/", "/home/", "/opt/", "/tmp/", "/usr/"];
    starts.iter().any(|start| word.starts_with(start))
}
