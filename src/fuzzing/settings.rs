//! Profiles, and other programs' settings.

use std::path::Path;

use serde_json::Value;

use super::{MOST_RENDERED, PLACE, parts, renders_safely};
use crate::changes::Part;
use crate::host::decode_text;
use crate::policy::{Origin, Policy, units};
use crate::profile::admin::AdminRules;
use crate::profile::{Layer, Listing};
use crate::settings::{self, Context, Format, tools};

/// Whatever loads is also written out, as by `profile show`, and that must read without a problem.
pub fn profile(input: &[u8]) {
    let Ok(text) = decode_text(input) else { return };
    let name = if input.len() % 2 == 1 { "sbx.json" } else { "sbx.toml" };
    let Layer { settings, problems } = Layer::parse(&text, &PLACE.cwd.join(name));
    for problem in problems.iter().take(MOST_RENDERED) {
        renders_safely(&problem.message, &text, &problem.span);
    }
    let mut policy = Policy { name: "fuzzed".into(), ..Policy::default() };
    settings.into_iter().for_each(|(_, setting)| setting.apply(&mut policy, Origin::default()));
    if problems.is_empty() {
        let shown = Listing::whole(&policy, &PLACE.cwd).to_toml();
        let again = Layer::parse(&shown, Path::new("/shown.toml"));
        assert!(again.problems.is_empty(), "{shown}\n{:?}", again.problems);
    }
    if let Ok(rules) = AdminRules::parse(&text, "policy.toml") {
        rules.impose(&mut policy);
    }
    if let Ok(duration) = units::parse_duration(&text) {
        assert_eq!(units::parse_duration(&units::format_duration(duration)), Ok(duration));
    }
    if let Ok(size) = units::parse_size(&text) {
        assert_eq!(units::parse_size(&units::format_size(size)), Ok(size));
    }
}

/// No text before a credential brings it into the copy of a tool's settings.
pub fn of_tools(input: &[u8]) {
    // Too long for the fuzzer to come upon.
    let secret = "quiet-otter-".repeat(8);
    let text = String::from_utf8_lossy(input);
    let ends = [
        ("npm", Format::Npmrc, format!("//example.com/:_authToken={secret}")),
        ("npm", Format::Npmrc, format!("registry=https://me:{secret}@example.com/")),
        ("pip", Format::Ini, format!("[global]\nproxy = me:{secret}@example.com:3128")),
        ("yarn", Format::Yaml, format!("npmAuthToken: {secret}")),
        ("yarn", Format::Yarnrc, format!("_authToken \"{secret}\"")),
        ("cargo", Format::Toml, format!("[registry]\ntoken = '{secret}'")),
        ("gradle", Format::Properties, format!("\nanything={secret}")),
        ("maven", Format::Xml, format!("<password>{secret}</password></settings>")),
    ];
    let context = Context {
        named: &[],
        has_variable: &|_| false,
        has_own_proxy: false,
        has_groups: false,
        only_switches: input.len() % 2 == 1,
    };
    for (name, format, end) in ends.into_iter().filter(|_| !text.contains("otter")) {
        let Some(tool) = tools::ALL.iter().find(|tool| tool.name == name) else { continue };
        let Some(copy) = settings::copy(tool, format, &format!("{text}\n{end}\n"), context) else {
            continue;
        };
        assert!(!copy.text.contains(&secret), "{}", copy.text);
        let is_readable = settings::copy(tool, format, &copy.text, context).is_some();
        assert!(copy.text.is_empty() || is_readable, "{}", copy.text);
    }
    // The reader of commands takes any text.
    let alias = format!("alias.a = {}", toml::Value::from(format!("!{text}")));
    assert!(settings::copy(&tools::CARGO, Format::Toml, &alias, context).is_some());
}

/// A file before and after a command. A new script in it is noticed, with or without comments.
pub fn runs_later(input: &[u8]) {
    let [new, old] = parts(input);
    let scripts = Part::Json(&["/scripts"]);
    Part::Toml(&["/build-system"]).gains(Some(old), new);
    Part::KeysWith(&["command"]).gains(Some(old), new);
    if let Ok(value) = serde_json::from_slice::<Value>(new) {
        let commented = [b"/* \" */", new, b"// \""].concat();
        assert_eq!(scripts.gains(None, &commented), value.get("scripts").is_some());
    }
}
