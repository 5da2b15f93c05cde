//! What must work however sbx is linked: its own libraries, and accounts of a name service.

use std::path::Path;

use crate::common::{Finish, Scratch, each_user, need, skip};

/// Prints what it has open past its streams.
const PROGRAM: &str = "#include <fcntl.h>\n#include <stdio.h>\nint main(void) { printf(\"open:\");
    for (int fd = 3; fd < 256; fd++) if (fcntl(fd, F_GETFD) >= 0) printf(\" %d\", fd); }";

#[test]
fn it_starts_where_there_are_no_libraries_or_other_ones() {
    let Some(_) = need("cc") else { return };
    each_user(|scratch| {
        scratch.write("static.c", PROGRAM);
        let bare = scratch.sh("cc -static -o static static.c && ./static").ok().prints("open:");
        let nothing = "extends = []\n[filesystem]\nworkspace = 'read'\n";
        scratch.write("none.toml", nothing);
        let empty = scratch.mkdir("../empty");
        let others = ["/lib", "/lib64", "/usr"]
            .map(|target| format!("{{ source = '{}', target = '{target}' }}", empty.display()));
        scratch.write("other.toml", format!("{nothing}read = [{}]", others.join(", ")));
        for flags in ["-p none.toml", "-p other.toml", "-p none.toml --join bare"] {
            let ran = scratch.sh(&format!("sbx run --backend bwrap {flags} -- ./static")).ok();
            assert_eq!((&*ran.stdout, &*ran.stderr), (&*bare.stdout, ""), "{flags}");
        }
    });
}

#[test]
fn an_account_of_a_name_service_has_its_name_and_home() {
    let Some(bwrap) = need("bwrap") else { return };
    if !Path::new("/var/lib/extrausers").exists() {
        return skip("libnss-extrausers is not installed");
    }
    let scratch = Scratch::ordinary();
    let (home, root) = (scratch.home.display(), scratch.root.display());
    let accounts = format!("far:x:4242:4242::{home}:/bin/sh\nhooks:x:4243:4243::{root}/work:\n");
    scratch.write("../extrausers/passwd", accounts);
    scratch.write("../nsswitch.conf", "passwd: files extrausers\n");
    scratch.sh("git init -q; mkdir kept; git config core.hooksPath '~hooks/kept'").ok();
    let as_far = |script: &str| {
        let mut command = scratch.command(&bwrap);
        command.args(["--dev-bind", "/", "/", "--unshare-user", "--uid", "4242", "--gid", "4242"]);
        command.args(["--ro-bind", &format!("{root}/extrausers"), "/var/lib/extrausers"]);
        command.args(["--ro-bind", &format!("{root}/nsswitch.conf"), "/etc/nsswitch.conf"]);
        command.args(["--unsetenv", "HOME", "sh", "-c", script]).ran()
    };
    as_far("sbx run -- touch made").ok();
    assert_eq!(scratch.sbx(["audit", "tail", "--json"]).ran().json()["user"], "far");
    as_far("sbx run -- touch kept/pre-commit").exits(1).says("Read-only");
}
