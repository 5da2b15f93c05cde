//! Content by its hash. What one checkpoint adds is one file, a pack, which never changes.
//!
//! A pack holds the contents one after another, then a sorted index with the digest, the offset and
//! the size of each, then their number. It gets its name by a rename, once it is on the disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;

use super::manifest::Digest;
use crate::host::look::unless_absent;

const EXTENSION: &str = "pack";
const ROW: usize = 48;
const BUFFER: usize = 256 << 10;

pub struct Pack {
    pub path: PathBuf,
    pub size: u64,
    index: Vec<u8>,
}

#[derive(Default)]
pub struct Packs {
    pub all: Vec<Pack>,
    /// What a kill has left, what another run is writing, and packs that are damaged.
    pub others: Vec<PathBuf>,
}

/// Reads one content, and fails at its end if that is not what the digest says.
pub struct Reader {
    bytes: io::Take<File>,
    hash: Sha256,
    expected: Digest,
}

/// A pack that is being written. If it is dropped, it is removed.
pub struct Writer<'a> {
    folder: &'a Path,
    known: &'a Packs,
    file: Option<BufWriter<NamedTempFile>>,
    /// Each with its offset and its size.
    added: BTreeMap<Digest, (u64, u64)>,
    buffer: Vec<u8>,
    pub written: u64,
}

/// Which side of a copy failed.
pub enum Failure {
    Source(io::Error),
    Pack(io::Error),
}

impl From<Failure> for io::Error {
    fn from((Failure::Source(error) | Failure::Pack(error)): Failure) -> Self {
        error
    }
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the checkpoint's copy is missing or damaged")
}

fn parse(row: &[u8; ROW]) -> (Digest, u64, u64) {
    let number = |at: usize| u64::from_le_bytes(std::array::from_fn(|byte| row[at + byte]));
    (std::array::from_fn(|byte| row[byte]), number(32), number(40))
}

impl Pack {
    /// `None` if it is damaged.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut count = [0; 8];
        let Some(end) = size.checked_sub(8) else { return Ok(None) };
        file.read_exact_at(&mut count, end)?;
        let length = u64::from_le_bytes(count).saturating_mul(ROW as u64);
        let Some(start) = end.checked_sub(length) else { return Ok(None) };
        let mut index = vec![0; length as usize];
        file.read_exact_at(&mut index, start)?;
        Ok(Some(Self { path: path.into(), size, index }))
    }

    /// The digest and the size of each content.
    pub fn contents(&self) -> impl Iterator<Item = (Digest, u64)> {
        self.index.as_chunks().0.iter().map(parse).map(|(digest, _, size)| (digest, size))
    }

    fn find(&self, digest: &Digest) -> Option<&[u8; ROW]> {
        let rows: &[[u8; ROW]] = self.index.as_chunks().0;
        // Comparing the starts as numbers is several times as fast as comparing bytes.
        let start = |bytes: &[u8]| bytes.first_chunk().map_or(0, |it| u64::from_be_bytes(*it));
        let wanted = start(digest);
        let alike = &rows[rows.partition_point(|row| start(row) < wanted)..];
        alike.iter().take_while(|row| start(*row) == wanted).find(|row| row.starts_with(digest))
    }

    pub fn reader(&self, digest: &Digest) -> io::Result<Reader> {
        let (expected, offset, size) = parse(self.find(digest).ok_or_else(damaged)?);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Reader { bytes: file.take(size), hash: Sha256::new(), expected })
    }
}

impl Packs {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut packs = Self::default();
        for entry in unless_absent(folder.read_dir())?.into_iter().flatten() {
            let path = entry?.path();
            let is_named = path.extension().is_some_and(|extension| extension == EXTENSION);
            match if is_named { Pack::open(&path)? } else { None } {
                Some(pack) => packs.all.push(pack),
                None => packs.others.push(path),
            }
        }
        // Most of what is looked for is in the pack of the first checkpoint.
        packs.all.sort_by_key(|pack| std::cmp::Reverse(pack.index.len()));
        Ok(packs)
    }

    pub fn size(&self) -> u64 {
        self.all.iter().map(|pack| pack.size).sum()
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.all.iter().any(|pack| pack.find(digest).is_some())
    }

    pub fn reader(&self, digest: &Digest) -> io::Result<Reader> {
        self.all.iter().find(|pack| pack.find(digest).is_some()).ok_or_else(damaged)?.reader(digest)
    }

    /// Reads all of it. Any other failure is left for whoever reads it next.
    pub fn is_damaged(&self, digest: &Digest) -> bool {
        let read = self.reader(digest).and_then(|mut it| io::copy(&mut it, &mut io::sink()));
        read.is_err_and(|error| error.kind() == ErrorKind::InvalidData)
    }

    /// Only for what is known to be small.
    pub fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let mut reader = self.reader(digest)?;
        let mut bytes = Vec::with_capacity(reader.bytes.limit().min(BUFFER as u64) as usize + 1);
        reader.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.hash.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() && self.hash.clone().finalize()[..] != self.expected {
            return Err(damaged());
        }
        Ok(count)
    }
}

/// Reads until `buffer` is full or `source` ends.
fn fill(buffer: &mut [u8], source: &mut dyn Read) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

pub fn digest_of(source: &mut dyn Read) -> io::Result<Digest> {
    let mut hash = Sha256::new();
    let mut buffer = [0; 16 << 10];
    loop {
        match fill(&mut buffer, source)? {
            0 => return Ok(hash.finalize().into()),
            count => hash.update(&buffer[..count]),
        }
    }
}

impl<'a> Writer<'a> {
    /// What `known` has is not stored again.
    pub fn new(folder: &'a Path, known: &'a Packs) -> Self {
        let buffer = vec![0; BUFFER];
        Self { folder, known, file: None, added: BTreeMap::new(), buffer, written: 0 }
    }

    pub fn add(&mut self, source: &mut dyn Read) -> Result<Digest, Failure> {
        let start = self.written;
        let mut hash = Sha256::new();
        let last = loop {
            let count = match fill(&mut self.buffer, source) {
                Ok(count) => count,
                Err(error) => {
                    self.cut_at(start).map_err(Failure::Pack)?;
                    return Err(Failure::Source(error));
                }
            };
            hash.update(&self.buffer[..count]);
            if count < BUFFER {
                break count;
            }
            self.write_buffer(count).map_err(Failure::Pack)?;
        };
        let digest: Digest = hash.finalize().into();
        if self.added.contains_key(&digest) || self.known.has(&digest) {
            self.cut_at(start).map_err(Failure::Pack)?;
        } else {
            self.write_buffer(last).map_err(Failure::Pack)?;
            self.added.insert(digest, (start, self.written - start));
        }
        Ok(digest)
    }

    fn write_buffer(&mut self, count: usize) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                crate::host::create_private(self.folder)?;
                let draft =
                    tempfile::Builder::new().prefix("").rand_bytes(16).tempfile_in(self.folder)?;
                self.file.insert(BufWriter::with_capacity(BUFFER, draft))
            }
        };
        self.written += count as u64;
        file.write_all(&self.buffer[..count])
    }

    fn cut_at(&mut self, length: u64) -> io::Result<()> {
        if let Some(file) = &mut self.file
            && self.written > length
        {
            file.seek(SeekFrom::Start(length))?;
            file.get_ref().as_file().set_len(length)?;
            self.written = length;
        }
        Ok(())
    }

    /// Returns whether there was anything to store.
    pub fn finish(self) -> io::Result<bool> {
        let Some(mut file) = self.file.filter(|_| !self.added.is_empty()) else { return Ok(false) };
        for (digest, (offset, size)) in &self.added {
            file.write_all(digest)?;
            file.write_all(&offset.to_le_bytes())?;
            file.write_all(&size.to_le_bytes())?;
        }
        file.write_all(&(self.added.len() as u64).to_le_bytes())?;
        let draft = file.into_inner()?;
        draft.as_file().sync_data()?;
        let path = draft.path().with_extension(EXTENSION);
        draft.persist(path)?;
        fs::File::open(self.folder)?.sync_all()?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store(folder: &Path, contents: &[&[u8]]) -> Vec<Digest> {
        let known = Packs::open(folder).unwrap();
        let mut writer = Writer::new(folder, &known);
        let mut add = |mut bytes: &[u8]| writer.add(&mut bytes).map_err(io::Error::from).unwrap();
        let digests = contents.iter().map(|bytes| add(bytes)).collect();
        writer.finish().unwrap();
        digests
    }

    #[test]
    fn content_of_any_size_is_stored_once_and_damage_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let large = vec![1; 3 * BUFFER];
        let contents: [&[u8]; 5] = [&large, b"", &large, b"small", &large[1..]];
        let digests = store(folder.path(), &contents);
        assert_eq!(store(folder.path(), &contents), digests);
        let packs = Packs::open(folder.path()).unwrap();
        assert_eq!((packs.all.len(), packs.others.len()), (1, 0));
        assert!(packs.size() < 2 * large.len() as u64 + 1000);
        for (digest, content) in digests.iter().zip(contents) {
            assert!(packs.read(digest).unwrap() == content);
        }

        File::options().write(true).open(&packs.all[0].path).unwrap().write_all(b"x").unwrap();
        assert_eq!(packs.read(&digests[0]).unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
