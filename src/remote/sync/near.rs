//! This machine's end of a transfer. It believes nothing that the other end says of this one's files.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::archive;
use super::listing::{Excludes, File, Files, Lister, Listing, Name};
use super::wire::{self, Offer, ToFar, ToNear, Wire};
use crate::changes::files::{Tree, git, quoted, shortened};
use crate::changes::{Import, Summary};
use crate::host::{self, Place};
use crate::policy::Policy;
use crate::remote::link::{Link, Stream};
use crate::remote::protocol::Copy;
use crate::service::plan::{Closed, closed_in_workspace};

const VERSION: u32 = 1;
const LARGEST_RULES: u64 = 16 << 20;

/// What the last transfer to this target saw: `sync/KEY.json` in the state folder.
#[derive(Default, Serialize, Deserialize)]
struct Last {
    version: u32,
    files: Files,
    ignored: Vec<Name>,
}

pub struct Near {
    pub copy: Copy,
    /// To be shown before anything is sent.
    pub notices: Vec<String>,
    place: Place,
    tree: Tree,
    listing: Listing,
    excludes: Excludes,
    protected: Vec<PathBuf>,
    requires_record: bool,
    record: PathBuf,
    last: Last,
    wire: Option<Wire>,
}

fn key(parts: &[&[u8]]) -> String {
    Sha256::digest(parts.join(&0)).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

impl Near {
    /// Lists the workspace.
    pub fn prepare(target: &str, policy: &Policy, place: &Place) -> Result<Self> {
        let root = (place.workspace.as_deref())
            .context("there is no workspace to carry; run --sync from a project's folder")?;
        let Closed { unseen, protected, excludes: users } = closed_in_workspace(policy, place)?;
        let spelled = root.as_os_str().as_encoded_bytes();
        let folder = place.dirs.ensure_state()?.join("sync");
        host::create_private(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let record = folder.join(format!("{}.json", key(&[target.as_bytes(), spelled])));
        let last = read_last(&record)?;

        let tree = Tree::open(root).with_context(|| format!("cannot open {}", root.display()))?;
        let excludes = excludes(root, users)?;
        let hidden = &unseen.into_iter().collect();
        let (known, kept) = (&last.files, HashSet::new());
        let listing =
            Lister { root, tree: &tree, excludes: &excludes, hidden, kept, known, unlocks: false }
                .list()?;

        let was_ignored: HashSet<&Path> =
            last.ignored.iter().map(|name| name.0.as_path()).collect();
        let revealed = listing.files.keys().filter(|name| was_ignored.contains(name.0.as_path()));
        let revealed = revealed
            .map(|name| format!("{} was ignored last time, and is sent now", quoted(&name.0)));
        let unread = listing
            .unreadable
            .iter()
            .map(|path| format!("{} cannot be read, and is not sent", quoted(path)));
        let notices = revealed.chain(shortened(unread.collect())).collect();

        let copy = Copy {
            key: key(&[host::host_name().as_bytes(), spelled]),
            name: root.file_name().unwrap_or_default().into(),
            cwd: place.cwd.strip_prefix(root)?.into(),
        };
        let place = place.clone();
        Ok(Self {
            copy,
            notices,
            place,
            tree,
            listing,
            excludes,
            protected,
            requires_record: policy.audit_required.value,
            record,
            last,
            wire: None,
        })
    }

    /// Call it before the order is sent.
    pub fn connect(&mut self, link: &Link) -> io::Result<()> {
        let ((input, sink), (source, output)) = (io::pipe()?, io::pipe()?);
        link.drain(Stream::FilesBack, sink, || {});
        link.pour(Stream::FilesOut, source);
        self.wire = Some(Wire::new(input, output));
        Ok(())
    }

    /// Brings the target's copy up to date, and returns any notice.
    pub fn send(&mut self) -> Result<Option<String>> {
        let wire = self.wire.as_mut().context("the transfer has no connection")?;
        expect_ready(wire)?;
        let bare =
            |(name, file): (&Name, &File)| (name.clone(), File { stamp: None, ..file.clone() });
        let offer = Offer {
            root: Name(Path::new(wire::COPIES).join(&self.copy.name)),
            cwd: Name(self.copy.cwd.clone().into()),
            files: self.listing.files.iter().map(bare).collect(),
            excludes: self.excludes.clone(),
            uses_sha256: git::uses_sha256(self.place.base()),
        };
        let sent = wire.send(&ToFar::Offer(offer));
        let (ToNear::Wanted(wanted, set_aside), ()) = (reply(wire)?, sent?) else {
            bail!(OUT_OF_TURN)
        };
        let offered = |name: &Name| {
            let found = self
                .listing
                .files
                .get_key_value(name)
                .map(|(name, file)| (name.0.as_path(), file.node));
            found.with_context(|| {
                format!("it asks for {}, which is not to be sent", quoted(&name.0))
            })
        };
        let files = wanted.iter().map(offered).collect::<Result<Vec<_>>>()?;
        match archive::write(&mut wire.output, &self.tree, &files) {
            Err(error)
                if error
                    .downcast_ref()
                    .is_none_or(|error: &io::Error| error.kind() != ErrorKind::BrokenPipe) =>
            {
                return Err(error);
            }
            // The other end says why it has stopped reading.
            _ => expect_ready(wire)?,
        }
        let ignored: Vec<Name> = self.listing.ignored.iter().cloned().map(Name).collect();
        if (&self.last.files, &self.last.ignored) != (&self.listing.files, &ignored) {
            wire::save(
                &self.record,
                &Last { version: VERSION, files: self.listing.files.clone(), ignored },
            )?;
        }
        Ok(set_aside.map(|folder| {
            format!("an earlier run's changes never came back; they are in {folder}")
        }))
    }

    /// Makes a stage of what the command changed there.
    pub fn collect(self, command: &str) -> Result<Option<Summary>> {
        let Self { place, listing, protected, wire, requires_record, .. } = self;
        let mut wire = wire.context("the transfer has no connection")?;
        let asked = wire.send(&ToFar::Collect);
        let (ToNear::Deleted(deleted), ()) = (reply(&mut wire)?, asked?) else {
            bail!(OUT_OF_TURN)
        };
        let sent = listing
            .files
            .into_iter()
            .map(|(name, file)| (name.0, (file.node, file.digest)))
            .collect();
        let mut import = Import::begin(&place.dirs, place.base(), command, &sent)?;
        if requires_record {
            import.require_record()?;
        }
        archive::read(&mut wire.input, |entry| import.put(&entry.path, entry.node, entry.content))?;
        // An archive that is cut short can look whole.
        expect_ready(&mut wire)?;
        deleted.iter().try_for_each(|name| import.delete(&name.0))?;
        let summary = import
            .finish(&protected, &[listing.ignored, listing.barred, listing.unreadable].concat())?;
        // If this is lost, the next run only keeps a needless copy.
        let _ = wire.send(&ToFar::Stored).and_then(|()| expect_ready(&mut wire));
        Ok(summary)
    }
}

const OUT_OF_TURN: &str = "the other end of the transfer spoke out of turn";

fn reply(wire: &mut Wire) -> Result<ToNear> {
    match wire.receive()? {
        ToNear::Failed(cause) => bail!(cause),
        reply => Ok(reply),
    }
}

fn expect_ready(wire: &mut Wire) -> Result<()> {
    ensure!(matches!(reply(wire)?, ToNear::Ready), OUT_OF_TURN);
    Ok(())
}

fn read_last(record: &Path) -> Result<Last> {
    let read = || match std::fs::read(record) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Last::default()),
        bytes => {
            let last: Last = serde_json::from_slice(&bytes?)?;
            ensure!(last.version == VERSION, "it has format {}", last.version);
            Ok(last)
        }
    };
    read().with_context(|| format!("cannot read {}, which can be removed", record.display()))
}

/// The user's own rules, and the repository's.
fn excludes(root: &Path, users: Option<PathBuf>) -> Result<Excludes> {
    let own =
        git::setting(root, "core", "excludesfile").map(|path| match path.strip_prefix("~/") {
            Some(rest) => crate::host::Dirs::from_env().home.unwrap_or_default().join(rest),
            None => root.join(path),
        });
    let files = own.or(users).or_else(ignore::gitignore::gitconfig_excludes_path).into_iter();
    // A linked work tree has it elsewhere. One within the workspace is read with the tree.
    let shared = Some(git::common_folder(root)).filter(|folder| *folder != root.join(".git"));
    let mut lines = String::new();
    for file in
        files.chain(shared.map(|folder| folder.join("info/exclude"))).filter(|file| file.is_file())
    {
        lines += &host::decode_lossy(&host::read_bytes(&file, LARGEST_RULES)?);
        lines.push('\n');
    }
    let ignores_case =
        git::setting(root, "core", "ignorecase").is_some_and(|value| value == "true");
    Ok(Excludes { lines, ignores_case })
}
