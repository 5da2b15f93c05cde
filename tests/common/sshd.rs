//! A real sshd on loopback, with scratch keys.
//!
//! It runs as an ordinary user under bwrap, with its own /etc/passwd, so its one account has a
//! scratch home and any login shell, and all that it starts ends with it.

#![allow(dead_code, reason = "each test file uses its own part")]

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::common::{Finish, Ran, Scratch, need, wait_until};

pub struct Remote {
    /// The calling machine. Its target `box` is `far`, in `far.work`.
    pub near: Scratch,
    pub far: Scratch,
    pub port: u16,
    daemon: Child,
}

impl Remote {
    pub fn start() -> Option<Self> {
        Self::with_shell("bash")
    }

    pub fn with_shell(shell: &str) -> Option<Self> {
        let system_sshd = Some("/usr/sbin/sshd").filter(|path| Path::new(path).exists());
        let (sshd, ssh) = (need(system_sshd.unwrap_or("sshd"))?, need("ssh")?);
        let (shell, bwrap) = (need(shell)?, need("bwrap")?);
        let (near, far) = (Scratch::new(), Scratch::ordinary());
        let keygen = "ssh-keygen -q -t ed25519 -N '' -C scratch -f ../key";
        for side in [&near, &far] {
            side.command("sh").args(["-c", keygen]).ran().ok();
        }
        far.write("../authorized_keys", near.read("../key.pub"));
        near.write("../known_hosts", format!("scratch {}", far.read("../key.pub")));
        let owner = far.root.metadata().unwrap();
        let (uid, gid, home) = (owner.uid(), owner.gid(), far.home.display());
        far.write("../passwd", format!("far:*:{uid}:{gid}::{home}:{}\n", shell.display()));
        let installed = far.mkdir(far.home.join(".local/bin")).join("sbx");
        std::os::unix::fs::symlink(far.bin.join("sbx"), installed).unwrap();

        // Another test may take the port between the look and the bind.
        let (port, daemon) = (0..5).find_map(|_| listen(&far, &bwrap, &sshd)).expect("no sshd");
        let root = near.root.display();
        near.write(
            "../ssh_config",
            format!(
                "Host alias\n Port {port}\n User far\n IdentityFile {root}/key\n\
                 Host *\n HostName 127.0.0.1\n Port {port}\n HostKeyAlias scratch\n \
                 UserKnownHostsFile {root}/known_hosts\n GlobalKnownHostsFile /dev/null\n \
                 IdentityFile {root}/no-key\n KexAlgorithms curve25519-sha256\n"
            ),
        );
        // ssh finds its own settings through /etc/passwd, whatever HOME says.
        let wrapper = format!("#!/bin/sh\nexec {} -F {root}/ssh_config \"$@\"\n", ssh.display());
        near.write("../wrapper", wrapper);
        near.sh("install ../wrapper ../bin/ssh").ok();
        let remote = Self { near, far, port, daemon };
        remote.configure(port, "");
        Some(remote)
    }

    /// Writes the target `box`, with `more` lines in its table.
    pub fn configure(&self, port: u16, more: &str) {
        let (key, folder) = (self.near.root.join("key"), &self.far.work);
        let text = format!(
            "version = 1\n[targets.box]\nhost = \"127.0.0.1\"\nuser = \"far\"\nport = {port}\n\
             key_file = {key:?}\nfolder = {folder:?}\n{more}\n"
        );
        self.near.write(self.near.home.join(".config/sbx/config.toml"), text);
    }

    /// `sbx run --target box`, and then `args`.
    pub fn command(&self, args: &[&str]) -> Command {
        self.near.sbx(["run", "--target", "box"].iter().chain(args))
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).ran()
    }

    pub fn installed(&self) -> PathBuf {
        self.far.home.join(".local/bin/sbx")
    }

    pub fn logins(&self) -> usize {
        self.far.read("../sshd.log").matches("Accepted publickey").count()
    }

    pub fn wait_for_file(&self, name: &str) {
        wait_until(&format!("{name} is there"), || self.far.work.join(name).exists());
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

fn listen(far: &Scratch, bwrap: &Path, sshd: &Path) -> Option<(u16, Child)> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let root = far.root.display();
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {root}/key\nPidFile none\nStrictModes no\n\
         AuthorizedKeysFile {root}/authorized_keys\nPasswordAuthentication no\n\
         KbdInteractiveAuthentication no\n"
    );
    let (config, log) = (far.write("../sshd_config", config), far.write("../sshd.log", ""));
    let mut command = far.command(bwrap);
    command.args(["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]);
    command.arg("--ro-bind").arg(far.root.join("passwd")).arg("/etc/passwd");
    command.arg(sshd).arg("-Df").arg(config).arg("-E").arg(log).stdout(Stdio::null());
    let mut daemon = command.spawn().unwrap();
    wait_until("sshd listens or gives up", || {
        far.read("../sshd.log").contains("Server listening") || daemon.try_wait().unwrap().is_some()
    });
    daemon.try_wait().unwrap().is_none().then_some((port, daemon))
}

/// The last line of `side`'s audit log.
pub fn last_record(side: &Scratch) -> serde_json::Value {
    let lines = side.sbx(["audit", "tail", "--json"]).ran().ok().stdout;
    serde_json::from_str(lines.lines().last().unwrap_or("null")).unwrap()
}
