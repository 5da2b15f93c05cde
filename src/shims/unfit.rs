//! The commands of a package manager that cannot work in a sandbox, so that none is half done. Pure.
//!
//! This protects nothing. A command that is missed here still runs confined, and fails there.

use std::ffi::OsString;

/// What the command would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Account,
    Publish,
    GlobalInstall,
    Settings,
}

/// Tools, and their commands, which commas separate.
const COMMANDS: &[(&str, Unfit, &str)] = &[
    ("npm pnpm", Unfit::Account, "login,logout,adduser,add-user,whoami,token,profile,team,org"),
    (
        "npm pnpm",
        Unfit::Publish,
        "publish,unpublish,deprecate,undeprecate,owner,access,star,unstar,dist-tag add,dist-tag rm",
    ),
    ("npm", Unfit::GlobalInstall, "link,ln"),
    ("npm pnpm", Unfit::Settings, "set,config set,config delete,config rm,config edit,config fix"),
    ("pnpm", Unfit::GlobalInstall, "setup,self-update"),
    ("yarn", Unfit::Account, "login,logout,team,npm login,npm logout,npm whoami"),
    (
        "yarn",
        Unfit::Publish,
        "publish,owner,tag add,tag remove,npm publish,npm tag add,npm tag remove",
    ),
    ("yarn", Unfit::GlobalInstall, "global add,global remove,global upgrade"),
    ("bun", Unfit::Account, "pm whoami"),
    ("bun", Unfit::Publish, "publish"),
    ("bun", Unfit::GlobalInstall, "upgrade,link,unlink"),
    ("pip pip3", Unfit::Settings, "config set,config unset,config edit"),
    (
        "pipx",
        Unfit::GlobalInstall,
        "install,install-all,inject,uninject,upgrade,upgrade-all,reinstall,reinstall-all,uninstall,\
         uninstall-all,ensurepath",
    ),
    ("uv", Unfit::Account, "auth login,auth logout,auth token"),
    ("uv", Unfit::Publish, "publish"),
    (
        "uv",
        Unfit::GlobalInstall,
        "tool install,tool upgrade,tool uninstall,tool update-shell,python install,python upgrade,\
         python uninstall,python update-shell,self update",
    ),
    ("poetry", Unfit::Publish, "publish"),
    (
        "poetry",
        Unfit::GlobalInstall,
        "self add,self install,self remove,self update,python install",
    ),
    ("cargo", Unfit::Account, "login,logout"),
    ("cargo", Unfit::Publish, "publish,yank,owner"),
    ("cargo", Unfit::GlobalInstall, "install,uninstall,binstall"),
    ("go", Unfit::GlobalInstall, "install"),
];

/// After one of these, the words are a script's or a package's name.
const ORDINARY: &str =
    "add build ci dlx exec i info install remove run run-script search test view x";
/// With `-g`, these change what is installed for the user.
const CHANGING: &str = "add env i in install link ln r rebuild remove rm un uninstall unlink up \
    update upgrade";
/// With one of these options, a command changes nothing outside the project, or names its own place.
const KEEPING_IT_LOCAL: [(&str, &str); 4] = [
    ("config", "--list --local --site"),
    ("install", "--list --root"),
    ("pip install", "--target --prefix"),
    ("python install", "--install-dir"),
];

/// The options and the other words of a command, up to its `--`.
struct Words<'a> {
    all: Vec<&'a str>,
}

/// `installs_inside` says whether the sandbox can write where this pip or Go installs to.
pub fn of(tool: &str, arguments: &[OsString], installs_inside: &dyn Fn() -> bool) -> Option<Unfit> {
    let all = arguments.iter().map(|word| word.to_str().unwrap_or_default());
    let mut words = Words { all: all.take_while(|word| *word != "--").collect() };
    if ["npm", "pnpm"].contains(&tool) {
        words.all = words.all.into_iter().filter_map(as_npm_reads).collect();
        let is_global = words.has("-g --global") || words.has_value("--location", "global");
        let is_in_project = |path: &str| !path.starts_with(['/', '~']) && !path.contains("..");
        if words.has_value("--location", "project")
            || words.runs("owner ls")
            || words.runs("owner list")
            || (is_global && words.value_of("--prefix").is_some_and(is_in_project))
        {
            return None;
        }
    }
    let is_local = |(command, options): &(&str, &str)| words.runs(command) && words.has(options);
    if words.has("-h --help --dry-run") || KEEPING_IT_LOCAL.iter().any(is_local) {
        return None;
    }
    let is_global = words.has("-g --global") || words.has_value("--location", "global");
    match tool {
        "npm" | "pnpm" | "bun"
            if is_global && CHANGING.split_whitespace().any(|it| words.runs(it)) =>
        {
            return Some(Unfit::GlobalInstall);
        }
        "pip" | "pip3" if words.runs("install") || words.runs("uninstall") => {
            let is_inside = words.has("-t --target --prefix --python") || installs_inside();
            return (words.has("--user") || !is_inside).then_some(Unfit::GlobalInstall);
        }
        "uv" if words.runs("pip") && words.has("--system") => {
            let changes =
                ["pip install", "pip uninstall", "pip sync"].iter().any(|it| words.runs(it));
            return changes.then_some(Unfit::GlobalInstall);
        }
        "go" if words.runs("install") && installs_inside() => return None,
        "go" if words.runs("env") && words.has("-w -u") => return Some(Unfit::Settings),
        "yarn" if words.runs("config") && words.has("-H --home") => return Some(Unfit::Settings),
        "poetry" if words.runs("config") && (words.plain(0).len() > 2 || words.has("--unset")) => {
            return Some(Unfit::Settings);
        }
        // Each word of theirs is a goal.
        "mvn" | "gradle" if words.plain(0).into_iter().any(is_publishing_goal) => {
            return Some(Unfit::Publish);
        }
        _ => {}
    }
    let mut rows = COMMANDS.iter().filter(|row| row.0.split(' ').any(|it| it == tool));
    rows.find(|row| row.2.split(',').any(|command| words.runs(command))).map(|row| row.1)
}

/// The usual spelling of a word of npm's. `None` for one that changes nothing.
fn as_npm_reads(word: &str) -> Option<&str> {
    Some(match word {
        "--global=false" | "-g=false" => return None,
        "c" => "config",
        "dist-tags" => "dist-tag",
        "author" => "owner",
        "unlink" => "uninstall",
        "udpate" => "update",
        _ if word.len() > 1 && ["install", "isntall"].iter().any(|it| it.starts_with(word)) => {
            "install"
        }
        _ => word,
    })
}

/// Whether the command only prints a version or a setting.
pub fn only_asks(arguments: &[OsString]) -> bool {
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    matches!(
        words[..],
        ["-v" | "-V" | "-version" | "--version" | "version" | "-h" | "--help"]
            | ["env" | "root" | "prefix" | "bin" | "completion" | "completions" | "help", ..]
            | ["config", "get", ..]
    )
}

fn is_publishing_goal(goal: &str) -> bool {
    ["deploy", "release:perform"].contains(&goal)
        || goal.starts_with("deploy:")
        || goal.rsplit(':').next() == Some("publish")
}

/// cargo takes `+TOOLCHAIN` first.
fn is_option(word: &str) -> bool {
    word.starts_with(['-', '+'])
}

impl Words<'_> {
    /// Whether it has one of these options, with or without a value.
    fn has(&self, options: &str) -> bool {
        let is_it = |word: &str, option| word == option || word.split('=').next() == Some(option);
        options.split_whitespace().any(|option| self.all.iter().any(|word| is_it(word, option)))
    }

    fn value_of(&self, option: &str) -> Option<&str> {
        let joined = self.all.iter().find_map(|word| word.strip_prefix(option)?.strip_prefix('='));
        joined.or(self.all.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1]))
    }

    fn has_value(&self, option: &str, value: &str) -> bool {
        self.value_of(option) == Some(value)
    }

    fn plain(&self, start: usize) -> Vec<&str> {
        self.all.iter().skip(start).copied().filter(|word| !is_option(word)).collect()
    }

    /// Whether its command is `command`. A word after an option may be that option's value.
    fn runs(&self, command: &str) -> bool {
        let wanted: Vec<_> = command.split(' ').collect();
        let mut may_be_value = false;
        for (at, word) in self.all.iter().enumerate() {
            if is_option(word) {
                may_be_value = word.starts_with('-') && !word.contains('=');
            } else if self.plain(at).starts_with(&wanted) {
                return true;
            } else if !may_be_value || ORDINARY.split(' ').any(|it| it == *word) {
                return false;
            } else {
                may_be_value = false;
            }
        }
        false
    }
}

#[test]
fn only_what_reaches_beyond_the_project_is_unfit() {
    let judge = |line: &str, is_inside: bool| {
        let words: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
        of(words[0].to_str().unwrap(), &words[1..], &|| is_inside)
    };
    let unfit = "npm c set a b,npm dist-tags add a b,npm isntall -g a,npm i -g --prefix /usr a,\
        npm login,npm --registry r publish,npm -g i a,npm i a --location global,pnpm add -g a,\
        npm config set a b,yarn npm publish,yarn global add a,bun publish,pip install a,pipx install a,\
        uv -q tool install a,uv pip install --system a,poetry config a b,cargo +nightly publish,\
        cargo install --target t a,go install a@1,go env -w A=b,mvn clean deploy,gradle :a:publish";
    for line in unfit.split(',') {
        assert!(judge(line, false).is_some(), "{line}");
    }
    let fit = "npm config set a b --location project,npm i a --global=false,npm owner ls a,\
        npm i -g --prefix ./x a,npm,npm run publish,npm -s run login,npm i login,npm ls -g,npm test -- -g,npm run a -g,\
        npm publish --dry-run,npm config get a,npx publish,pip install -t x a,pip download a,pipx run a,\
        uv run publish,uv tool run a,uv pip list --system,poetry config a,cargo install --root . a,\
        cargo test login,go env A,mvn install,gradle publishToMavenLocal";
    for line in fit.split(',') {
        assert_eq!(judge(line, false), None, "{line}");
    }
    assert_eq!((judge("pip install a", true), judge("go install", true)), (None, None));
    assert!(judge("pip install --user a", true).is_some());
}
