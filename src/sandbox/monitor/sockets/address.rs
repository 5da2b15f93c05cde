//! Reads the `struct sockaddr` of a waiting call.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::sys::notify::{Notification, read_memory};

/// The size of a `struct sockaddr_storage`.
const LARGEST: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(Vec<u8>),
    Other,
}

impl Address {
    /// The address that a `connect` or a `bind` names.
    pub fn of(call: &Notification) -> io::Result<Self> {
        let mut buffer = [0; LARGEST];
        let wanted = buffer.get_mut(..call.arguments[2] as u32 as usize);
        let wanted = wanted.ok_or(io::Error::from_raw_os_error(libc::EINVAL))?;
        let length = wanted.len();
        match read_memory(call.thread, call.arguments[1], wanted) {
            bytes if bytes.len() == length => Ok(Self::parse(bytes)),
            [] => Err(io::Error::last_os_error()),
            _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        }
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let Some((family, rest)) = bytes.split_first_chunk() else { return Self::Other };
        let port = rest.first_chunk().map_or(0, |port| u16::from_be_bytes(*port));
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, [_, _, after @ ..]) if let Some(ip) = after.first_chunk::<4>() => {
                Self::Internet((Ipv4Addr::from(*ip), port).into())
            }
            (libc::AF_INET6, [_, _, _, _, _, _, after @ ..])
                if let Some(ip) = after.first_chunk::<16>() =>
            {
                Self::Internet((Ipv6Addr::from(*ip), port).into())
            }
            (libc::AF_UNIX, [0, name @ ..]) => Self::Abstract(name.into()),
            (libc::AF_UNIX, [_, ..]) => {
                let end = memchr::memchr(0, rest).unwrap_or(rest.len());
                Self::Path(OsStr::from_bytes(&rest[..end]).into())
            }
            _ => Self::Other,
        }
    }
}
