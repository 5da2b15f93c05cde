//! Cures that the administrator's file would refuse.

#[cfg(target_os = "linux")]
use super::denied::{Denied, Remedy};
use crate::policy::{Ceiling, Origin, Policy};

/// `line` is sbx's own. It gains a word on each option in it that cannot be used on this machine.
pub fn amend(line: String, policy: &Policy) -> String {
    let Some(ceiling) = &policy.ceiling else { return line };
    let words: Vec<_> = line.split(' ').map(|word| word.trim_matches([',', ';', ')'])).collect();
    match &refused(&words, &ceiling.value)[..] {
        [] => line,
        options => format!("{line}; but {} rules out {}", ceiling.origin, options.join(" and ")),
    }
}

#[cfg(target_os = "linux")]
pub fn amend_denial(mut denied: Denied, policy: &Policy) -> Denied {
    denied.message = amend(denied.message, policy);
    if denied.remedy.take_if(|remedy| !permits(remedy, policy)).is_some() {
        denied.allow.clear();
    }
    denied
}

#[cfg(target_os = "linux")]
pub fn permits(remedy: &Remedy, policy: &Policy) -> bool {
    let Some(ceiling) = &policy.ceiling else { return true };
    let arguments = remedy.arguments();
    refused(&Vec::from_iter(arguments.iter().map(String::as_str)), &ceiling.value).is_empty()
}

/// The gateway judges hosts itself, before it names one.
fn refused(words: &[&str], ceiling: &Ceiling) -> Vec<String> {
    let is_closed = |port: u16| ceiling.check_port(port, &Origin::Unset).is_err();
    let mut options = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let value = words.get(at + 1).copied().unwrap_or_default();
        let option = match *word {
            "--net" if ceiling.no_host_network.is_some() => word.to_string(),
            "--userns" if ceiling.no_userns.is_some() => word.to_string(),
            "--ssh-agent" if ceiling.no_ssh_agent.is_some() => word.to_string(),
            "--container" if !ceiling.container.value => word.to_string(),
            "--connect" if value.parse().is_ok_and(is_closed) => format!("{word} {value}"),
            _ => continue,
        };
        if !options.contains(&option) {
            options.push(option);
        }
    }
    options
}
