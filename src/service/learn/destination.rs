//! Where a learned profile goes, and how it names its parent from there.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::host::Place;
use crate::profile::{self, Overrides};
use crate::report::folders::common_ancestor;

pub struct Destination<'a> {
    /// Its folder is resolved. `None` is stdout.
    file: Option<PathBuf>,
    replace: bool,
    place: &'a Place,
}

impl<'a> Destination<'a> {
    /// Refuses now what could not be written after all the runs.
    pub fn new(file: Option<&Path>, replace: bool, place: &'a Place) -> Result<Self> {
        let locate = |file: &Path| {
            let (whole, shown) = (place.cwd.join(file), file.display());
            let is_toml = whole.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
            ensure!(is_toml, "a learned profile is TOML; give {shown} a name that ends in .toml");
            ensure!(
                replace || whole.symlink_metadata().is_err(),
                "{shown} exists already; name another file, or replace it with --force"
            );
            let folder = whole.with_file_name("").canonicalize();
            let folder = folder.with_context(|| format!("cannot write {shown}"))?;
            Ok(folder.join(whole.file_name().unwrap_or_default()))
        };
        Ok(Self { file: file.map(locate).transpose()?, replace, place })
    }

    /// The profile that a run would use, as `extends` must spell it.
    pub fn parent(&self, overrides: &mut Overrides) -> Result<String> {
        let file = match &overrides.profile {
            Some(reference) => match profile::as_name(reference) {
                Some(name) => return Ok(name.into()),
                None => self.place.cwd.join(reference),
            },
            None => match profile::discover(self.place)? {
                // An empty one is what `> sbx.toml` has just made.
                Some(file) if !file.metadata().is_ok_and(|found| found.len() == 0) => file,
                _ => {
                    overrides.is_implied = true;
                    return Ok(overrides.profile.insert("default".into()).display().to_string());
                }
            },
        };
        let failed = || format!("cannot read the profile {}", file.display());
        let real = file.canonicalize().with_context(failed)?;
        let folder = self.file.as_deref().and_then(Path::parent).unwrap_or(&self.place.cwd);
        let shared = common_ancestor(folder, &real).components().count();
        let up = folder.iter().skip(shared).map(|_| "..".as_ref());
        let relative: PathBuf = up.chain(real.iter().skip(shared)).collect();
        let start = if relative.starts_with("..") { "" } else { "./" };
        Ok(format!("{start}{}", relative.to_str().context("the profile's path is not UTF-8")?))
    }

    /// The rules of the profiles that learning starts from must not be lost.
    pub fn spare(&self, parents: &[std::ffi::OsString]) -> Result<()> {
        let real = self.file.as_ref().and_then(|file| file.canonicalize().ok());
        ensure!(
            real.is_none_or(|real| !parents.contains(&real.into())),
            "the new profile would replace one that it extends; name another file, or start \
             afresh with --profile default"
        );
        Ok(())
    }

    /// For a file, says how to use it.
    pub fn write(&self, text: &str, stdout: &mut impl Write) -> Result<Option<String>> {
        let Some(file) = &self.file else {
            return Ok(stdout.write_all(text.as_bytes()).map(|()| None)?);
        };
        let shown = file.strip_prefix(&self.place.cwd).unwrap_or(file).display();
        let write = || {
            let mode = std::fs::Permissions::from_mode(0o666);
            let mut new =
                tempfile::Builder::new().permissions(mode).tempfile_in(file.with_file_name(""))?;
            new.write_all(text.as_bytes())?;
            anyhow::Ok(if self.replace { new.persist(file) } else { new.persist_noclobber(file) }?)
        };
        write().with_context(|| format!("cannot write {shown}, which would have been:\n{text}"))?;
        Ok(Some(match *file == self.place.base().join("sbx.toml") {
            true => format!("wrote {shown}; read it, then run `sbx profile trust`"),
            false => format!("wrote {shown}; read it, then pass it to --profile"),
        }))
    }
}
