//! The arguments of a waiting `execve`.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::sandbox::monitor::paths::read_path;
use crate::sys::notify::{Notification, read_memory};

const PAGE: usize = 4096;
/// The strings of one list mostly lie in a few pages, so each is read once.
const MOST_PAGES: usize = 32;
const MOST_STRINGS: usize = 4096;
/// Of all the arguments. It is more than Linux allows for one, so a shell's text is read whole.
const MOST_ARGUMENT_BYTES: usize = 160 << 10;
const MOST_VARIABLE_BYTES: usize = 512;

pub struct Exec {
    pub thread: i32,
    /// Absolute, as the sandbox sees it, with its links left as they are.
    pub program: PathBuf,
    arguments: u64,
    variables: u64,
    pages: Vec<(u64, Vec<u8>)>,
}

impl Exec {
    /// `None` if the call will fail, as most do that search `PATH`. It is an error if the caller
    /// lets nobody read it.
    pub fn of(call: &Notification) -> io::Result<Option<Self>> {
        let thread = call.thread;
        let [first, second, third, fourth, ..] = call.arguments;
        let (folder, name, arguments, variables) = match call.number {
            libc::SYS_execveat => (first as i32, second, third, fourth),
            _ => (libc::AT_FDCWD, first, second, third),
        };
        let start = |link: String| std::fs::read_link(format!("/proc/{thread}/{link}"));
        let found =
            |program| Ok(Some(Self { thread, program, arguments, variables, pages: Vec::new() }));
        let program = match read_path(thread, name)? {
            Some(path) if let Some(program) = behind_own_link(thread, &path) => {
                return found(program);
            }
            Some(path) if path.is_absolute() => path,
            Some(path) if folder == libc::AT_FDCWD => start("cwd".into())?.join(path),
            Some(path) => start(format!("fd/{folder}"))?.join(path),
            None if folder == libc::AT_FDCWD => return Ok(None),
            // The descriptor is the program's own, which may have no name in any folder.
            None => return found(start(format!("fd/{folder}"))?),
        };
        if cannot_run(thread, &program) {
            return Ok(None);
        }
        found(program.components().collect())
    }

    pub fn name(&self) -> &str {
        self.program.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn arguments(&mut self) -> Vec<OsString> {
        let mut arguments = Vec::new();
        let mut room = MOST_ARGUMENT_BYTES;
        for address in self.list(self.arguments) {
            let argument = self.string(address, room);
            room -= argument.len();
            arguments.push(OsString::from_vec(argument));
            if room == 0 {
                break;
            }
        }
        arguments
    }

    /// The names and values of the variables whose names begin with one of `starts`.
    pub fn variables(&mut self, starts: &[&[u8; 4]]) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for address in self.list(self.variables) {
            let start = self.bytes_at(address).first_chunk();
            if start.is_some_and(|start| !starts.contains(&start)) {
                continue;
            }
            let setting = self.string(address, MOST_VARIABLE_BYTES);
            if let Some((name, value)) = String::from_utf8_lossy(&setting).split_once('=') {
                variables.push((name.into(), value.into()));
            }
        }
        variables
    }

    /// The pointers at `address`, up to the null.
    fn list(&mut self, mut address: u64) -> Vec<u64> {
        let mut pointers = Vec::new();
        while address != 0 && pointers.len() < MOST_STRINGS {
            let Some(word) = self.bytes_at(address).first_chunk() else { break };
            match u64::from_ne_bytes(*word) {
                0 => break,
                pointer => pointers.push(pointer),
            }
            address = address.wrapping_add(size_of::<u64>() as u64);
        }
        pointers
    }

    fn string(&mut self, address: u64, limit: usize) -> Vec<u8> {
        let mut string = Vec::new();
        while string.len() < limit {
            let bytes = self.bytes_at(address.wrapping_add(string.len() as u64));
            let bytes = &bytes[..bytes.len().min(limit - string.len())];
            let end = memchr::memchr(0, bytes);
            string.extend(&bytes[..end.unwrap_or(bytes.len())]);
            if end.is_some() || bytes.is_empty() {
                break;
            }
        }
        string
    }

    /// From `address` to the end of its page. It is empty if that cannot be read.
    fn bytes_at(&mut self, address: u64) -> &[u8] {
        let offset = address as usize % PAGE;
        let start = address - offset as u64;
        let at = self.pages.iter().rposition(|(known, _)| *known == start).unwrap_or_else(|| {
            if self.pages.len() == MOST_PAGES {
                self.pages.clear();
            }
            let mut page = vec![0; PAGE];
            let length = read_memory(self.thread, start, &mut page).len();
            page.truncate(length);
            self.pages.push((start, page));
            self.pages.len() - 1
        });
        self.pages[at].1.get(offset..).unwrap_or_default()
    }
}

/// A path such as `/proc/self/fd/3` would tell a reader nothing.
fn behind_own_link(thread: i32, path: &Path) -> Option<PathBuf> {
    let link = path.strip_prefix("/proc/self").or_else(|_| path.strip_prefix("/dev")).ok()?;
    std::fs::read_link(Path::new(&format!("/proc/{thread}")).join(link)).ok()
}

/// True only if that is certain.
fn cannot_run(thread: i32, program: &Path) -> bool {
    // What these lead to depends on who looks.
    if program.starts_with("/proc") || program.starts_with("/dev/fd") {
        return false;
    }
    match find(thread, program).and_then(fs::fstat) {
        Ok(file) => !FileType::from_raw_mode(file.st_mode).is_file() || file.st_mode & 0o111 == 0,
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => true,
        Err(_) => false,
    }
}

/// A link that is absolute starts at the caller's root, and not at ours.
fn find(thread: i32, program: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let root =
        fs::open(format!("/proc/{thread}/root"), flags, Mode::empty()).or(Err(Errno::PERM))?;
    fs::openat2(root, program, flags, Mode::empty(), ResolveFlags::IN_ROOT)
}
