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
