//! Files below a folder that stands for `/`, such as `/proc/PID/root`.
//!
//! A command may be changing them meanwhile. So each step goes from a descriptor and follows no
//! link by itself, and neither `..` nor a link can lead out.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags, fstat, open, openat, readlinkat};
use rustix::io::Errno;

use super::files::FileSystem;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub struct Root(OwnedFd);

struct Step {
    name: OsString,
    handle: OwnedFd,
    kind: FileType,
}

impl Root {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Self(open(folder, HANDLE | OFlags::DIRECTORY, Mode::empty())?))
    }

    fn walk(&self, path: &Path, follows_last: bool) -> io::Result<Vec<Step>> {
        let parts = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut left, mut steps, mut links) = (parts(path), Vec::<Step>::new(), 0);
        while let Some(name) = left.pop() {
            match name.as_bytes() {
                b"/" => steps.clear(),
                b"." => {}
                b".." => drop(steps.pop()),
                _ => {
                    let folder = steps.last().map_or(self.0.as_fd(), |step| step.handle.as_fd());
                    let handle = openat(folder, &name, HANDLE | OFlags::NOFOLLOW, Mode::empty())?;
                    let kind = FileType::from_raw_mode(fstat(&handle)?.st_mode);
                    if kind != FileType::Symlink || left.is_empty() && !follows_last {
                        steps.push(Step { name, handle, kind });
                    } else if links == MOST_LINKS {
                        return Err(Errno::LOOP.into());
                    } else {
                        let target = readlinkat(&handle, "", Vec::new())?;
                        left.extend(parts(OsStr::from_bytes(target.as_bytes()).as_ref()));
                        links += 1;
                    }
                }
            }
        }
        Ok(steps)
    }

    fn is_kind(&self, path: &Path, kind: FileType) -> io::Result<bool> {
        let steps = self.walk(path, kind != FileType::Symlink)?;
        Ok(steps.last().is_some_and(|last| last.kind == kind))
    }
}

impl FileSystem for Root {
    fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        let names = self.walk(path, true)?.into_iter().map(|step| step.name);
        Ok(["/".into()].into_iter().chain(names).collect())
    }

    fn is_link(&self, path: &Path) -> io::Result<bool> {
        self.is_kind(path, FileType::Symlink)
    }

    fn is_file(&self, path: &Path) -> bool {
        self.is_kind(path, FileType::RegularFile).unwrap_or(false)
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        let mut steps = self.walk(path, true)?;
        let last =
            steps.pop().filter(|last| last.kind == FileType::RegularFile).ok_or(Errno::INVAL)?;
        let folder = steps.last().map_or(self.0.as_fd(), |step| step.handle.as_fd());
        // It may have become a pipe since, which must not keep the scan waiting.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(openat(folder, &last.name, flags, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(Errno::INVAL.into()) }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::host::{Dirs, Place};
    use crate::scan::{Subject, scan};

    #[test]
    fn scripts_are_read_below_the_root_and_no_link_leads_out() {
        let scratch = tempfile::tempdir().unwrap();
        let (inside, outside) = (scratch.path().join("root"), scratch.path().join("outside.sh"));
        std::fs::create_dir_all(inside.join("app/lib")).unwrap();
        std::fs::write(inside.join("app/lib/a.sh"), "git reset --hard").unwrap();
        std::fs::write(&outside, "git reset --hard").unwrap();
        let links = [
            ("absolute", "/app/lib"),
            ("up", "../../../app/lib/a.sh"),
            ("out", "../../outside.sh"),
            ("loop", "loop"),
        ];
        for (name, target) in links {
            symlink(target, inside.join("app").join(name)).unwrap();
        }
        symlink(&outside, inside.join("app/host")).unwrap();
        let place = Place {
            workspace: Some("/app".into()),
            cwd: "/app".into(),
            dirs: Dirs::default(),
            onto: None,
            caller: Default::default(),
        };
        let rules = |script: &str, files: &dyn FileSystem| {
            let subject = Subject::Argv(vec!["sh".into(), script.into()]);
            let hits = scan(&subject, &Default::default(), &place, files).unwrap().hits;
            hits.iter().map(|hit| hit.rule.id).collect::<String>()
        };
        let root = Root::open(&inside).unwrap();
        for script in ["lib/a.sh", "/app/lib/a.sh", "absolute/a.sh", "up"] {
            assert_eq!(rules(script, &root), "git-reset-hard", "{script}");
        }
        for script in ["out", "host"] {
            assert_eq!(
                rules(inside.join("app").join(script).to_str().unwrap(), &place.files()),
                "git-reset-hard"
            );
            assert_eq!(rules(script, &root), "");
        }
        assert_eq!(rules("loop", &root), "unseen-code");
        let own = Root::open("/proc/self/root".as_ref()).unwrap();
        assert_eq!(rules(outside.to_str().unwrap(), &own), "git-reset-hard");
    }
}
