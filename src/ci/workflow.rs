//! Finding a step's script in the checkout's workflows, which tells what the runner does not.

use std::path::{Path, PathBuf};

use super::runner::path_in;
use crate::host::read_text;
use crate::scan::{WrittenStep, split_at_expressions, written_steps};
use crate::secrets::Veil;

const LARGEST_FILE: u64 = 1 << 20;
const MOST_FILES: usize = 200;
/// Of the places that name a step, where several have its script.
const MOST_PLACES: usize = 3;

/// Each step with the name of its file.
pub struct Workflows(pub Vec<(String, WrittenStep)>);

/// The steps that a script may be. There are none if it comes from another repository's workflow.
pub struct Matches<'a> {
    script: &'a str,
    steps: Vec<&'a (String, WrittenStep)>,
}

impl Workflows {
    pub fn read(workspace: &Path) -> Self {
        let entries = workspace.join(".github/workflows").read_dir().into_iter().flatten();
        let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        // This is `OWNER/REPOSITORY/PATH@REF`. Reusable workflows lie beside that file.
        let running = std::env::var("GITHUB_WORKFLOW_REF").unwrap_or_default();
        let running = Path::new(running.split('@').next().unwrap_or_default()).file_name();
        files.sort_by_key(|file| file.file_name() != running);
        files.truncate(MOST_FILES);
        if let Some(action) = path_in("GITHUB_ACTION_PATH") {
            files.extend(["action.yml", "action.yaml"].map(|name| action.join(name)));
        }
        let mut steps = Vec::new();
        for file in files.iter().filter(|file| file.is_file()) {
            let name = file.strip_prefix(workspace).unwrap_or(file).display().to_string();
            let text = read_text(file, LARGEST_FILE).unwrap_or_default();
            steps.extend(written_steps(&text).into_iter().map(|step| (name.clone(), step)));
        }
        Self(steps)
    }

    /// A step that is one expression fits any script, so those that leave the least open count.
    pub fn find<'a>(&'a self, script: &'a str) -> Matches<'a> {
        let open = |(_, step): &(String, WrittenStep)| {
            Some(filled_in(&step.script, script)?.iter().map(|it| it.1.len()).sum::<usize>())
        };
        let least = self.0.iter().filter_map(open).min();
        let steps = self.0.iter().filter(|step| least.is_some() && open(step) == least);
        Matches { script, steps: steps.collect() }
    }
}

impl Matches<'_> {
    /// As `FILE:LINE`.
    pub fn place(&self) -> Option<String> {
        let steps = self.steps.iter().take(MOST_PLACES);
        let places: Vec<_> = steps.map(|(file, step)| format!("{file}:{}", step.line)).collect();
        let more = if self.steps.len() > MOST_PLACES { " or another" } else { "" };
        (!places.is_empty()).then(|| places.join(" or ") + more)
    }

    /// Whether the step's own `env:` has this variable, if that is known.
    pub fn sets(&self, name: &str) -> Option<bool> {
        let mut each = self.steps.iter().map(|(_, it)| it.variables.iter().any(|own| own == name));
        let first = each.next()?;
        each.all(|other| other == first).then_some(first)
    }

    /// Adds what the runner may have written into the script from a secret.
    pub fn add_to(&self, veil: &mut Veil) {
        let public = ["GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME", "PWD"].map(path_in);
        let public: String = public.iter().flatten().map(|it| it.to_string_lossy()).collect();
        if self.steps.is_empty() {
            veil.add_random_words(self.script, &public);
        }
        for (_, step) in &self.steps {
            for (expression, value) in filled_in(&step.script, self.script).unwrap_or_default() {
                if is_no_secret(expression) {
                    veil.add_random_words(value, &public);
                } else {
                    veil.add(value);
                }
            }
        }
    }
}

fn is_no_secret(expression: &str) -> bool {
    let name = expression.trim().to_ascii_lowercase();
    let is_one_name = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    is_one_name
        && name != "github.token"
        && ["matrix.", "runner.", "github.", "vars."].iter().any(|start| name.starts_with(start))
}

/// Each expression of `written` with its value in `script`. `None` if that is another script.
fn filled_in<'a>(written: &'a str, script: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (pieces, end) = split_at_expressions(written.trim());
    let mut rest = script.trim().strip_suffix(end)?;
    rest = rest.strip_prefix(pieces.first().map_or("", |first| first.0))?;
    let mut values = Vec::new();
    for (at, (_, expression)) in pieces.iter().enumerate() {
        let (value, after) = match pieces.get(at + 1) {
            Some((between, _)) => rest.split_once(between)?,
            None => (rest, ""),
        };
        values.push((*expression, value));
        rest = after;
    }
    // The text between two expressions may occur in a value too, so a secret may reach into another.
    if let Some((secret, _)) = values.iter().copied().find(|it| !is_no_secret(it.0)) {
        values.iter_mut().for_each(|value| value.0 = secret);
    }
    rest.is_empty().then_some(values)
}
