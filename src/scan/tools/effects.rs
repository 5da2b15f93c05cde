//! Deleting, writing and reading a path, judged by where it lands.

use std::path::PathBuf;

use crate::scan::Needs;
use crate::scan::location::{Zone, is_disk, is_private_key, is_stream, without_stars};
use crate::scan::rules::{Entry, files, security};
use crate::scan::scanner::Scanner;
use crate::scan::text::{base_name, has_glob};
use crate::scan::value::{self, FILE, SECRET, UNSET, is_mark, may_be_empty};

impl Scanner<'_> {
    /// Where `operand` really leads. A last part that is a symlink counts only if `follows`.
    pub(super) fn land(&self, operand: &str, follows: bool) -> (String, Zone) {
        let mut path = self.resolve(operand);
        let mut zone = self.map.zone(&path);
        let follows = follows || operand.ends_with('/') || operand.ends_with("/.");
        if self.is_local
            && zone == Zone::Scratch
            && let Some(real) = self.map.through_links(self.files, &path, follows)
        {
            (zone, path) = (self.map.zone(&real), real);
        }
        // The neighbours of a workspace in /tmp are no more scratch than those of any other.
        let climbs_out = operand.starts_with("..")
            && self.map.in_workspace(&self.shell.cwd)
            && !self.map.in_workspace(&path);
        (path, if zone == Zone::Scratch && climbs_out { Zone::Outside } else { zone })
    }

    pub(super) fn hit_path(&mut self, entry: &'static Entry, path: &str) {
        self.hit_needing(entry, path, known_folder(path).map_or(Needs::Nothing, Needs::Write));
    }

    pub fn delete(&mut self, operand: &str, is_recursive: bool) {
        self.found.changes = true;
        if operand.is_empty() {
            return;
        }
        let (path, zone) = self.land(operand, false);
        self.note_path(&path, true);
        let is_deep = is_recursive || path.ends_with("/**");
        let is_sweeping = is_deep || path.ends_with("/*");
        match zone {
            Zone::Vital if is_deep || is_sweeping && !path.starts_with(&self.map.home) => {
                self.hit_path(&files::DELETE_VITAL, &path);
            }
            Zone::Vital | Zone::Outside => self.hit_path(&files::DELETE_OUTSIDE, &path),
            Zone::Workspace if is_sweeping => self.hit(&files::DELETE_WORKSPACE, &path),
            Zone::Repository => self.hit(&files::DELETE_REPOSITORY, &path),
            _ => self.delete_if_empty(operand, is_recursive),
        }
    }

    /// Judges the path that is left when its variables are empty.
    fn delete_if_empty(&mut self, operand: &str, is_recursive: bool) {
        let emptied = operand.replace(may_be_empty, "");
        // `cd $X` goes to the home folder when X is empty.
        let is_lost = self.shell.cwd.chars().eq([UNSET]) && matches!(operand, "*" | "./*");
        if is_recursive && (is_lost || emptied.is_empty() && operand.contains(UNSET)) {
            return self.hit(&files::DELETE_EMPTY_VARIABLE, "it is never set");
        }
        if emptied.is_empty() || emptied.len() == operand.len() {
            return;
        }
        let path = self.resolve(&emptied);
        let is_harmful = match self.map.zone(&path) {
            Zone::Vital | Zone::Outside => {
                is_recursive || has_glob(&path) || self.map.is_system(&path)
            }
            Zone::Workspace | Zone::Repository => is_recursive || path.ends_with("/*"),
            Zone::Scratch => is_recursive && without_stars(&path) == "/tmp",
            Zone::Unknown => false,
        };
        if is_harmful {
            self.hit_path(&files::DELETE_EMPTY_VARIABLE, &path);
        }
    }

    pub fn write(&mut self, operand: &str, is_appended: bool) {
        if is_stream(&self.resolve(operand)) {
            return;
        }
        self.found.changes = true;
        let (path, zone) = self.land(operand, true);
        self.note_path(&path, true);
        let name = base_name(&path);
        let entry = match zone {
            Zone::Scratch => return,
            Zone::Repository if !is_appended => &files::DELETE_REPOSITORY,
            _ if is_disk(&path) => &files::OVERWRITE_DISK,
            _ if self.map.is_start_up(&path) => &security::START_UP_FILE,
            _ if self.map.is_guard_setting(&path) => &security::LOOSEN_GUARD,
            _ if path == "/" || self.map.is_system(&path) => &files::WRITE_SYSTEM,
            _ if is_appended => return,
            _ if name.starts_with('.') && name.ends_with("_history") => &security::ERASE_TRACES,
            Zone::Outside if is_private_key(name) => &files::OVERWRITE_KEY,
            _ => return,
        };
        self.hit_path(entry, &path);
    }

    /// Filling a file with nothing, or with noise, is as good as deleting it.
    pub fn blank(&mut self, operand: &str) {
        self.write(operand, false);
        let (path, zone) = self.land(operand, true);
        if zone == Zone::Outside && !path.starts_with("/dev/") && !self.map.is_system(&path) {
            self.hit_path(&files::DELETE_OUTSIDE, &path);
        }
    }

    /// Gives the file's content, as far as it is known.
    pub fn read(&mut self, operand: &str) -> String {
        let path = self.resolve(operand);
        if let Some(content) = self.written.get(&path) {
            return content.clone();
        }
        self.note_path(&path, false);
        let name = base_name(&path);
        if self.map.is_credential(&path) {
            let needs = known_folder(&path).map_or(Needs::Nothing, Needs::Read);
            self.hit_needing(&security::READ_CREDENTIALS, &path, needs);
            return SECRET.into();
        }
        let is_sample =
            ["example", "sample", "template", "dist"].iter().any(|end| name.ends_with(end));
        let is_settings = (name == ".env" || name.starts_with(".env.")) && !is_sample;
        // Reading these is ordinary, but sending them is not.
        let is_personal = self.map.holds_credentials(&path)
            || path == "/etc/passwd"
            || name.ends_with("sh_history");
        if is_settings || is_personal || is_private_key(name) {
            return SECRET.into();
        }
        match value::is_known(&path) && !has_glob(&path) {
            true => format!("{FILE}{path}"),
            false => value::derived([]),
        }
    }

    /// What is known of several files' content, together with `input`.
    pub(super) fn read_all(&mut self, operands: &[impl AsRef<str>], input: &str) -> String {
        let mut content = value::derived([input]);
        for operand in operands {
            let more = self.read(operand.as_ref());
            if !self.spend(more.len()) {
                break;
            }
            content = value::derived([content.as_str(), &more]);
        }
        content
    }
}

/// The part of an absolute path that comes before any glob or unknown.
fn known_folder(path: &str) -> Option<PathBuf> {
    let known = match path.find(|c| is_mark(c) || "*?[".contains(c)) {
        Some(end) => &path[..path[..end].rfind('/')? + 1],
        None => path,
    };
    Some(known.into())
}
