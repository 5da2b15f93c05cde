//! `/etc/sbx/policy.toml`, in a mount namespace whose `/etc` is a scratch folder.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;

use crate::common::{Finish, Ran, Scratch, each_user, each_wall, is_root, need};

const FILE: &str = "/etc/sbx/policy.toml";

/// A machine whose root has written `/etc`. Whoever runs the tests stands in for root.
struct Machine<'a> {
    scratch: &'a Scratch,
    etc: PathBuf,
}

impl<'a> Machine<'a> {
    fn with(scratch: &'a Scratch, rules: &str) -> Option<Self> {
        let bwrap = need("bwrap")?;
        let etc = scratch.root.join("etc");
        let copy = format!(
            "umask 022; mkdir -p etc/sbx etc/bin etc/ssl/certs && cp {} etc/bin && \
             cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs && \
             for it in group nsswitch.conf ld.so.cache alternatives; do cp -RP /etc/$it etc; done; true",
            bwrap.display()
        );
        Command::new("sh").args(["-c", &copy]).current_dir(&scratch.root).ran().ok();
        let machine = Self { scratch, etc };
        let (user, home) = (scratch.user.unwrap_or(0), scratch.home.display());
        machine.write("passwd", &format!("me:x:{user}:{user}::{home}:/bin/sh\n"));
        machine.write("hosts", "127.0.0.1 localhost a.corp.example other.example\n");
        machine.write("sbx/policy.toml", rules);
        Some(machine)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.etc.join(name), text).unwrap();
        self.chmod(name, 0o644);
    }

    fn chmod(&self, name: &str, mode: u32) {
        std::fs::set_permissions(self.etc.join(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    /// The words that run a command on it.
    fn prefix(&self) -> Vec<String> {
        let mut words = format!("{}/bin/bwrap --cap-add ALL", self.etc.display());
        if !is_root() {
            words += " --unshare-user --uid 0 --gid 0";
        }
        for entry in std::fs::read_dir("/").unwrap().flatten().filter(|it| it.file_name() != "etc")
        {
            let path = entry.path().display().to_string();
            words += &match entry.path().read_link() {
                Ok(target) => format!(" --symlink {} {path}", target.display()),
                Err(_) if ["/sys", "/run"].contains(&&*path) => format!(" --ro-bind {path} {path}"),
                Err(_) => format!(" --dev-bind-try {path} {path}"),
            };
        }
        words += &format!(" --ro-bind {} /etc --", self.etc.display());
        if let Some(user) = self.scratch.user {
            words += &format!(" setpriv --reuid {user} --regid {user} --clear-groups");
            words += " --inh-caps -all --ambient-caps -all";
        }
        words.split(' ').map(String::from).collect()
    }

    fn sh(&self, script: &str) -> Ran {
        let (words, user) = (self.prefix(), self.scratch.command("bash"));
        let mut command = Command::new(&words[0]);
        command.env_clear().envs(user.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(&words[1..]).current_dir(&self.scratch.work);
        command.stdin(std::process::Stdio::null());
        command.args(["bash", "-c", &format!("PATH=$PATH:/etc/bin; {script}")]).ran()
    }

    /// Runs `script`, which must be refused by that line of the file before `touch ran` starts.
    #[track_caller]
    fn refuses(&self, script: &str, line: u32) -> Ran {
        let ran = self.sh(&format!("{script} -- touch ran")).says(&format!("{FILE}:{line}"));
        assert!(ran.code != Some(0) && !self.scratch.work.join("ran").exists(), "{ran:#?}");
        ran
    }
}

/// Answers some requests on the loopback with `served`, and returns its port.
fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().take(100).flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nserved");
        }
    });
    port
}

#[test]
fn what_it_hides_no_flag_variable_or_profile_shows() {
    each_user(|scratch| {
        let Some(machine) = Machine::with(scratch, "version = 1\n") else { return };
        let home = scratch.home.display();
        scratch.write(scratch.home.join(".company/key"), "inner-key");
        scratch
            .write("moved.toml", "filesystem.read = { source = '~/.company', target = '/data' }");
        scratch.mkdir("../elsewhere");
        let key = format!("{home}/.company/key");
        let ways = [
            format!("sbx run --read {home}/.company -- cat {key}"),
            format!("sbx run -p default --read {key} -- cat {key}"),
            format!("HOME=$PWD/../elsewhere sbx run --read {home} -- cat {key}"),
            "sbx run -p ./moved.toml -- cat /data/key".into(),
            format!("sbx run --backend landlock --read {home}/.company -- cat {key}"),
            format!("sbx run --level 1 -- cat {key}"),
            format!("SBX_BACKEND=direct sbx run -- cat {key}"),
            format!("sbx run -p tiered -- cat {key}"),
            format!("sbx run --join one --read {home}/.company -- cat {key}; sbx stop one"),
        ];
        for way in &ways {
            machine.sh(way).prints("inner-key");
        }
        machine.write("sbx/policy.toml", "[filesystem]\nhide = ['~/.company']\n");
        for way in &ways {
            let ran = machine.sh(way);
            assert!(!ran.stdout.contains("inner-key"), "{way}: {ran:#?}");
        }
        machine.sh(&ways[0]).says(&format!("{FILE}:2"));
        machine.sh("sbx run -- echo fine").ok().prints("fine");
    });
}

#[test]
fn only_the_ceilings_hosts_can_be_allowed() {
    let port = serve();
    each_wall(|scratch| {
        let rules = format!("[ceiling]\nhosts = ['*.corp.example', '127.0.0.1:{port}']\n");
        let Some(machine) = Machine::with(scratch, "version = 1") else { return };
        let fetch = |flags: &str, host: &str| {
            let flags = format!("--allow-host 127.0.0.1:{port} {flags}");
            machine.sh(&format!("sbx run {flags} -- curl -fsS -m 20 http://{host}:{port}/"))
        };
        machine.sh("sbx allow --host other.example").ok();
        fetch("", "other.example").ok().prints("served");

        machine.write("sbx/policy.toml", &rules);
        fetch("--allow-host a.corp.example", "a.corp.example").ok().prints("served");
        let refused = fetch("", "other.example").says(&format!("{FILE}:2 permits only"));
        assert!(!refused.stdout.contains("served") && !refused.stderr.contains("--allow-host"));
        machine.sh("sbx revoke --host other.example").ok();
        machine.sh("sbx allow --host other.example").exits(2).says(&format!("{FILE}:2"));
        machine.sh("sbx why other.example:80").prints(&format!("{FILE}:2"));

        scratch.write("wide.toml", "[network]\nallow = ['*.example']");
        for script in [
            "sbx run --allow-host other.example",
            "sbx run --allow-host '*'",
            "sbx run --allow-request 'GET other.example/**'",
            "sbx run --git-login other.example",
            "TOKEN=0123456789abcdef sbx run --secret TOKEN@other.example",
            "sbx run -p ./wide.toml",
            "sbx run --net",
            "SBX_NET=1 sbx run",
            "sbx run --level 1",
            "sbx run --backend direct",
            "sbx run --join one --net",
            "sbx profile learn --yes --allow-host other.example",
        ] {
            machine.refuses(script, 2);
        }
    });
}

#[test]
fn ports_sockets_and_a_shared_container_need_its_permission() {
    let (port, scratch) = (serve(), Scratch::ordinary());
    let Some(machine) = Machine::with(&scratch, "\n[ceiling]\nlevel = 2") else { return };
    let socket = scratch.root.join("service.sock");
    let _service = UnixListener::bind(&socket).unwrap();
    symlink(&socket, scratch.mkdir("../permitted").join("link")).unwrap();
    scratch.write("socket.toml", format!("filesystem.sockets = {socket:?}"));
    let asks = [
        format!("sbx run --connect {port}"),
        "sbx run --container".into(),
        "SBX_CONTAINER=1 sbx run".into(),
        "sbx run -p ./socket.toml".into(),
        format!("sbx run --write {}", socket.display()),
        "3<. sbx run --keep-fd 3".into(),
    ];
    for ask in &asks {
        machine.refuses(ask, 2).says("under [ceiling]");
    }
    machine.sh(&format!("sbx allow --connect {port}")).exits(2).says(FILE);

    let permitted = scratch.root.join("permitted");
    machine.write("sbx/policy.toml", &format!("[ceiling]\nconnect = 1\nsockets = {permitted:?}"));
    machine.refuses(&asks[0], 2);
    machine.refuses("sbx run --write ../permitted/link", 3);

    let rules = format!("[ceiling]\nconnect = [{port}]\nsockets = true\ncontainer = true");
    machine.write("sbx/policy.toml", &rules);
    for ask in &asks {
        machine.sh(&format!("{ask} -- true")).ok();
    }
    let fetch = format!("sbx run -- curl -fsS -m 20 http://localhost:{port}/");
    machine.sh(&format!("sbx allow --connect {port} && {fetch}")).ok().prints("served");
    // A grant from before gives way, and stops no run.
    machine.write("sbx/policy.toml", "version = 1");
    machine.sh(&fetch).exits(7);
}

#[test]
fn a_cure_that_it_would_refuse_is_marked_and_not_offered() {
    let (port, scratch) = (serve(), Scratch::ordinary());
    let rules = format!("[ceiling]\nconnect = {port}");
    let Some(machine) = Machine::with(&scratch, &rules) else { return };
    let fetch = format!("curl -fsS -m 20 http://localhost:{port}/");
    let allow = || {
        let report = machine.sh(&format!("sbx run --json --explain -- {fetch}")).json();
        let mut denials = report["denials"].as_array().unwrap().iter();
        denials.find(|it| it["access"] == "connect").unwrap()["allow"].to_string()
    };
    let hinted = machine.sh(&format!("sbx run -- {fetch}")).says(&format!("--connect {port}"));
    assert!(!hinted.stderr.contains("rules out"), "{hinted:#?}");
    assert!(allow().contains("--connect"));

    machine.write("sbx/policy.toml", "[process]\nuserns = false");
    let verdict = format!("but {FILE} rules out --connect {port}");
    machine.sh(&format!("sbx run -- {fetch}")).says(&verdict);
    machine.sh(&format!("sbx why localhost:{port}")).prints(&verdict);
    assert_eq!(allow(), "[]");
    machine.sh("sbx run -- unshare --user true").says("rules out --userns");

    machine.write("sbx/policy.toml", "[limits]\ntimeout = '1s'");
    machine.sh("sbx run -- sleep 60").exits(124).says("only your administrator can raise it");
}

#[test]
fn the_level_and_the_backends_hold() {
    each_user(|scratch| {
        let rules = "[ceiling]\nlevel = 3\nbackends = ['bwrap']\n";
        let Some(machine) = Machine::with(scratch, rules) else { return };
        machine.sh("sbx run -- true").ok();
        machine.refuses("sbx run --level 2", 2);
        machine.refuses("SBX_LEVEL=1 sbx run", 2);
        machine.refuses("sbx run --backend landlock", 3);
        machine.refuses("sbx run -p tiered", 3);
        // With no bwrap, a run would otherwise fall back to landlock.
        let without = "PATH=../bin:/none ../bin/sbx run -- /bin/true";
        machine.sh(without).exits(125).says("bwrap");
        machine.write("sbx/policy.toml", "version = 1");
        machine.sh(without).ok().says("landlock");
    });
}

#[test]
fn bwrap_must_be_roots() {
    let scratch = Scratch::ordinary();
    let Some(machine) = Machine::with(&scratch, "version = 1") else { return };
    let mark = scratch.root.join("mark");
    let script = format!("#!/bin/sh\ntouch {}\nexec /etc/bin/bwrap \"$@\"\n", mark.display());
    let own = scratch.write_script(scratch.bin.join("bwrap"), &script);
    std::fs::set_permissions(&own, PermissionsExt::from_mode(0o777)).unwrap();
    machine.sh("sbx run --backend bwrap -- true").ok();
    machine.sh("sbx run --bwrap /etc/bin/bwrap -- true").ok();
    for named in [own.to_str().unwrap(), "/usr/bin/env"] {
        let ran = machine.sh(&format!("SBX_BWRAP={named} sbx run -- true"));
        ran.exits(125).says("must be root's own").says(FILE);
    }
    assert!(!mark.exists());
    std::fs::remove_file(machine.etc.join("sbx/policy.toml")).unwrap();
    machine.sh("sbx run --backend bwrap -- true").ok();
    assert!(mark.exists());
}

#[test]
fn its_commands_rules_and_limits_cannot_be_switched_off() {
    let scratch = Scratch::ordinary();
    let rules = "commands.deny = ['tac']\nlimits.timeout = '2h'\nlimits.open_files = 100\n\
        audit.required = true\nprocess.userns = false\n\
        [[scan.rules]]\nid = 'no-nl'\ncommand = 'nl'\ntier = 'CRITICAL'\nmessage = 'not here'\n";
    let Some(machine) = Machine::with(&scratch, rules) else { return };
    scratch.write("lax.toml", "[scan]\nignore = ['no-nl']\nallow = ['nl', 'tac']");
    for profile in ["default", "./lax.toml"] {
        machine.sh(&format!("sbx run -p {profile} --yes -- tac")).exits(126).says(FILE);
        machine.sh(&format!("sbx run -p {profile} --yes -- nl")).exits(126).says("not here");
    }
    scratch.write("routed.toml", "routing.critical = 'bwrap'");
    machine.refuses("sbx run -p ./routed.toml", 6);
    machine.refuses("sbx run --level 2", 6);
    machine.refuses("sbx run --timeout 3h", 2).says("permits 2h at most");
    machine.refuses("SBX_TIMEOUT=none sbx run", 2);
    machine.refuses("sbx run --userns", 5);
    machine.sh("sbx run -p strict -t 5m -- bash -c 'ulimit -n'").ok().prints("100");

    scratch.write("quiet.toml", "audit.required = false");
    let state = scratch.write("../not-a-folder", "");
    let unlogged =
        format!("XDG_STATE_HOME={} sbx run -p ./quiet.toml -- echo ran", state.display());
    assert_eq!(machine.sh(&unlogged).stdout, "");
    machine.write("sbx/policy.toml", "version = 1");
    machine.sh(&unlogged).ok().prints("ran");

    machine.write("sbx/policy.toml", "commands.allow = ['echo', 'git status']");
    machine.sh("sbx run -- echo ran").ok();
    machine.sh("sbx run -- true").exits(126).says(FILE);
    scratch.write("more.toml", "commands.allow = ['git status -s', 'git']");
    machine.refuses("sbx run -p ./more.toml", 1).says("allowing `git`");
}

#[test]
fn a_file_that_cannot_be_relied_on_stops_every_run() {
    each_user(|scratch| {
        let Some(machine) = Machine::with(scratch, "version = 1") else { return };
        let runs = || machine.sh("sbx run -- echo ran").ok().prints("ran");
        let stops = |cause: &str| {
            for command in
                ["run -- echo ran", "run -p default --level 1 -- echo ran", "check -- true"]
            {
                let ran = machine.sh(&format!("sbx {command}")).says(FILE).says(cause);
                assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:#?}");
            }
        };
        runs();
        for (name, open, closed) in [
            ("sbx/policy.toml", 0o646, 0o644),
            ("sbx/policy.toml", 0o664, 0o644),
            ("sbx", 0o777, 0o755),
        ] {
            machine.chmod(name, open);
            stops("can be written by users other than root");
            machine.chmod(name, closed);
        }
        let file = machine.etc.join("sbx/policy.toml");
        if let Some(user) = scratch.user {
            for (name, closed, open) in [("sbx/policy.toml", 0o600, 0o644), ("sbx", 0o700, 0o755)] {
                machine.chmod(name, closed);
                stops("Permission denied");
                machine.chmod(name, open);
            }
            lchown(&file, Some(user), None).unwrap();
            stops("not to root");
            lchown(&file, Some(0), None).unwrap();
        }
        for (text, cause) in [
            ("", "the file is empty"),
            ("\n[ceiling\n", "policy.toml:2"),
            ("version = 2", "newer than this sbx"),
            ("[ceiling]\nhost = []", "did you mean `hosts`"),
            ("ceiling.hosts = ['@npm']", "what a group holds"),
            ("network.allow = ['a.example']", "cannot set this"),
            ("filesystem.hide = '$COMPANY/keys'", "a user sets the variables"),
        ] {
            machine.write("sbx/policy.toml", text);
            stops(cause);
        }
        std::fs::remove_file(&file).unwrap();
        symlink("../kept.toml", &file).unwrap();
        stops("kept.toml");
        machine.write("kept.toml", "\u{feff}version = 1\r\n[ceiling]\r\nlevel = 2\r\n");
        runs();
        machine.refuses("sbx run --level 1", 3);
    });
}

#[test]
fn an_inner_run_is_under_it_already_and_says_nothing() {
    each_wall(|scratch| {
        let rules = "filesystem.hide = '~/.company'\nnetwork.deny = 'bad.example'\n\
            commands.deny = 'tac'\n[ceiling]\nhosts = ['*.corp.example']\nlevel = 2";
        let Some(machine) = Machine::with(scratch, rules) else { return };
        let outer = format!("sbx run --read {} --", scratch.bin.display());
        scratch.write(
            "Makefile",
            "all:\n\t@sbx run -- echo inner\n\t@sbx run -p rust -- echo other\n",
        );
        let ran = machine.sh(&format!("{outer} make")).ok();
        assert_eq!(
            (&*ran.stdout, ran.stderr.contains(FILE)),
            ("inner\nother\n", false),
            "{ran:#?}"
        );
        scratch.write("Makefile", "all:\n\t@sbx run -p rust -- tac\n");
        machine.sh(&format!("{outer} make")).exits(2).says(&format!("{FILE}:3"));
    });
}

#[test]
fn a_sandbox_from_before_the_file_cannot_be_joined() {
    let scratch = Scratch::ordinary();
    let Some(machine) = Machine::with(&scratch, "ceiling.hosts = []") else { return };
    std::fs::remove_file(machine.etc.join("sbx/policy.toml")).unwrap();
    machine.sh("sbx run --join old -- true").ok();
    machine.write("sbx/policy.toml", "ceiling.hosts = []");
    machine.sh("sbx run --join old -- true").exits(125).says("ceiling").says("sbx stop old");
    machine.sh("sbx stop old && sbx run --join old -- true && sbx run --join old -- true").ok();
}

#[test]
fn a_target_takes_permission_here_and_keeps_to_its_own_file_there() {
    let scratch = Scratch::new();
    let Some(machine) = Machine::with(&scratch, "\n[ceiling]\nlevel = 2") else { return };
    let settings = format!("[targets.box]\nhost = 'box.invalid'\nfolder = {:?}", scratch.work);
    scratch.write(scratch.home.join(".config/sbx/config.toml"), settings);
    // A stand-in for ssh, which runs the far end's command line on this machine.
    let stand_in = |prefix: &str| {
        let script = "#!/bin/sh\nfor last; do :; done\nPATH=$PATH:/etc/bin";
        scratch.write("../ssh", format!("{script} exec {prefix} sh -c \"$last\"\n"));
        scratch.sh("install ../ssh ../bin/ssh").ok();
    };
    stand_in("");
    machine.refuses("sbx run --target box", 2).says("`target`");
    machine.write("sbx/policy.toml", "[ceiling]\ntarget = true\nhosts = []\nlevel = 3");
    machine.sh("sbx run --target box -- echo there").ok().prints("there");

    stand_in(&machine.prefix().join(" "));
    scratch.sh("sbx run --target box -- echo there").ok().prints("there");
    scratch.sh("git init -q; sbx run --target box --sync -- echo synced").ok().prints("synced");
    scratch.sh("sbx run --target box --net -- true").exits(125).says(&format!("{FILE}:3"));
}

#[test]
fn an_approval_holds_on_machines_with_and_without_the_file() {
    let scratch = Scratch::new();
    let rules = "filesystem.hide = '~/.company'\nlimits.timeout = '1h'\nceiling.hosts = []";
    let Some(machine) = Machine::with(&scratch, rules) else { return };
    let check = "sbx check --json -c 'git push --force'";
    let id = machine.sh(check).json()["scan_id"].clone();
    assert!(id.is_string());
    assert_eq!(scratch.sh(check).json()["scan_id"], id);
}

#[test]
fn validate_says_what_a_file_would_refuse_in_a_profile() {
    let scratch = Scratch::new();
    let rules = "limits.timeout = '1h'\n[ceiling]\nhosts = ['*.corp.example']\nconnect = [5432]\n";
    scratch.write("company/policy.toml", rules);
    let validate = "sbx profile validate --against company/policy.toml";
    scratch.write("sbx.toml", "[network]\nallow = ['a.corp.example']\nconnect = [5432]\n");
    scratch.sh(validate).ok();
    scratch.sh("sbx profile validate company/policy.toml").exits(1).prints("--against");

    let profile = "limits.timeout = '2h'\nfilesystem.sockets = ['$XDG_RUNTIME_DIR/x']\n\
        [network]\nallow = ['other.example']\nconnect = [6379]\n";
    scratch.write("sbx.toml", profile);
    scratch.sh("sbx profile validate").ok();
    let ran = scratch.sh(&format!("{validate} --format github")).exits(1);
    for (line, rule) in [(1, 1), (2, 2), (4, 3), (5, 4)] {
        let is_it = |it: &str| {
            it.contains(&format!("line={line},")) && it.contains(&format!("policy.toml:{rule}"))
        };
        assert!(ran.stdout.lines().any(is_it), "{line}: {ran:#?}");
    }
    scratch.write("company/policy.toml", "[ceiling]\nlevel = 9");
    scratch.sh(validate).exits(1).prints("policy.toml:2");
    scratch.sh("sbx profile validate --against missing.toml").exits(1).prints("missing.toml");
    // With no profile, the file alone is checked.
    scratch.sh(&format!("rm sbx.toml; {validate}")).exits(1).prints("policy.toml:2");
    scratch.write("company/policy.toml", "filesystem.hide = '~/.company'");
    scratch.sh(validate).ok();
}

#[test]
fn a_secret_does_not_carry_out_what_it_hides() {
    let (port, scratch) = (serve(), Scratch::ordinary());
    let Some(machine) = Machine::with(&scratch, "ceiling.secret_commands = true") else { return };
    let key = scratch.write(scratch.home.join(".company/key"), "a-key-of-the-company");
    symlink(&key, scratch.home.join("link")).unwrap();
    let sources = [
        "file = '~/.company/key'".into(),
        "file = '~/link'".into(),
        format!("command = ['cat', {key:?}]"),
    ];
    let use_source = |source: &String| {
        scratch
            .write("secret.toml", format!("[secrets.X]\nhosts = ['127.0.0.1:{port}']\n{source}"));
    };
    for source in &sources {
        use_source(source);
        machine.sh("sbx run -p ./secret.toml -- true").ok();
    }
    machine.write("sbx/policy.toml", "filesystem.hide = '~/.company'\n[ceiling]");
    for (source, line) in sources.iter().zip([1, 1, 2]) {
        use_source(source);
        machine.refuses("sbx run -p ./secret.toml", line);
    }
    use_source(&sources[0]);
    machine
        .sh(&format!("sbx profile validate --against {FILE} secret.toml"))
        .exits(1)
        .prints("hides it");
}

#[test]
fn its_refusals_are_logged_and_advise_nothing_that_it_would_refuse() {
    let (port, scratch) = (serve(), Scratch::ordinary());
    let rules =
        "filesystem.hide = '~/.company'\ncommands.deny = 'tac'\nceiling.hosts = '*.corp.example'";
    let Some(machine) = Machine::with(&scratch, rules) else { return };
    machine.refuses("sbx run --net", 3);
    machine.sh("sbx allow --host other.example").exits(2);
    let logged = machine.sh("sbx audit tail --blocked --json").ok().prints("policy.toml:3");
    logged.prints("--net").prints("other.example");

    scratch.write(scratch.home.join(".company/key"), "");
    for script in [
        &format!(
            "sbx run --allow-host a.corp.example -- curl -fsS -m 20 http://a.corp.example:{port}/"
        ),
        "sbx run --read ~ -- cat ~/.company/key",
        "sbx run -- tac",
    ] {
        let ran = machine.sh(script).says("only an administrator can allow it");
        assert!(!ran.stderr.contains("allow it with"), "{ran:#?}");
    }
    machine.sh("sbx doctor").prints(FILE);
}
