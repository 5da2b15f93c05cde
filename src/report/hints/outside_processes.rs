//! The line for a command that looked for a process of the host's, whatever its status.

use std::path::Path;

use super::Evidence;
use crate::plan::view::Kind;
use crate::policy::NetworkMode;
use crate::sandbox::tree;
use crate::scan::ProgramCall;

/// Their value is no pattern.
const WITH_VALUE: &[&str] = &["-u", "-U", "-g", "-G", "-P", "-s", "-t", "-d", "-F", "--signal"];

impl Evidence<'_> {
    pub fn outside_processes(&self) -> Option<String> {
        // A command that starts a job of its own is looking for that.
        if self.calls.iter().any(|call| call.is_background) {
            return None;
        }
        let proc = self.plan.view.at("/proc".as_ref());
        let is_private =
            self.has_mounts && proc.is_some_and(|it| matches!(it.kind, Kind::Proc { .. }));
        let is_plain = self.plan.place.caller.join.is_none();
        let has_own_network =
            self.has_mounts && self.plan.policy.network.mode.value == NetworkMode::Off;
        self.calls.iter().find_map(|call| {
            let name = call.name();
            let gives_status = self.calls.last().is_some_and(|last| std::ptr::eq(last, call));
            let has_found = self.has_succeeded() && (gives_status || self.runs_only(&[name]));
            let is_blind = match name {
                "pgrep" | "pidof" => is_private && !has_found && matches_outside(call),
                "ps" if names_a_number(call) => is_private && !has_found && numbers_outside(call),
                "ps" | "top" => is_private && is_plain && lists_all(call),
                "pkill" | "killall" | "kill" => {
                    let has_missed = self.has_mounts && !has_found;
                    let is_outside =
                        if name == "kill" { numbers_outside } else { matches_outside };
                    let is_refused = self.says(&["not permitted"]);
                    return ((has_missed || is_refused) && is_outside(call)).then(|| {
                        format!("{name} cannot signal a process outside the sandbox; run it outside")
                    });
                }
                "ss" | "netstat" if has_own_network && is_plain => {
                    return Some(format!(
                        "{name} sees only the sandbox's own network; show the host's with --net"
                    ));
                }
                "lsof" | "fuser" if is_private && is_plain && !has_found => {
                    return Some(format!(
                        "{name} sees only the sandbox's own processes; run it outside"
                    ));
                }
                _ => false,
            };
            is_blind.then(|| {
                format!(
                    "{name} sees only the sandbox's own processes; show the host's with --read /proc"
                )
            })
        })
    }
}

fn lists_all(call: &ProgramCall) -> bool {
    let selects_all = |word: &String| match word.strip_prefix('-') {
        Some(letters) => !letters.starts_with('-') && letters.contains(['e', 'A', 'a', 'u', 'C']),
        None => word.len() < 8 && word.contains('x') && !word.contains([',', '=']),
    };
    call.name() == "top" || call.args.iter().any(selects_all)
}

fn names_a_number(call: &ProgramCall) -> bool {
    call.args.iter().any(|word| word.parse::<u32>().is_ok())
}

fn numbers_outside(call: &ProgramCall) -> bool {
    // The monitor answers truly for signal 0.
    let mut numbers = call.args.iter().filter_map(|word| word.parse::<u32>().ok());
    !call.args.iter().any(|word| word == "-0")
        && numbers.any(|pid| Path::new(&format!("/proc/{pid}")).exists())
}

/// Whether a process of the host has the name, or under `-f` the words, that `call` looks for.
fn matches_outside(call: &ProgramCall) -> bool {
    let mut patterns = Vec::new();
    let mut is_full = false;
    let mut is_exact = matches!(call.name(), "pidof" | "killall");
    let mut words = call.args.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some(_) if WITH_VALUE.contains(&word) && call.name() != "pidof" => _ = words.next(),
            Some(letters) => {
                is_full |= letters.contains('f');
                is_exact |= letters.contains('x');
            }
            None => patterns.extend(word.split('|').map(|it| it.trim_matches(['^', '$']))),
        }
    }
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
    // A named sandbox's own processes show here too.
    let inside = tree::descendants(tree::own_pid());
    pids.filter(|pid| inside.iter().all(|process| process.pid != *pid)).any(|pid| {
        let file = format!("/proc/{pid}/{}", if is_full { "cmdline" } else { "comm" });
        let text = std::fs::read(file).unwrap_or_default();
        let text = String::from_utf8_lossy(&text).replace('\0', " ");
        let matches = |pattern: &&str| match is_exact {
            true => text.trim_end() == *pattern,
            false => pattern.split(".*").all(|part| text.contains(&part.replace(['[', ']'], ""))),
        };
        patterns.iter().any(matches) && !is_the_question(&text, call)
    })
}

/// The command lines of sbx and its callers hold the pattern too.
fn is_the_question(command_line: &str, call: &ProgramCall) -> bool {
    command_line.contains(&format!("{} ", call.name()))
}
