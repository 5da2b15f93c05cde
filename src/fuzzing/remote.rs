//! What comes from the other end of an SSH connection.

use std::io;
use std::path::Component;
use std::sync::LazyLock;

use super::{parts, prints_safely};
use crate::remote::{self, Link, ToClient, ToFar, ToNear, ToServer, Wire};
use crate::report::findings;

/// Frames, or one message. A target's findings print no control character.
pub fn messages(input: &[u8]) {
    static LINK: LazyLock<Link> = LazyLock::new(|| Link::new(io::sink()));
    let _ = remote::read_greeting(&mut &*input);
    let mut wire = input;
    for message in std::iter::from_fn(|| LINK.receive(&mut wire).ok()).chain([input.into()]) {
        let _ = serde_json::from_slice::<ToServer>(&message);
        if let Ok(ToClient::Judged(verdict)) = serde_json::from_slice(&message)
            && let Ok(judged) = verdict.into_judged()
        {
            prints_safely(&findings::render(&judged));
            prints_safely(&findings::brief(&judged));
        }
    }
}

/// A message of `--sync`, and an archive. No path in the archive leads out of the workspace.
pub fn sync(input: &[u8]) {
    let [message, archive] = parts(input);
    let wire = || Wire::new(io::Cursor::new(message.to_vec()), io::sink());
    let _ = (wire().receive::<ToNear>(), wire().receive::<ToFar>());
    let mut archive = archive.to_vec();
    // The fuzzer could not keep a header's checksum right.
    for block in archive.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    let _ = remote::read_archive(&archive[..], |entry| {
        let is_below = entry.path.components().all(|part| matches!(part, Component::Normal(_)));
        assert!(is_below && entry.path.file_name().is_some(), "{:?}", entry.path);
        assert!(entry.node.mode <= 0o777);
        Ok(io::copy(entry.content, &mut io::sink()).map(drop)?)
    });
}
