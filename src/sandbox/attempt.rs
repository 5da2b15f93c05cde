//! What the monitor saw a command try in vain, under `--explain`.

use std::collections::{BTreeSet, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Attempts {
    pub seen: BTreeSet<Attempt>,
    /// The walls were mounts, and not only refusals.
    pub has_mounts: bool,
    /// There were more than the journal keeps.
    pub is_partial: bool,
    /// Why some calls could not be read.
    pub unread: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attempt {
    /// The path is absolute.
    Path(PathBuf, Use),
    Address(SocketAddr),
    /// A socket for UDP or raw packets, which a sandbox without namespaces cannot have.
    Datagrams,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// The TCP ports that something listens on, in this process's network.
pub fn listening_ports() -> HashSet<u16> {
    listening_ports_of("self")
}

/// The same in the network of `process`, as /proc names it.
pub fn listening_ports_of(process: impl std::fmt::Display) -> HashSet<u16> {
    listeners_of(process).into_iter().map(|(port, _)| port).collect()
}

/// Each of those ports with its socket's inode number, as the kernel's tables write it.
pub fn listeners_of(process: impl std::fmt::Display) -> Vec<(u16, String)> {
    let read = |table| std::fs::read_to_string(format!("/proc/{process}/net/{table}"));
    let tables = ["tcp", "tcp6"].map(|table| read(table).unwrap_or_default());
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", _, _, _, _, _, inode, ..] => {
            Some((u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?, inode.to_owned()))
        }
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}
