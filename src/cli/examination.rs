//! An examination, for people.

use std::io::{self, Write};

use owo_colors::Style;

use crate::output::terminal::{Painter, escape};
use crate::service::doctor::{Enforcement, Examination, Status, TierRoute, Trial};

pub fn write(out: &mut impl Write, examination: &Examination, painter: Painter) -> io::Result<()> {
    let Examination { os, version, profile, backends, routes, .. } = examination;
    let target = examination.target.iter().map(|name| format!("{name}: ")).collect::<String>();
    writeln!(out, "{}", escape(&format!("{target}sbx {version} on {os}, profile {profile}")))?;
    if let Some(bwrap) = &examination.bwrap {
        let version = bwrap.version.as_deref().unwrap_or("of unknown version");
        let features = match bwrap.features.is_empty() {
            true => String::new(),
            false => format!(", with {}", bwrap.features.join(", ")),
        };
        writeln!(out, "{}", escape(&format!("bubblewrap {version} at {}{features}", bwrap.path)))?;
    }
    match examination.landlock_abi {
        Some(0) => writeln!(out, "no Landlock in this kernel")?,
        Some(abi) => writeln!(out, "Landlock ABI {abi}")?,
        None => {}
    }
    if let Some(limits) = &examination.limits {
        let by = match limits {
            Enforcement::Cgroup { path } => format!("a cgroup in {path}, and the watchdog"),
            Enforcement::Watchdog { cause } => format!("the watchdog alone: {cause}"),
        };
        writeln!(out, "memory and processes are limited by {}", escape(&by))?;
    }

    let heading = |text: String| painter.paint(text, Style::new().bold());
    if !backends.is_empty() {
        writeln!(out, "\n{}", heading(format!("{:<17}{:<17}Enforces", "Backend", "Status")))?;
    }
    backends.iter().try_for_each(|trial| write_trial(out, trial, painter))?;
    let was_tried = examination.landlock_abi.is_some();
    writeln!(out, "\n{}", heading(format!("{:<17}{:<17}Route", "Tier", "Runs on")))?;
    routes.iter().try_for_each(|route| write_route(out, route, was_tried))?;

    if let Some(profile) = &examination.apparmor_profile {
        writeln!(out, "\nThis command lets that one program make user namespaces:\n")?;
        let words = shlex::try_join(profile.lines()).unwrap_or_default();
        writeln!(
            out,
            "    printf '%s\\n' {} | sudo tee /etc/apparmor.d/sbx-bwrap | sudo apparmor_parser -r",
            escape(&words)
        )?;
    }
    writeln!(out, "\n{}", escape(&conclusion(examination, was_tried)))
}

fn write_trial(out: &mut impl Write, trial: &Trial, painter: Painter) -> io::Result<()> {
    let (word, style) = match trial.status {
        Status::Works => ("works", Style::new().green()),
        Status::Fails => ("fails", Style::new().red()),
        Status::Unfit => ("unfit", Style::new().yellow()),
        Status::NotTried => ("not tried", Style::new()),
        Status::NotImplemented => ("not implemented", Style::new()),
    };
    let names = trial.enforces.iter().filter_map(|one| serde_json::to_value(one).ok());
    let names: Vec<_> = names.filter_map(|name| Some(name.as_str()?.to_owned())).collect();
    let enforces = if names.is_empty() { "nothing".into() } else { names.join(", ") };
    let status = painter.paint(format!("{word:<17}"), style);
    writeln!(out, "{:<17}{status}{enforces}", escape(&trial.name))?;
    let notes = (trial.cause.iter().map(|text| ("cause", text)))
        .chain(trial.cure.iter().map(|text| ("cure", text)))
        .chain(trial.weaker.iter().map(|text| ("weaker", text)));
    notes.into_iter().try_for_each(|(label, text)| writeln!(out, "  {label}: {}", escape(text)))
}

fn write_route(out: &mut impl Write, route: &TierRoute, was_tried: bool) -> io::Result<()> {
    let names: Vec<_> = route.route.iter().map(|backend| backend.name()).collect();
    let chosen = match route.backend {
        Some(backend) => backend.name(),
        None if names.is_empty() => "blocked",
        None if was_tried => "nothing",
        None => "not tried",
    };
    writeln!(out, "{}", format!("{:<17}{chosen:<17}{}", route.tier, names.join(", ")).trim_end())
}

fn conclusion(examination: &Examination, was_tried: bool) -> String {
    let Examination { os, backends, .. } = examination;
    let any = |status| backends.iter().any(|trial| trial.status == status);
    let is_sandbox = |trial: &Trial| trial.status == Status::Works && trial.name != "direct";
    if examination.ok {
        "A sandboxed run works.".into()
    } else if backends.is_empty() {
        format!("sbx does not know the system `{os}`, and blocks everything there.")
    } else if any(Status::NotTried) {
        format!("Nothing was tried: this machine does not run {os}.")
    } else if !was_tried {
        format!("No sandbox is implemented on {os}. Run on a Linux machine with --target HOST.")
    } else if backends.iter().any(is_sandbox) {
        "No sandboxed run works: no tier's route leads to a sandbox that works.".into()
    } else {
        "No sandboxed run works.".into()
    }
}
