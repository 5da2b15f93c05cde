//! An index that holds only its differences from a shared one, as gitformat-index(5) describes it.

use super::index::{self, NAME_BYTES};

/// A path, and the name of its content.
pub type Entry = (Vec<u8>, Vec<u8>);

/// The entries of any index, in no order. `read` gives a file beside it. `None` if one is damaged.
pub fn entries(own: &[u8], read: impl Fn(&str) -> Option<Vec<u8>>) -> Option<Vec<Entry>> {
    let is_split =
        |bytes: &usize| index::walk(own, *bytes, |_| ()).is_some_and(|it| it.starts_with(b"link"));
    let Some(name_bytes) = NAME_BYTES.into_iter().find(is_split) else { return whole(own) };
    let mut changes = Vec::new();
    let link = index::walk(own, name_bytes, |it| changes.push((it.path.into(), it.object.into())))?;
    let (name, mut bitmaps) = link.get(8..)?.split_at_checked(name_bytes)?;
    if name.iter().all(|byte| *byte == 0) {
        return Some(changes);
    }
    let name: String = name.iter().map(|byte| format!("{byte:02x}")).collect();
    let shared = whole(&read(&format!("sharedindex.{name}"))?)?;
    let deleted = bitmap(&mut bitmaps, shared.len())?;
    let replaced = bitmap(&mut bitmaps, shared.len())?;
    let mut changes = changes.into_iter();
    let mut all = Vec::new();
    for (at, (path, mut object)) in shared.into_iter().enumerate() {
        if replaced[at] {
            object = changes.next()?.1;
        }
        if !deleted[at] {
            all.push((path, object));
        }
    }
    all.extend(changes);
    Some(all)
}

fn whole(index: &[u8]) -> Option<Vec<Entry>> {
    let mut all = Vec::new();
    index::read(index, |entry| all.push((entry.path.into(), entry.object.into())))?;
    Some(all)
}

/// Takes an EWAH bitmap off the front of `bytes`, and returns its first `length` bits.
fn bitmap(bytes: &mut &[u8], length: usize) -> Option<Vec<bool>> {
    let count = u32::from_be_bytes(*bytes.get(4..)?.first_chunk()?) as usize;
    let (words, rest) = bytes.get(8..)?.split_at_checked(count.checked_mul(8)?)?;
    *bytes = rest.get(4..)?;
    let mut words = words.as_chunks().0.iter().map(|word| u64::from_be_bytes(*word));
    let mut bits = Vec::new();
    while bits.len() < length
        && let Some(marker) = words.next()
    {
        // A marker has a bit, the number of words that repeat it, and the number that follow as they are.
        let run = ((marker >> 1 & 0xffff_ffff) * 64).min(length as u64) as usize;
        bits.resize(bits.len() + run, marker & 1 == 1);
        for word in words.by_ref().take((marker >> 33) as usize) {
            bits.extend((0..64).map(|bit| word >> bit & 1 == 1));
        }
    }
    bits.resize(length, false);
    Some(bits)
}

#[test]
fn it_reads_what_git_lists_and_no_cut_makes_it_panic() {
    let folder = tempfile::tempdir().unwrap();
    for (format, version) in [("sha1", 2), ("sha256", 4)] {
        let script = format!(
            "rm -rf .git *; git init -q --object-format={format}; touch $(seq 300); git add .
             git config splitIndex.maxPercentChange 100
             git update-index --index-version {version}; git update-index --split-index
             echo 1 | tee 7 250 new >&2; rm 99 290; git add -A; git ls-files -s | cut -c8- | sort"
        );
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &script])
            .current_dir(&folder)
            .env("HOME", folder.path())
            .env("LC_ALL", "C");
        let theirs = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        let read = |name: &str| std::fs::read(folder.path().join(".git").join(name)).ok();
        let own = read("index").unwrap();
        assert_ne!(index::read(&own, |_| ()), Some(true), "it is split");
        let line = |(path, object): Entry| {
            let object: String = object.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("{object} 0\t{}\n", path.escape_ascii())
        };
        let mut ours = Vec::from_iter(entries(&own, read).unwrap().into_iter().map(line));
        ours.sort();
        assert_eq!(ours.concat(), theirs);
        (own.len().saturating_sub(300)..own.len()).for_each(|end| _ = entries(&own[..end], read));
    }
}
