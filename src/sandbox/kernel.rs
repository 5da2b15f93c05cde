//! What this kernel can do, by its version and that of its Landlock interface.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub fn is_at_least(major: u32, minor: u32) -> bool {
    let uname = rustix::system::uname();
    let release = uname.release().to_string_lossy();
    let version = release.split(['.', '-']).take(2).filter_map(|part| part.parse::<u32>().ok());
    version.ge([major, minor])
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Landlock {
    /// 0 where there is none.
    pub abi: i32,
}

impl Landlock {
    pub fn of_kernel() -> Self {
        static ABI: OnceLock<i32> = OnceLock::new();
        Self { abi: *ABI.get_or_init(crate::sys::landlock_abi) }
    }

    /// Before this, a file could never be renamed into another folder.
    pub fn is_usable(self) -> bool {
        self.abi >= 2
    }

    pub fn guards_truncation(self) -> bool {
        self.abi >= 3
    }

    /// TCP's `connect` and `bind`.
    pub fn guards_tcp(self) -> bool {
        self.abi >= 4
    }

    /// Signals, and abstract Unix sockets.
    pub fn guards_signals(self) -> bool {
        self.abi >= 6
    }

    /// Unix sockets that have a path.
    pub fn guards_sockets(self) -> bool {
        self.abi >= 9
    }
}
