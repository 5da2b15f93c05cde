//! Landlock has no say over a file's mode, owner or attributes, so the monitor has.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::common::{Finish, each_user, need};
use crate::{python, sandboxed};

#[test]
fn they_change_only_where_the_command_can_write() {
    let Some(_) = need("python3") else { return };
    let script = "
path, acl = '../outside/file', bytes.fromhex('02000000 01000700ffffffff 04000700ffffffff 20000700ffffffff')
fd, folder = os.open(path, os.O_RDONLY), os.open('../outside', os.O_RDONLY)
if not os.path.islink('link'): os.symlink(path, 'link')
ways = [
    lambda: os.chmod(path, 0o777), lambda: os.chmod('link', 0o777), lambda: os.fchmod(fd, 0o777),
    lambda: os.chmod('file', 0o777, dir_fd=folder), lambda: os.chmod(f'/proc/self/fd/{fd}', 0o777),
    lambda: os.chmod(f'/dev/fd/{fd}', 0o777), lambda: os.chown(path, -1, -1), lambda: os.fchown(fd, -1, -1),
    lambda: os.setxattr(path, 'system.posix_acl_access', acl), lambda: os.setxattr(fd, 'user.note', b'x'),
    lambda: os.removexattr(path, 'user.note'),
]
for way in ways:
    try: way(); print(end='y')
    except PermissionError: print(end='n')";
    each_user(|scratch| {
        let file = scratch.write("../outside/file", "");
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o4600)).unwrap();
        assert_eq!(python(scratch, "--read ../outside", script).ran().ok().stdout, "n".repeat(11));
        assert_eq!(file.metadata().unwrap().mode() & 0o7777, 0o4600);
        assert_eq!(python(scratch, "--write ../outside", script).ran().ok().stdout, "y".repeat(11));
        assert_eq!(file.metadata().unwrap().mode() & 0o7777, 0o777);
    });
}

#[test]
fn copies_and_archives_keep_them_as_they_do_bare() {
    let script = "set -e; cd $(mktemp -d -p .); mkdir -p a/b; echo x >a/b/f; ln -s b/f a/l; ln -s none a/dead
        chmod 750 a/b; chmod u+x,go= a/l; chown -h $(id -u) a/dead; cp -a a c; tar cf - a | tar xpf - -C c
        install -m 604 a/b/f i; (cd a; chmod -R g+w .); ! chmod 600 none 2>&1; ! chmod 600 i/ 2>&1
        find . -mindepth 1 -printf '%m %p\\n' | sort";
    each_user(|scratch| {
        let inside = sandboxed(scratch, "", script).ran().ok();
        assert_eq!(inside.stdout, scratch.sh(script).ok().stdout);
        // sbx may have capabilities, and must not lend them.
        sandboxed(scratch, "", "touch f && chown 1 f").ran().exits(1);
    });
}

#[test]
fn another_processs_descriptor_and_a_files_flags_are_out_of_reach() {
    each_user(|scratch| {
        scratch.write("../outside/file", "");
        let script = "exec 7>../outside/gone; rm ../outside/gone; chmod 600 /proc/$$/fd/7 &&
            ! sbx run --level 2 -- chmod 666 /proc/$$/fd/7 7>&- && stat -Lc %a /proc/$$/fd/7";
        scratch.sh(script).ok().prints("600");
        let flags = "import fcntl; fd = os.open('../outside/file', os.O_RDONLY)
fcntl.ioctl(fd, 0x40086602, fcntl.ioctl(fd, 0x80086601, bytes(8)))";
        python(scratch, "--read ../outside", flags).ran().exits(1).says("not permitted");
        scratch.sh("python3 client.py").ok();
    });
}

#[test]
fn an_inner_run_with_a_read_only_workspace_changes_no_mode() {
    each_user(|scratch| {
        scratch.write("file", "");
        sandboxed(scratch, "", "sbx run -t 50 -- chmod 600 file").ran().ok();
        sandboxed(scratch, "", "sbx run -p readonly -- chmod 640 file").ran().exits(1);
        assert_eq!(scratch.work.join("file").metadata().unwrap().mode() & 0o777, 0o600);
    });
}
