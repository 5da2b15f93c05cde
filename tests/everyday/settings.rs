//! What each real tool says of its settings is the same inside, apart from logins.

use std::path::{Path, PathBuf};

use crate::common::{Finish, Ran, Scratch, need, skip};

struct Tools {
    scratch: Scratch,
    /// Shell text that comes before each command.
    shell: String,
    flags: String,
}

impl Tools {
    fn of_the_system(program: &str) -> Option<Self> {
        need(program)?;
        Some(Self { scratch: Scratch::new(), shell: String::new(), flags: String::new() })
    }

    /// `variable` names a folder of programs that scripts/test has installed.
    fn installed(variable: &str) -> Option<Self> {
        let Some(bin) = std::env::var_os(variable).map(PathBuf::from) else {
            skip(&format!("{variable} is not set"));
            return None;
        };
        let top = bin.parent().unwrap().display();
        let shell = format!("export PATH={}:$PATH\n", bin.display());
        Some(Self { scratch: Scratch::new(), shell, flags: format!("--read {top}") })
    }

    fn put(&self, path: impl AsRef<Path>, text: &str) {
        self.scratch.write(self.scratch.home.join(path), text);
    }

    fn bare(&self, script: &str) -> Ran {
        self.scratch.sh(&format!("{}{script}", self.shell))
    }

    fn inside(&self, flags: &str, script: &str) -> Ran {
        let script = shlex::try_quote(script).unwrap();
        self.bare(&format!("sbx run -y {} {flags} -c {script}", self.flags))
    }

    /// `logins` are taken from what the bare run prints. What is left must hold `marks`.
    fn compare(&self, script: &str, logins: &[&str], marks: &[&str]) {
        let mut expected = self.bare(script).ok().stdout;
        for login in logins {
            assert!(expected.contains(login), "{login} is not in {expected}");
            expected = expected.replace(login, "");
        }
        for mark in marks {
            assert!(expected.contains(mark), "{mark} is not in {expected}");
        }
        assert_eq!(self.inside("", script).ok().stdout, expected);
        let search = "grep -RIls hunter2 ~/ --exclude-dir=state; env | grep hunter2; true";
        assert_eq!(self.inside("", search).ok().stdout, "");
    }

    /// The package's script leaves `ran` in the workspace, unless the settings at `path` forbid it.
    fn scripts_stay_off(&self, install: &str, path: &str, text: &str) {
        self.scratch
            .write("package.json", r#"{"name": "a", "scripts": {"postinstall": "touch ran"}}"#);
        let script = format!("rm -rf ran node_modules .yarn; {install} >&2 && ls");
        self.inside("-p agent", &script).ok().prints("ran");
        self.put(path, text);
        assert!(!self.bare(&script).ok().stdout.contains("ran"));
        for flags in ["", "-p agent", "--backend landlock"] {
            // pnpm takes a lock in /tmp itself, which landlock cannot offer.
            if install.starts_with("pnpm") && flags.contains("landlock") {
                continue;
            }
            assert!(!self.inside(flags, &script).ok().stdout.contains("ran"), "{flags}");
        }
    }
}

const NODE: &str = "SBX_TEST_NODE_TOOLS";
const CONDA: &str = "SBX_TEST_CONDA_TOOLS";

#[test]
fn npm() {
    let Some(tools) = Tools::installed(NODE) else { return };
    let install = "npm install --offline --no-audit";
    tools.scripts_stay_off(install, ".npmrc", "ignore-scripts=\"true\"\n");
    tools.put(
        ".npmrc",
        "; hunter2\n@turnkey:registry = https://r.test/npm/ # hunter2\n//r.test/npm/:_authToken=hunter2\n\
         init-author-name=\"A; B\"\nomit[]=dev\nomit[]=peer\nsave-prefix='~'\nmin-release-age=7\n\
         message=v%s \\# x\nupdate-notifier=false\nsave-exact\n",
    );
    let marks = ["@turnkey:registry", "A; B", "peer", "v%s # x", "\"save-exact\": true"];
    tools.compare("npm config list --json", &[], &marks);
}

#[test]
fn pnpm() {
    let Some(tools) = Tools::installed(NODE) else { return };
    let file = ".config/pnpm/config.yaml";
    tools.scripts_stay_off("pnpm install --offline", file, "{ignoreScripts: true}\n");
    tools
        .put(file, "minimumReleaseAge: 100800 # hunter2\nminimumReleaseAgeExclude: ['@token/*']\n");
    tools.put(
        ".config/pnpm/auth.ini",
        "//r.test/:_authToken=hunter2\n@a:registry=https://r.test/\n",
    );
    let script = "for key in minimumReleaseAge minimumReleaseAgeExclude @a:registry; do pnpm config get $key; done";
    tools.compare(script, &[], &["100800", "@token/*", "r.test"]);
}

#[test]
fn yarn() {
    let Some(tools) = Tools::installed(NODE) else { return };
    tools.put(
        ".yarnrc.yml",
        "enableScripts: false\nenableTelemetry: 0\nnpmMinimalAgeGate: 3d\n\
         npmScopes: { mine: { npmAuthToken: hunter2, npmRegistryServer: 'https://r.test' } }\n\
         npmRegistries:\n  //r.test:\n    npmAuthIdent: >\n      me:hunter2\n",
    );
    let script = "for key in enableScripts npmMinimalAgeGate npmScopes; do \
                  yarn config get $key --json; done | sed 's/npmAuthToken.:[^,]*//'";
    tools.compare(script, &[], &["false", "4320", "r.test"]);
}

#[test]
fn bun() {
    let Some(mut tools) = Tools::installed(NODE) else { return };
    tools.shell += "export XDG_CONFIG_HOME=~/settings\n";
    let text = "[install]\nignoreScripts = true\nscopes.a = { token = 'hunter2', url = 'https://r.test' }\n";
    tools.scripts_stay_off("bun install", "settings/.bunfig.toml", text);
    tools.compare("bun --version", &[], &[]);
}

#[test]
fn pip() {
    let Some(mut tools) = Tools::installed("SBX_TEST_PYTHON_TOOLS") else { return };
    tools.shell += "export PIP_INDEX_URL=https://me:hunter2@v.test/simple\n";
    tools.put(
        ".config/pip/pip.conf",
        "[global]\nproxy = me:hunter2@p.test:3128\ntimeout: 7.5\nextra-index-url =\n  https://me:hunter2@a.test/s\n  \
         # hunter2\n  https://b.test/s\n[install]\nonly_binary = :all:\nrequire-hashes = yes\n",
    );
    let logins = ["global.proxy='me:hunter2@p.test:3128'\n", "me:hunter2@"];
    tools.compare("pip config list", &logins, &["v.test", "a.test", "b.test", ":all:"]);
}

#[test]
fn uv() {
    let Some(tools) = Tools::installed("SBX_TEST_PYTHON_TOOLS") else { return };
    tools.put(
        ".config/uv/uv.toml",
        "no-build = true\nexclude-newer = '2024-01-01T00:00:00Z'\nlink-mode = 'copy'\n\
         [[index]]\nname = 'token'\nurl = 'https://me:hunter2@r.test/simple'\ndefault = true\n",
    );
    let script = "uv pip install --show-settings a | grep -v -e username: -e password: -e '\"\\*\\+\",' | \
                  grep -e r.test -e no_build -e 2024 -e link_mode -e '\"token\"' -e default: | sed 's/me:[*]*@//'";
    tools.compare(script, &[], &["r.test", "Copy", "2024"]);
}

#[test]
fn conda() {
    let Some(tools) = Tools::installed(CONDA) else { return };
    tools.put(
        ".condarc",
        "channels:\n  - https://c.test/t/hunter2/mine\n  - nodefaults\nchannel_priority: strict\n\
         always_yes: yes\nenvs_dirs: [~/envs]\n",
    );
    let script = "conda config --show channels channel_priority always_yes envs_dirs | sort | sed 's,/t/[^/]*,,'";
    tools.compare(script, &[], &["https://c.test/mine", "strict", "True"]);
}

#[test]
fn cargo() {
    let Some(mut tools) = Tools::of_the_system("cargo") else { return };
    let rustup = std::env::var_os("RUSTUP_HOME").map(PathBuf::from);
    let rustup = rustup.unwrap_or(std::env::home_dir().unwrap().join(".rustup"));
    let path = std::env::var("PATH").unwrap();
    tools.shell =
        format!("export RUSTC_BOOTSTRAP=1 RUSTUP_HOME={} PATH=$PATH:{path}\n", rustup.display());
    tools.put(".cargo/config.toml", "build.jobs = 9\n");
    tools.put(
        ".cargo/config",
        "include = ['more/a.toml']\nbuild.rustflags = ['-C', 'link-arg=-fuse-ld=mold']\n\
         alias.t = 'test --workspace'\n[patch.crates-io]\njsonwebtoken = { git = 'https://g.test/j', tag = 'v1' }\n",
    );
    tools.put(
        ".cargo/more/a.toml",
        "[registries.auth]\nindex = 'sparse+https://r.test/'\ntoken = 'hunter2'\n",
    );
    let script = "cargo -Z unstable-options config get 2>/dev/null | grep -v '^#'";
    tools.compare(
        script,
        &["registries.auth.token = \"hunter2\"\n"],
        &["jsonwebtoken", "r.test", "mold"],
    );
}

#[test]
fn maven() {
    let Some(tools) = Tools::of_the_system("mvn") else { return };
    tools.put(
        ".m2/settings.xml",
        "<?xml version='1.0'?>\n<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'><offline>true</offline>\
         <servers><server><id>mine</id><username>me</username><password>hunter2</password></server></servers>\
         <mirrors><mirror><id>mine</id><url>https://r.test/m</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>",
    );
    tools.scratch.write(
        "pom.xml",
        "<project><modelVersion>4.0.0</modelVersion><artifactId>a</artifactId>\
         <parent><groupId>g</groupId><artifactId>p</artifactId><version>1</version></parent></project>",
    );
    let script =
        "MAVEN_OPTS=-Duser.home=$HOME mvn -B validate | grep -o 'Cannot access .* in offline mode'";
    tools.compare(script, &[], &["mine (https://r.test/m)"]);
}

#[test]
fn the_hooks_and_conditions_of_a_current_git() {
    let Some(tools) = Tools::installed(CONDA) else { return };
    let work = tools.scratch.work.display();
    let identity = "[user]\nname = A\nemail = a@example.org\n";
    tools.put(".work", "[user]\nemail = work@example.org\n");
    tools.put(".play", "[user]\nemail = play@example.org\n");
    let includes = format!(
        "[includeIf \"worktree:{work}\"]\npath = .work\n[includeIf \"worktree:~/play/\"]\npath = .play\n"
    );
    tools.put(".gitconfig", &format!("{identity}{includes}"));
    tools.scratch.command("git").args(["init", "-q"]).ran().ok();
    tools.compare("git config user.email", &[], &["work@"]);
    tools.inside("-p agent", "git config user.email").prints("work@");

    let commit = "git commit -q --allow-empty -m x";
    let hook = |command: &str| {
        tools.put(
            ".gitconfig",
            &format!("{identity}[hook \"scan\"]\nevent = pre-commit\ncommand = {command}\n"),
        );
    };
    for flags in ["", "-p agent"] {
        hook("test ! -e leak");
        tools.inside(flags, commit).ok();
        tools.inside(flags, &format!("touch leak; {commit}; s=$?; rm leak; exit $s")).exits(1);
        hook("X=hunter2 true");
        tools.bare(commit).ok();
        tools.inside(flags, commit).exits(1).says("\"git:hook.scan.command\"");
    }
}
