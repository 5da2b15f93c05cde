//! `/etc/sbx/policy.toml`: the administrator's rules, which hold for every run on the machine.

mod impose;
mod parse;
mod validate;

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use super::{files, restrictions};
use crate::host::{decode_text, is_in_sandbox};
use crate::output::terminal::Painter;
use crate::policy::{Backend, Ceiling, Excess, Level, PathSpec, Policy, Sourced, glob};

pub use validate::{validate, validate_against};

pub const PATH: &str = "/etc/sbx/policy.toml";

/// What such a file says.
pub struct AdminRules {
    /// Its profile keys, over nothing.
    restrictions: Policy,
    ceiling: Sourced<Ceiling>,
    lowest_level: Option<Sourced<Level>>,
    backends: Option<Sourced<Vec<Backend>>>,
}

/// All that a request asks for beyond the rules.
#[derive(Debug)]
pub struct Refused(pub Vec<Excess>);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(Excess::to_string)).join("\n"))
    }
}

impl std::error::Error for Refused {}

/// Puts `policy` under this machine's file, if there is one. True if there is.
pub fn apply(policy: &mut Policy) -> Result<bool> {
    if is_in_sandbox() {
        // The outer run has checked the file and raised its walls. Its owner does not show here, and
        // a file that the walls hide takes nothing from them.
        if let Ok(rules) = AdminRules::read(PATH.as_ref()) {
            restrictions::add_first(&mut policy.commands.deny, &rules.restrictions.commands.deny);
            restrictions::add_first(&mut policy.scan.rules, &rules.restrictions.scan.rules);
        }
        return Ok(false);
    }
    // A policy that came from another machine has been through that one's file.
    policy.ceiling = None;
    let failed = || format!("sbx runs nothing until an administrator has mended {PATH}");
    let Some(mut rules) = AdminRules::of_machine().with_context(failed)? else { return Ok(false) };
    rules.hide_in_the_accounts_home()?;
    let excesses = rules.impose(policy);
    if !excesses.is_empty() {
        return Err(Refused(excesses).into());
    }
    Ok(true)
}

impl AdminRules {
    fn of_machine() -> Result<Option<Self>> {
        let path = Path::new(PATH);
        match path.symlink_metadata() {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound && !is_below_dead_link(path) => {
                return Ok(None);
            }
            Err(error) => return Err(error).context("cannot look at it"),
        }
        #[cfg(unix)]
        crate::host::owner::roots_alone(path)?;
        Self::read(path).map(Some)
    }

    /// Whoever owns it.
    fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?, &path.display().to_string()).map_err(|errors| {
            let plain = Painter { enabled: false };
            let rendered: Vec<_> = errors.iter().map(|error| error.render(plain)).collect();
            anyhow::anyhow!("it is not valid\n{}", rendered.join("\n"))
        })
    }

    /// `$HOME` is the user's to change, so `~` also means the folder that the account has.
    fn hide_in_the_accounts_home(&mut self) -> Result<()> {
        let hide = &mut self.restrictions.filesystem.hide;
        let in_home = |path: &Sourced<PathSpec>| {
            Some(path.with(path.value.to_string().strip_prefix('~')?.to_owned()))
        };
        let in_home: Vec<_> = hide.iter().filter_map(in_home).collect();
        if in_home.is_empty() {
            return Ok(());
        }
        #[cfg(unix)]
        let home = crate::host::user::account_home();
        #[cfg(not(unix))]
        let home = std::io::Result::Ok(None);
        let failed = || format!("cannot find your account's home folder, for {PATH}");
        let home = home.with_context(failed)?;
        let Some(home) = home.filter(|home| Some(home) != crate::host::user::home().as_ref())
        else {
            return Ok(());
        };
        let home = glob::escape(home.to_str().with_context(failed)?).replace('$', "$$");
        for rest in in_home {
            hide.push(rest.with(PathSpec::Template(format!("{home}{}", rest.value))));
        }
        Ok(())
    }
}

/// Such as a folder on a file server that is not mounted yet.
fn is_below_dead_link(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.is_symlink() && !folder.exists())
}

fn read_text(path: &Path) -> Result<String> {
    let read = || decode_text(&files::read(&path.canonicalize()?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
