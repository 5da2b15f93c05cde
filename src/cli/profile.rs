//! `sbx profile`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::options::PolicyOptions;
use crate::host::Place;
use crate::output::diagnostic::{self, Format, Severity};
use crate::output::terminal::{Painter, escape};
use crate::profile::{self, Discovered, Listing, admin};
use crate::service::run::bwrap_argv;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  sbx profile init                  write an sbx.toml for this project
  sbx profile validate sbx.toml     report its mistakes and risks
  sbx profile show strict           print what a profile comes to")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Report every mistake and risk in profile files
    Validate(Validate),
    /// Print the resolved policy, and where each value came from
    Show(Box<Show>),
    /// List the built-in, user and workspace profiles
    #[command(after_help = "Examples:\n  sbx profile list")]
    List,
    /// Write a short sbx.toml that suits this project
    #[command(after_help = "Examples:\n  sbx profile init")]
    Init,
    /// Find the smallest profile under which a command passes
    Learn(Box<super::learn::Args>),
    /// Accept what the workspace's sbx.toml grants, until it changes
    #[command(after_help = "Examples:\n  sbx profile trust\n  sbx profile trust --revoke")]
    Trust {
        /// Take the trust back
        #[arg(long)]
        revoke: bool,
    },
    /// Print the JSON Schema of a profile, for editors
    #[command(after_help = "Examples:\n  sbx profile schema > sbx.schema.json")]
    Schema,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Exits 1 on errors, and on warnings under --strict.

Examples:
  sbx profile validate
  sbx profile validate --against company/policy.toml
  sbx profile validate --strict --format github profiles/*.toml")]
struct Validate {
    /// TOML or JSON files [default: the workspace's profile]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also check this administrator's file, and report what it would refuse
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// How to print the problems
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  sbx profile show
  sbx profile show strict --timeout 10m
  sbx profile show old.json > sbx.toml
  sbx profile show --argv")]
struct Show {
    /// The same as --profile
    #[arg(value_name = "NAME|FILE", conflicts_with = "profile", value_hint = ValueHint::FilePath)]
    name: Option<OsString>,
    /// Print the bubblewrap command line instead
    #[arg(long)]
    argv: bool,
    /// Print JSON, without the origins
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PolicyOptions,
}

pub fn main(args: Args) -> Result<u8> {
    let out = &mut BufWriter::new(std::io::stdout().lock());
    let mut status = 0;
    match args.command {
        Command::Validate(args) => status = validate(args, &Place::find(None)?, out)?,
        Command::Show(args) => show(*args, &Place::find(None)?, out)?,
        Command::List => list(&Place::find(None)?, out)?,
        Command::Init => init(&Place::find(None)?, out)?,
        Command::Learn(args) => status = super::learn::main(*args, out)?,
        Command::Trust { revoke: false } => trust(&Place::find(None)?, out)?,
        Command::Trust { revoke: true } => match profile::revoke(&Place::find(None)?)? {
            true => writeln!(out, "This workspace's profile is no longer trusted.")?,
            false => writeln!(out, "This workspace's profile was not trusted.")?,
        },
        Command::Schema => writeln!(out, "{:#}", profile::schema())?,
    }
    super::even_if_unread(status, out.flush().map_err(Into::into))
}

const NO_PROFILE: &str = "the workspace has no sbx.toml or sbx.json; `sbx profile init` writes one";

fn validate(mut args: Validate, place: &Place, out: &mut impl Write) -> Result<u8> {
    if args.files.is_empty() {
        let found = profile::discover(place)?;
        anyhow::ensure!(found.is_some() || args.against.is_some(), NO_PROFILE);
        args.files.extend(found.map(|it| it.strip_prefix(&place.cwd).unwrap_or(&it).into()));
    }
    let (against, mut found) = match args.against.as_deref().map(admin::validate).transpose() {
        Ok(rules) => (rules, Vec::new()),
        Err(errors) => (None, errors),
    };
    found.extend(args.files.iter().flat_map(|one| profile::validate(one, against.as_ref(), place)));
    // Several files may extend the same faulty one.
    let mut seen = HashSet::new();
    found.retain(|one| seen.insert((one.file.clone(), one.line, one.column, one.message.clone())));
    let errors = found.iter().filter(|one| one.severity == Severity::Error).count();
    let mut print = || {
        diagnostic::write(out, &found, args.format, Painter::for_stream(&std::io::stdout()))?;
        if args.format == Format::Text {
            let counts = [
                (args.files.len(), "profile"),
                (errors, "error"),
                (found.len() - errors, "warning"),
            ];
            let [files, errors, warnings] = counts.map(|(count, noun)| {
                format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
            });
            writeln!(out, "{files}: {errors}, {warnings}")?;
        }
        Ok(())
    };
    super::even_if_unread(u8::from(errors > 0 || args.strict && !found.is_empty()), print())
}

fn show(mut args: Show, place: &Place, out: &mut impl Write) -> Result<()> {
    args.options.profile = args.options.profile.or(args.name);
    let resolved = args.options.resolve(place)?;
    let notices = crate::report::notices::of_profile(&resolved);
    let profile::Resolved { policy, place, .. } = resolved;
    notices.iter().for_each(crate::output::terminal::say);
    if args.argv {
        return write_argv(&bwrap_argv(&policy, &place)?, args.json, out);
    }
    let listing = Listing::whole(&policy, &place.cwd);
    if args.json {
        writeln!(out, "{:#}", listing.to_json())?;
    } else {
        write!(out, "{}", listing.to_toml())?;
        if let Some(ceiling) = &policy.ceiling {
            writeln!(out, "\n# The ceiling of {} holds too.", ceiling.origin)?;
        }
    }
    Ok(())
}

/// For a shell, an option to a line; or a JSON array.
fn write_argv(argv: &[OsString], json: bool, out: &mut impl Write) -> Result<()> {
    let words: Vec<_> = argv.iter().map(|word| word.to_string_lossy()).collect();
    if json {
        return Ok(writeln!(out, "{}", serde_json::json!(words))?);
    }
    let options = words.chunk_by(|_, next| !next.starts_with("--"));
    let line = |words: &[_]| shlex::try_join(words.iter().map(AsRef::as_ref));
    let lines = options.map(|words| Ok(escape(&line(words)?).into_owned()));
    Ok(writeln!(out, "{}", lines.collect::<Result<Vec<_>>>()?.join(" \\\n  "))?)
}

fn list(place: &Place, out: &mut impl Write) -> Result<()> {
    let rows = profile::list(place);
    let width = rows.iter().map(|[name, ..]| escape(name).chars().count()).max().unwrap_or(0);
    for [name, kind, remark] in &rows {
        let line = format!("{:<width$}  {kind:<9}  {}", escape(name), escape(remark));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn init(place: &Place, out: &mut impl Write) -> Result<()> {
    let created = profile::init(place)?;
    let path = created.path.strip_prefix(&place.cwd).unwrap_or(&created.path).to_string_lossy();
    writeln!(out, "Wrote {}, which extends {}.", escape(&path), created.parents.join(", "))?;
    if !created.registries.is_empty() {
        writeln!(out, "Its packages come from {}.", escape(&created.registries.join(", ")))?;
        writeln!(out, "To allow downloads, uncomment `allow` in it and run `sbx profile trust`.")?;
    }
    Ok(())
}

fn trust(place: &Place, out: &mut impl Write) -> Result<()> {
    let Some(discovered) = Discovered::find(place)? else {
        anyhow::ensure!(profile::put_in_force(None, place)?, NO_PROFILE);
        return Ok(writeln!(out, "The workspace's profile is gone, and no longer in force.")?);
    };
    let (label, grants) = (escape(discovered.label()), discovered.grants(true));
    let changes = discovered.changes(true);
    // One that grants nothing beyond the default may still loosen `strict` in `-p strict,project`.
    discovered.trust()?;
    if profile::put_in_force(Some(&discovered), place)? {
        writeln!(out, "{label} was edited during a run, and is now in force as it is.")?;
    }
    if grants.is_empty() {
        return Ok(writeln!(
            out,
            "{label} grants nothing beyond the default, and needs no trust."
        )?);
    }
    if !changes.is_empty() {
        writeln!(out, "Since it was last trusted, {label}:")?;
        changes.iter().try_for_each(|change| writeln!(out, "  {}", escape(change)))?;
    }
    writeln!(out, "{label} is trusted until it changes. Beyond the default, it grants:")?;
    Ok(grants.iter().try_for_each(|grant| writeln!(out, "  {}", escape(grant)))?)
}
