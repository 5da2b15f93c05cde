//! The id that ties an approval to exactly what was scanned.

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::host::Place;
use crate::policy::{Policy, released};
use crate::scan::{Source, Subject};

/// A hash that has taken in the policy and the folder, so that a batch pays for them once.
#[derive(Clone)]
pub struct ScanIds(Sha256);

impl ScanIds {
    pub fn new(policy: &Policy, place: &Place) -> Result<Self> {
        let mut ids = Self(Sha256::new());
        ids.add(&serde_json::to_vec(&released::for_scan_id(policy)?)?);
        ids.add(place.cwd.as_os_str().as_encoded_bytes());
        Ok(ids)
    }

    pub fn of(&self, subject: &Subject, sources: &[Source]) -> String {
        let mut id = self.clone();
        match subject {
            Subject::Argv(words) => {
                id.add(format!("argv {}", words.len()).as_bytes());
                words.iter().for_each(|word| id.add(word.as_encoded_bytes()));
            }
            Subject::Shell(text) => id.add_kind("shell", text.as_encoded_bytes()),
            Subject::Sql(text) => id.add_kind("sql", text.as_bytes()),
            Subject::SqlScript { text, .. } => id.add_kind("sql script", text.as_bytes()),
            Subject::File(path) => id.add_kind("file", path.as_os_str().as_encoded_bytes()),
        }
        for source in sources {
            id.add(source.raw.as_deref().unwrap_or(source.text.as_bytes()));
        }
        let digest = id.0.finalize();
        format!("{:016x}", digest.iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte)))
    }

    fn add_kind(&mut self, kind: &str, bytes: &[u8]) {
        self.add(kind.as_bytes());
        self.add(bytes);
    }

    /// The length goes first, so that no two lists of parts hash alike.
    fn add(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }
}
