//! A small Node project in a repository, and a way to start a runner on it.

use std::path::PathBuf;

use crate::common::{Finish, Ran, Scratch, skip};

const PAGE: &str = include_str!("../../docs/guides/ci.md");

const PACKAGE: &str = r#"{"name": "app", "version": "1.0.0", "scripts": {
    "prepare": "echo installed in $SBX_SANDBOX with [$CI_JOB_TOKEN$NPM_TOKEN]",
    "test": "echo tested in $SBX_SANDBOX"}}"#;
const LOCK: &str = r#"{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}"#;

/// The manual's first block of YAML after `heading`.
pub fn recipe(heading: &str) -> &'static str {
    let (_, section) = PAGE.split_once(&format!("# {heading}\n")).unwrap();
    section.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

pub struct Project {
    pub scratch: Scratch,
    path: String,
}

impl Project {
    pub fn on_each_backend(test: impl Fn(&Self)) {
        let Some(runners) = std::env::var_os("SBX_TEST_RUNNERS").map(PathBuf::from) else {
            return skip("the runners are not installed; `scripts/test --slow` installs them");
        };
        for backend in ["bwrap", "landlock"] {
            eprintln!("on {backend}:");
            let mut scratch = Scratch::outside_tmp();
            scratch.backend = Some(backend);
            scratch.write("package.json", PACKAGE);
            scratch.write("package-lock.json", LOCK);
            scratch.write(".npmrc", "audit=false\nfund=false\nupdate-notifier=false\n");
            // The action has nothing to mend here, and must not if it had.
            for program in ["sudo", "apt-get", "apparmor_parser"] {
                scratch.write_script(scratch.bin.join(program), "#!/bin/sh\nexit 1\n");
            }
            // The jobs use the system's Node, and only this runner the later one.
            let gitlab = format!(
                "#!/bin/sh\nexec {0}/node {0}/gitlab-ci-local \"$@\"\n",
                runners.join("bin").display()
            );
            scratch.write_script(scratch.bin.join("gitlab-ci-local"), &gitlab);
            let (bin, runners) = (scratch.bin.display(), runners.display());
            let path = format!("{bin}:/usr/bin:/bin:{runners}/bin:{runners}/act/bin");
            test(&Self { scratch, path });
        }
    }

    /// Commits all, and runs `script` in a network that has only a loopback.
    pub fn run(&self, script: &str) -> Ran {
        let commit = "git init -q; git config user.name A; git config user.email a@example.org
            git remote add origin https://example.org/team/app.git; git add -A; git commit -qm all";
        self.scratch.sh(commit).ok();
        let mut command = self.scratch.command("unshare");
        if !crate::common::is_root() {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        let script =
            format!("ip link set lo up; exec setpriv --ambient-caps=-all timeout 600 {script}");
        command.args(["--net", "sh", "-c", &script]);
        command.env("PATH", format!("{}:/usr/sbin:/sbin", self.path)).ran()
    }
}
