//! How far the log has been shipped, kept beside it so that `prune` needs no database.

use std::io;

use serde::{Deserialize, Serialize};

use super::files::{Log, if_found};

const FILE: &str = "audit.shipped.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Shipped {
    version: u32,
    /// The number of the last record that the latest `ship` saw stored.
    through: u64,
}

impl Log {
    /// `None` if it was never shipped. A note that cannot be understood vouches for nothing.
    pub(super) fn shipped_through(&self) -> io::Result<Option<u64>> {
        let through = |bytes: Vec<u8>| {
            let note = serde_json::from_str::<Shipped>(&crate::host::decode_text(&bytes).ok()?);
            note.ok().filter(|note| note.version == VERSION).map(|note| note.through)
        };
        let bytes = if_found(std::fs::read(self.folder.join(FILE)))?;
        Ok(bytes.map(|bytes| through(bytes).unwrap_or(0)))
    }

    #[cfg(feature = "postgres")]
    pub(super) fn note_shipped(&self, through: u64) -> io::Result<()> {
        if self.shipped_through()? != Some(through) {
            let draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            serde_json::to_writer(&draft, &Shipped { version: VERSION, through })?;
            draft.persist(self.folder.join(FILE))?;
        }
        Ok(())
    }
}
