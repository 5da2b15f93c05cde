//! What a watched file holds.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// A larger file counts as changed when its times do.
pub const LARGEST_READ: u64 = 1 << 20;

/// It follows links, as the programs do, but opens only a plain file.
pub fn content(path: &Path) -> Option<Vec<u8>> {
    let size = path.metadata().ok().filter(fs::Metadata::is_file)?.len();
    let mut bytes = Vec::new();
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    if file.and_then(|file| file.take(size.min(LARGEST_READ)).read_to_end(&mut bytes)).is_err()
        || size > LARGEST_READ
    {
        // What is not read is known by its times.
        let about = path.metadata().ok()?;
        use std::os::unix::fs::MetadataExt;
        bytes.extend(format!("\0{size} {} {}", about.ctime(), about.ctime_nsec()).bytes());
    }
    Some(bytes)
}
