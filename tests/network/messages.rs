//! No message of sbx's shows a password, or lets a name start a line.

use crate::common::{Finish, Scratch};

#[test]
fn a_password_is_masked_in_every_kind_of_message() {
    for options in ["", "--json", "--join one", "--join one --json"] {
        let scratch = Scratch::new();
        scratch.sh("git init -q").ok();
        let url = "https://me:hunter2@h.test/r";
        for (command, expected) in [
            (format!("-- git remote add o {url}"), "was added, at https://me:***@h.test/r"),
            (format!("-- git config remote.o.pushurl {url}"), "# sbx has masked a secret"),
            (format!("-- {url}"), "me:***@h.test/r: command not found"),
            (format!("-p {url} -- true"), "me:***@"),
        ] {
            let ran = scratch.sh(&format!("sbx run --level 2 {options} {command} 2>&1"));
            assert!(!ran.stdout.contains("hunter2"), "{ran:?}");
            ran.prints(expected);
        }
        assert!(scratch.read(".git/config").contains(url));
    }
}

#[test]
fn a_newline_in_a_name_starts_no_line() {
    let scratch = Scratch::new();
    let name = "./one\nsbx: two";
    for arguments in [
        &["run", "--", name][..],
        &["run", "--read", name, "--", "true"],
        &["run", "--hide", &format!("{name}/file"), "--", "true"],
        &["run", "-p", name, "--", "true"],
        &["run", "-C", name, "--", "true"],
    ] {
        let ran = scratch.sbx(arguments).ran().says("one\\nsbx: two");
        assert_eq!(ran.stderr.lines().count(), 1, "{ran:?}");
    }
}
