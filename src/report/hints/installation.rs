//! The folder that a program needs whole, since its first file goes on to load the others.

use std::path::Path;

const SCRIPTS: [&str; 6] = ["js", "mjs", "cjs", "ts", "mts", "py"];
const PROJECT_FILES: [&str; 3] = ["package.json", "pyproject.toml", "setup.py"];

/// `None` for a file that stands alone. It is never the home folder, nor one that holds that.
pub fn of<'a>(file: &'a Path, home: &Path) -> Option<&'a Path> {
    let folders = || file.ancestors().skip(1).take_while(|folder| !home.starts_with(folder));
    // Packages find each other anywhere below the outermost of these.
    let modules = folders().filter(|folder| folder.ends_with("node_modules")).last();
    let environment = || folders().find(|folder| folder.join("pyvenv.cfg").is_file());
    let is_script = file.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known));
    let is_project = |folder: &&Path| PROJECT_FILES.iter().any(|name| folder.join(name).is_file());
    modules.or_else(environment).or_else(|| folders().find(is_project).filter(|_| is_script))
}
