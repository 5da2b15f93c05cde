//! Neither a reader nor the host holds a run past its timeout, and shared pipes keep whole lines.

use std::io::Read;
use std::process::{Child, Stdio};

use crate::common::{Finish, Scratch, wait_until};

fn status(mut child: Child) -> Option<i32> {
    wait_until("sbx ends", || child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

#[test]
fn a_stderr_that_nobody_reads_does_not_outlast_the_timeout() {
    let scratch = Scratch::new();
    for script in ["yes >&2", "head -c 100000 /dev/zero >&2"] {
        let mut run = scratch.sbx(["run", "-t", "1", "-c", script]);
        let mut child = run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let _unread = child.stderr.take();
        assert_eq!(status(child), Some(124), "{script}");
    }
}

#[test]
fn a_look_at_the_host_that_never_returns_does_not_outlast_the_timeout() {
    let scratch = Scratch::new();
    // Opening a file under a lease stalls as a dead mount does, and sbx opens the bwrap on PATH.
    let stall = "#define _GNU_SOURCE\n#include <fcntl.h>\n#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>\n\
        int main(int n, char **v) { signal(SIGIO, SIG_IGN); if (fcntl(open(v[1], O_RDWR), F_SETLEASE, F_WRLCK)) return 1;\n\
        puts(\"held\"); fflush(stdout); return getchar() > 0; }";
    scratch.write("stall.c", stall);
    scratch.sh("cc -o stall stall.c && cp /usr/bin/bwrap ../bin/bwrap").ok();
    scratch.sbx(["run", "-t", "20", "true"]).ran().ok();
    let mut holder = scratch.command(scratch.work.join("stall"));
    let mut holder =
        holder.arg("../bin/bwrap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    holder.stdout.as_mut().unwrap().read_exact(&mut [0; 4]).unwrap();
    scratch.sbx(["run", "-t", "1", "touch", "ran"]).ran().exits(124).says("nothing ran");
    holder.wait().unwrap();
    assert!(!scratch.work.join("ran").exists());
}

#[test]
fn parallel_runs_that_share_stderr_tear_no_line() {
    let scratch = Scratch::new();
    let script = "for n in 1 2 3 4; do \
        sbx run -c \"for _ in {1..3000}; do echo $(printf $n%.0s {1..70}) >&2; done\" >/dev/null & done 2>&1 | \
        (sleep 0.5; cat) | sort | uniq -c";
    let counts = scratch.sh(script).ok().stdout;
    assert!(
        counts.lines().count() == 4 && counts.lines().all(|line| line.contains("3000 ")),
        "{counts}"
    );
}
