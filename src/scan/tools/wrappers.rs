//! Programs that run another command.

use super::{Call, Options};
use crate::scan::rules::{Program, Programs};
use crate::scan::scanner::Scanner;
use crate::scan::source::Language;
use crate::scan::syntax::is_name;
use crate::scan::text::{listed, quote_all};
use crate::scan::value::SECRET;

#[derive(Clone, Copy)]
struct Wrapper {
    programs: Programs,
    /// The words that come between the program and its options, with `a|b` for either.
    subcommand: &'static str,
    /// Its options that take a value.
    valued: &'static str,
    /// How many operands of its own come before the command.
    operands: usize,
    /// An option whose value is shell text.
    code: &'static str,
    /// Whether it joins the command's words, and hands them to a shell.
    joins: bool,
    /// Whether the command runs among other files than this machine's.
    is_remote: bool,
    /// Whether it does nothing itself, so that a command that only reads stays SAFE.
    is_plain: bool,
}

const fn wraps(programs: &'static str, valued: &'static str) -> Wrapper {
    let (programs, joins, is_remote, is_plain) = (Programs::new(programs), false, false, false);
    Wrapper { programs, subcommand: "", valued, operands: 0, code: "", joins, is_remote, is_plain }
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
    const fn only_code(self) -> Self {
        self.code(self.valued).after(usize::MAX)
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

const CONTAINER: &str = "--* -a -c -e -h -l -m -p -u -v -w !--rm !--detach !--interactive !--tty \
    !--privileged !--init !--read-only !--no-deps !--service-ports !--build !--quiet !--no-TTY \
    !--publish-all !--remove-orphans !--use-aliases !--no-healthcheck !--oom-kill-disable";
const SUDO: &str = "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --chdir --role";
const SU: &str = "-c -s -g -G -u -w --command --shell --group --user";
const SSH: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -Q -R -S -W -w";
const PROJECT: &str = "-p -n --python --with --name --extra --group --project";
const SBX: &str = "--* -c -p -e -t -C !--net !--yes !--json !--stage !--explain";
/// With no command, these start a shell on their input.
const START_A_SHELL: &str = "sudo doas pkexec run0 su runuser chroot nsenter unshare ssh";

static WRAPPERS: &[Wrapper] = &[
    wraps("env", "-u -C -S -a --unset --chdir --split-string").plain(),
    wraps("command builtin nohup setsid busybox toybox coproc chronic unbuffer", "").plain(),
    wraps("exec", "-a").plain(),
    wraps("time", "-f -o --format --output").plain(),
    wraps("nice ionice", "-c -n --adjustment --class --classdata").plain(),
    wraps("stdbuf", "-i -o -e --input --output --error").plain(),
    wraps("timeout", "-s -k --signal --kill-after").after(1).plain(),
    wraps("taskset chrt faketime", "").after(1).plain(),
    wraps("watch", "-n --interval").joins().plain(),
    wraps("sudo doas pkexec run0", SUDO),
    wraps("su runuser sg", SU).after(1).code("-c --command"),
    wraps("flock script", "-c -w -E --command --timeout").after(1).code("-c --command"),
    wraps("chroot gosu su-exec", "--userspec").after(1),
    wraps("nsenter unshare", "-t -S -G --target --setuid --setgid"),
    wraps("nix-shell", "--run --command").only_code(),
    wraps("strace ltrace", "-o -e -p -s -u -E -P"),
    wraps("systemd-run", "-p -u -E -M --property --unit --setenv --uid --gid"),
    wraps("xvfb-run", "-s -n -f -e --server-args --server-num"),
    wraps("sshpass proxychains proxychains4 dotenv", "-p -f -d -P"),
    wraps("fakeroot torsocks valgrind setpriv prlimit firejail eatmydata tini dumb-init", ""),
    wraps("cross-env dbus-run-session numactl daemonize entr corepack caffeinate", ""),
    wraps("screen", "-S -c -p -T"),
    wraps("npx bunx pnpx uvx", "-p -c --package --call --from --with").code("-c --call"),
    wraps("tmux", "-s -n -t -c").under("new|new-session|new-window|send-keys|send").joins(),
    wraps("npm pnpm yarn bun", "-p -w --package --workspace").under("exec|dlx|x"),
    wraps("bundle asdf mise rbenv pyenv composer", "").under("exec"),
    wraps("uv poetry pipenv pdm hatch pipx conda mamba micromamba pixi", PROJECT).under("run"),
    wraps("doppler op infisical railway", "-p -c --project --config --env-file").under("run"),
    wraps("aws-vault direnv", "").under("exec").after(1),
    wraps("rustup", "").under("run").after(1),
    wraps("ip", "").under("netns exec").after(1),
    wraps("sbx", SBX).under("run").code("-c"),
    wraps("ssh autossh", SSH).after(1).joins().remote(),
    wraps("docker docker-compose", CONTAINER).under("exec|run").after(1).remote(),
    wraps("docker", CONTAINER).under("container|compose exec|run").after(1).remote(),
    wraps("kubectl", "--* -c -n !--stdin !--tty !--rm")
        .under("exec|run|debug|rsh")
        .after(1)
        .remote(),
    wraps("lxc incus multipass", "").under("exec").after(1).remote(),
    wraps("heroku adb", "-a -r --app --remote").under("run|shell").joins().remote(),
    wraps("pdsh clush pssh parallel-ssh", "-w -g -h -H -l -x -f -t").joins().remote(),
    wraps("wsl", "-d -u --distribution --user --cd --unregister").remote(),
    wraps("vagrant", "-c --command").under("ssh").only_code().remote(),
    wraps("fly", "-C --command").under("ssh console").only_code().remote(),
    wraps("gcloud", "--command").under("compute ssh").only_code().remote(),
    wraps("ansible", "-a --args").only_code().remote(),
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
        let options = Options::leading(call.args, wrapper.valued);
        // After the wrapper's own operands, its options may go on.
        let dash = usize::from(options.rest.first().is_some_and(|word| word == "-"));
        let names_user = call.name == "runuser" && options.has("-u --user");
        let skipped = if names_user { 0 } else { wrapper.operands.saturating_add(dash) };
        let after = options.rest.get(skipped..).unwrap_or_default();
        let later = match wrapper.operands {
            usize::MAX => Options::parse(call.args, wrapper.valued),
            _ if dash > 0 && options.rest.get(1).is_some_and(|word| word.starts_with('-')) => {
                Options::leading(&options.rest[1..], wrapper.valued)
            }
            _ => Options::leading(after, wrapper.valued),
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
        let is_text =
            wrapper.joins || !wrapper.is_plain && matches!(command, [text] if text.contains(' '));
        match command {
            [] if call.name == "env" => SECRET.into(),
            [] if listed(START_A_SHELL, call.name) => self.code(Language::Shell, call.input, ""),
            [] => String::new(),
            [program, ..] if call.name == "command" && options.has("-v -V") => {
                format!("/usr/bin/{program}")
            }
            _ if is_text => self.code(Language::Shell, &command.join(" "), call.input),
            _ => self.spawn(command, call.input),
        }
    }
}
