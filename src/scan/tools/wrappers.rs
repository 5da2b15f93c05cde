//! Programs that run another command.

use super::{Call, Options};
use crate::scan::language::Language;
use crate::scan::names::{Program, Programs};
use crate::scan::options::Known;
use crate::scan::rules::{containers, security, system};
use crate::scan::scanner::Scanner;
use crate::scan::syntax::is_name;
use crate::scan::text::{listed, quote_all};
use crate::scan::usage::{Usage, bundled, getopt};
use crate::scan::value::SECRET;

#[derive(Clone, Copy)]
struct Wrapper {
    programs: Programs,
    /// The words that come between the program and its options, with `a|b` for either.
    subcommand: &'static str,
    options: Known<'static>,
    /// How many operands of its own come before the command.
    operands: usize,
    /// An option whose value is shell text.
    code: &'static str,
    /// Words, such as `--`, after which all is the command, however much came before.
    marks: &'static str,
    /// Whether it joins the command's words, and hands them to a shell.
    joins: bool,
    /// Whether the command runs among other files than this machine's.
    is_remote: bool,
    /// Whether it does nothing itself, so that a command that only reads stays SAFE.
    is_plain: bool,
}

const fn wraps(programs: &'static str, valued: &'static str) -> Wrapper {
    let (programs, joins, is_remote, is_plain) = (Programs::new(programs), false, false, false);
    let (options, subcommand, code, marks) = (Known::Valued(valued), "", "", "");
    Wrapper { programs, subcommand, options, operands: 0, code, marks, joins, is_remote, is_plain }
}

const fn described(usage: &'static Usage) -> Wrapper {
    Wrapper { programs: usage.programs, options: Known::Described(usage), ..wraps("", "") }
}

/// An environment manager: the command follows its options, or else `--`.
const fn manager(
    programs: &'static str,
    subcommand: &'static str,
    valued: &'static str,
) -> Wrapper {
    wraps(programs, valued).under(subcommand).marked("--")
}

impl Wrapper {
    const fn under(self, subcommand: &'static str) -> Self {
        Self { subcommand, ..self }
    }

    const fn after(self, operands: usize) -> Self {
        Self { operands, ..self }
    }

    const fn code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    /// It takes a command in no other way.
    const fn only_code(self, code: &'static str) -> Self {
        self.code(code).after(usize::MAX)
    }

    const fn marked(self, marks: &'static str) -> Self {
        Self { marks, ..self }
    }

    const fn joins(self) -> Self {
        Self { joins: true, ..self }
    }

    const fn remote(self) -> Self {
        Self { is_remote: true, ..self }
    }

    const fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }

    /// The arguments after its subcommand, which the program's own options may precede.
    fn arguments<'a>(&self, mut rest: &'a [String]) -> Option<&'a [String]> {
        for choices in self.subcommand.split_terminator(' ') {
            let mut may_be_value = false;
            loop {
                let word = rest.split_off_first()?;
                if choices.split('|').any(|choice| choice == word) {
                    break;
                }
                (word.starts_with('-') || may_be_value).then_some(())?;
                may_be_value = word.starts_with('-') && !word.contains('=');
            }
        }
        Some(rest)
    }
}

const ENV: Usage = getopt(
    "env",
    "-u|--unset= -C|--chdir= -S|--split-string= -a|--argv0= -P= -i|--ignore-environment -0|--null",
);
const WATCH: Usage =
    getopt("watch", "-n|--interval= -q|--equexit= -s|--shotsdir= -d|--differences=? -x|--exec");
const SBX: Usage = bundled(
    "sbx",
    "-c= -p= -e= -t= -C= -y|--yes --net --json --stage --explain --dry-run --userns --container --ask --tty --sync \
        --ssh-agent=? --*=",
);
const UV: Usage = bundled(
    "uv|uvx",
    "-p|--python= -w|--with= -C|--config-setting= -P|--upgrade-package= -b|--build-constraints= \
        -c|--constraints= -f|--find-links= -i|--index-url= --allow-insecure-host= --cache-dir= \
        --color= --config-file= --config-settings-package= --default-index= --directory= \
        --env-file= --exclude-newer= --exclude-newer-package= --extra= --extra-index-url= \
        --fork-strategy= --from= --group= --index= --index-strategy= --keyring-provider= \
        --link-mode= --no-binary-package= --no-build-isolation-package= --no-build-package= \
        --no-editable-package= --no-extra= --no-group= --no-sources-package= --only-group= \
        --overrides= --package= --prerelease= --prerelease-package= --project= --python-platform= \
        --python-preference= --refresh-package= --reinstall-package= --resolution= \
        --torch-backend= --upgrade-group= --with-editable= --with-requirements=",
);
const STRACE: Usage = getopt(
    "strace|ltrace",
    "-e= -o|--output= -p|--attach= -s|--string-limit= -u|--user= -E|--env= -P|--trace-path= \
        -a|--columns= -b|--detach-on= -I|--interruptible= -O|--summary-syscall-overhead= \
        -S|--summary-sort-by= -U|--summary-columns= -X|--const-print-style= -C|--summary --trace= \
        --signal= --status= --abbrev= --verbose= --raw= --read= --write= --inject= --fault=",
);
const UNSHARE: Usage = getopt(
    "unshare",
    "-S|--setuid= -G|--setgid= -R|--root= -w|--wd= --propagation= --setgroups= --map-user= \
        --map-group= --map-users= --map-groups= --monotonic= --boottime=",
);
const PYTHON: &str = "-p -n -e -C -P -w --python --with --name --prefix --project --directory \
    --env-file --index-url --pip-args --spec --environment --manifest-path --cwd --venv --skip";
const NODE: &str = "-p -c -w -C -F --package --call --from --with --python --workspace --filter \
    --dir --cwd --scope --registry --prefix --cache --loglevel --node-options --script-shell \
    --userconfig --filter-prod --workspace-concurrency --concurrency --reporter --ignore";
const SECRETS: &str = "-p -c -e -s --project --config --env-file --env --environment --service \
    --path --projectId --command --token";
/// With no command, these start a shell on their input.
const START_A_SHELL: &str = "sudo doas pkexec run0 su runuser chroot nsenter unshare ssh";

static WRAPPERS: &[Wrapper] = &[
    described(&ENV).plain(),
    wraps("command builtin nohup setsid busybox toybox coproc chronic unbuffer noglob", "").plain(),
    wraps("exec", "-a").plain(),
    wraps("time", "-f -o --format --output").plain(),
    wraps("nice ionice", "-c -n --adjustment --class --classdata").plain(),
    wraps("stdbuf", "-i -o -e --input --output --error").plain(),
    wraps("timeout", "-s -k --signal --kill-after").after(1).plain(),
    wraps("taskset", "").after(1).plain(),
    wraps("chrt", "-T -P -D --sched-runtime --sched-period --sched-deadline").after(1).plain(),
    wraps("faketime", "-p --date-prog").after(1).plain(),
    described(&WATCH).joins().plain(),
    described(&system::SUDO),
    described(&system::SU).after(1).code("-c"),
    wraps("sg", "-c").after(1).code("-c"),
    wraps("flock", "-c -w -E --command --timeout --wait --conflict-exit-code")
        .after(1)
        .code("-c --command"),
    wraps(
        "script",
        "-c -E -I -O -B -T -m -o --command --echo --log-in --log-out --log-io --log-timing \
            --logging-format --output-limit",
    )
    .after(1)
    .code("-c --command"),
    described(&system::CHROOT).after(1),
    described(&system::NSENTER),
    described(&system::SYSTEMD_RUN),
    described(&UNSHARE),
    described(&STRACE),
    wraps("xvfb-run", "-s -n -f -e -p -w --server-args --server-num --auth-file --error-file"),
    wraps("sshpass proxychains proxychains4", "-p -f -d -P"),
    wraps("fakeroot", "-i -s -l -b --lib --faked"),
    wraps("ccache sccache distcc torsocks valgrind prlimit eatmydata tini dumb-init catchsegv", ""),
    wraps(
        "setpriv",
        "--reuid --regid --ruid --euid --rgid --egid --groups --inh-caps --ambient-caps \
            --bounding-set --securebits --pdeathsig --selinux-label --apparmor-profile",
    )
    .marked("--"),
    wraps("firejail bwrap bear", "").marked("--"),
    wraps("proot", "-r -b -m -q -w -k -i -R -S --rootfs --bind --cwd").marked("--"),
    wraps("systemd-inhibit", "--what --who --why --mode"),
    wraps("systemd-cat", "-t -p --identifier --priority --stderr-priority --level-prefix"),
    wraps("caffeinate", "-t -w"),
    wraps("daemonize", "-c -e -E -o -p -u -l"),
    wraps("chpst", "-u -U -b -e -n -l -L -m -d -o -p -f -c"),
    wraps("cross-env dbus-run-session corepack ifne", ""),
    wraps("numactl cpulimit cgexec trickle", "-C -N -m -i -p -l -g -d -u"),
    wraps("setarch envdir setuidgid envchain", "").after(1),
    wraps("entr", "").joins(),
    wraps("rlwrap sandbox-exec xcrun", "-f -p -n -D -H -C -s -S --sdk"),
    wraps("screen", "-S -c -p -T -e -h -t"),
    wraps("gdb lldb", "").marked("--args --").after(usize::MAX),
    wraps("perf", "-e -o -p -r -F").under("stat|record|trace").marked("--"),
    wraps("watchexec", "-e -w -i -f -d -s --exts --watch --ignore --filter").marked("--").joins(),
    wraps("nodemon", "-x --exec").only_code("-x --exec"),
    wraps("cargo", "-s --shell").under("watch").marked("--").only_code("-s --shell"),
    wraps("retry", "-t -d -u --times --delay --until").marked("--"),
    wraps("tmux", "-s -n -t -c -e -x -y -l -F")
        .under("new|new-session|new-window|neww|split-window|splitw|run-shell|run|send-keys|send")
        .joins(),
    wraps("npx bunx pnpx", NODE).code("-c --call"),
    manager("npm pnpm yarn bun lerna", "exec|dlx|x", NODE).code("--call -c"),
    manager("yarn", "workspaces foreach", "--include --exclude --from -j"),
    manager("bundle asdf rbenv pyenv nodenv goenv jenv plenv composer carton cabal", "exec", ""),
    manager("poetry pipenv pdm hatch pipx rye conda mamba micromamba pixi", "run", PYTHON),
    Wrapper { programs: Programs::new("uvx"), ..described(&UV) },
    described(&UV).under("run").marked("--"),
    described(&UV).under("tool run").marked("--"),
    manager("tox nx", "exec", "").after(usize::MAX),
    wraps("repo", "").under("forall").marked("-c --command").after(usize::MAX),
    manager("pixi", "exec", "-s -c --spec --channel"),
    manager("mise rtx", "exec|x", "-c -C -E -j --command --cd --env").only_code("-c --command"),
    manager("opam", "exec", "--switch --root"),
    manager("stack dune esy", "exec|x", "--package --cwd --resolver --root"),
    manager("devbox", "run", "-c -e --config --env --env-file --environment"),
    manager("devenv", "shell", ""),
    manager("flox", "activate", "-c -d -r --command --dir").code("-c --command"),
    manager("volta", "run", "--node --npm --pnpm --yarn --env"),
    manager("fnm", "exec", "--using"),
    manager("proto", "exec", "").after(usize::MAX),
    manager("guix", "shell|environment", "").after(usize::MAX),
    manager("spack", "build-env", "").after(1),
    manager("pkgx", "", ""),
    manager("nvm aws-vault direnv chamber", "exec", "-d --duration --region").after(1),
    manager("rustup", "run", "").after(1),
    manager("doppler op infisical railway dotenvx bws teller foreman honcho", "run", SECRETS)
        .code("--command"),
    manager("dotenv", "run", "-f -e"),
    manager("dotenv env-cmd", "", "-e -f -v -c -p --file"),
    wraps("sops", "").under("exec-env|exec-file").after(1),
    wraps("nix", "").marked("-c --command").after(usize::MAX),
    wraps("nix-shell", "--run --command").only_code("--run --command"),
    wraps("scl", "").under("enable").marked("--").after(1),
    wraps("rvm", "").marked("do").after(usize::MAX),
    manager("toolbox", "run", "-c -d -r --container --distro --release"),
    manager("distrobox", "enter", "-n --name").after(usize::MAX),
    wraps("flatpak-spawn", ""),
    wraps("ip", "").under("netns exec").after(1),
    described(&SBX).under("run").code("-c"),
    described(&security::SSH).after(1).joins().remote(),
    described(&containers::RUN).under("exec|run").after(1).remote(),
    described(&containers::RUN).under("container|compose exec|run").after(1).remote(),
    Wrapper { programs: Programs::new("docker-compose"), ..described(&containers::RUN) }
        .under("exec|run")
        .after(1)
        .remote(),
    described(&containers::EXEC).under("exec|run|debug|rsh").marked("--").after(1).remote(),
    manager("lxc incus multipass apptainer singularity", "exec", "-B --bind --env --cwd --user")
        .after(1)
        .remote(),
    manager("devcontainer", "exec", "--workspace-folder --config").remote(),
    manager("limactl", "shell", "--workdir").after(1).remote(),
    wraps("srun mpirun mpiexec", "-n -N -c -p -t -J -A -H --np --host").remote(),
    wraps("heroku adb", "-a -r --app --remote").under("run|shell").joins().remote(),
    wraps("pdsh clush pssh parallel-ssh", "-w -g -h -H -l -x -f -t").joins().remote(),
    wraps("wsl", "-d -u --distribution --user --cd --unregister").remote(),
    wraps("vagrant", "-c --command").under("ssh").only_code("-c --command").remote(),
    wraps("fly", "-C --command").under("ssh console").only_code("-C --command").remote(),
    wraps("gcloud", "--command").under("compute ssh").only_code("--command").remote(),
    wraps("ansible", "-a --args").only_code("-a --args").remote(),
];

impl Scanner<'_> {
    /// Text that a program hands to `sh -c`.
    pub fn shell_out(&mut self, text: &str, input: &str) -> String {
        self.subshell(|scanner| scanner.code(Language::Shell, text, input))
    }

    pub(super) fn wrapper(&mut self, call: Call) -> Option<String> {
        let program = Program::new(call.name);
        let mut named = WRAPPERS.iter().filter(|wrapper| wrapper.programs.has(&program));
        let (wrapper, args) = named.find_map(|one| Some((one, one.arguments(call.args)?)))?;
        self.found.changes |= !wrapper.is_plain;
        let outer = (self.reads_files, self.is_local);
        if wrapper.is_remote {
            (self.reads_files, self.is_local) = (false, false);
        }
        if call.name == "ssh" {
            self.send(call.name, call.input);
        }
        let output = self.subshell(|scanner| scanner.wrapped(wrapper, Call { args, ..call }));
        (self.reads_files, self.is_local) = outer;
        Some(output)
    }

    fn wrapped(&mut self, wrapper: &Wrapper, call: Call) -> String {
        let options = Options::leading(call.args, wrapper.options);
        let mark = call.args.iter().position(|word| listed(wrapper.marks, word));
        if let Some(command) = mark.map(|at| &call.args[at + 1..]) {
            // The mark may instead be an argument of a command that began before it.
            match command {
                [text] if text.contains(' ') => self.shell_out(text, call.input),
                _ => self.spawn(command, call.input),
            };
            if options.dashes.is_some() {
                return call.output();
            }
        }
        // After the wrapper's own operands, its options may go on.
        let dash = usize::from(options.rest.first().is_some_and(|word| word == "-"));
        let names_user = call.name == "runuser" && options.has("-u --user");
        let skipped = if names_user { 0 } else { wrapper.operands.saturating_add(dash) };
        let after = options.rest.get(skipped..).unwrap_or_default();
        let later = match wrapper.operands {
            usize::MAX => Options::parse(call.args, wrapper.options),
            _ if dash > 0 && options.rest.get(1).is_some_and(|word| word.starts_with('-')) => {
                Options::leading(&options.rest[1..], wrapper.options)
            }
            _ => Options::leading(after, wrapper.options),
        };
        if let Some(text) = options.value(wrapper.code).or(later.value(wrapper.code)) {
            return self.code(Language::Shell, text, call.input);
        }
        let start = match call.name {
            "env" => options.value("-S --split-string"),
            _ => options.value("--entrypoint"),
        };
        if let Some(start) = start {
            return self.code(
                Language::Shell,
                &format!("{start} {}", quote_all(after)),
                call.input,
            );
        }
        match (call.name, options.value("-C -D --chdir"), options.value("-o --output")) {
            ("env" | "sudo" | "sbx", Some(folder), _) => self.change_folder(folder),
            ("time", _, Some(log)) => self.write(log, false),
            _ => {}
        }
        let mut command = if wrapper.operands == usize::MAX { &[] } else { later.rest };
        while let Some((word, rest)) = command.split_first()
            && !wrapper.joins
            && word.split_once('=').is_some_and(|(name, _)| is_name(name))
        {
            self.assign(word);
            command = rest;
        }
        let is_text = wrapper.joins && !options.has("--exec")
            || !wrapper.is_plain && matches!(command, [text] if text.contains(' '));
        match command {
            [] if call.name == "env" => SECRET.into(),
            [] if listed(START_A_SHELL, call.name) => self.code(Language::Shell, call.input, ""),
            [] => String::new(),
            // `pkgx +node@20 npm test`
            [tool, rest @ ..] if call.name == "pkgx" && tool.starts_with('+') => {
                self.spawn(&[&["pkgx".into()], rest].concat(), call.input)
            }
            [program, ..] if call.name == "command" && options.has("-v -V") => {
                format!("/usr/bin/{program}")
            }
            _ if is_text => self.code(Language::Shell, &command.join(" "), call.input),
            _ => self.spawn(command, call.input),
        }
    }
}
