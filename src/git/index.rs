//! The paths in git's index, each with the name of its content.

/// An index of more than this is not read.
pub const MAX_BYTES: u64 = 256 << 20;

/// An index does not say whether its objects are named by SHA-1 or by SHA-256.
pub(super) const NAME_BYTES: [usize; 2] = [20, 32];
/// An entry starts with times, a device, an inode, the mode, the owner and the size.
const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
const HAS_MORE_FLAGS: u16 = 0x4000;
const PATH_LENGTH: u16 = 0xfff;

pub struct Entry<'a> {
    pub mode: u32,
    /// The name of its content.
    pub object: &'a [u8],
    pub flags: &'a [u8],
    pub path: &'a [u8],
}

/// Calls `visit` with each entry, and returns whether the entries are all that the index means.
/// It visits nothing and returns `None` if the index is damaged, or of an unknown version.
pub fn read(index: &[u8], visit: impl FnMut(Entry)) -> Option<bool> {
    let is_named = |bytes: &usize| {
        let mut has_names = true;
        walk(index, *bytes, |entry| has_names &= !entry.path.is_empty()).is_some() && has_names
    };
    let name_bytes = NAME_BYTES.into_iter().find(is_named)?;
    let rest = walk(index, name_bytes, visit)?;
    // An extension with a lower-case name changes what the entries mean, and comes first.
    Some(rest.len() == name_bytes || rest.first()?.is_ascii_uppercase())
}

/// Returns what follows the entries. In a split index, some have no path.
pub(super) fn walk(index: &[u8], name_bytes: usize, mut visit: impl FnMut(Entry)) -> Option<&[u8]> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|number| (2..=4).contains(number))?;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let mode = u32::from_be_bytes(*rest.get(MODE_AT..)?.first_chunk()?);
        let (object, after) = rest.get(STAT_BYTES..)?.split_at_checked(name_bytes)?;
        let bits = u16::from_be_bytes(*after.first_chunk()?);
        let flag_bytes = if bits & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let (flags, mut after) = after.split_at_checked(flag_bytes)?;
        // Version 4 says how much of the previous path to drop.
        let dropped = if version == 4 { number(&mut after)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let end = after.iter().position(|byte| *byte == 0)?;
        path.extend(&after[..end]);
        if path.len() != usize::from(bits & PATH_LENGTH) {
            return None;
        }
        visit(Entry { mode, object, flags, path: &path });
        let length = rest.len() - after.len() + end + 1;
        rest = rest.get(if version == 4 { length } else { length.next_multiple_of(8) }..)?;
    }
    (!rest.is_empty()).then_some(rest)
}

/// A number of as many bytes as it needs, as reftables have them too.
pub(super) fn number(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_git_lists_and_no_cut_makes_it_panic() {
        let folder = tempfile::tempdir().unwrap();
        for (format, version) in [("sha1", 2), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
            let script = format!(
                "rm -rf .git; git init -q --object-format={format}; mkdir -p a/b
                 touch a/b/{} a/c d; git add a; [ {version} = 2 ] || git add -N d
                 git update-index --index-version {version}; git ls-files -s | cut -c8-",
                "x".repeat(200)
            );
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &script]).current_dir(&folder).env("HOME", folder.path());
            let theirs = String::from_utf8(shell.output().unwrap().stdout).unwrap();
            let index = std::fs::read(folder.path().join(".git/index")).unwrap();
            let mut ours = String::new();
            let list = |Entry { path, object, .. }: Entry| {
                ours.extend(object.iter().map(|byte| format!("{byte:02x}")));
                ours.push_str(&format!(" 0\t{}\n", path.escape_ascii()));
            };
            assert_eq!(read(&index, list), Some(true));
            assert_eq!(ours, theirs);
            (0..index.len()).for_each(|end| _ = read(&index[..end], |_| ()));
        }
    }
}
