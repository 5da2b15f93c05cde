//! Lock files hold process ids, and must mean the same on both sides of the wall.

use crate::common::{Finish, Scratch, each_user, need, wait_until};

const MODES: [&[&str]; 3] = [&[], &["--join", "a"], &["--backend", "landlock"]];

#[test]
fn signal_0_to_a_process_outside_gives_what_it_gives_bare_and_no_other_signal_arrives() {
    let Some(_) = need("python3") else { return };
    let ask = "import os, sys\nfor pid in sys.argv[1:]:\n  try: os.kill(int(pid), 0); print('lives')\n  \
        except OSError as error: print(error.errno)";
    each_user(|scratch| {
        let mut lives = scratch.command("sleep").arg("60").spawn().unwrap();
        let mut ended = scratch.command("true").spawn().unwrap();
        ended.wait().unwrap();
        let ids = [lives.id(), ended.id(), std::process::id()].map(|id| id.to_string());
        let bare = scratch.command("python3").args(["-c", ask]).args(&ids).ran().ok().stdout;
        assert!(bare.starts_with("lives\n3\n"), "{bare}");
        for flags in MODES {
            let mut run = scratch.sbx(["run"]);
            run.args(flags).args(["python3", "-c", ask]).args(&ids);
            assert_eq!(run.ran().ok().stdout, bare, "{flags:?}");
            let mut run = scratch.sbx(["run", "--level", "2"]);
            run.args(flags).args(["-c", &format!("kill -CONT {}", ids[0])]).ran().exits(1);
        }
        lives.kill().unwrap();
        lives.wait().unwrap();
    });
}

#[test]
fn an_id_from_inside_is_not_in_use_outside_and_one_that_has_ended_is_dead_inside() {
    each_user(|scratch| {
        let mut ids = std::collections::HashSet::new();
        for flags in MODES[..2].iter().cycle().take(6) {
            let script = "true & wait; ! kill -0 $! 2>&- && kill -0 $$ && echo $$";
            let id = scratch.sbx(["run"]).args(*flags).args(["-c", script]).ran().ok().stdout;
            assert!(!std::path::Path::new("/proc").join(id.trim()).exists(), "{id}");
            assert!(id.trim().parse::<u32>().unwrap() > 300, "{id}");
            ids.insert(id);
        }
        assert!(ids.len() > 3, "{ids:?}");
    });
}

#[test]
fn postgresql_inside_respects_the_lock_of_a_server_outside() {
    let found = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().next();
    let Some(bin) = found.map(|version| version.path().join("bin")) else {
        return crate::common::skip("PostgreSQL is not installed");
    };
    let scratch = Scratch::ordinary();
    let bin = bin.display();
    scratch.sh(&format!("{bin}/initdb -N -A trust db")).ok();
    let server = format!("{bin}/postgres -D db -c listen_addresses= -k $PWD/db");
    let mut outside = scratch.command("bash");
    outside.args(["-c", &format!("exec {server} -p 5432")]).stderr(std::process::Stdio::null());
    let mut outside = outside.spawn().unwrap();
    wait_until("it is ready", || {
        scratch.sh(&format!("{bin}/pg_isready -h $PWD/db")).code == Some(0)
    });
    let lock = scratch.read("db/postmaster.pid");
    let inside = MODES.map(|flags| {
        let second = format!("{server} -p 5433");
        scratch.sbx(["run", "-t", "30"]).args(flags).args(["-c", &second]).ran()
    });
    let is_intact = scratch.read("db/postmaster.pid") == lock;
    scratch.sh(&format!("{bin}/pg_ctl -D db -m immediate -W stop")).ok();
    outside.wait().unwrap();
    for ran in inside {
        ran.exits(1).says("lock file \"postmaster.pid\" already exists");
    }
    assert!(is_intact);
}

/// dash handles SIGCHLD without `SA_RESTART`, so a watched call of its own could fail with EINTR.
#[test]
fn a_shell_can_poll_its_children_while_others_end() {
    let Some(_) = need("dash") else { return };
    let script = "sleep 60 & kept=$!; n=0; while [ $n -lt 300 ]; do n=$((n + 1)); /bin/true & \
        i=0; while [ $i -lt 100 ]; do i=$((i + 1)); kill -0 $kept || exit 1; done; done; kill $kept";
    let scratch = Scratch::new();
    for flags in MODES {
        scratch.sbx(["run", "--level", "2"]).args(flags).args(["dash", "-c", script]).ran().ok();
    }
}
