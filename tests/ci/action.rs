//! The action's installing and mending. Its `PATH` holds only stand-ins, so the machine stays as it is.

use std::path::PathBuf;

use crate::common::{Finish, Ran, Scratch, each_user, is_root, need};
use crate::runner::Runner;
use crate::server::Server;

/// As an sbx on a machine that lacks bubblewrap, and then its AppArmor profile.
const SBX: &str = r#"#!/bin/sh
echo "sbx $*" >>"$HOME/calls"
case "$1 $2" in
"ci start") [ "$3" = --help ] || echo "${0%/*}" >>"$GITHUB_PATH" ;;
"doctor --json")
    if [ -e "$HOME/profile" ]; then echo '{"ok":true,"bwrap":{}}'
    elif [ -e "$HOME/installed" ]; then echo '{"ok":false,"bwrap":{},"apparmor_profile":"text"}'
    else echo '{"ok":false}'
    fi ;;
esac
"#;

const APT_GET: &str = r#"[ "$1" = update ] && : >"$HOME/updated" && exit
[ -e "$HOME/updated" ] && : >"$HOME/installed""#;

struct Machine<'a> {
    runner: Runner<'a>,
    programs: PathBuf,
}

impl<'a> Machine<'a> {
    fn new(scratch: &'a Scratch) -> Self {
        scratch.write("../source/action/main.cjs", include_str!("../../action/main.cjs"));
        let machine =
            Self { runner: Runner::new(scratch), programs: scratch.root.join("programs") };
        machine.stand_in("apt-get", APT_GET);
        machine.stand_in("apparmor_parser", r#"read -r text; echo "$text" >"$HOME/profile""#);
        machine.stand_in("sudo", r#"shift; exec "$@""#);
        machine
    }

    fn stand_in(&self, name: &str, body: &str) {
        let script = format!("#!/bin/sh\necho \"{name} $*\" >>\"$HOME/calls\"\n{body}\n");
        self.runner.scratch.write_script(self.programs.join(name), &script);
    }

    fn run(&self, inputs: &[(&str, &str)]) -> Ran {
        self.runner.scratch.write("../home/calls", "");
        let mut node = self.runner.process(need("node").unwrap().to_str().unwrap());
        node.arg("../source/action/main.cjs").env("PATH", &self.programs);
        node.envs(inputs.iter().map(|(name, value)| (format!("INPUT_{name}"), value))).ran()
    }

    fn calls(&self, program: &str) -> Vec<String> {
        let calls = self.runner.scratch.read("../home/calls");
        calls.lines().filter_map(|line| Some(line.strip_prefix(program)?.trim().into())).collect()
    }
}

#[test]
fn it_mends_only_what_is_missing_and_only_if_it_may() {
    let Some(_) = need("node") else { return };
    each_user(|scratch| {
        let machine = Machine::new(scratch);
        scratch.write_script(machine.programs.join("sbx"), SBX);
        for inputs in [("MEND", "false"), ("CONTAINER", "abc")] {
            machine.run(&[inputs]).exits(1).prints("::error title=sbx::no sandbox works");
            assert_eq!(machine.calls("apt-get"), [""; 0]);
            assert!(machine.runner.got("STATE").starts_with("started="));
        }
        assert_eq!(machine.calls("sbx ci start"), ["--help", "--container"]);

        machine.run(&[]).ok();
        let install = "install -qq --no-install-recommends bubblewrap";
        assert_eq!(machine.calls("apt-get"), [install, "update -qq", install]);
        assert_eq!(scratch.read("../home/profile"), "text\n");
        assert_eq!(machine.calls("sudo").is_empty(), is_root() && scratch.user.is_none());

        let options = "--connect 5432\n --allow-request GET a.example/b c\n--userns\n";
        machine.run(&[("ALLOW-HOSTS", "a\n* b"), ("ENV", "A, B"), ("OPTIONS", options)]).ok();
        assert!(machine.calls("apt-get").is_empty() && machine.calls("apparmor").is_empty());
        let flags = "--allow-host=a --allow-host=* --allow-host=b --env=A --env=B --connect=5432 \
            --allow-request=GET a.example/b c --userns";
        assert_eq!(machine.calls("sbx ci start")[1], flags);
    });
}

#[test]
fn it_installs_an_archive_only_with_the_right_checksum_and_else_builds_its_own_source() {
    let Some(_) = need("node") else { return };
    let scratch = Scratch::new();
    let machine = Machine::new(&scratch);
    scratch.write("../home/profile", "");
    let program = scratch.write_script("sbx-1/bin/sbx", SBX);
    machine.stand_in("tar", r#"PATH=/usr/bin:/bin exec tar "$@""#);
    let sum = scratch.sh("tar -czf sbx.tgz sbx-1 && sha256sum sbx.tgz").ok().stdout;
    let server = Server::files(scratch.work.clone());
    let url = format!("http://127.0.0.1:{}/sbx.tgz", server.port);

    machine.run(&[("ARCHIVE", &url)]).exits(1).prints("needs its sha256");
    machine
        .run(&[("ARCHIVE", &url), ("SHA256", "00")])
        .exits(1)
        .prints("not the one that was given");
    assert_eq!(machine.calls(""), [""; 0]);
    machine.run(&[("ARCHIVE", &url), ("SHA256", &sum[..64])]).ok();
    assert_eq!(machine.calls("sbx ci start"), [""]);

    machine.run(&[]).exits(1).prints("install Rust first");
    let cargo =
        format!(r#"pwd >"$HOME/built-in"; /usr/bin/install -D {} "$7/bin/sbx""#, program.display());
    machine.stand_in("cargo", &cargo);
    machine.run(&[]).ok();
    assert_eq!(
        scratch.read("../home/built-in").trim(),
        scratch.root.join("source").to_str().unwrap()
    );
}
