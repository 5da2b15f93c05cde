//! A profile and all that it extends.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::choice::suggest;
use super::document::Problem;
use super::keys::Setting;
use super::layer::{Layer, MAX_PROBLEMS, MAX_SETTINGS};
use super::{builtin, files, personal, record};
use crate::host::{Place, decode_text};
use crate::output::diagnostic::{Diagnostic, Severity, Source};
use crate::output::terminal::Painter;
use crate::policy::{Origin, Policy};

const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 32;

/// Why a profile is read, which decides what it may lead sbx to read and to quote.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The user named it.
    Named,
    /// It lay in the workspace, so a checkout or a sandboxed command may have written it.
    Discovered,
    /// It is the user's `personal.toml`.
    Personal,
    /// For a report that must be the same on every machine: user profiles are not looked up.
    Validation,
}

#[derive(Clone)]
pub struct Profile {
    /// A built-in's name, or a file as it is shown.
    pub label: String,
    /// Resolved; `None` for a built-in.
    pub path: Option<PathBuf>,
    /// Whether it was found by name, as the user's own.
    pub is_users: bool,
    pub is_personal: bool,
    /// Exactly what was parsed.
    pub bytes: Vec<u8>,
    pub text: String,
    pub layer: Layer,
    /// Whether messages may quote it. A file that another merely points at may be a secret.
    quotable: bool,
}

impl Profile {
    pub fn find<'a, T>(&'a self, pick: impl Fn(&'a Setting) -> Option<T>) -> Option<T> {
        self.layer.settings.iter().find_map(|(_, setting)| pick(setting))
    }

    pub fn report(&self, problems: &[Problem], severity: Severity) -> Vec<Diagnostic> {
        let label = &self.label;
        if !self.quotable && !problems.is_empty() {
            let path = self.path.as_deref().unwrap_or(Path::new(label)).display();
            let fault = if severity == Severity::Error { "is not valid" } else { "has warnings" };
            let unquoted =
                Diagnostic::new(label, severity, "not-quoted", format!("{label} {fault}"));
            return vec![unquoted.help(format!("`sbx profile validate {path}` says why"))];
        }
        let source = Source::new(label, &self.text);
        let report = |(count, problem): (usize, &Problem)| {
            let Problem { rule, span, message, help } = problem.clone();
            let diagnostic = if count == MAX_PROBLEMS {
                Diagnostic::new(label, severity, "too-many", "there are more problems than these")
            } else {
                Diagnostic::new(label, severity, rule, message).help(help)
            };
            diagnostic.at(&source, span)
        };
        let mut all: Vec<_> =
            problems.iter().take(MAX_PROBLEMS + 1).enumerate().map(report).collect();
        all.sort_by_key(|one| (one.line, one.column));
        all
    }
}

#[derive(Clone)]
pub struct Chain<'a> {
    /// Parents first, each once. The last is the one asked for.
    pub profiles: Vec<Profile>,
    /// The workspace whose record gave one of the files, in place of the disk.
    pub recorded_in: Option<PathBuf>,
    place: &'a Place,
    purpose: Purpose,
    reads_records: bool,
    /// The files being read, outermost first.
    open: Vec<(PathBuf, String)>,
    files_read: usize,
    settings_read: usize,
    /// Such as `claude,rust`, which asks for one laid over the other.
    joint_name: Option<String>,
}

impl<'a> Chain<'a> {
    /// Reads a name or a file. Faults within the files are kept for `errors`.
    pub fn load(reference: &OsStr, purpose: Purpose, place: &'a Place) -> Result<Self> {
        Self::read(reference, purpose, false, place)
    }

    /// The same, with each file that is on record as it was before a command could write it.
    pub fn load_recorded(reference: &OsStr, purpose: Purpose, place: &'a Place) -> Result<Self> {
        Self::read(reference, purpose, true, place)
    }

    fn read(
        reference: &OsStr,
        purpose: Purpose,
        reads_records: bool,
        place: &'a Place,
    ) -> Result<Self> {
        let mut chain = Self {
            profiles: Vec::new(),
            recorded_in: None,
            place,
            purpose,
            reads_records,
            open: Vec::new(),
            files_read: 0,
            settings_read: 0,
            joint_name: None,
        };
        match files::as_name(reference).filter(|_| purpose == Purpose::Named) {
            Some(name)
                if name.contains(',') && files::find_user_profile(name, &place.dirs)?.is_none() =>
            {
                name.split(',').try_for_each(|one| chain.add_name(one))?;
                chain.joint_name = Some(name.into());
            }
            Some(name) => chain.add_name(name)?,
            None => chain.add_file(&place.cwd.join(reference), reference.as_ref(), false)?,
        }
        Ok(chain)
    }

    /// One laid over the other, as `name` asks. Of none, it is the default profile.
    pub fn join(chains: Vec<Self>, name: &str, place: &'a Place) -> Result<Self> {
        let mut chains = chains.into_iter();
        let mut joint = match chains.next() {
            Some(first) => first,
            None => Self::load("default".as_ref(), Purpose::Named, place)?,
        };
        for profile in chains.flat_map(|chain| chain.profiles) {
            let is_same = |one: &Profile| match &profile.path {
                Some(_) => one.path == profile.path,
                None => one.path.is_none() && one.label == profile.label,
            };
            if !joint.profiles.iter().any(is_same) {
                joint.profiles.push(profile);
            }
        }
        joint.joint_name = Some(name.into());
        Ok(joint)
    }

    /// The default profile under the personal file, if there is such a file.
    pub fn personal(place: &'a Place) -> Result<Option<Self>> {
        let load = |path: PathBuf| Self::load(path.as_ref(), Purpose::Personal, place);
        personal::find(place).map(load).transpose()
    }

    pub fn top(&self) -> &Profile {
        self.profiles.last().expect("a chain holds the profile that was asked for")
    }

    pub fn errors(&self) -> Vec<Diagnostic> {
        let faulty = self.profiles.iter().filter(|one| !one.layer.problems.is_empty());
        faulty.flat_map(|one| one.report(&one.layer.problems, Severity::Error)).collect()
    }

    /// The policy, unless a profile has an error.
    pub fn policy(&self) -> Result<Policy> {
        let errors = self.errors();
        if !errors.is_empty() {
            let plain = Painter { enabled: false };
            let rendered: Vec<_> = errors.iter().map(|error| error.render(plain)).collect();
            bail!("{}", rendered.join("\n"));
        }
        Ok(self.merge())
    }

    /// The files that were read, as absolute paths.
    pub fn files(&self) -> Vec<PathBuf> {
        self.profiles.iter().filter_map(|profile| profile.path.clone()).collect()
    }

    /// The policy made of whatever could be read.
    pub fn merge(&self) -> Policy {
        self.merge_all(self.profiles.iter())
    }

    /// Likewise, with `personal` above the default profile and under all else.
    pub fn merge_over(&self, personal: &Profile) -> Policy {
        let is_default = |one: &Profile| one.path.is_none() && one.label == "default";
        let at = self.profiles.iter().position(is_default).map_or(0, |at| at + 1);
        let (under, over) = self.profiles.split_at(at);
        self.merge_all(under.iter().chain([personal]).chain(over))
    }

    fn merge_all<'p>(&self, profiles: impl Iterator<Item = &'p Profile>) -> Policy {
        let mut policy = Policy { name: self.name(), ..Policy::default() };
        for profile in profiles {
            let source = Source::new(&profile.label, &profile.text);
            for (span, setting) in &profile.layer.settings {
                let (label, line) = (profile.label.clone(), source.line_of(span.start));
                let origin = match profile.path {
                    Some(_) => Origin::File { path: label, line },
                    None => Origin::BuiltIn { name: label, line },
                };
                setting.clone().apply(&mut policy, origin);
            }
        }
        policy
    }

    fn name(&self) -> String {
        let top = self.top();
        if self.purpose == Purpose::Personal {
            return "default".into();
        }
        let named = top.find(|setting| match setting {
            Setting::Name(name) => Some(name.clone()),
            _ => None,
        });
        let stem = || Path::new(&top.label).file_stem().unwrap_or_default().display().to_string();
        self.joint_name.clone().or(named).unwrap_or_else(stem)
    }

    fn add_name(&mut self, name: &str) -> Result<()> {
        if self.purpose != Purpose::Validation
            && builtin::yields_to_user(name)
            && let Some(path) = files::find_user_profile(name, &self.place.dirs)?
        {
            return self.add_file(&path, &path, true);
        }
        if let Some((name, text)) = builtin::find(name) {
            if !self.profiles.iter().any(|one| one.path.is_none() && one.label == name) {
                self.add(Profile {
                    label: name.into(),
                    path: None,
                    is_users: false,
                    is_personal: false,
                    bytes: Vec::new(),
                    text: text.into(),
                    layer: Layer::parse(text, Path::new("")),
                    quotable: true,
                });
            }
            return Ok(());
        }
        if self.purpose == Purpose::Validation {
            let is_slip = |known: &&str| {
                name.len() < 100
                    && !builtin::yields_to_user(known)
                    && strsim::osa_distance(name, known) == 1
                    && !name.starts_with(known)
            };
            return match builtin::names().find(is_slip) {
                Some(known) => {
                    bail!("there is no built-in profile `{name}`; did you mean `{known}`?")
                }
                None => self.add_name("default"),
            };
        }
        Err(self.no_such_name(name))
    }

    fn no_such_name(&self, name: &str) -> anyhow::Error {
        let users = files::user_profiles(&self.place.dirs);
        let mut known: Vec<&str> = builtin::names().collect();
        known.extend(users.iter().map(|(name, _)| name.as_str()));
        let cure = if self.place.cwd.join(name).is_file() {
            format!("for the file, write ./{name}")
        } else {
            suggest(name, known).unwrap_or("`sbx profile list` shows them all".into())
        };
        anyhow!("there is no profile `{name}`; {cure}")
    }

    fn add_file(&mut self, path: &Path, shown: &Path, is_users: bool) -> Result<()> {
        let label = shown.display().to_string();
        let failed = || format!("cannot read the profile {label}");
        let (real, bytes) = self.read_file(path, &label)?;
        if let Some(start) = self.open.iter().position(|(open, _)| *open == real) {
            let cycle: Vec<_> = self.open[start..].iter().map(|open| open.1.as_str()).collect();
            bail!("`extends` goes round in a cycle: {} -> {label}", cycle.join(" -> "));
        }
        if self.profiles.iter().any(|one| one.path.as_ref() == Some(&real)) {
            return Ok(());
        }
        if self.open.len() == MAX_DEPTH || self.files_read == MAX_FILES {
            bail!("`extends` is over the limit of {MAX_DEPTH} files deep or {MAX_FILES} in all");
        }
        self.files_read += 1;
        let text = decode_text(&bytes).with_context(failed)?;
        let mut layer = Layer::parse(&text, &real);
        let is_personal = self.open.is_empty() && self.is_personal(path, &layer);
        personal::check(&mut layer, is_personal);
        if self.purpose == Purpose::Personal {
            personal::keep_secrets_for_listed(&mut layer, self.place);
        }
        self.settings_read += layer.settings.len();
        if self.settings_read > MAX_SETTINGS {
            bail!("{label} takes the profile over the limit of {MAX_SETTINGS} settings");
        }
        let quotable = self.purpose == Purpose::Personal || self.may_quote(path, &real, is_users);
        self.open.push((real.clone(), label.clone()));
        let path = Some(real);
        self.add(Profile { label, path, is_users, is_personal, bytes, text, layer, quotable });
        self.open.pop();
        Ok(())
    }

    /// The file's real path, and its bytes.
    fn read_file(&mut self, path: &Path, label: &str) -> Result<(PathBuf, Vec<u8>)> {
        if !self.reads_records {
            return self.read_from_disk(path, label);
        }
        let file = match record::find(path, &self.place.dirs)? {
            Some(file) => file,
            None => {
                let on_disk = self.read_from_disk(path, label);
                // A run may have started, and its command written the file, since the first look.
                let Some(file) = record::find(path, &self.place.dirs)? else { return on_disk };
                file
            }
        };
        self.recorded_in.get_or_insert(file.workspace);
        Ok((file.path, file.bytes))
    }

    fn read_from_disk(&self, path: &Path, label: &str) -> Result<(PathBuf, Vec<u8>)> {
        if self.purpose == Purpose::Discovered
            && let Some(link) = files::link_within(path, self.place.base())
        {
            bail!(
                "{} is a symbolic link, which a sandboxed command could replace; \
                 use a plain file, and name the link's target in `extends`",
                link.display()
            );
        }
        let failed = || format!("cannot read the profile {label}");
        let real = path.canonicalize().with_context(failed)?;
        let bytes = files::read(&real).with_context(failed)?;
        Ok((real, bytes))
    }

    /// `validate` also takes a copy of the personal file for one, such as that in a dotfiles folder.
    fn is_personal(&self, path: &Path, layer: &Layer) -> bool {
        let lists_workspaces =
            || layer.settings.iter().any(|(_, one)| matches!(one, Setting::ListedWorkspace(_)));
        match self.purpose {
            Purpose::Personal => true,
            Purpose::Validation if path.ends_with(personal::NAME) => {
                lists_workspaces() || path.ends_with(Path::new("sbx").join(personal::NAME))
            }
            _ => false,
        }
    }

    /// The file asked for may be quoted, unless it is a link. For one that the user named, so may
    /// the profiles of the same project, and the user's own.
    fn may_quote(&self, path: &Path, real: &Path, is_users: bool) -> bool {
        if self.open.is_empty() && (self.purpose == Purpose::Discovered || !path.is_symlink()) {
            return true;
        }
        let beside = self.open.first().and_then(|(top, _)| top.parent());
        let is_near = [beside, self.place.workspace.as_deref()]
            .into_iter()
            .flatten()
            .any(|folder| real.starts_with(folder));
        self.purpose != Purpose::Discovered
            && (is_users || is_near && files::has_profile_extension(real))
    }

    fn add(&mut self, mut profile: Profile) {
        let parents = match profile.is_personal {
            true => vec![(0..0, "default".into())],
            false => profile.layer.parents(),
        };
        for (span, parent) in parents {
            // What is not even a profile must not choose a file name for a message.
            let most = if profile.quotable { MAX_PROBLEMS } else { 0 };
            if profile.layer.problems.len() > most {
                break;
            }
            if let Err(error) = self.add_parent(&parent, &profile) {
                profile.layer.problems.push(Problem::new("extends", &span, format!("{error:#}")));
            }
        }
        self.profiles.push(profile);
    }

    fn add_parent(&mut self, parent: &str, child: &Profile) -> Result<()> {
        if let Some(name) = files::as_name(parent.as_ref()) {
            return self.add_name(name);
        }
        if Path::new(parent).has_root() || parent.starts_with('~') {
            bail!("`extends` takes names and relative files, so that it holds on every machine");
        }
        let beside = |file: &Path| file.with_file_name("").join(parent).components().collect();
        let path: PathBuf = beside(child.path.as_deref().unwrap_or(Path::new("")));
        let shown: PathBuf = beside(Path::new(&child.label));
        self.add_file(&path, shown.strip_prefix(".").unwrap_or(&shown), child.is_users)
    }
}
