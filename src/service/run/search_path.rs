//! A look at each folder of `PATH`, which tells the user of one that does not answer.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::notice::Notice;

const PATIENCE: Duration = Duration::from_secs(2);
/// The starts of the names of file systems that wait for a server.
const REMOTE: &[&str] =
    &["nfs", "fuse", "cifs", "smb", "9p", "ceph", "afs", "lustre", "gpfs", "virtiofs", "autofs"];
/// Most machines have such mounts in these, and no programs.
const OF_THE_SYSTEM: &[&str] = &["/proc/", "/sys/", "/dev/", "/run/user/"];

/// Returns once all have answered. It takes a thread, so only a machine with such a mount pays.
pub fn wait_until_it_answers(tell: &dyn Fn(Notice)) {
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    if !String::from_utf8_lossy(&mounts).lines().any(may_stall) {
        return;
    }
    let (sender, receiver) = mpsc::channel::<PathBuf>();
    let look = move || {
        for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
            let _ = sender.send(folder.clone());
            let _ = folder.join("bwrap").symlink_metadata();
        }
    };
    let Ok(thread) = std::thread::Builder::new().spawn(look) else { return };
    let mut current = None;
    loop {
        match receiver.recv_timeout(PATIENCE) {
            Ok(folder) => current = Some(folder),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                if let Some(folder) = current.take() {
                    tell(Notice::PathDoesNotAnswer { folder });
                }
            }
        }
    }
    // A thread that is still there could take a signal that is meant for the command.
    let _ = thread.join();
}

fn may_stall(mount: &str) -> bool {
    let mut fields = mount.split(' ').skip(1);
    let (Some(place), Some(kind)) = (fields.next(), fields.next()) else { return false };
    REMOTE.iter().any(|remote| kind.starts_with(remote))
        && !OF_THE_SYSTEM.iter().any(|folder| place.starts_with(folder))
}
