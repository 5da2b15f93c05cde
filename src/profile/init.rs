//! A first profile for the project in the workspace.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::files;
use super::trust::Discovered;
use super::writer::toml_value;
use crate::host::Place;
use crate::policy::Group;

struct Ecosystem {
    profile: &'static str,
    /// Any of these files shows that the project uses it.
    marks: &'static [&'static str],
    group: Group,
}

const ECOSYSTEMS: [Ecosystem; 4] = [
    Ecosystem { profile: "rust", marks: &["Cargo.toml"], group: Group::Cargo },
    Ecosystem {
        profile: "python",
        marks: &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"],
        group: Group::Pypi,
    },
    Ecosystem { profile: "node", marks: &["package.json"], group: Group::Npm },
    Ecosystem { profile: "go", marks: &["go.mod", "go.work"], group: Group::Go },
];
/// No built-in profile is for these.
const MAVEN_MARKS: [&str; 3] = ["pom.xml", "build.gradle", "build.gradle.kts"];
const SECRET_FILES: [&str; 3] = [".env", ".env.local", ".env.production"];

pub struct Created {
    pub path: PathBuf,
    pub parents: Vec<&'static str>,
    /// The groups that are proposed in a comment, and not yet allowed.
    pub registries: Vec<String>,
}

/// Writes `sbx.toml`, and trusts it, since all that it grants comes from built-in profiles.
pub fn init(place: &Place) -> Result<Created> {
    let workspace = (place.workspace.as_deref()).context(
        "the home folder and its parents are no workspace; change to a project's folder",
    )?;
    if let Some(existing) = files::discover(place)? {
        bail!("{} exists already; edit it, or remove it first", existing.display());
    }
    let is_used = |one: &&Ecosystem| one.marks.iter().any(|mark| workspace.join(mark).exists());
    let used = ECOSYSTEMS.iter().filter(is_used);
    let mut parents: Vec<_> = used.clone().map(|one| one.profile).collect();
    parents.extend(parents.is_empty().then_some("default"));
    let mut registries: Vec<_> = used.map(|one| one.group.to_string()).collect();
    if MAVEN_MARKS.iter().any(|mark| workspace.join(mark).exists()) {
        registries.push(Group::Maven.to_string());
    }

    let (path, text) = (workspace.join("sbx.toml"), starter(workspace, &parents, &registries));
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if let Some(written) = Discovered::find(place)?
        && written.bytes() == text.as_bytes()
    {
        if !written.grants(false).is_empty() {
            written.trust()?;
        }
        super::in_force::put_in_force(Some(&written), place)?;
    }
    Ok(Created { path, parents, registries })
}

fn starter(workspace: &Path, parents: &[&str], registries: &[String]) -> String {
    let parents = toml_value(&json!(parents));
    let secrets: Vec<_> =
        SECRET_FILES.iter().filter(|name| workspace.join(name).is_file()).collect();
    let hide = match secrets[..] {
        [] => "# hide = [\".env\"]".into(),
        _ => format!("hide = {}", toml_value(&json!(secrets))),
    };
    let (about, allow) = match registries {
        [] => ("Name the hosts that the project needs.", json!(["example.org"])),
        _ => ("A group allows downloads from the registries that you use.", json!(registries)),
    };
    let allow = toml_value(&allow);
    format!(
        "\
# The sandbox for this project. `sbx profile show` prints all that it comes to.
# After an edit that grants more, run `sbx profile trust`.
version = 1
extends = {parents}

[filesystem]
# The workspace is writable, system folders are read-only, and the home folder is empty.
# read = [\"~/datasets\"]
{hide}

[network]
# The network is off. {about}
# A run that fails lists any other host that it was refused.
# allow = {allow}
# connect = [5432]

[limits]
# timeout = \"10m\"
# memory = \"2GiB\"
"
    )
}
