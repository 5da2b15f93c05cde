//! What init saw a traced command try in vain.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempts {
    pub seen: BTreeSet<Attempt>,
    /// There were more than init keeps.
    pub is_partial: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Attempt {
    /// The path is absolute.
    Path(OsString, Use),
    Address(SocketAddr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    /// Ask whether it is there.
    Look,
    Read,
    Run,
    /// Write to what must be there already.
    Change,
    /// Write to it, or make it.
    Create,
    MakeFolder,
    /// Take its name out of its folder.
    Remove,
    /// Put something else under its name.
    Replace,
    Connect,
    /// This one worked, but in a private folder, and the command line names the file.
    Discarded,
}

pub const NAME_SERVICE_PORT: u16 = 53;

/// The TCP ports that something listens on, in this process's network.
pub fn listening_ports() -> HashSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}
