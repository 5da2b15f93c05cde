//! What this kernel's Landlock can do, by the version of its interface.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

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

    /// Signals, and abstract Unix sockets.
    pub fn guards_signals(self) -> bool {
        self.abi >= 6
    }

    /// Unix sockets that have a path.
    pub fn guards_sockets(self) -> bool {
        self.abi >= 9
    }
}
