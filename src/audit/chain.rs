//! The hash chain. Each line ends `,"seq":N,"prev":"HASH","hash":"HASH"}`, and its hash is the
//! SHA-256 of all that comes before `,"hash"`.

use std::io::Write;

use sha2::{Digest, Sha256};

/// SHA-256 in hexadecimal.
pub type Hash = [u8; 64];

const HASH_KEY: &[u8] = b",\"hash\":\"";
const PREV_KEY: &[u8] = b",\"prev\":\"";
const SEQ_KEY: &[u8] = b",\"seq\":";

/// A record's place in the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub seq: u64,
    pub prev: Hash,
    pub hash: Hash,
}

impl Link {
    /// What the first record follows.
    pub const ORIGIN: Self = Self { seq: 0, prev: [b'0'; 64], hash: [b'0'; 64] };

    /// Reads the end of `line`, without parsing the rest.
    pub fn of(line: &[u8]) -> Option<Self> {
        let (rest, hash) = line.strip_suffix(b"\"}")?.split_last_chunk()?;
        let (rest, prev) = rest.strip_suffix(HASH_KEY)?.strip_suffix(b"\"")?.split_last_chunk()?;
        let rest = rest.strip_suffix(PREV_KEY)?;
        let (rest, digits) = rest.split_at(rest.iter().rposition(|b| !b.is_ascii_digit())? + 1);
        let seq = str::from_utf8(digits).ok()?.parse().ok()?;
        let is_sound = rest.ends_with(SEQ_KEY) && hash.iter().all(u8::is_ascii_hexdigit);
        is_sound.then_some(Self { seq, prev: *prev, hash: *hash })
    }

    /// Whether `line`, which this link was read from, is as it was written.
    pub fn seals(&self, line: &[u8]) -> bool {
        sha256(&line[..line.len() - HASH_KEY.len() - self.hash.len() - 2]) == self.hash
    }

    /// Turns a JSON object into the line that follows this link.
    pub fn extend(&self, mut object: Vec<u8>) -> Vec<u8> {
        object.pop();
        object.extend(SEQ_KEY);
        let _ = write!(object, "{}", self.seq.saturating_add(1));
        object.extend([PREV_KEY, &self.hash, b"\""].concat());
        let hash = sha256(&object);
        object.extend([HASH_KEY, &hash, b"\"}\n"].concat());
        object
    }
}

pub fn sha256(bytes: &[u8]) -> Hash {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|at| {
        let nibble = if at % 2 == 0 { digest[at / 2] >> 4 } else { digest[at / 2] & 15 };
        b"0123456789abcdef"[usize::from(nibble)]
    })
}

pub fn hash_text(hash: &Hash) -> String {
    String::from_utf8_lossy(hash).into_owned()
}

/// Whether `line` is the beginning of a record whose write was cut short. A crash can also leave
/// NULs where the data was to go.
pub fn is_torn(line: &[u8]) -> bool {
    let written = line.split(|byte| *byte == 0).next().unwrap_or_default();
    serde_json::from_slice::<serde::de::IgnoredAny>(written).is_err_and(|error| error.is_eof())
}
