//! `sbx allow` and `sbx revoke`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, ValueHint};

use crate::policy::units::parse_ports;
use crate::policy::{HostRule, PortMap};

const ALLOW_EXAMPLES: &str = "\
A grant holds for this repository and its work trees, under one profile, until `sbx revoke`. It
takes effect at once in the sandboxes that are running.

Examples:
  sbx allow --host example.org
  sbx allow -p claude --read ~/data --once
  sbx allow --last
  sbx allow --list";

const REVOKE_EXAMPLES: &str = "\
Examples:
  sbx revoke --host example.org
  sbx revoke -p claude --all";

const GRANTS: [&str; 5] = ["host", "read", "write", "connect", "publish"];

#[derive(Debug, clap::Args)]
struct Grants {
    /// A name, *.name, address, range, or a group such as @npm
    #[arg(long, value_name = "HOST[:PORT]")]
    #[arg(value_parser = super::options::HostParser, hide_possible_values = true)]
    host: Vec<HostRule>,
    /// A path to read
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// A path to read and write
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// A port of the host's loopback to reach; also INSIDE:HOST
    #[arg(long, value_name = "PORT", value_parser = parse_ports)]
    connect: Vec<PortMap>,
    /// A port to offer on the host's loopback; also HOST:INSIDE
    #[arg(long, value_name = "PORT", value_parser = parse_ports)]
    publish: Vec<PortMap>,
    /// For runs under this profile [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", value_hint = ValueHint::FilePath)]
    profile: Option<OsString>,
    /// For the repository at this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(after_help = ALLOW_EXAMPLES)]
#[command(group = ArgGroup::new("what").args(GRANTS).args(["last", "list"]).required(true).multiple(true))]
pub struct Allow {
    #[command(flatten)]
    grants: Grants,
    /// Offer what the last or the current run was refused
    #[arg(long, conflicts_with_all = GRANTS)]
    last: bool,
    /// With --last: grant, without asking, what a finished run's line has named and is not risky
    #[arg(short, long, requires = "last")]
    yes: bool,
    /// Grant it only to the sandboxes that are running
    #[arg(long)]
    once: bool,
    /// List this repository's grants
    #[arg(long, conflicts_with_all = GRANTS, conflicts_with_all = ["last", "once"])]
    list: bool,
    /// With --list: print a line of JSON for each
    #[arg(long, requires = "list")]
    json: bool,
}

#[derive(Debug, clap::Args)]
#[command(after_help = REVOKE_EXAMPLES)]
#[command(group = ArgGroup::new("what").args(GRANTS).arg("all").required(true).multiple(true))]
pub struct Revoke {
    #[command(flatten)]
    grants: Grants,
    /// Every grant of the profile that -p names, or else of the whole repository
    #[arg(long, conflicts_with_all = GRANTS)]
    all: bool,
}

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub use linux::{allow, revoke};

#[cfg(not(target_os = "linux"))]
pub fn allow(_: Allow) -> anyhow::Result<u8> {
    anyhow::bail!("grants stay on the Linux machine that runs the command; run this there")
}

#[cfg(not(target_os = "linux"))]
pub fn revoke(_: Revoke) -> anyhow::Result<u8> {
    anyhow::bail!("grants stay on the Linux machine that runs the command; run this there")
}
