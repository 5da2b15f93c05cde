//! What is valid in a profile, and yet dangerous or probably not meant.
//!
//! Lints read the text alone, never the machine.

mod paths;

use std::collections::HashSet;

use super::chain::Chain;
use super::choice::suggest;
use super::document::Problem;
use super::keys::Setting;
use super::{builtin, files};
use crate::policy::{Backend, Inherit, Level, NetworkMode, Policy, Tier};
use crate::{scan, secrets};

const IDS: [&str; 15] = [
    "writable-home",
    "writable-system",
    "writable-file",
    "exposed-credentials",
    "powerful-socket",
    "inherits-secrets",
    "network-with-secrets",
    "shadowed-rule",
    "contradictory-rules",
    "shell-allowed",
    "unknown-rule",
    "routes-to-direct",
    "no-sandbox",
    "user-profile",
    "unexpanded-variable",
];
const SHELLS: [&str; 11] =
    ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "busybox", "pwsh"];
const CHOOSE: &str = "remove whichever of the two is not meant";

/// A lint that has no place yet.
fn warn(id: &'static str, message: impl Into<String>, help: impl Into<String>) -> Option<Problem> {
    debug_assert!(IDS.contains(&id));
    Some(Problem::new(id, &(0..0), message).help(help))
}

/// The lints of the chain's last profile, whose merged result is `policy`.
pub fn lint(chain: &Chain, policy: &Policy) -> Vec<Problem> {
    let context = Context::new(chain, policy);
    let inherited = chain.profiles.iter().flat_map(|profile| &profile.layer.settings);
    let ignored: HashSet<&str> = inherited
        .filter_map(|(_, setting)| match setting {
            Setting::IgnoreLint(id) => Some(id.as_str()),
            _ => None,
        })
        .collect();
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (span, setting) in &chain.top().layer.settings {
        let is_repeat = *setting != Setting::Remark
            && serde_json::to_vec(setting).is_ok_and(|it| !seen.insert(it));
        let lints = if is_repeat {
            vec![warn("shadowed-rule", "this repeats an earlier entry", "remove one of the two")]
        } else {
            let mut lints = context.paths.lint(setting);
            lints.extend([context.lint(setting), context.leak(setting), context.unheeded(setting)]);
            lints
        };
        let wanted = lints.into_iter().flatten().filter(|lint| !ignored.contains(lint.rule));
        found.extend(wanted.map(|lint| Problem { span: span.clone(), ..lint }));
    }
    found
}

struct Context<'a> {
    policy: &'a Policy,
    sets_own_mode: bool,
    paths: paths::Paths,
    denied_hosts: HashSet<String>,
    denied_commands: HashSet<Vec<String>>,
}

impl<'a> Context<'a> {
    fn new(chain: &Chain, policy: &'a Policy) -> Self {
        let (hosts, commands) = (policy.network.deny.iter(), policy.commands.deny.iter());
        Self {
            policy,
            sets_own_mode: chain
                .top()
                .find(|one| matches!(one, Setting::Mode(_)).then_some(()))
                .is_some(),
            paths: paths::Paths::new(&policy.filesystem),
            denied_hosts: hosts.map(|rule| rule.value.to_string()).collect(),
            denied_commands: commands.filter_map(|entry| shlex::split(&entry.value)).collect(),
        }
    }

    fn lint(&self, setting: &Setting) -> Option<Problem> {
        match setting {
            Setting::Extends(name)
                if files::as_name(name.as_ref()).is_some() && builtin::find(name).is_none() =>
            {
                let cure = "a run fails wherever it is missing; a relative file travels better";
                let help = suggest(name, builtin::names()).unwrap_or(cure.into());
                warn(
                    "user-profile",
                    format!("`{name}` is not built in, so it is not checked"),
                    help,
                )
            }
            Setting::Level(Level::Limits) => warn(
                "no-sandbox",
                "level 1 runs commands with no sandbox and no scan",
                "keep it for jobs that need elevated rights",
            ),
            Setting::Inherit(Inherit::All) => warn(
                "inherits-secrets",
                "every variable gets in, tokens and passwords too",
                "use \"filtered\", and name in `pass` what else is needed",
            ),
            Setting::Set((name, value)) if secrets::is_secret_variable(name, value) => warn(
                "exposed-credentials",
                format!(
                    "{} looks like a secret, and whoever reads this file has it",
                    name.display()
                ),
                format!("keep it in the environment, and write pass = [\"{}\"]", name.display()),
            ),
            Setting::Set((name, value)) => unexpanded(&name.to_string_lossy(), value.to_str()?),
            Setting::AllowHost(rule) if self.is_denied(&rule.to_string()) => {
                warn("shadowed-rule", format!("{rule} is denied, and `deny` always wins"), CHOOSE)
            }
            Setting::AllowCommand(entry) => self.allowed_command(entry),
            Setting::IgnoreRule(id)
                if !scan::is_rule_id(id)
                    && !self.policy.scan.rules.iter().any(|rule| rule.value.id == *id) =>
            {
                warn(
                    "unknown-rule",
                    format!("there is no rule `{id}`"),
                    suggest(id, scan::rule_ids()).unwrap_or("`sbx rules` lists them".into()),
                )
            }
            Setting::IgnoreLint(id) if !IDS.contains(&id.as_str()) => warn(
                "unknown-rule",
                format!("there is no lint `{id}`"),
                suggest(id, IDS).unwrap_or(format!("the lints are {}", IDS.join(", "))),
            ),
            Setting::SafeRoute(route) => unconfined(Tier::Safe, route),
            Setting::ModerateRoute(route) => unconfined(Tier::Moderate, route),
            Setting::HighRoute(route) => unconfined(Tier::High, route),
            _ => None,
        }
    }

    /// Whether `deny` has this very host, the same with any port, or a wildcard above it.
    fn is_denied(&self, host: &str) -> bool {
        let any_port = host.rsplit_once(':').map_or(host, |(name, _)| name);
        [host, any_port].into_iter().any(|host| {
            let wildcards = host.match_indices('.').map(|(dot, _)| format!("*{}", &host[dot..]));
            wildcards.chain([host.into()]).any(|rule| self.denied_hosts.contains(&rule))
        })
    }

    fn allowed_command(&self, entry: &str) -> Option<Problem> {
        let words = shlex::split(entry)?;
        if (1..=words.len().min(16)).any(|count| self.denied_commands.contains(&words[..count])) {
            return warn(
                "shadowed-rule",
                format!("`{entry}` is denied, and `deny` always wins"),
                CHOOSE,
            );
        }
        let program = words.first()?.rsplit('/').next()?;
        let matches = |shell: &&str| crate::policy::glob::glob_matches(program, shell);
        let runs_one_script = words[1..].iter().any(|word| !word.starts_with('-'));
        let shell = SHELLS.into_iter().find(matches).filter(|_| !runs_one_script)?;
        warn(
            "shell-allowed",
            format!("this allows {shell}, and a shell's scripts can run any program"),
            "list the programs themselves, or the one script: \"sh build.sh\"",
        )
    }

    /// Reported at `mode = "host"` and, where that is inherited, at the secret.
    fn leak(&self, setting: &Setting) -> Option<Problem> {
        let Policy { network, env, .. } = self.policy;
        let is_secret = |name: &str| {
            !name.contains(['*', '?']) && secrets::is_secret_variable(name.as_ref(), "x".as_ref())
        };
        let secret = match setting {
            _ if network.mode.value != NetworkMode::Host => return None,
            Setting::Mode(_) if env.inherit.value == Inherit::All => "every variable".into(),
            Setting::Mode(_) => {
                let passed = env.pass.iter().find(|name| is_secret(&name.value));
                passed.map(|name| name.value.clone()).or_else(|| self.paths.any_credentials())?
            }
            _ if self.sets_own_mode => return None,
            Setting::Inherit(Inherit::All) => "every variable".into(),
            Setting::Pass(name) if is_secret(name) => name.clone(),
            Setting::Read(grant) | Setting::Write(grant) => self.paths.credentials_in(grant)?,
            _ => return None,
        };
        warn(
            "network-with-secrets",
            format!("a command can read {secret} and send it to any host"),
            "list the hosts that it needs in `network.allow`, in place of mode = \"host\"",
        )
    }

    /// A restriction that the profile's own level switches off.
    fn unheeded(&self, setting: &Setting) -> Option<Problem> {
        let is_restriction = matches!(
            setting,
            Setting::Hide(_) | Setting::Read(_) | Setting::AllowHost(_) | Setting::DenyHost(_)
        );
        if !is_restriction || self.policy.level.value != Level::Limits {
            return None;
        }
        warn("contradictory-rules", "level 1 has no sandbox to enforce this", CHOOSE)
    }
}

/// `$ORIGIN` and a prompt's escapes are meant for the program that reads them.
fn unexpanded(name: &str, value: &str) -> Option<Problem> {
    let mut variables = value.split('$').skip(1).filter_map(|rest| {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        rest.trim_start_matches('{').split(|c| !is_name(c)).next()
    });
    let is_meant = |found: &&str| [name, "PATH", "HOME", "PWD", "USER"].contains(found);
    let home = value.split(':').any(|part| part.starts_with("~/")).then(|| "~".to_owned());
    let found = variables.find(is_meant).map(|found| format!("${found}")).or(home)?;
    if matches!(name, "PS1" | "PS2" | "PS4") {
        return None;
    }
    warn(
        "unexpanded-variable",
        format!("{found} is not expanded here: {name} gets these very characters"),
        format!("write the whole value, or set {name} before sbx starts and add it to `pass`"),
    )
}

fn unconfined(tier: Tier, route: &[Backend]) -> Option<Problem> {
    route.contains(&Backend::Direct).then_some(())?;
    warn(
        "routes-to-direct",
        format!("{tier} commands can run with no sandbox"),
        "`direct` applies only limits, the timeout and the audit log",
    )
}
