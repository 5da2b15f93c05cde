//! Accounts and the machine's name.

use std::path::PathBuf;
#[cfg(unix)]
use std::{ffi::OsStr, io, os::unix::ffi::OsStrExt};

/// The columns of /etc/passwd.
#[cfg(unix)]
#[derive(Clone, Copy)]
enum Column {
    Name = 0,
    Uid = 2,
    Home = 5,
}

/// The lines for the user and their group that `/etc` lacks, since a name service has them.
#[cfg(unix)]
#[derive(Clone, Debug, Default)]
pub struct Unlisted {
    pub user: Option<String>,
    pub group: Option<String>,
}

#[cfg(unix)]
impl Unlisted {
    pub fn find() -> Self {
        let user = unlisted("passwd", rustix::process::getuid().as_raw());
        let group =
            user.as_ref().and_then(|_| unlisted("group", rustix::process::getgid().as_raw()));
        Self { user, group }
    }
}

#[cfg(unix)]
fn unlisted(database: &str, id: u32) -> Option<String> {
    let id = id.to_string();
    let is_it = |line: &&str| line.split(':').nth(Column::Uid as usize) == Some(&id);
    let local = std::fs::read(format!("/etc/{database}")).ok()?;
    if String::from_utf8_lossy(&local).lines().any(|line| is_it(&line)) {
        return None;
    }
    let answer = String::from_utf8(ask_name_service(database, id.as_ref()).ok()?).ok()?;
    let mut fields: Vec<_> = answer.lines().find(is_it)?.split(':').collect();
    // NIS gives the password's hash.
    *fields.get_mut(1)? = "x";
    Some(fields.join(":"))
}

/// The account's name, else its number. `$USER` is the caller's to forge.
#[cfg(unix)]
pub fn user_name() -> String {
    let name = own(Column::Name).map(|name| String::from_utf8_lossy(&name).into_owned());
    name.unwrap_or_else(|| rustix::process::getuid().as_raw().to_string())
}

/// `$HOME`, else the account's home folder.
pub fn home() -> Option<PathBuf> {
    #[cfg(unix)]
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        return own(Column::Home).map(|home| OsStr::from_bytes(&home).into());
    }
    std::env::home_dir()
}

/// The account's home folder, whatever `$HOME` says.
#[cfg(unix)]
pub fn account_home() -> io::Result<Option<PathBuf>> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let local = match std::fs::read("/etc/passwd") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    let home = look_up(&local, Column::Uid, uid.as_bytes(), Column::Home)?;
    Ok(home.map(|home| OsStr::from_bytes(&home).into()))
}

/// What `~name` means. `local` is the content of /etc/passwd.
#[cfg(unix)]
pub fn home_of(name: &[u8], local: &[u8]) -> io::Result<Option<PathBuf>> {
    let home = look_up(local, Column::Name, name, Column::Home)?;
    Ok(home.map(|home| OsStr::from_bytes(&home).into()))
}

#[cfg(unix)]
fn own(wanted: Column) -> Option<Vec<u8>> {
    let uid = rustix::process::getuid().as_raw().to_string();
    let local = std::fs::read("/etc/passwd").unwrap_or_default();
    look_up(&local, Column::Uid, uid.as_bytes(), wanted).ok()?
}

#[cfg(unix)]
fn look_up(local: &[u8], by: Column, key: &[u8], wanted: Column) -> io::Result<Option<Vec<u8>>> {
    let find = |accounts: &[u8]| {
        accounts.split(|byte| *byte == b'\n').find_map(|line| {
            let field = |column: Column| line.split(|byte| *byte == b':').nth(column as usize);
            field(by).filter(|found| *found == key).and_then(|_| field(wanted)).map(Vec::from)
        })
    };
    match find(local) {
        None => Ok(find(&ask_name_service("passwd", OsStr::from_bytes(key))?)),
        found => Ok(found),
    }
}

/// The line of an account or a group that LDAP, systemd or the like knows. A static program cannot
/// load their modules, so getent does. A server that is down holds a run up only briefly.
#[cfg(unix)]
fn ask_name_service(database: &str, account: &OsStr) -> io::Result<Vec<u8>> {
    use std::io::Read;
    use std::process::{Command, Stdio};

    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);
    const LONGEST_LINE: u64 = 1 << 16;
    // Not from PATH, which is the caller's too.
    const PLACES: [&str; 3] =
        ["/usr/bin/getent", "/bin/getent", "/run/current-system/sw/bin/getent"];

    let Some(getent) = PLACES.iter().find(|it| std::path::Path::new(it).exists()) else {
        return Ok(Vec::new());
    };
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_read_timeout(Some(PATIENCE))?;
    let mut child = Command::new(getent)
        .args([database.as_ref(), "--".as_ref(), account])
        .env_clear()
        .stdin(Stdio::null())
        .stdout(std::os::fd::OwnedFd::from(theirs))
        .stderr(Stdio::null())
        .spawn()?;
    let mut line = Vec::new();
    let read = ours.take(LONGEST_LINE).read_to_end(&mut line);
    let _ = child.kill().and_then(|()| child.wait());
    read.map(|_| line)
}

#[cfg(unix)]
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(not(unix))]
pub fn user_name() -> String {
    std::env::var("USERNAME").unwrap_or_default()
}

#[cfg(not(unix))]
pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
