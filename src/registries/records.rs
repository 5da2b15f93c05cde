//! What sbx remembers in `STATE/registries`: each tool's default, and each index's further hosts.
//!
//! A record that is missing, damaged or of another version is only asked for again.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::sources::LARGEST_FILE;
use crate::host::{Dirs, create_private, read_bytes};
use crate::policy::{Nearness, Registry, RegistryRecord, Url};

const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    settings: String,
    answer: T,
}

/// It changes when a registry does, and nearly always when a login does. A whole digest of a login
/// would let a weak password be guessed, so only eight bits of that count.
pub(super) fn digest(registries: &[Registry]) -> String {
    let mut text = String::new();
    for Registry { url, login, .. } in registries {
        let mark = login.as_ref().map(|login| Sha256::digest(&login.value)[0]);
        text += &format!("{url} {mark:?}\n");
    }
    hash(&text)
}

/// The hosts that are on record for `index`. Without a record, it is marked as unexplored.
pub(super) fn recall(index: &mut Registry, dirs: &Dirs, settings: &str) -> Vec<Registry> {
    let file = file_for(dirs, &format!("{} {}", index.group, index.url));
    let record = RegistryRecord { file, settings: settings.into() };
    let Some((hosts, files)) = read::<(Vec<(String, Nearness)>, Option<String>)>(&record) else {
        index.unexplored = Some(record);
        return Vec::new();
    };
    index.files = files;
    let learned =
        |(url, nearness): (String, _)| Some(index.with_learned_host(&Url::parse(&url)?, nearness));
    hosts.into_iter().filter_map(learned).collect()
}

pub fn remember(record: &RegistryRecord, learned: &[Registry], files: Option<&str>) {
    let hosts: Vec<_> = learned.iter().map(|it| (it.url.to_string(), it.nearness)).collect();
    write(record, &(hosts, files));
}

/// It holds until the program is replaced.
pub(super) fn of_question(dirs: &Dirs, program: &Path, question: &str) -> Option<RegistryRecord> {
    let about = program.metadata().ok()?;
    Some(RegistryRecord {
        file: file_for(dirs, &format!("{} {question}", program.display())),
        settings: format!("{} {:?}", about.len(), about.modified().ok()),
    })
}

pub(super) fn read<T: DeserializeOwned>(record: &RegistryRecord) -> Option<T> {
    let bytes = read_bytes(record.file.as_ref()?, LARGEST_FILE).ok()?;
    let stored: Stored<T> = serde_json::from_slice(&bytes).ok()?;
    (stored.version == VERSION && stored.settings == record.settings).then_some(stored.answer)
}

pub(super) fn write(record: &RegistryRecord, answer: &impl Serialize) {
    let Some(file) = &record.file else { return };
    let stored = Stored { version: VERSION, settings: record.settings.clone(), answer };
    let save = || {
        let folder = file.with_file_name("");
        create_private(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(&stored)?)?;
        draft.persist(file)?;
        anyhow::Ok(())
    };
    // The run goes on with the answer, and the next one asks again.
    let _ = save();
}

fn file_for(dirs: &Dirs, subject: &str) -> Option<PathBuf> {
    Some(dirs.state.as_ref()?.join("registries").join(hash(subject) + ".json"))
}

pub(super) fn hash(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
