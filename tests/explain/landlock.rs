//! What only a sandbox without namespaces denies.

use serde_json::{Value, json};

use crate::common::{Finish, Scratch, each_user, need};
use crate::way::Way;

fn under_landlock(scratch: &Scratch) -> Way<'_> {
    Way { scratch, is_landlock: true, is_joined: false }
}

#[test]
fn what_sharing_the_container_would_cure_names_it() {
    let Some(_) = need("/usr/bin/python3") else { return };
    // `--container` refuses a home folder in /tmp.
    let home = tempfile::tempdir_in("/var/tmp").unwrap();
    let mut scratch = Scratch::new();
    scratch.home = home.path().into();
    let way = under_landlock(&scratch);
    for (python, target) in [
        ("import os; os.open('/tmp', os.O_TMPFILE | os.O_RDWR)", "/tmp"),
        ("import multiprocessing; multiprocessing.Lock()", "/dev/shm"),
        ("import os; os.openpty()", "/dev/pt"),
    ] {
        scratch.write("job.py", python);
        let denied = way.cured(&[], "/usr/bin/python3 job.py", "write");
        assert_eq!(denied["allow"], json!(["--container"]), "{denied}");
        assert!(denied["target"].as_str().unwrap().starts_with(target), "{denied}");
        assert_eq!(way.denials(&["--container"], "/usr/bin/python3 job.py"), [Value::Null; 0]);
    }
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{}", crate::serve());
    let denied = way.cured(&[], &connect, "connect");
    assert!(denied["message"].as_str().unwrap().contains("--container"), "{denied}");
    assert_eq!(way.denials(&["--container"], &connect), [Value::Null; 0]);

    let learn = |flags: &[&str]| {
        let mut learn = scratch.sbx(["profile", "learn", "--yes", "--write", "."]);
        learn.args(flags).args(["/usr/bin/python3", "job.py"]).env("SBX_BACKEND", "landlock").ran()
    };
    learn(&[]).exits(1).says("not granting container");
    learn(&["--container"]).ok().prints("[process]\ncontainer = true\n");
}

#[test]
fn it_is_not_named_where_it_would_be_refused() {
    let scratch = Scratch::new();
    if !scratch.home.starts_with("/tmp") {
        return crate::common::skip("the scratch home is not in /tmp");
    }
    let [denied] = &under_landlock(&scratch).denials(&[], "ls /tmp")[..] else { panic!() };
    assert_eq!(denied["allow"], json!([]), "{denied}");
}

#[test]
fn udp_and_a_folder_above_the_grants_are_denied() {
    each_user(|scratch| {
        let way = under_landlock(scratch);
        let server = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let send = format!("echo > /dev/udp/127.0.0.1/{}", server.local_addr().unwrap().port());
        assert_eq!(way.cured(&[], &send, "connect")["allow"], json!(["--net"]));
        scratch.mkdir("../data/shown");
        way.cured(&["--read", "../data/shown"], "ls ../data", "read");
    });
}

#[test]
fn a_process_that_cannot_be_read_is_owned_up_to() {
    let Some(_) = need("/usr/bin/python3") else { return };
    let scratch = Scratch::ordinary();
    for (is_dumpable, is_told) in [(1, false), (0, true)] {
        let script = format!("import ctypes; ctypes.CDLL(None).prctl(4, {is_dumpable}, 0, 0, 0)");
        scratch.write("job.py", script + "; open('job.py')");
        let ran = under_landlock(&scratch).run(&["--explain", "/usr/bin/python3", "job.py"]).ok();
        assert_eq!(ran.stderr.contains("could not read the calls"), is_told, "{ran:?}");
    }
}
