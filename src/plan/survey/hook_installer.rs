//! The package that sets git's hooks whenever the project's packages are installed.
//!
//! The hooks are protected whatever is found here. This only spares such an install its failure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::inputs::Inputs;
use super::package_managers::Project;
use super::version_control::Checkout;
use crate::git::config::Config;

/// Each package, and the arguments with which its program sets the hooks.
const INSTALLERS: [(&str, &[&str]); 3] =
    [("husky", &[]), ("simple-git-hooks", &[]), ("lefthook", &["install"])];

#[derive(Clone, Debug)]
pub struct HookInstaller {
    /// Where git looks for hooks.
    pub hooks: PathBuf,
    /// The words that set them, from the working folder.
    pub command: Vec<String>,
}

pub fn find(inputs: &Inputs, checkout: &Checkout) -> Option<HookInstaller> {
    let common = &checkout.repository.as_ref()?.common;
    let command = Project::new(inputs).folders.iter().enumerate().find_map(|(depth, folder)| {
        let text = inputs.read_setting(&folder.join("package.json"))?;
        let (name, arguments) = INSTALLERS.into_iter().find(|(name, _)| depends_on(&text, name))?;
        let mut words = Vec::new();
        if name == "husky"
            && let Some(words) = husky_below_the_top(inputs, folder, &text)
        {
            return Some(words);
        }
        if inputs.optional(&folder.join(".pnp.cjs")).is_some() {
            words.extend(["yarn".into(), name.into()]);
        } else {
            words.push(format!("node_modules/.bin/{name}"));
        }
        words.extend(arguments.iter().map(ToString::to_string));
        // husky works only from the project's top.
        if depth > 0 {
            words.splice(..0, ["cd".into(), "../".repeat(depth), "&&".into()]);
        }
        Some(words)
    })?;
    let config = checkout.git_configs.iter().find(|(path, _)| path.parent() == Some(common));
    let config = Config::parse(config.map_or(&[], |(_, text)| text));
    let named = config.values("core", "hookspath").last().map(OsStr::from_bytes).map(Path::new);
    let hooks = named.map_or(common.join("hooks"), |named| inputs.place.base().join(named));
    Some(HookInstaller { hooks: hooks.components().collect(), command })
}

/// husky runs in the repository's top, and takes the folder that the package's script names.
fn husky_below_the_top(inputs: &Inputs, folder: &Path, package: &str) -> Option<Vec<String>> {
    let top = inputs.place.base();
    let below = folder.strip_prefix(top).ok()?.to_str().filter(|it| !it.is_empty())?;
    let depth = inputs.place.cwd.strip_prefix(top).ok()?.iter().count();
    let package: Value = serde_json::from_str(package).ok()?;
    let script = package["scripts"]["prepare"].as_str().unwrap_or_default();
    let mut later = script.split_whitespace().skip_while(|word| *word != "husky").skip(1);
    // The user will type it, so nothing of a shell's may come from the checkout.
    let is_plain = |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "._-/".contains(it));
    let hooks = later.find(|word| *word != "install").filter(is_plain);
    let program = format!("{}/node_modules/.bin/husky", Some(below).filter(is_plain)?);
    let mut words = vec!["cd".into(), "../".repeat(depth), "&&".into(), program];
    words.extend(hooks.map(String::from));
    Some(words)
}

fn depends_on(package: &str, name: &str) -> bool {
    let lists = ["dependencies", "devDependencies"];
    let has_it = |all: Value| lists.iter().any(|list| all[list].get(name).is_some());
    package.contains(name) && serde_json::from_str(package).is_ok_and(has_it)
}
