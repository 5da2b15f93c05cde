//! A table of references, in the format of git's `technical/reftable` document.

use super::index::number;

/// A table of more than this is not read.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_BLOCK: usize = 1 << 24;

/// The updates past some number.
#[derive(Default)]
pub struct Updates {
    /// The latest messages of HEAD's log.
    pub messages: Vec<String>,
    pub has_tag: bool,
}

/// The names in `tables.list`, each with the number of its last update.
pub fn tables(list: &str) -> impl Iterator<Item = (&str, u64)> {
    list.lines().filter(|name| !name.contains('/')).filter_map(|name| {
        let last = name.split('-').nth(1)?.strip_prefix("0x")?;
        Some((name, u64::from_str_radix(last, 16).ok()?))
    })
}

/// A reference, as one table has it.
struct Reference<'a> {
    name: &'a [u8],
    /// 0 if it is deleted, 1 or 2 if the value starts with an object's name, and 3 if it is symbolic.
    kind: usize,
    update: u64,
    value: &'a [u8],
}

/// The length of a table's header, and that of an object's name.
fn lengths(table: &[u8]) -> Option<(usize, usize)> {
    match table.strip_prefix(b"REFT")?.first()? {
        1 => Some((24, 20)),
        2 => Some((28, if table.get(24..28)? == b"s256" { 32 } else { 20 })),
        _ => None,
    }
}

/// Visits them in the order of their names, while `visit` returns true. `None` if it is damaged.
fn references(table: &[u8], visit: &mut dyn FnMut(Reference) -> bool) -> Option<()> {
    let (header, name_bytes) = lengths(table)?;
    let first = long(table.get(8..)?)?;
    let mut start = 0;
    let mut at = header;
    while table.get(at) == Some(&b'r') {
        let end = start + short(table.get(at + 1..)?)?;
        let mut rest = records(table.get(at + 4..end)?)?;
        let mut key = Vec::new();
        while !rest.is_empty() {
            let kind = next_key(&mut rest, &mut key)?;
            let update = first.checked_add(number(&mut rest)? as u64)?;
            let length = if kind == 3 { number(&mut rest)? } else { kind * name_bytes };
            let value = rest.split_off(..length)?;
            if !visit(Reference { name: &key, kind, update, value }) {
                return Some(());
            }
        }
        // A block may be padded with zeros.
        start = end + table.get(end..)?.iter().position(|byte| *byte != 0)?;
        at = start;
    }
    Some(())
}

/// What a file of that reference would hold, which for a deleted one is nothing. `None` if this
/// table does not have it.
pub fn value_of(table: &[u8], name: &str) -> Option<String> {
    let (_, name_bytes) = lengths(table)?;
    let mut found = None;
    references(table, &mut |reference| {
        if reference.name == name.as_bytes() {
            let object = reference.value.iter().take(name_bytes);
            found = Some(match reference.kind {
                3 => format!("ref: {}", String::from_utf8_lossy(reference.value)),
                _ => object.map(|byte| format!("{byte:02x}")).collect(),
            });
        }
        reference.name < name.as_bytes()
    })?;
    found
}

/// Adds the updates of `table` that came `after` that one. `None` if it is damaged.
pub fn add_updates(table: &[u8], after: u64, updates: &mut Updates) -> Option<()> {
    let (header, name_bytes) = lengths(table)?;
    references(table, &mut |Reference { name, kind, update, .. }| {
        updates.has_tag |= kind != 0 && update > after && name.starts_with(b"refs/tags/");
        true
    })?;
    // The footer ends with the place of the logs, that of their index, and a checksum.
    let logs = match long(table.get(table.len().checked_sub(20)?..)?)? {
        0 => header,
        logs => usize::try_from(logs).ok()?,
    };
    if table.get(logs) != Some(&b'g') {
        return Some(());
    }
    // HEAD sorts before `refs/`, and its newest entry comes first, so one block is enough.
    let block =
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(table.get(logs + 4..)?, MAX_BLOCK)
            .ok()?;
    let mut rest = records(&block)?;
    let mut key = Vec::new();
    while !rest.is_empty() {
        if next_key(&mut rest, &mut key)? == 0 {
            continue;
        }
        rest = rest.get(2 * name_bytes..)?;
        let [_name, _address] = [text(&mut rest)?, text(&mut rest)?];
        let _time = number(&mut rest)?;
        rest = rest.get(2..)?;
        let message = text(&mut rest)?;
        if key.strip_prefix(b"HEAD\0").and_then(long).is_some_and(|reversed| !reversed > after) {
            updates.messages.push(String::from_utf8_lossy(message).trim_end().into());
        }
    }
    Some(())
}

/// A block without the table of offsets at its end.
fn records(block: &[u8]) -> Option<&[u8]> {
    let (rest, count) = block.split_last_chunk()?;
    rest.get(..rest.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?)
}

/// A key shares its start with the one before. Returns the kind of its record.
fn next_key(rest: &mut &[u8], key: &mut Vec<u8>) -> Option<usize> {
    key.truncate(number(rest)?);
    let packed = number(rest)?;
    key.extend(rest.split_off(..packed >> 3)?);
    Some(packed & 7)
}

fn text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = number(rest)?;
    rest.split_off(..length)
}

fn short(bytes: &[u8]) -> Option<usize> {
    let [high, middle, low] = *bytes.first_chunk()?;
    Some(u32::from_be_bytes([0, high, middle, low]) as usize)
}

fn long(bytes: &[u8]) -> Option<u64> {
    Some(u64::from_be_bytes(*bytes.first_chunk()?))
}
