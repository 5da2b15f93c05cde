//! `sbx profile learn`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ValueHint;

use super::command_args::CommandArgs;
use crate::policy::HostRule;

const EXAMPLES: &str = "\
The command runs several times, with no input, and its changes to the workspace are thrown
away. What it writes to a path granted outside the workspace is real. Exits 1 if it never passes.
Under landlock the changes to the workspace are real too, which takes a yes or `--write .`.

Examples:
  sbx profile learn -o sbx.toml -- make test
  sbx profile learn --yes -p strict -c './configure && make' > build.toml";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    what: CommandArgs,
    /// Write the profile here [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Agree to each grant that is not risky, and approve any finding that asks
    #[arg(short, long)]
    yes: bool,
    /// The profile to start from and extend [env: SBX_PROFILE]
    #[arg(short, long, value_name = "NAME|FILE", value_hint = ValueHint::FilePath)]
    profile: Option<OsString>,
    /// Agree beforehand to reading PATH
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Agree beforehand to writing PATH
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Agree beforehand to this host
    #[arg(long, value_name = "HOST[:PORT]")]
    #[arg(value_parser = super::options::HostParser, hide_possible_values = true)]
    allow_host: Vec<HostRule>,
    /// Agree beforehand to the whole network [env: SBX_NET]
    #[arg(long, conflicts_with = "allow_host")]
    net: bool,
    /// Agree beforehand to sharing the container, where there are no namespaces
    #[arg(long)]
    container: bool,
    /// Stop each run after 30, 1.5s, 10m, or none [env: SBX_TIMEOUT]
    #[arg(short, long, value_name = "DURATION", value_parser = crate::policy::units::parse_timeout)]
    timeout: Option<super::options::Limit<std::time::Duration>>,
    /// Run in this folder
    #[arg(short = 'C', value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

#[cfg(target_os = "linux")]
pub use linux::main;

#[cfg(not(target_os = "linux"))]
pub fn main(_: Args, _: &mut impl std::io::Write) -> anyhow::Result<u8> {
    anyhow::bail!("a sandbox needs Linux; learn the profile on a Linux machine")
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Write;

    use anyhow::{Context, Result, ensure};

    use super::{Args, CommandArgs};
    use crate::Report;
    use crate::host::Place;
    use crate::output::terminal::say;
    use crate::profile::{self, Overrides, Setting, Variables};
    use crate::report::denial::is_socket;
    use crate::report::denied::Remedy;
    use crate::scan::Subject;
    use crate::service::learn::{Destination, Grants, Learner, Lesson, Proposal};
    use crate::verdict::{Approval, Ask, ask_on_terminal};

    const LAST_LINES: usize = 10;

    pub fn main(args: Args, out: &mut impl Write) -> Result<u8> {
        let place = Place::find(args.directory.as_deref())?;
        ensure!(place.workspace.is_some(), "there is no workspace; run from a project's folder");
        let settings = Vec::from_iter(args.timeout.map(|it| ("timeout", Setting::Timeout(it))));
        let mut overrides =
            Overrides { profile: args.profile.clone(), settings, ..Overrides::default() }
                .with_variables(Variables::PROCESS)?;
        let shared = ("net", Setting::Mode(crate::policy::NetworkMode::Host));
        let net = overrides.settings.contains(&shared) || args.net;
        overrides.settings.retain(|setting| *setting != shared);
        let destination = Destination::new(args.output.as_deref(), args.force, &place)?;
        let extends = destination.parent(&mut overrides)?;
        let profile::Resolved { policy, mut place, .. } = profile::resolve(&overrides, &place)?;
        // The profile must do for someone who lacks what `sbx allow` has granted here.
        let base = policy.with_user_grants([]);
        place.caller.grantee = None;
        destination.spare(&place.caller.profile_files)?;
        destination.spare(&place.caller.discovered_files)?;

        let yes = args.yes || Variables::PROCESS.switch("SBX_AUTO_APPROVE")?.unwrap_or(false);
        let given = given(&args, net, &place)?;
        let workspace = Remedy::Write(place.base().into());
        let CommandArgs { command, text } = &args.what;
        let learner = Learner {
            may_change_workspace: given.contains(&workspace),
            is_unstaged: false.into(),
            subject: &text.clone().map_or(Subject::Argv(command.clone()), Subject::Shell),
            base: &base,
            place: &place,
            approval: &Approval { yes, ids: Vec::new(), ask: Ask::Terminal },
            task: Variables::PROCESS.get("SBX_TASK").map(|task| task.to_string_lossy().into()),
            agrees: &|proposal| agrees(proposal, args.yes, &place),
            notify: &|line| say(line),
        };
        let mut agreed = Grants::default();
        let is_writable = base.filesystem.workspace.value == crate::policy::Access::Write;
        for remedy in given.into_iter().filter(|remedy| !(is_writable && *remedy == workspace)) {
            let failed = format!("a learned profile cannot hold {remedy}; leave it out");
            agreed.add(learner.grant_for(remedy).context(failed)?);
        }
        let text = match learner.learn(agreed)? {
            Lesson::Learned(grants) => grants.to_toml(&extends, &place),
            Lesson::Stuck(report) => {
                show_failure(&report);
                return Ok(1);
            }
        };
        destination.write(&text, out)?.inspect(|next| say(next));
        Ok(0)
    }

    /// What the flags agree to.
    fn given(args: &Args, net: bool, place: &Place) -> Result<Vec<Remedy>> {
        let mut given: Vec<_> = args.allow_host.iter().cloned().map(Remedy::Host).collect();
        given.extend(args.container.then_some(Remedy::Container));
        given.extend(net.then_some(Remedy::Network));
        for (paths, write) in [(&args.read, false), (&args.write, true)] {
            for path in paths {
                let whole = place.cwd.join(path);
                let real = whole.canonicalize().with_context(|| path.display().to_string())?;
                let path = if path.iter().any(|part| part == "..") { real } else { whole };
                given.push(match write {
                    true if is_socket(&path) => Remedy::Socket(path),
                    true => Remedy::Write(path),
                    false => Remedy::Read(path),
                });
            }
        }
        Ok(given)
    }

    fn agrees(Proposal { grant, risk }: &Proposal, yes: bool, place: &Place) -> bool {
        let mut what = grant.describe(place);
        if grant.is_real_write() {
            what.push_str(" (writes there are real)");
        }
        if yes && risk.is_none() {
            say(format!("granting {what}"));
            return true;
        }
        let warning = risk.map(|risk| format!(": {risk}")).unwrap_or_default();
        let question = format!("sbx: grant {what}{warning}? [y/N] ");
        (!yes).then(|| ask_on_terminal(&question)).flatten().unwrap_or_else(|| {
            let how = if risk.is_some() { "its own flag" } else { "--yes" };
            say(format!("not granting {what}{warning}; agree on a terminal, or with {how}"));
            false
        })
    }

    fn show_failure(report: &Report) {
        let output = if report.stderr.trim().is_empty() { &report.stdout } else { &report.stderr };
        let lines: Vec<_> = output.lines().collect();
        let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
        last.iter().for_each(|line| say(format!("| {line}")));
        report.lines().iter().for_each(say);
        say("the command did not pass, so no profile was written");
    }
}
