//! An install in the sandbox leaves a project that works, with each package manager.
//!
//! The registries are this test's own, on loopback: verdaccio, pypiserver, and folders of files.

mod hooks;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use crate::common::{Ran, need, skip};
use crate::world::World;

/// The variables that start a run under each backend, plain and joined.
const WAYS: [&str; 4] = [
    "SBX_BACKEND=bwrap",
    "SBX_BACKEND=bwrap JOIN=--join=installs",
    "SBX_BACKEND=landlock",
    "SBX_BACKEND=landlock JOIN=--join=installs",
];

/// Where the package managers keep the user's own downloads.
const REAL_CACHES: &str = ".npm .yarn .bun .local/share/pnpm .cache/pnpm .cache/pip .cache/uv \
    .cache/pypoetry .cargo/registry go .m2/repository .gradle";

#[derive(Clone, Copy)]
struct Registry {
    /// The real one behind the address, unless that serves only files.
    server: Option<&'static str>,
    /// What allows it. With none its port is connected: only the project names it, or its tool takes
    /// no proxy to the loopback, as Go and Yarn do not.
    group: Option<&'static str>,
}

const NPM: Registry = Registry { server: Some("verdaccio"), group: Some("@npm") };
const PYPI: Registry = Registry { server: Some("pypi-server"), group: Some("@pypi") };
const FILES: Registry = Registry { server: None, group: None };

/// A lived-in home with a project, and the registry that has its dependency.
struct Site {
    world: World,
    registry: Child,
    /// Shell text that comes before each script.
    shell: String,
}

impl Site {
    /// `project` is a call of tools.sh.
    fn new(project: &str, Registry { server, group }: Registry) -> Option<Self> {
        let Some(tools) = std::env::var_os("SBX_TEST_INSTALL_TOOLS").map(PathBuf::from) else {
            skip("SBX_TEST_INSTALL_TOOLS is not set");
            return None;
        };
        let tools = tools.canonicalize().unwrap().display().to_string();
        let world = World::new("", true);
        let (root, home) = (&world.scratch.root, world.scratch.home.display());
        let served = world.scratch.mkdir(root.join("served/wheels")).with_file_name("");
        let mut path =
            format!("{tools}/node/node_modules/.bin:$PATH:{tools}/pip/bin:{tools}/gradle/bin");
        let servers =
            format!("{tools}/installs-python/bin:{tools}/installs-node/node_modules/.bin");
        // Where Poetry is on `PATH`, @pypi has the public index too.
        if project.starts_with("poetry") {
            path += &format!(":{tools}/installs-python/bin");
        }
        let program = world.scratch.write(root.join("registry.py"), include_str!("registry.py"));
        let mut command = world.scratch.command("bash");
        command.args(["-c", &format!("PATH={path}:{servers} exec python3 \"$@\""), "bash"]);
        command.arg(program).arg(&served).args(server).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut registry = command.spawn().unwrap();
        let mut port = String::new();
        BufReader::new(registry.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        let port: u16 = port.trim().parse().expect("the registry did not start");
        let grant =
            group.map_or(format!("--connect {port}"), |name| format!("--allow-host {name}"));
        // Java takes the home folder from the list of users, which does not have this one.
        let shell = format!(
            "PATH={path} REGISTRY=http://127.0.0.1:{port} SERVED={} HOOK_TOOLS={tools}/installs-node/node_modules
             export GRADLE_USER_HOME={home}/.gradle YARN_NPM_REGISTRY_SERVER=$REGISTRY
             offline() {{ sbx run -y $JOIN \"$@\"; }}
             online() {{ offline {grant} \"$@\"; }}\n",
            served.display()
        );
        let site = Self { world, registry, shell };
        site.sh(&format!(
            "set -e\n{}\nput ~/.config/sbx/personal.toml 'filesystem.read = \"{tools}\"'\n{project}\n\
             commit; cp -a ~ ~/../prepared",
            include_str!("tools.sh")
        ))
        .ok();
        Some(site)
    }

    fn sh(&self, script: &str) -> Ran {
        self.world.in_project(&format!("{}{script}", self.shell))
    }

    fn start_again(&self) {
        self.sh("sbx stop --all; cd /; put_back prepared").ok();
    }

    /// `start` is `online` or `offline`, with any flags.
    fn inside(&self, way: &str, start: &str, script: &str) -> Ran {
        self.sh(&format!("export {way}; {start} -c {}", shlex::try_quote(script).unwrap()))
    }

    /// The same, for a command that succeeds with no word from sbx, also when its sandbox stops.
    #[track_caller]
    fn quietly(&self, way: &str, start: &str, script: &str) -> Ran {
        let ran = self.inside(way, start, script).ok();
        let stopped = self.sh("sbx stop --all").ok();
        let said = ran.stderr.clone() + &stopped.stderr;
        assert!(!said.contains("sbx:") && !said.contains("warn"), "{way}: {script}: {said}");
        ran
    }

    /// How many packages the registry has been asked for.
    fn downloads(&self) -> usize {
        let log = std::fs::read_to_string(self.world.scratch.root.join("served/requests"));
        let endings = [".tgz", ".whl", ".zip", ".jar", "/download"];
        let is_package = |path: &&str| endings.iter().any(|ending| path.ends_with(ending));
        log.unwrap_or_default().lines().filter(is_package).count()
    }

    /// `install` works, and needs no download the second time. `run` then works inside and bare.
    fn check(&self, way: &str, install: &str, run: &str) {
        eprintln!("with {way}:");
        self.start_again();
        let before = self.downloads();
        self.quietly(way, "online", install);
        let after = self.downloads();
        assert!(after > before, "the first install downloaded nothing");
        self.sh("git clean -Xdfq").ok();
        self.quietly(way, "online", install);
        assert_eq!(self.downloads(), after, "the second install downloaded again");
        self.quietly(way, "offline", run).prints("dep runs");
        assert_eq!(self.sh(&format!("cd; ls -d {REAL_CACHES}")).stdout, "");
        self.sh(run).ok().prints("dep runs");
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        drop(self.registry.stdin.take());
        let _ = self.registry.wait();
    }
}

fn in_each_way(project: &str, registry: Registry, install: &str, run: &str) -> Option<Site> {
    let site = Site::new(project, registry)?;
    for way in WAYS {
        site.check(way, install, run);
    }
    Some(site)
}

#[test]
fn npm() {
    in_each_way("npm_project", NPM, "npm install", "npm start");
}

#[test]
fn pnpm() {
    let Some(site) = in_each_way("pnpm_project", NPM, "pnpm install", "pnpm start") else { return };
    // pnpm adds only to a node_modules that came from a store of the same name.
    site.start_again();
    site.quietly(WAYS[0], "online", "pnpm install");
    site.sh("pnpm add dep").ok();
    site.quietly(WAYS[0], "online", "pnpm add dep");
    site.start_again();
    site.quietly(WAYS[2], "online", "pnpm install");
    site.quietly(WAYS[2], "online", "pnpm add dep");
    // Its installer puts the store beside its programs, and the sandbox shows those read-only.
    let home = "PNPM_HOME=~/.local/share/pnpm PATH=~/.local/share/pnpm:$PATH";
    site.start_again();
    site.sh("mkdir -p ~/.local/share/pnpm/store").ok();
    site.quietly(home, "online", "pnpm install");
    let downloads = site.downloads();
    site.quietly(home, "online", "rm -r node_modules; pnpm install; pnpm start").prints("dep runs");
    assert_eq!(site.downloads(), downloads);
}

#[test]
fn yarn() {
    let Some(site) =
        in_each_way("yarn_project", Registry { group: None, ..NPM }, "yarn install", "yarn start")
    else {
        return;
    };
    site.sh("rm -r ~/.cache/sbx; yarn start").ok().prints("dep runs");
    // An install outside leads the project to the user's own cache. The line's cure works.
    site.sh("yarn install").ok();
    site.inside(WAYS[0], "offline", "yarn start")
        .exits(1)
        .says("run `yarn install` in the sandbox");
    site.quietly(WAYS[0], "online", "yarn install && yarn start").prints("dep runs");
    // So does that for settings in a folder above the project.
    site.sh("put ~/.yarnrc.yml 'enableColors: false'").ok();
    site.quietly(WAYS[0], "offline", "yarn start").prints("dep runs");
    site.inside(WAYS[2], "offline", "yarn start").exits(1).says("add --read ~/.yarnrc.yml\n");
    site.quietly(WAYS[2], "offline --read ~/.yarnrc.yml", "yarn start").prints("dep runs");
}

#[test]
fn bun() {
    in_each_way("bun_project", NPM, "bun install", "bun index.js");
}

#[test]
fn pip() {
    let install =
        "python3 -m venv --without-pip .venv && pip --python .venv/bin/python install dep";
    in_each_way("pip_project", PYPI, install, ".venv/bin/dep");
}

#[test]
fn uv() {
    let Some(site) = in_each_way("uv_project", PYPI, "uv sync", "uv run --no-sync dep") else {
        return;
    };
    site.quietly(WAYS[0], "online", "uv venv --clear && uv pip install dep");
}

#[test]
fn poetry() {
    in_each_way(
        "poetry_project",
        Registry { group: None, ..PYPI },
        "poetry install",
        "poetry run dep",
    );
}

/// The project lies below a home folder whose `.cargo/config.toml` holds a token.
#[test]
fn cargo() {
    let Some(site) = in_each_way(
        "cargo_project",
        Registry { group: Some("@cargo"), ..FILES },
        "cargo fetch",
        "cargo run -q",
    ) else {
        return;
    };
    let config = site.world.scratch.home.join(".cargo/config.toml");
    let read = format!("cat {} ~/.cargo/config.toml", config.display());
    site.sh(&read).ok().prints("hunter2");
    let ran = site.inside(WAYS[2], "offline", &read).prints("replace-with");
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn go() {
    let Some(_) = need("go") else { return };
    in_each_way("go_project", FILES, "go mod tidy && go mod download", "go run .");
}

#[test]
fn maven() {
    let Some(_) = need("mvn") else { return };
    in_each_way(
        "maven_project",
        Registry { group: Some("@maven"), ..FILES },
        "mvn -B -q validate",
        "mvn -B -q validate",
    );
}

/// Each start takes seconds, so this goes through fewer steps than the others.
#[test]
fn gradle() {
    let Some(site) = Site::new("gradle_project", FILES) else { return };
    site.quietly(WAYS[0], "online", "gradle -q run").prints("dep runs");
    site.quietly(WAYS[1], "online", "gradle -q run").prints("dep runs");
    site.quietly(WAYS[0], "offline", "gradle -q --offline run").prints("dep runs");
    for way in &WAYS[2..] {
        site.inside(way, "online", "gradle -q run").exits(1).says("or allow it with --net");
    }
    site.quietly(WAYS[2], "offline --net", "gradle -q run").prints("dep runs");
    assert_eq!(site.downloads(), 1);
    assert_eq!(site.sh(&format!("cd; ls -d {REAL_CACHES}")).stdout, "");
    site.sh("gradle -q run").ok().prints("dep runs");
}

#[test]
fn a_staged_install_keeps_its_downloads_once_it_is_applied() {
    let Some(site) = Site::new("npm_project", NPM) else { return };
    for (ending, later_downloads) in [("discard", 1), ("apply", 0)] {
        site.start_again();
        site.inside(WAYS[0], "online --stage", "npm install").ok().says("node_modules/ (");
        site.sh(&format!("sbx changes {ending}")).ok();
        let before = site.downloads();
        site.quietly(WAYS[0], "online", "rm -rf node_modules; npm install");
        assert_eq!(site.downloads() - before, later_downloads, "after {ending}");
    }
}
