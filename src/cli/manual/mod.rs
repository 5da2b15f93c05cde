//! Man pages, from the clap types and the table of a profile's keys.

mod profile;
mod roff;

use clap::{Arg, Command};

use roff::Page;

/// Each page's path below a man folder, and its text.
pub fn pages(root: Command) -> Vec<(String, String)> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut pages = vec![("man5/sbx-profile.5".into(), profile::page().0)];
    add(&mut root, "", &mut pages);
    pages
}

fn add(command: &mut Command, parent: &str, pages: &mut Vec<(String, String)>) {
    let name = format!("{parent}-{}", command.get_name()).trim_start_matches('-').to_owned();
    pages.push((format!("man1/{name}.1"), page(command, &name, parent).0));
    for subcommand in command.get_subcommands_mut().filter(|one| !one.is_hide_set()) {
        add(subcommand, &name, pages);
    }
}

fn page(command: &mut Command, name: &str, parent: &str) -> Page {
    let usage = command.render_usage().to_string();
    let usage: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    let mut page = Page::new(name, 1, &about(command));
    page.section("Synopsis").verbatim(&usage.join("\n"));

    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (titled, remarks): (Vec<_>, Vec<_>) =
        after_help.split("\n\n").partition(|paragraph| title(paragraph).is_some());
    page.section("Description").text(&format!("{}.", about(command)));
    for remark in remarks.into_iter().filter(|remark| !remark.is_empty()) {
        page.text(remark);
    }
    if command.has_subcommands() {
        page.section("Commands");
    }
    for one in command.get_subcommands().filter(|one| !one.is_hide_set()) {
        page.item(&format!("{name}-{}(1)", one.get_name()), &about(one));
    }

    let mut groups: Vec<(&str, Vec<&Arg>)> = vec![("Arguments", vec![]), ("Options", vec![])];
    for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
        let plain = if arg.is_positional() { "Arguments" } else { "Options" };
        let heading = arg.get_help_heading().unwrap_or(plain);
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, group)) => group.push(arg),
            None => groups.push((heading, vec![arg])),
        }
    }
    for (heading, group) in groups.into_iter().filter(|(_, group)| !group.is_empty()) {
        page.section(heading);
        for arg in group {
            page.item(&term(arg), &explanation(arg));
        }
    }

    for (title, body) in titled.into_iter().filter_map(title) {
        let lines: Vec<_> =
            body.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        page.section(title).verbatim(&lines.join("\n"));
    }
    let above = if parent.is_empty() { "bwrap" } else { parent };
    page.section("See also").text(&format!("{above}(1), sbx-profile(5)"));
    page
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Splits a paragraph that starts with a line such as `Examples:`.
fn title(paragraph: &str) -> Option<(&str, &str)> {
    paragraph.split_once(":\n").filter(|(title, _)| title.len() < 20 && !title.contains('\n'))
}

fn term(arg: &Arg) -> String {
    let both = arg.get_short().filter(|_| arg.get_long().is_some());
    both.map(|short| format!("-{short}, ")).unwrap_or_default() + &arg.to_string()
}

fn explanation(arg: &Arg) -> String {
    let mut text = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if !arg.get_action().takes_values() {
        return text;
    }
    for default in arg.get_default_values() {
        text += &format!(" [default: {}]", default.display());
    }
    let values = arg.get_possible_values();
    if !values.is_empty() && !arg.is_hide_possible_values_set() {
        let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        text += &format!(" [one of: {}]", names.join(", "));
    }
    text
}
