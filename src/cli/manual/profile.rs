//! sbx-profile(5). Its keys are those of the schema.

use serde_json::Value;

use super::roff::Page;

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

const EXAMPLE: &str = r#"extends = ["rust"]

[filesystem]
read = ["~/datasets"]
write = [{ source = "/srv/cache", target = "/cache", optional = true }]
hide = [".env", "secrets/*.pem"]

[limits]
timeout = "10m""#;

pub fn page() -> Page {
    let mut page = Page::new("sbx-profile", 5, "What a sandboxed command may reach");
    page.section("Description");
    for paragraph in DESCRIPTION {
        page.text(paragraph);
    }
    page.section("Keys");
    add_keys(&mut page, "", &crate::profile::schema());
    page.section("Files")
        .item("sbx.toml, sbx.json", "The workspace's own profile, at its top.")
        .item("~/.config/sbx/profiles/NAME.toml", "A user profile. XDG_CONFIG_HOME moves them.");
    page.section("Examples").verbatim(EXAMPLE);
    page.section("See also").text("sbx(1), sbx-profile(1), sbx-run(1)");
    page
}

fn add_keys(page: &mut Page, table: &str, schema: &Value) {
    for (name, key) in schema["properties"].as_object().into_iter().flatten() {
        match key["description"].as_str() {
            Some(about) => _ = page.item(&format!("{table}{name}{}", shape(key)), about),
            None => add_keys(page, &format!("{name}."), key),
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
