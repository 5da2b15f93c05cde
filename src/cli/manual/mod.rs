//! Man pages, from the clap types and the table of a profile's keys.

mod page;
mod profile;

use std::io::Result;

use clap::Command;
use clap_mangen::roff::{Roff, roman};

/// Each page's path below a man folder, and its text.
pub fn pages(root: Command) -> Result<Vec<(String, String)>> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let mut pages = vec![("man5/sbx-profile.5".into(), profile::render()?)];
    add(&root, "bwrap", &mut pages)?;
    Ok(pages)
}

fn add(command: &Command, parent: &str, pages: &mut Vec<(String, String)>) -> Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    pages.push((format!("man1/{name}.1"), render(command, name, parent)?));
    let mut shown = command.get_subcommands().filter(|one| !one.is_hide_set());
    shown.try_for_each(|subcommand| add(subcommand, name, pages))
}

fn render(command: &Command, name: &str, parent: &str) -> Result<String> {
    let after_help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (titled, remarks): (Vec<_>, Vec<_>) =
        after_help.split("\n\n").partition(|paragraph| title(paragraph).is_some());
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let description = format!("{about}.\n\n{}", remarks.join("\n\n"));
    let described = command.clone().long_about(description.trim_end().to_owned());
    let (man, out) = (page::titled(described, name, "1"), &mut Vec::new());
    man.render_title(out)?;
    man.render_name_section(out)?;

    // The help's usage says which arguments exclude each other.
    let (usage, mut synopsis) = (command.clone().render_usage().to_string(), Roff::new());
    let forms = usage.trim_start_matches("Usage:").lines().map(str::trim);
    page::verbatim(&mut synopsis, "Synopsis", forms);
    synopsis.to_writer(out)?;

    man.render_description_section(out)?;
    if command.has_subcommands() {
        man.render_subcommands_section(out)?;
    }
    man.render_options_section(out)?;
    let mut rest = Roff::new();
    for (title, body) in titled.into_iter().filter_map(title) {
        let lines = body.lines().map(|line| line.strip_prefix("  ").unwrap_or(line));
        page::verbatim(&mut rest, title, lines);
    }
    rest.control("SH", ["SEE ALSO"]).text([roman(format!("{parent}(1), sbx-profile(5)"))]);
    rest.to_writer(out)?;
    Ok(page::join(out))
}

/// Splits a paragraph that starts with a line such as `Examples:`.
fn title(paragraph: &str) -> Option<(&str, &str)> {
    paragraph.split_once(":\n").filter(|(title, _)| title.len() < 20 && !title.contains('\n'))
}
