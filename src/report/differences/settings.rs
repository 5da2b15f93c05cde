//! What the copies of the user's settings lack, where that seems to matter.

use super::variables::mentions;
use crate::plan::{CopiedFile, Variables};
use crate::policy::{Group, NetworkMode};
use crate::report::hints::Evidence;
use crate::settings::{LeftOut, Reason};

const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/// Why a setting was left out, and the cure if there is one. It follows the setting's name.
pub fn why_left_out(tool: &str, LeftOut { key, reason }: &LeftOut) -> String {
    let cure = format!("add \"{tool}:{key}\" to filesystem.copy_settings in personal.toml");
    match reason {
        Reason::Login => "it holds a login".into(),
        Reason::LoginInAddress => "the address is copied without its login".into(),
        Reason::Proxy => "under --allow-host, sbx's own proxy takes its place".into(),
        Reason::FreeText => format!("it may hold a login; if not, {cure}"),
        Reason::MadeToFail => format!("it may hold a login, so its use fails; if it holds none, {cure}"),
        Reason::Unknown => format!("sbx does not know it; if it is no secret, {cure}"),
        Reason::Unusable => "it cannot work in the sandbox".into(),
        Reason::Profile => {
            "this profile leaves it out; run it outside the sandbox, or set filesystem.user_tools = true".into()
        }
    }
}

impl Evidence<'_> {
    /// The first setting that a command which failed seems to have missed.
    pub(super) fn missed_setting(&self) -> Option<String> {
        if self.has_succeeded() {
            return None;
        }
        let files = self.plan.copied_files.iter();
        let mut used = files.filter(|file| file.tool.programs.iter().any(|name| self.runs(name)));
        used.find_map(|file| file.left_out.iter().find_map(|setting| self.missed(file, setting)))
    }

    fn missed(&self, file: &CopiedFile, setting: &LeftOut) -> Option<String> {
        let tool = file.tool.name;
        let key = &setting.key;
        let path = file.path.display();
        let network = &self.plan.policy.network;
        let says =
            |word: &str| self.stderr.is_some_and(|text| mentions(text, word).next().is_some());
        if let Some(alias) = key.strip_prefix("alias.") {
            let is_called = match tool {
                "git" => self.git_subcommands().contains(&alias),
                _ => self.words().any(|word| word == alias),
            };
            return is_called.then(|| {
                format!("{tool} lacks your alias {alias}: {}", why_left_out(tool, setting))
            });
        }
        match setting.reason {
            // sbx's proxy goes through the user's, if one setting holds its whole address.
            Reason::Proxy if network.has_allowlist() => {
                let is_known = !self.plan.network_settings.proxies.is_empty()
                    || names_a_proxy(&self.plan.options.variables);
                let line = format!(
                    "{tool} did not use the proxy that {path} names; set HTTPS_PROXY to it"
                );
                (!is_known).then_some(line)
            }
            Reason::Proxy if network.is_open() && !names_a_proxy(self.variables) => Some(format!(
                "{tool} did not use the proxy that {path} names, since it has a login; use \
                 --allow-host in place of --net, and sbx logs in to it"
            )),
            Reason::Login | Reason::LoginInAddress
                if tool != "git" && (says("401") || says("E401")) =>
            {
                let mut line = format!(
                    "the login in {path} stays outside the sandbox; write ${{NAME}} in its place there, \
                     and add {}",
                    self.way_to_pass_a_login()
                );
                if let Some(group) =
                    Group::of_program(tool).filter(|_| network.mode.value != NetworkMode::Host)
                {
                    line += &format!(
                        "; or name the registry in your own settings, and use --allow-host {group}"
                    );
                }
                Some(line)
            }
            Reason::Login if says("ENEEDAUTH") => Some(format!(
                "the login in {path} stays outside the sandbox, and a group adds it only to \
                 downloads; run this command outside sbx"
            )),
            Reason::FreeText if says(name_in_projects(key)) => Some(lacks(file, setting)),
            _ => None,
        }
    }
}

fn names_a_proxy(variables: &Variables) -> bool {
    PROXY_VARIABLES.iter().any(|name| variables.get(name).is_some())
}

pub(super) fn lacks(file: &CopiedFile, setting: &LeftOut) -> String {
    let why = why_left_out(file.tool.name, setting);
    format!("the sandbox's copy of {} lacks {}: {why}", file.path.display(), setting.key)
}

/// What a project calls a property or a variable that a tool's settings define.
pub(super) fn name_in_projects(key: &str) -> &str {
    let tables = ["env.", "settings.profiles.profile.properties.", "systemProp."];
    let name = tables.iter().find_map(|table| key.strip_prefix(table)).unwrap_or(key);
    if key.starts_with("env.") { name.trim_end_matches(".value") } else { name }
}
