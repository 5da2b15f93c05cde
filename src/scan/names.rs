//! Programs' names: lists of them, and those that mean the same.

use super::text::listed;

/// Programs' names, with a filter that is worked out at compile time, so that looking through
/// every rule is quick and nothing has to be built at start-up.
#[derive(Clone, Copy)]
pub struct Programs {
    names: &'static str,
    filter: u64,
}

pub struct Program<'a> {
    name: &'a str,
    bits: u64,
}

impl<'a> Program<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, bits: filter(name.as_bytes()) }
    }
}

impl Programs {
    pub const fn new(names: &'static str) -> Self {
        Self { names, filter: filter(names.as_bytes()) }
    }

    /// The programs that `text` begins with, and what follows them.
    pub const fn leading(text: &'static str) -> (Self, &'static str) {
        let mut end = 0;
        while end < text.len() && text.as_bytes()[end] != b' ' {
            end += 1;
        }
        let (programs, rest) = text.split_at(end);
        (Self::new(programs), rest)
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split([' ', '|'])
    }

    pub fn has(&self, program: &Program) -> bool {
        self.filter & program.bits == program.bits && listed(self.names, program.name)
    }
}

const fn bits_for(hash: u32) -> u64 {
    1 << (hash % 61) | 1 << (hash % 59) | 1 << (hash % 64)
}

/// A Bloom filter of the names.
const fn filter(names: &[u8]) -> u64 {
    let (mut bits, mut hash, mut at) = (0, 0_u32, 0);
    while at < names.len() {
        match names[at] {
            b' ' | b'|' => (bits, hash) = (bits | bits_for(hash), 0),
            byte => hash = hash.wrapping_mul(31).wrapping_add(byte as u32),
        }
        at += 1;
    }
    bits | bits_for(hash)
}

/// One name for the programs that take the same arguments.
pub fn canonical(name: &str) -> &str {
    let name = name.strip_suffix(".exe").unwrap_or(name);
    // As npx and uvx take it: `prisma@latest`.
    let name = name.split_once('@').map_or(name, |(package, _)| package);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match name {
        _ if matches!(unversioned, "python" | "pip" | "perl" | "ruby" | "php" | "lua") => {
            unversioned
        }
        _ if name.starts_with("mkfs.") || name.starts_with("newfs") => "mkfs",
        _ if name.starts_with("kafka-") => name.strip_suffix(".sh").unwrap_or(name),
        "pypy" | "pypy3" | "py" => "python",
        "nodejs" => "node",
        "podman" | "nerdctl" | "finch" => "docker",
        "podman-compose" => "docker-compose",
        "oc" | "k" | "kubecolor" | "microk8s.kubectl" => "kubectl",
        "tofu" | "terragrunt" => "terraform",
        "flyctl" => "fly",
        "ncat" | "netcat" | "nc.openbsd" | "nc.traditional" => "nc",
        "gawk" | "mawk" | "nawk" => "awk",
        "egrep" | "fgrep" | "zgrep" => "grep",
        "gsed" => "sed",
        "gxargs" => "xargs",
        "genv" => "env",
        "sem" | "env_parallel" => "parallel",
        "gfind" => "find",
        "grm" => "rm",
        "gtimeout" => "timeout",
        "mariadb" => "mysql",
        "mariadb-admin" => "mysqladmin",
        "mongo" => "mongosh",
        "valkey-cli" | "keydb-cli" => "redis-cli",
        "ip6tables" | "iptables-legacy" | "iptables-nft" | "ebtables" | "arptables" => "iptables",
        _ => name,
    }
}
