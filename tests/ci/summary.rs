//! What `sbx ci finish` says.

use crate::common::{Finish, Scratch, each_wall, need};
use crate::runner::Runner;
use crate::server::Server;

#[test]
fn the_profile_from_one_open_job_allows_that_job_and_no_more() {
    let Some(_) = need("curl") else { return };
    each_wall(|scratch| {
        let server = Server::hello();
        let fetch = |name: &str| format!("curl -sf http://{name}.localhost:{}", server.port);
        // A name may lead to the loopback only if that is allowed too.
        let loopback = format!("localhost:{}", server.port);
        let open = Runner::at(scratch, "open");
        open.start(&["--allow-host", "*.localhost", "--allow-host", &loopback, "--env", "A_TOKEN"]);
        open.run(&fetch("registry")).ok().prints("hello");
        open.step(&fetch("deploy")).env("A_TOKEN", "hunter2").ran().ok().prints("hello");
        open.finish();
        let summary = open.got("STEP_SUMMARY");
        assert!(summary.contains("ci-41-test-") && summary.contains("curl"), "{summary}");
        let profile = summary.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
        scratch.write(".github/sbx.toml", profile);

        let closed = Runner::at(scratch, "closed");
        closed.start(&["--profile", ".github/sbx.toml", "--allow-host", &loopback]);
        closed
            .run(&format!("{}; {}", fetch("registry"), fetch("deploy")))
            .ok()
            .prints("hellohello");
        closed.run(&fetch("other")).exits(22);
        closed.finish();
        let refused = format!("# \"other.localhost:{}\",  # was refused", server.port);
        assert!(closed.got("STEP_SUMMARY").contains(&refused), "{}", closed.got("STEP_SUMMARY"));
    });
}

#[test]
fn a_group_holds_for_the_whole_job_and_no_step_adds_a_host_to_it() {
    let Some(_) = need("curl") else { return };
    let (scratch, registry, other) = (Scratch::new(), Server::hello(), Server::hello());
    let [registry, other] = [&registry, &other].map(|it| format!("http://localhost:{}/", it.port));
    scratch.write(scratch.home.join(".npmrc"), format!("registry={registry}\n"));
    let runner = Runner::new(&scratch);
    runner.start(&["--allow-host", "@npm"]);
    let fetch = |url: &str| format!("test -e /tmp/shared; curl -sf {url}left-pad");
    runner.run(&format!("touch /tmp/shared; echo npm_config_registry={other} >>$GITHUB_ENV")).ok();
    runner.run(&fetch(&registry)).ok().prints("hello");
    runner.run(&fetch(&other)).exits(22);
}

#[test]
fn each_step_that_ran_outside_is_named() {
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.step_in("bash -e {0}", ": before").ran().ok();
    runner.step_in("bash -e {0}", "sbx ci start").ran().ok();
    runner.step_in("bash -e {0}", ": covered").ran().ok();
    runner.step_in("/bin/bash {0}", "\n: '100% <b>' --password=hunter2\n: more").ran().ok();
    runner.step_in("bash -e {0}", "sbx ci finish").ran().exits(2).says("inside the job's sandbox");
    let lead = "::warning title=sbx::This step ran outside the sandbox: ";
    let ran = runner.finish();
    let named: Vec<_> = ran.stdout.lines().map(|line| line.strip_prefix(lead).unwrap()).collect();
    assert!(matches!(named[..], ["the job's script number 1", _]), "{ran:?}");
    let summary = runner.got("STEP_SUMMARY");
    let start = "### Steps that ran outside the sandbox\n\n    the job's script number 1\n";
    assert!(summary.starts_with(start) && summary.contains("### Step `1`"), "{summary}");
    assert!(!summary.contains("hunter2") && !ran.stdout.contains("hunter2"));
}

#[test]
fn without_a_runner_a_job_is_its_workspace_and_the_summary_is_printed() {
    each_wall(|scratch| {
        scratch.write("second.sh", "cat ~/state");
        let job = "sbx ci step -c 'echo kept >~/state' && sbx ci step second.sh && sbx ci finish";
        scratch.sh(job).ok().prints("kept\n").prints("No step asked for a host");
        assert_eq!(scratch.home.join(".cache/sbx-ci").read_dir().unwrap().count(), 0);
        scratch.sh("sbx ci step second.sh").exits(1);
    });
}

#[test]
fn the_grants_come_once_and_a_step_lists_only_the_secret_that_it_had() {
    let Some(_) = need("curl") else { return };
    let scratch = Scratch::new();
    let runner = Runner::new(&scratch);
    runner.start(&[
        "--env",
        "NPM_TOKEN",
        "--allow-host",
        "localhost:1",
        "--allow-host",
        "a.localhost:1",
    ]);
    runner.step("true").env("GITHUB_ACTION", "build").ran().ok();
    runner.step("curl -s a.localhost:1 || true").env("NPM_TOKEN", "hunter2").ran().ok();
    runner.finish();
    let summary = runner.got("STEP_SUMMARY");
    let (before, second) = summary.split_once("### Step `2`").unwrap();
    assert!(!before.contains("NPM_TOKEN") && second.contains("NPM_TOKEN"), "{summary}");
    assert!(before.starts_with("### The profile") && before.contains("### Step `1: build`"));
    assert!(before.contains("# \"a.localhost:1\",  # could not be reached"), "{summary}");
    assert_eq!(summary.matches("Hosts allowed").count(), 1, "{summary}");
    scratch.sh("sbx audit tail --host a.localhost").ok().prints("step-2");
}
