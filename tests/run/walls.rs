//! One conformance suite for every backend that confines. Each denial is first shown to work
//! outside, or when granted.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::common::{
    Finish, IN_CONTAINER, Ran, Scratch, each_user, is_root, landlock_abi, need, skip, wait_until,
};

struct Sandbox<'a> {
    scratch: &'a Scratch,
    backend: &'static str,
    abi: i32,
    /// `--join`, `--userns` or nothing.
    way: &'static str,
}

/// Each backend, as each user, on this kernel and as if on older ones.
fn each_sandbox(test: impl Fn(&Sandbox)) {
    let mut tried = std::collections::HashSet::new();
    for (backend, abi, way) in [
        ("bwrap", 99, ""),
        ("bwrap", 0, ""),
        ("bwrap", 99, "--join"),
        ("bwrap", 0, "--join"),
        ("bwrap", 99, "--userns"),
        ("landlock", 99, ""),
        ("landlock", 6, ""),
        ("landlock", 4, ""),
        ("landlock", 2, ""),
        ("landlock", 99, "--join"),
        ("landlock", 6, "--join"),
        ("landlock", 2, "--join"),
    ] {
        if IN_CONTAINER && backend == "bwrap" {
            continue;
        }
        if backend == "landlock" && landlock_abi() < 2 {
            return skip("this kernel has no Landlock");
        }
        let abi = if cfg!(debug_assertions) { abi.min(landlock_abi()) } else { landlock_abi() };
        if tried.insert((backend, abi, way)) {
            eprintln!("{backend} {way}, with Landlock's version capped at {abi}:");
            each_user(|scratch| test(&Sandbox { scratch, backend, abi, way }));
        }
    }
}

impl Sandbox<'_> {
    fn command(&self, flags: &[&str], script: &str) -> std::process::Command {
        let mut command = self.scratch.sbx(["run", "--level", "2", "--backend", self.backend]);
        if self.way == "--join" {
            // A name for each set of walls.
            command.arg(format!(
                "--join={:x}",
                BuildHasherDefault::<DefaultHasher>::new().hash_one(flags)
            ));
        } else if !self.way.is_empty() {
            command.arg(self.way);
        }
        command.args(flags).args(["-c", script]).env("SBX_TEST_LANDLOCK_ABI", self.abi.to_string());
        command
    }

    fn run(&self, flags: &[&str], script: &str) -> Ran {
        self.command(flags, script).ran()
    }

    /// `script` works with `flags`, and fails without them.
    #[track_caller]
    fn needs(&self, flags: &[&str], script: &str) {
        self.run(flags, script).ok();
        self.denies(script);
    }

    #[track_caller]
    fn denies(&self, script: &str) {
        self.run(&[], &format!("if ({script}); then exit 0; else exit 42; fi")).exits(42);
    }

    /// `script` works outside, and fails inside.
    #[track_caller]
    fn stops(&self, script: &str) {
        self.scratch.sh(script).ok();
        self.denies(script);
    }
}

fn python(code: &str) -> String {
    format!("python3 -c 'import ctypes, os, socket as s, sys; {code}'")
}

#[test]
fn writes_land_only_in_the_workspace() {
    each_sandbox(|sandbox| {
        let scratch = sandbox.scratch;
        let kept = scratch.write("../outside/kept", "kept");
        sandbox.run(&[], "mkdir a b && echo x > a/f && mv a/f b/f && ln b/f a/g").ok();
        assert_eq!(scratch.read("a/g"), "x\n");
        sandbox.needs(&["--write", "../outside"], "echo x > ../outside/new");
        let truncate = python("os.truncate(\"../outside/kept\", 0)");
        let open = python("os.open(\"../outside/kept\", os.O_TRUNC)");
        for attempt in [
            "echo x >> ../outside/kept",
            "rm ../outside/kept",
            "ln ../outside/kept l",
            &truncate,
            &open,
        ] {
            sandbox.run(&["--read", "../outside"], attempt).exits(1);
        }
        assert_eq!(scratch.read(kept), "kept");
    });
}

#[test]
fn the_home_folder_is_empty_and_throwaway() {
    each_sandbox(|sandbox| {
        let scratch = sandbox.scratch;
        let notes = scratch.write(scratch.home.join("notes"), "private");
        sandbox.needs(&["--read", notes.to_str().unwrap()], &format!("cat {}", notes.display()));
        sandbox.needs(&["--read", notes.to_str().unwrap()], "cat ~/notes");
        sandbox.run(&[], "mkdir -p ~/.cache/tool && echo x > ~/.cache/tool/f && mktemp").ok();
        assert!(!scratch.home.join(".cache/tool").exists());
    });
}

#[test]
fn a_grant_of_everything_leaves_the_home_folder_and_the_state_out() {
    each_sandbox(|sandbox| {
        let scratch = sandbox.scratch;
        let (home, state) = (scratch.home.to_str().unwrap(), scratch.state());
        scratch.write(scratch.home.join("notes"), "private");
        sandbox.run(&["--read", home], &format!("cat {home}/notes")).ok();
        sandbox.run(&["--read", "/"], &format!("cat {home}/notes")).exits(1);
        let read_log = format!(
            "cat {}/audit*/* {0}/audit*.jsonl 2>/dev/null | grep -q sha256",
            state.display()
        );
        scratch.sh(&read_log).ok();
        sandbox.run(&["--read", home], &read_log).exits(1);
    });
}

#[test]
fn the_temporary_folder_is_private_and_removed() {
    each_sandbox(|sandbox| {
        let temporary = sandbox.scratch.mkdir("../temporary");
        sandbox.scratch.write(temporary.join("other"), "");
        let script =
            "test ! -e $TMPDIR/other && mkdir $TMPDIR/d && touch $TMPDIR/d/f && chmod 0 $TMPDIR/d";
        sandbox.command(&[], script).env("TMPDIR", &temporary).ran().ok();
        if sandbox.way == "--join" {
            sandbox.scratch.sbx(["stop", "--all"]).ran().ok();
        }
        assert_eq!(temporary.read_dir().unwrap().count(), 1);
    });
}

#[test]
fn a_killed_run_leaves_no_temporary_folder() {
    each_user(|scratch| {
        let temporary = scratch.mkdir("../temporary");
        let script = "mkdir -p $TMPDIR/a/b; touch $TMPDIR/a/b/file began; sleep 60";
        let mut sbx = scratch.sbx(["run", "--backend", "landlock", "-c", script]);
        let mut run = sbx.env("TMPDIR", &temporary).spawn().unwrap();
        wait_until("it runs", || scratch.work.join("began").exists());
        assert_eq!(temporary.read_dir().unwrap().count(), 1);
        run.kill().and_then(|()| run.wait()).unwrap();
        wait_until("the folder is gone", || temporary.read_dir().unwrap().count() == 0);
    });
}

#[test]
fn secret_variables_are_nowhere_to_be_read() {
    each_sandbox(|sandbox| {
        let search = "{ env; cat /proc/[0-9]*/environ 2>/dev/null; } | grep -ac 'hunter[2]'";
        let run = |flags| sandbox.command(flags, search).env("API_TOKEN", "hunter2").ran();
        run(&["-e", "API_TOKEN"]).ok();
        assert_eq!(run(&[]).stdout, "0\n");
    });
}

#[test]
fn the_network_is_off() {
    let Some(_) = need("python3") else { return };
    each_sandbox(|sandbox| {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        sandbox.needs(
            &["--net"],
            &format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port()),
        );

        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let send = format!("echo x > /dev/udp/127.0.0.1/{}", server.local_addr().unwrap().port());
        sandbox.run(&["--net"], &send).ok();
        server.recv(&mut [0; 8]).unwrap();
        server.set_nonblocking(true).unwrap();
        sandbox.run(&[], &send);
        assert_eq!(server.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn the_hosts_sockets_are_out_of_reach_even_in_the_workspace() {
    let Some(_) = need("python3") else { return };
    each_sandbox(|sandbox| {
        let path = sandbox.scratch.work.join("host.sock");
        let _server = UnixListener::bind(&path).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o777)).unwrap();
        let connect = python("s.socket(s.AF_UNIX).connect(\"host.sock\")");
        sandbox.stops(&connect);

        let name = sandbox.scratch.root.display().to_string();
        let _server =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        sandbox.stops(&python(&format!("s.socket(s.AF_UNIX).connect(\"\\0{name}\")")));

        sandbox.scratch.write("../socket.toml", "filesystem.sockets = ['host.sock']");
        let granted = sandbox.run(&["-p", "../socket.toml"], &connect);
        if sandbox.backend == "bwrap" || sandbox.abi >= 4 {
            granted.ok();
            let own = "a = s.socket(s.AF_UNIX); a.bind(\"own\"); a.listen(); s.socket(s.AF_UNIX).connect(\"own\")";
            sandbox.run(&[], &python(own)).ok();
        } else {
            granted.exits(126).says("cannot let in");
        }
    });
}

#[test]
fn outside_processes_cannot_be_signalled() {
    each_sandbox(|sandbox| {
        if sandbox.backend == "landlock" && sandbox.abi < 6 {
            return;
        }
        let mut outsider = sandbox.scratch.command("sleep").arg("60").spawn().unwrap();
        sandbox.stops(&format!("kill -CONT {}", outsider.id()));
        if sandbox.backend == "bwrap" {
            sandbox.stops(&format!("test -e /proc/{}", outsider.id()));
        }
        outsider.kill().unwrap();
        outsider.wait().unwrap();

        // WINCH does no harm if it does get out.
        let script = |prefix: &str| {
            format!("trap 'echo reached' WINCH; {prefix} sh -c 'kill -WINCH 0'; true")
        };
        let run = |prefix: &str| {
            let mut command = sandbox.scratch.command("setsid");
            command.args(["-w", "bash", "-c", &script(prefix)]);
            command.env("SBX_TEST_LANDLOCK_ABI", sandbox.abi.to_string()).ran().ok().stdout
        };
        assert_eq!(run(""), "reached\n");
        assert_eq!(run(&format!("sbx run --level 2 --backend {}", sandbox.backend)), "");
    });
}

#[test]
fn there_are_no_capabilities_and_no_way_to_gain_any() {
    let Some(_) = need("python3") else { return };
    each_sandbox(|sandbox| {
        let status = sandbox.run(&[], "cat /proc/self/status").ok();
        status.prints("CapEff:\t0000000000000000").prints("NoNewPrivs:\t1").prints("Seccomp:\t2");
        let mount = if sandbox.way == "--userns" { "--mount" } else { "" };
        let ask_for_keyring =
            format!("sys.exit(ctypes.CDLL(None).syscall({}, 0, -4, 1) < 0)", libc::SYS_keyctl);
        for script in [format!("unshare --user {mount} true"), python(&ask_for_keyring)] {
            // A container refuses these by itself.
            if IN_CONTAINER { sandbox.denies(&script) } else { sandbox.stops(&script) }
        }
    });
}

#[test]
fn root_cannot_reach_the_systems_credentials_or_the_kernels_settings() {
    if !is_root() {
        return eprintln!("only root could do these outside");
    }
    each_sandbox(|sandbox| {
        if sandbox.scratch.user.is_none() {
            sandbox.needs(&["--read", "/etc/shadow"], "head -c0 /etc/shadow");
            // Opened, and never written.
            sandbox.stops("exec 3>>/proc/sys/kernel/core_pattern");
            sandbox.run(&[], "ls /etc && cat /etc/passwd").ok();
        }
    });
}

#[test]
fn folders_and_sockets_are_not_inherited_unless_kept() {
    each_sandbox(|sandbox| {
        let prefix = format!("sbx run --backend {}", sandbox.backend);
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = format!("7<>/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        for redirection in ["7<..", &socket] {
            sandbox
                .scratch
                .sh(&format!("{prefix} --keep-fd 7 test -h /proc/self/fd/7 {redirection}"))
                .ok();
            sandbox.scratch.sh(&format!("{prefix} test -h /proc/self/fd/7 {redirection}")).exits(1);
        }
        sandbox.scratch.sh(&format!("{prefix} true <..")).exits(125).says("--keep-fd 0");
        let ran = sandbox
            .scratch
            .sh(&format!("{prefix} -c 'echo x > /dev/fd/7; ls /dev/fd/' 7>../out; cat ../out"));
        assert_eq!(ran.ok().stdout, sandbox.scratch.sh("ls /dev/fd/ 7>/dev/null; echo x").stdout);
    });
}

#[test]
fn a_symlink_left_by_a_command_does_not_widen_a_grant() {
    each_sandbox(|sandbox| {
        sandbox.scratch.write("../private/secret", "");
        sandbox
            .scratch
            .write("../p.toml", "filesystem.read = [{ source = 'data', optional = true }]");
        sandbox.run(&["-p", "../p.toml"], "ln -s ../private data").ok();
        sandbox.run(&["-p", "../p.toml"], "cat data/secret").exits(125).says("is a symlink");
        sandbox.needs(&["--read", "../private"], "cat data/secret");

        let path = format!("{}/data:/usr/bin:/bin", sandbox.scratch.work.display());
        sandbox.command(&[], "cat data/secret").env("PATH", path).ran().exits(1);
    });
}
