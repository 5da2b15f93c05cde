//! Holds the descriptions of options to the rules, and to the tools. No example is ever run.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use super::{all, arguments, matching, usages};
use crate::scan::names::{Program, canonical};
use crate::scan::options::Name;
use crate::scan::text::listed;
use crate::scan::usage::{Style, Takes, Usage};

fn found(words: &[String]) -> Vec<&'static str> {
    matching(canonical(&words[0]), &words[1..]).iter().map(|entry| entry.rule.id).collect()
}

fn usages_of(name: &str) -> Vec<&'static Usage> {
    usages().filter(|usage| usage.programs.has(&Program::new(name))).collect()
}

/// A call for each program of each pattern, made from the first choice in each of its terms.
fn calls_from_patterns() -> Vec<Vec<String>> {
    let mut calls = Vec::new();
    for pattern in all().flat_map(|entry| entry.when) {
        for program in pattern.programs.names() {
            let mut words = vec![program.to_owned()];
            for term in pattern.terms.split_whitespace() {
                let word = term
                    .split('|')
                    .next()
                    .unwrap()
                    .trim_start_matches('~')
                    .replace(['*', '?'], "x");
                if !term.starts_with('!') && term != ".." && term != "$" {
                    match word.split_once('=').filter(|_| term.starts_with('-')) {
                        Some((name, value)) => words.extend([name.into(), value.into()]),
                        None => words.push(word),
                    }
                    let read = arguments(program, &words[1..]);
                    let last = read.given.last();
                    if last.is_some_and(|last| {
                        matches!(last.name, Name::Described(_, Takes::Value))
                            && last.value.is_none()
                    }) {
                        words.push("x".into());
                    }
                }
            }
            calls.push(words);
        }
    }
    calls
}

/// `words` with one option at a time in each of its other spellings.
fn spellings(words: &[String]) -> Vec<Vec<String>> {
    let (program, args) = (canonical(&words[0]), &words[1..]);
    let (read, own) = (arguments(program, args), usages_of(program));
    let mut all = Vec::new();
    for word in read.given.chunk_by(|a, b| a.at == b.at) {
        let (at, last) = (word[0].at, word[word.len() - 1]);
        let is_apart = last
            .value
            .is_some_and(|value| args.get(at + 1).is_some_and(|next| std::ptr::eq(&**next, value)));
        let mut ways = Vec::new();
        for given in word {
            let Name::Described(names, takes) = given.name else { break };
            let style =
                own.iter().find(|usage| usage.entries().any(|(it, _)| it == names)).unwrap().style;
            let mut forms: Vec<String> = names.split('|').map(String::from).collect();
            if style == Style::Getopt {
                let longs = || {
                    own.iter().flat_map(|usage| usage.entries()).flat_map(|(it, _)| it.split('|'))
                };
                let cut = names
                    .split('|')
                    .filter(|name| name.len() > 5)
                    .map(|name| &name[..name.len() - 1]);
                forms.extend(
                    cut.filter(|cut| longs().filter(|name| name.starts_with(cut)).count() == 1)
                        .map(String::from),
                );
            }
            let spell = |name: &String| match given.value {
                None => vec![vec![name.clone()]],
                Some(value) => {
                    let is_letter =
                        name.len() == 2 && style != Style::Words && takes != Takes::Nothing;
                    let joined = vec![format!("{name}{}{value}", if is_letter { "" } else { "=" })];
                    let apart = (takes == Takes::Value).then(|| vec![name.clone(), value.into()]);
                    apart.into_iter().chain([joined]).collect()
                }
            };
            ways.push(forms.iter().flat_map(spell).collect::<Vec<_>>());
        }
        for round in
            0..ways.iter().map(Vec::len).max().filter(|_| ways.len() == word.len()).unwrap_or(0)
        {
            let middle = ways.iter().flat_map(|forms| &forms[round % forms.len()]);
            let after = &args[at + 1 + usize::from(is_apart)..];
            all.push(words[..=at].iter().chain(middle).chain(after).cloned().collect());
        }
    }
    all
}

#[test]
fn each_spelling_of_an_example_gets_one_verdict() {
    let examples = all().flat_map(|entry| entry.rule.matches.iter().chain(entry.rule.passes));
    let (mut tried, mut wrong) = (0, Vec::new());
    for words in examples.filter_map(|text| shlex::split(text)).chain(calls_from_patterns()) {
        for other in spellings(&words) {
            tried += 1;
            wrong.extend(
                (found(&other) != found(&words)).then(|| format!("{words:?} and {other:?}")),
            );
        }
    }
    assert!(tried > 500 && wrong.is_empty(), "{tried}: {wrong:#?}");
}

#[test]
fn asking_for_help_or_the_version_never_asks() {
    let mut wrong = BTreeSet::new();
    for call in calls_from_patterns() {
        let subcommand = call.iter().take_while(|word| !word.starts_with('-'));
        let subcommand: Vec<_> =
            subcommand.take(if usages_of(&call[0]).is_empty() { 9 } else { 2 }).cloned().collect();
        for (start, option) in [
            (&subcommand[..], "--help"),
            (&subcommand, "-h"),
            (&call[..1], "--version"),
            (&call[..1], "-V"),
        ] {
            let words = [start, &[option.into()]].concat();
            // To `shutdown`, `-h` means halt.
            let read = arguments(&words[0], &words[1..]);
            let means_more = read.given.iter().any(|given| {
                matches!(given.name, Name::Described(names, _) if !listed(names, "--help") && !listed(names, "--version"))
            });
            if !means_more && !found(&words).is_empty() {
                wrong.insert(words.join(" "));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_letter_that_a_rule_names_is_described() {
    let mut missing = BTreeSet::new();
    // `kill` takes a signal's name or number as an option.
    for pattern in
        all().flat_map(|entry| entry.when).filter(|it| !it.programs.has(&Program::new("kill")))
    {
        let terms = pattern.terms.split_whitespace().map(|term| term.trim_start_matches('!'));
        let options = terms.filter(|term| term.starts_with('-')).flat_map(|term| term.split('|'));
        for letter in options
            .filter_map(|option| option.split('=').next())
            .filter(|it| it.len() == 2 && *it != "--")
        {
            let has_it = |name| {
                usages_of(name)
                    .iter()
                    .flat_map(|usage| usage.entries())
                    .any(|(names, _)| listed(names, letter))
            };
            if !pattern.programs.names().any(has_it) {
                missing.insert(format!("{letter} of {}", pattern.programs.names().next().unwrap()));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

/// Tools whose help lists an option a line, and the argument that makes them print it and no more.
const HELPS: &[(&str, &str)] = &[
    ("git", "-h"),
    ("curl", "--help all"),
    (
        "wget|date|dropdb|pg_restore|cargo|hg|docker|kubectl|helm|dmesg|wipefs|losetup|sysctl|nsenter|chage",
        "--help",
    ),
];

/// The names on a line of help, and whether a value follows them.
fn option_on(line: &str) -> Option<(Vec<String>, bool)> {
    let line = line.trim_start().replace("[no-]", "").replace(",  ", ", ");
    let spelled = line.strip_prefix('-').map(|_| line.split("  ").next())??;
    let mut words = spelled.split(' ').peekable();
    let (mut names, mut is_valued) = (Vec::new(), false);
    while let Some(word) = words.next_if(|word| word.starts_with('-')) {
        let end = word.find(['=', '[', ',', '.', ':', '<']).unwrap_or(word.len());
        is_valued = word[end..].starts_with('=')
            && !["=false", "=true"].iter().any(|it| word[end..].starts_with(it));
        names.push(word[..end].to_owned());
    }
    let is_type = |word: &str| {
        word.starts_with(['<', '(', '['])
            || word.len() > 1 && word.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
            || listed("string strings stringArray list int bytes duration mount", word)
    };
    Some((names, is_valued || words.next().is_some_and(is_type)))
}

#[test]
fn descriptions_agree_with_the_help_of_the_tools_that_are_installed() {
    let (home, mut compared, mut wrong) = (tempfile::tempdir().unwrap(), 0, BTreeSet::new());
    for usage in usages() {
        let program = usage.programs.names().next().unwrap();
        let Some((_, ask)) = HELPS.iter().find(|(names, _)| listed(names, program)) else {
            continue;
        };
        let under = usage.under.split_whitespace().filter_map(|word| word.split('|').next());
        let mut command = Command::new(program);
        command.args(under).args(ask.split(' ')).current_dir(&home).stdin(Stdio::null());
        command
            .env("HOME", home.path())
            .env("LC_ALL", "C")
            .env("KUBECONFIG", home.path().join("none"));
        command.env("DOCKER_HOST", format!("unix://{}/none", home.path().display()));
        command.env("RUSTUP_AUTO_INSTALL", "0");
        let Ok(output) = command.output() else { continue };
        let help = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // Without its plug-in, `docker compose` prints the help of `docker`.
        if usage.under.starts_with(" compose") && !help.contains("docker compose") {
            continue;
        }
        for (names, is_valued) in help.lines().filter_map(option_on) {
            let entry = |name: &str| usage.entries().find(|(all, _)| listed(all, name));
            let mut fault =
                |what| wrong.insert(format!("{program}{}: {names:?} {what}", usage.under));
            let Some((own, takes)) = names.iter().find_map(|name| entry(name)) else {
                let mut longs = usage.entries().flat_map(|(all, _)| all.split('|'));
                if usage.style == Style::Getopt
                    && longs.any(|long| {
                        names.iter().any(|name| name.len() > 2 && long.starts_with(name))
                    })
                {
                    fault("would be read as another, cut short");
                }
                continue;
            };
            compared += 1;
            if !names.iter().all(|name| listed(own, name)) {
                fault("has other names");
            } else if takes != Takes::AttachedValue
                && is_valued != (takes == Takes::Value)
                && !listed(own, "--help")
            {
                fault("differs in whether it takes a value");
            }
        }
    }
    println!("compared {compared} options");
    assert!(compared > 80 && wrong.is_empty(), "{compared}: {wrong:#?}");
}
