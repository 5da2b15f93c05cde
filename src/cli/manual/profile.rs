//! sbx-profile(5). Its keys are those of the schema.

use clap_mangen::roff::{Roff, bold, roman};
use serde_json::Value;

use super::page;

const DESCRIPTION: [&str; 3] = [
    "A profile says what a run may reach. It is a TOML or JSON file with the same keys either way, \
     all optional. An unknown key is an error.",
    "A profile builds on those that it extends: lists add to theirs, and other values replace \
     theirs. Among paths the more specific rule wins, and `hide` and `deny` always do. A relative \
     path starts at the workspace.",
    "A run uses the profile that --profile or SBX_PROFILE names, else the workspace's own, else \
     the built-in `default`. If the workspace's own grants more than the default, it is refused \
     until `sbx profile trust` has accepted it.",
];

const FILES: [(&str, &str); 3] = [
    ("sbx.toml, sbx.json", "The workspace's own profile, at its top."),
    ("~/.config/sbx/profiles/NAME.toml", "A user profile. XDG_CONFIG_HOME moves them."),
    ("~/.config/sbx/personal.toml", "Your own additions to every run that names no profile."),
];

const EXAMPLE: &str = r#"extends = ["rust"]

[filesystem]
read = ["~/datasets"]
write = [{ source = "/srv/cache", target = "/cache", optional = true }]
hide = [".env", "secrets/*.pem"]

[limits]
timeout = "10m""#;

pub fn render() -> std::io::Result<String> {
    let command = clap::Command::new("sbx-profile").about("What a sandboxed command may reach");
    let man = page::titled(command.long_about(DESCRIPTION.join("\n\n")), "sbx-profile", "5");
    let (mut roff, out) = (Roff::new(), &mut Vec::new());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_description_section(out)?;
    add_keys(roff.control("SH", ["KEYS"]), "", &crate::profile::schema());
    roff.control("SH", ["FILES"]);
    FILES.iter().for_each(|(file, about)| add_item(&mut roff, file, about));
    page::verbatim(&mut roff, "Examples", EXAMPLE.lines());
    roff.control("SH", ["SEE ALSO"]).text([roman("sbx(1), sbx-profile(1), sbx-run(1)")]);
    roff.to_writer(out)?;
    Ok(page::join(out))
}

fn add_item(roff: &mut Roff, term: &str, about: &str) {
    roff.control("TP", []).text([bold(term)]).text([roman(about)]);
}

fn add_keys(roff: &mut Roff, table: &str, schema: &Value) {
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        match key["description"].as_str() {
            Some(about) => add_item(roff, &format!("{table}{name}{}", shape(key)), about),
            None => add_keys(roff, &format!("{name}."), key),
        }
    }
}

fn shape(key: &Value) -> String {
    if let Some(choices) = key["enum"].as_array() {
        return format!(" = {}", Vec::from_iter(choices.iter().map(Value::to_string)).join(" | "));
    }
    match key["type"].as_str() {
        _ if key["items"].is_object() => {
            format!(" = [{}…]", shape(&key["items"]).replace(" = ", ""))
        }
        Some("boolean") => " = true | false".into(),
        Some("object") => " = { NAME = VALUE, … }".into(),
        _ => String::new(),
    }
}
