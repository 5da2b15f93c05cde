//! Asks the user's own ssh where a name leads, outside the sandbox and before any command.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::{is_name, read};
use crate::net::outside::Outside;

/// It stands for a host of which no config speaks.
const NO_HOST: &str = "sbx.invalid";

pub struct Ssh<'a> {
    outside: &'a Outside<'a>,
    home: &'a Path,
    /// What ssh does with no config at all.
    pub defaults: Destination,
    /// ssh takes its folder from the account, and sbx from `HOME`.
    account_folder: PathBuf,
}

impl<'a> Ssh<'a> {
    pub fn new(outside: &'a Outside<'a>, home: &'a Path) -> Result<Self> {
        let mut command = outside.command("ssh")?;
        let defaults = ask(outside, command.args(["-F", "none"]), NO_HOST)?;
        let known_hosts = defaults.known_hosts_files().into_iter().next().unwrap_or_default();
        Ok(Self { outside, home, defaults, account_folder: known_hosts.with_file_name("") })
    }

    /// The names and patterns that the config spells out. Call it first: it makes sure that no
    /// command of this sandbox's could have written what `Match exec` will run.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut command = self.command()?;
        // ssh names each file that it reads. With no shell, it runs nothing on the way.
        command.env("SHELL", "/bin/false").args(["-v", "-E", "/dev/stdout", "-G", NO_HOST]);
        let (_, log) = self.outside.run(&mut command, "")?;
        let files =
            log.lines().filter_map(|it| it.strip_prefix("debug1: Reading configuration data "));
        let mut names = Vec::new();
        for file in files.map(Path::new) {
            self.outside.check_settings(file)?;
            for line in read(file)?.lines() {
                let (keyword, rest) = line.trim().split_once([' ', '\t', '=']).unwrap_or_default();
                let mut words = rest.split([' ', '\t', '=', ',', '"']).filter(|it| !it.is_empty());
                if keyword.eq_ignore_ascii_case("host") {
                    names.extend(words.take_while(|it| !it.starts_with('#')).map(String::from));
                } else if keyword.eq_ignore_ascii_case("match") {
                    self.outside.check_paths_in(rest).context("Match in ssh's config")?;
                    let is_about_names =
                        |it: &str| ["host", "originalhost"].contains(&&*it.to_lowercase());
                    if words.any(is_about_names) {
                        names.extend(words.take_while(|it| *it != "exec").map(String::from));
                    }
                }
            }
        }
        names.retain(|name| is_name(name));
        Ok(names)
    }

    pub fn destination(&self, name: &str) -> Result<Destination> {
        ask(self.outside, &mut self.command()?, name)
    }

    /// Where a file that ssh names lies.
    pub fn locate(&self, file: &Path) -> PathBuf {
        if let Ok(rest) = file.strip_prefix("~") {
            return self.home.join(rest);
        }
        match file.strip_prefix(&self.account_folder) {
            Ok(rest) => self.home.join(".ssh").join(rest),
            Err(_) => Path::new("/").join(file),
        }
    }

    fn command(&self) -> Result<Command> {
        let mut command = self.outside.command("ssh")?;
        let config = self.home.join(".ssh/config");
        if self.account_folder != self.home.join(".ssh") {
            let exists = config.try_exists().context("cannot look for ssh's config")?;
            command.arg("-F").arg(if exists { config } else { "none".into() });
        }
        Ok(command)
    }
}

fn ask(outside: &Outside, ssh: &mut Command, name: &str) -> Result<Destination> {
    let (status, printed) = outside.run(ssh.args(["-G", "--", name]), "")?;
    ensure!(status.success(), "`ssh -G '{name}'` failed ({status}); run it to see why");
    Destination::parse(name, &printed).with_context(|| format!("`ssh -G '{name}'` named no host"))
}
