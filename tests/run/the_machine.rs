//! What a command learns of the machine around it: as bare, or with a line.

use std::os::unix::net::UnixListener;

use crate::common::{Finish, Ran, Scratch, each_wall, is_root, need, skip};

/// Runs `script` as root with mounts and a host name of its own.
fn apart(scratch: &Scratch, script: &str) -> Option<Ran> {
    if !is_root() {
        skip("it takes root");
        return None;
    }
    let script = format!("set -e\n{script}");
    Some(scratch.command("unshare").args(["-mun", "bash", "-c", &script]).ran())
}

#[test]
fn the_installed_packages_are_as_bare() {
    let Some(_) = need("dpkg") else { return };
    each_wall(|scratch| {
        let bare = scratch.sh("dpkg -s bash; dpkg -S /bin/bash").ok().stdout;
        for mode in ["", "--join a"] {
            let ran = scratch.sh(&format!("sbx run {mode} -c 'dpkg -s bash; dpkg -S /bin/bash'"));
            assert_eq!(ran.ok().stdout, bare);
        }
    });
}

#[test]
fn a_user_that_only_a_name_service_knows_has_a_name() {
    let scratch = Scratch::new();
    let getent = "#!/bin/sh\ncase $1 in passwd) echo ada:hash:60123:60123::/:/bin/sh;; \
        group) echo staffers:x:60123:;; esac";
    scratch.write_script("../getent", getent);
    let script = "mount --bind ../getent /usr/bin/getent; chown 60123 .. . ../home
        as() { setpriv --reuid 60123 --regid 60123 --clear-groups \"$@\"; }
        as sbx run -c 'whoami; id -gn; ! grep hash /etc/passwd'
        as sbx run --join a whoami; as sbx stop a
        ! as sbx run --backend landlock whoami";
    let Some(ran) = apart(&scratch, script) else { return };
    assert_eq!(ran.ok().says("use the bwrap backend").stdout, "ada\nstaffers\nada\n");
}

#[test]
fn a_server_can_bind_to_the_machines_own_name() {
    let scratch = Scratch::new();
    let serve = "import socket\nname = socket.gethostname()\n\
        server = socket.create_server((name, 0))\n\
        socket.create_connection((name, server.getsockname()[1]))\nprint('served')";
    scratch.write("serve.py", serve);
    let script = "hostname own-name; ip link set lo up; ip address add 192.0.2.7/32 dev lo
        touch ../hosts; mount --bind ../hosts /etc/hosts
        for entry in '192.0.2.7 own-name.example own-name' ''; do
            printf '127.0.0.1 localhost\\n%s\\n' \"$entry\" > ../hosts
            for backend in bwrap landlock; do
                sbx run --backend $backend python3 serve.py
                sbx run --backend $backend --join a python3 serve.py; sbx stop a >&2
            done
        done";
    let Some(ran) = apart(&scratch, script) else { return };
    assert_eq!(ran.ok().stdout, "served\n".repeat(8));
}

#[test]
fn a_dead_mount_on_the_path_is_named() {
    let scratch = Scratch::new();
    // Nobody answers for this mount until its descriptor closes.
    let script = "mkdir ../dead; exec 7<>/dev/fuse
        mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0 dead ../dead
        for mode in '' '--join a'; do
            : > ../said
            PATH=$PATH:$HOME/../dead/bin sbx run $mode true 2> ../said 7>&- &
            for n in {1..300}; do test -s ../said || sleep 0.1; done
            kill $!; cat ../said
            sbx run $mode true 7>&-
        done";
    let Some(ran) = apart(&scratch, script) else { return };
    assert_eq!(ran.ok().stdout.matches("dead/bin, which is on PATH and does not").count(), 2);
}

#[test]
fn a_search_for_an_outside_process_gets_a_line() {
    let Some(_) = need("pgrep") else { return };
    let scratch = Scratch::new();
    let name = format!("s{}", std::process::id());
    let script = format!(
        "cp /bin/sleep ../{name}; ../{name} 60 & trap \"kill $!\" EXIT; set -e
        for n in {{1..300}}; do pgrep {name} >/dev/null && break; sleep 0.1; done
        sbx run pgrep {name} || sbx run --join a pgrep -f {name} || sbx run pgrep -f no-{name} ||
        sbx run --read /proc pgrep {name}
        sbx run --backend landlock pgrep {name}"
    );
    let ran = scratch.sh(&script).ok();
    assert_eq!(ran.stderr.matches("show the host's with --read /proc").count(), 2, "{ran:?}");
    assert_eq!(ran.stdout.lines().count(), 2, "{ran:?}");
}

#[test]
fn a_program_that_needs_the_display_gets_a_line() {
    each_wall(|scratch| {
        let socket = scratch.mkdir("../run").join("wayland-0");
        let _display = UnixListener::bind(&socket).unwrap();
        std::os::unix::fs::lchown(&socket, scratch.user, scratch.user).unwrap();
        let paste = "import os, socket, sys\ne = os.environ\n\
            path = os.path.join(e.get('XDG_RUNTIME_DIR', '/'), e['WAYLAND_DISPLAY'])\n\
            if socket.socket(socket.AF_UNIX).connect_ex(path): \
            sys.exit('Failed to connect to a Wayland server')";
        scratch.write("paste.py", paste);
        let run = |flags: &str| {
            let desktop = "XDG_RUNTIME_DIR=$(realpath ../run) WAYLAND_DISPLAY=wayland-0";
            scratch.sh(&format!("{desktop} sbx run -y {flags} python3 paste.py"))
        };
        let said = run("").exits(1).says("your display is out of the sandbox's reach").stderr;
        run(said.split_once("allow it with ").unwrap().1.trim()).ok();
    });
}

#[test]
fn uvx_works_beside_an_installed_tool() {
    let Some(tools) = std::env::var_os("SBX_TEST_PYTHON_TOOLS") else {
        return skip("SBX_TEST_PYTHON_TOOLS is not set");
    };
    let wheels = r#"import zipfile
for name in "old", "new":
    with zipfile.ZipFile(f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"def main(): print('{name}')")
        for file, text in [
            ("METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            ("entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n"),
            ("RECORD", ""),
        ]:
            wheel.writestr(f"{name}-1.dist-info/{file}", text)
"#;
    let scratch = Scratch::new();
    scratch.write("wheels.py", wheels);
    let path = format!("PATH=~/.local/bin:$PATH:{}", tools.display());
    scratch.sh(&format!("{path}; python3 wheels.py; uv tool install --no-index -f . old")).ok();
    for flags in ["--backend bwrap", "--backend landlock", "--join a"] {
        let text = "uvx -q --no-index -f . new && uvx -q --no-index -f . old && old && \
            ! touch ~/.local/share/uv/tools/old/bin/planted 2>/dev/null";
        let ran = scratch.sh(&format!("{path}; sbx run {flags} -c '{text}'")).ok();
        assert!(ran.stdout == "new\nold\nold\n" && !ran.stderr.contains("sbx:"), "{ran:?}");
    }
}
