//! The hint for a program that needs the desktop, and does not name the socket that it missed.

use std::path::{Path, PathBuf};

use super::Evidence;
use crate::output::terminal::escape;
use crate::report::denial::is_socket;

const NO_DISPLAY: &[&str] = &[
    "open display",
    "connect to display",
    "connect to x",
    "missing x server",
    "connect to a wayland",
    "connect to wayland",
];
const NO_BUS: &[&str] = &[
    "connect to bus",
    "user scope bus",
    "connection to \"session\" message bus",
    "dbus.error.filenotfound",
    "could not connect: no such file",
    "could not connect: permission denied",
];

impl Evidence<'_> {
    pub(super) fn desktop(&self) -> Option<String> {
        if self.says(&["not been booted with systemd"]) {
            let line = "systemd is out of the sandbox's reach; run that outside";
            return Path::new("/run/systemd/system").is_dir().then(|| line.into());
        }
        let (what, flags) = if self.says(NO_DISPLAY) {
            let wayland = self.wayland().filter(|_| self.says(&["wayland"]));
            ("your display", wayland.or_else(|| self.x11()).or_else(|| self.wayland())?)
        } else if self.says(NO_BUS) {
            ("your session's bus", self.session_bus()?)
        } else {
            return None;
        };
        let flags = shlex::try_join(flags.iter().map(String::as_str)).ok()?;
        let line = format!(
            "{what} is out of the sandbox's reach, since a command could run programs outside \
             through it; run that outside, or allow it with {flags}"
        );
        Some(escape(&line).into())
    }

    fn x11(&self) -> Option<Vec<String>> {
        let outside = &self.plan.options.variables;
        let display = outside.get("DISPLAY")?.to_str()?;
        let number = display.trim_start_matches("unix").strip_prefix(':')?.split('.').next()?;
        let mut flags = self.socket_flags(format!("/tmp/.X11-unix/X{number}").as_ref())?;
        let named = outside.path("XAUTHORITY").map(PathBuf::from);
        let cookies = named.unwrap_or(self.plan.home.join(".Xauthority"));
        if cookies.is_file() {
            flags.extend(["--read".into(), cookies.display().to_string()]);
        }
        Some(flags)
    }

    fn wayland(&self) -> Option<Vec<String>> {
        let outside = &self.plan.options.variables;
        let socket = outside.path("XDG_RUNTIME_DIR")?.join(outside.get("WAYLAND_DISPLAY")?);
        let mut flags = self.socket_flags(&socket)?;
        flags.extend(["-e".into(), format!("WAYLAND_DISPLAY={}", socket.display())]);
        Some(flags)
    }

    fn session_bus(&self) -> Option<Vec<String>> {
        let address = self.plan.options.variables.get("DBUS_SESSION_BUS_ADDRESS")?.to_str()?;
        self.socket_flags(address.strip_prefix("unix:path=")?.split(',').next()?.as_ref())
    }

    /// `None` unless the host has that socket, and the sandbox lacks it.
    fn socket_flags(&self, socket: &Path) -> Option<Vec<String>> {
        let is_missed = is_socket(socket) && !self.plan.sockets.iter().any(|it| it == socket);
        is_missed.then(|| vec!["--write".into(), socket.display().to_string()])
    }
}
