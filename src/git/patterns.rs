//! The patterns of gitignore(5).

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// `folder` is where they start.
pub fn parse(folder: &Path, text: &str, ignores_case: bool) -> Result<Gitignore, ignore::Error> {
    let mut rules = GitignoreBuilder::new(folder);
    rules.case_insensitive(ignores_case)?;
    for line in text.lines() {
        // git has no {a,b}, and passes over a line that is no pattern.
        let line = line.replace("\\{", "{").replace("\\}", "}");
        let _ = rules.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
    }
    rules.build()
}
