//! Starts a tool with no network, no home and none of the user's variables, to ask it something.
//!
//! A policy cannot describe this sandbox, since the answer is needed to make the plan of a run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::sources::Sources;
use crate::host::programs;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /gnu /snap";
/// The variable by which a version manager finds its folder, and where that is in the home.
const MANAGERS: [(&str, &str); 9] = [
    ("ASDF_DATA_DIR", ".asdf"),
    ("COREPACK_HOME", ".cache/node/corepack"),
    ("GOENV_ROOT", ".goenv"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NODENV_ROOT", ".nodenv"),
    ("PYENV_ROOT", ".pyenv"),
    ("RUSTUP_HOME", ".rustup"),
    ("VOLTA_HOME", ".volta"),
    ("JAVA_HOME", ".sdkman/candidates/java/current"),
];
/// These hold logins beside their `bin`.
const MIXED_FOLDERS: [&str; 2] = [".cargo", ".local"];

pub struct Confined<'a> {
    sources: &'a Sources<'a>,
    program: &'a Path,
    /// The only folder that it can write, and its home.
    scratch: &'a Path,
    readable: Vec<PathBuf>,
    variables: Vec<(&'static str, OsString)>,
}

impl<'a> Confined<'a> {
    pub fn new(program: &'a Path, scratch: &'a Path, sources: &'a Sources<'a>) -> Option<Self> {
        let home = sources.place.dirs.home.as_deref();
        let mut folders = programs::safe_folders(sources.place);
        folders.retain(|folder| sources.is_users_own(&folder.join("any")));
        let mut variables = vec![("PATH", std::env::join_paths(&folders).ok()?)];
        variables.extend(["HOME", "TMPDIR"].map(|name| (name, scratch.into())));

        let mut readable: Vec<PathBuf> = SYSTEM.split(' ').map(Into::into).collect();
        let real = program.canonicalize().ok()?;
        for folder in [program.parent()?, real.parent()?] {
            let prefix = folder.parent().unwrap_or(folder);
            readable.extend([folder.into(), prefix.join("lib")]);
            if !MIXED_FOLDERS.iter().any(|name| prefix.ends_with(name)) {
                readable.push(prefix.into());
            }
        }
        readable.extend(folders);
        for (name, usual) in MANAGERS {
            let folder = sources.variable(name).map(PathBuf::from);
            if let Some(folder) = folder.or(home.map(|home| home.join(usual)))
                && folder.is_dir()
                && sources.is_users_own(&folder.join("any"))
            {
                variables.push((name, folder.clone().into()));
                readable.push(folder);
            }
        }
        if let Some(home) = home {
            variables.push(("PYTHONUSERBASE", home.join(".local").into()));
            // asdf and mise choose a version by it. Without it, the tool just gives no answer.
            if let Some(versions) = sources.read_if_there(&home.join(".tool-versions")) {
                std::fs::write(scratch.join(".tool-versions"), versions).ok()?;
            }
        }
        readable.retain(|folder| {
            folder.canonicalize().is_ok_and(|real| !home.is_some_and(|it| it.starts_with(real)))
        });
        // A folder that shows through its parent needs no grant, and a link there can take none.
        readable.sort();
        readable.dedup_by(|inner, outer| inner.starts_with(outer));
        Some(Self { sources, program, scratch, readable, variables })
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").env_clear().envs(self.variables.iter().cloned());
        command
    }

    /// `prepare` adds the arguments and the streams. `None` if nothing here can confine it.
    #[cfg(target_os = "linux")]
    pub fn start(&self, prepare: &(dyn Fn(&mut Command) + Sync)) -> Option<Child> {
        if let Some(mut command) = self.in_bwrap() {
            prepare(command.arg(self.program));
            return command.spawn().ok();
        }
        let mut command = self.command(self.program);
        prepare(&mut command);
        let (readable, scratch) = (&self.readable, self.scratch);
        // The walls bind only the thread that sets them up, and what it starts.
        let start = || restrict_thread(readable, scratch).ok().and_then(|()| command.spawn().ok());
        std::thread::scope(|scope| {
            std::thread::Builder::new().spawn_scoped(scope, start).ok()?.join().ok()?
        })
    }

    /// No sandboxed command runs on such a system, so none has written the program.
    #[cfg(not(target_os = "linux"))]
    pub fn start(&self, prepare: &(dyn Fn(&mut Command) + Sync)) -> Option<Child> {
        let _ = (self.sources, self.scratch, &self.readable);
        let mut command = self.command(self.program);
        prepare(&mut command);
        command.spawn().ok()
    }

    /// All but the program, if bwrap works here.
    #[cfg(target_os = "linux")]
    fn in_bwrap(&self) -> Option<Command> {
        let bwrap = self.sources.program("bwrap")?;
        let make = || {
            let mut command = self.command(&bwrap);
            command.args(["--unshare-all", "--die-with-parent", "--new-session"]);
            command.args(["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]);
            for folder in &self.readable {
                command.arg("--ro-bind").args([folder, folder]);
            }
            command.arg("--bind").args([self.scratch, self.scratch]).args(["--chdir", "/", "--"]);
            command
        };
        let trial = make().args(["/bin/sh", "-c", ":"]).output().ok()?;
        trial.status.success().then(make)
    }
}

#[cfg(target_os = "linux")]
fn restrict_thread(readable: &[PathBuf], scratch: &Path) -> anyhow::Result<()> {
    use landlock::{
        ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
        path_beneath_rules,
    };
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let (read, all) = (AccessFs::from_read(ABI::V6), AccessFs::from_all(ABI::V6));
    let status = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(readable, read))?
        // Landlock keeps it from the memory and the variables of processes outside.
        .add_rules(path_beneath_rules(["/proc", "/dev/urandom", "/dev/random"], read))?
        .add_rules(path_beneath_rules([scratch, Path::new("/dev/null")], all))?
        .restrict_self()?;
    anyhow::ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel lacks Landlock");

    let calls = [libc::SYS_socket, libc::SYS_io_uring_setup, libc::SYS_keyctl];
    let filter = SeccompFilter::new(
        calls.into_iter().map(|call| (call, Vec::new())).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EACCES as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
