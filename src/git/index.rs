//! The paths in git's index, each with the name of its content.

/// An index of more than this is not read.
pub const MAX_BYTES: u64 = 256 << 20;

/// The times, device, inode, mode, owner and size that each entry starts with.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u16 = 0x4000;

/// Calls `visit` with each path and its object's name, of `name_bytes` bytes. `None` if the index
/// is damaged, or of a version that is not known.
pub fn read(index: &[u8], name_bytes: usize, mut visit: impl FnMut(&[u8], &[u8])) -> Option<()> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|number| (2..=4).contains(number))?;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let (object, after) = rest.get(STAT_BYTES..)?.split_at_checked(name_bytes)?;
        let (flags, after) = after.split_first_chunk()?;
        let more = if u16::from_be_bytes(*flags) & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        let mut after = after.get(more..)?;
        // Version 4 says how much of the previous path to drop.
        let dropped = if version == 4 { number(&mut after)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let end = after.iter().position(|byte| *byte == 0)?;
        path.extend(&after[..end]);
        if path.len() > libc::PATH_MAX as usize {
            return None;
        }
        visit(&path, object);
        let length = rest.len() - after.len() + end + 1;
        rest = rest.get(if version == 4 { length } else { length.next_multiple_of(8) }..)?;
    }
    Some(())
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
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
        for (format, name_bytes, version) in [("sha1", 20, 2), ("sha1", 20, 4), ("sha256", 32, 3)] {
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
            let list = |path: &[u8], object: &[u8]| {
                ours.extend(object.iter().map(|byte| format!("{byte:02x}")));
                ours.push_str(&format!(" 0\t{}\n", path.escape_ascii()));
            };
            read(&index, name_bytes, list).unwrap();
            assert_eq!(ours, theirs);
            (0..index.len()).for_each(|end| _ = read(&index[..end], name_bytes, |_, _| ()));
        }
    }
}
