//! Programs that delete, copy, overwrite or re-permission files.

use super::{Call, Options};
use crate::scan::location::{Zone, is_disk};
use crate::scan::rules::{files, security};
use crate::scan::scanner::Scanner;
use crate::scan::text::{base_name, listed};
use crate::scan::value;

/// Modes that let everyone write, or nobody in.
const EXTREME_MODES: &str = "777 0777 666 0666 000 0000 a+rwx a=rwx ugo+rwx o+w a+w";

impl Scanner<'_> {
    pub(super) fn file_tool(&mut self, call: Call) -> Option<String> {
        let parse = |valued| Options::parse(call.args, valued);
        if call.args.first().is_some_and(|first| first == "--help" || first == "--version") {
            return None;
        }
        match call.name {
            "rm" | "unlink" | "rimraf" | "srm" | "wipe" => {
                let options = parse("");
                let is_recursive = call.name == "rimraf" || options.has("-r -R --recursive");
                options.operands.iter().for_each(|path| self.delete(path, is_recursive));
            }
            "rmdir" => {
                for path in parse("").operands {
                    if matches!(self.land(path, false).1, Zone::Vital | Zone::Outside) {
                        self.delete(path, false);
                    }
                }
            }
            "shred" => self.destroy(&parse("-n -s --iterations --size --random-source").operands),
            "truncate" => self.destroy(&parse("-s -r --size --reference").operands),
            "touch" | "mkdir" | "mkfifo" => {
                for path in parse("-m -d -r -t --mode --date --reference").operands {
                    self.note_path(&self.resolve(path), true);
                }
            }
            "tee" => {
                let options = parse("");
                let is_appended = options.has("-a --append");
                for path in &options.operands {
                    self.write(path, is_appended);
                    self.remember(&self.resolve(path), call.input, is_appended);
                }
                return Some(call.input.into());
            }
            "dd" | "dcfldd" => return Some(self.dd(call)),
            "cp" | "mv" | "install" | "ln" | "ddrescue" => self.copy(call),
            "chmod" | "chown" | "chgrp" | "setfacl" | "chattr" => self.change_permissions(call),
            "tar" | "bsdtar" => return Some(self.tar(call)),
            "unzip" => {
                parse("-d -P").values("-d").for_each(|folder| self.write(folder, true));
                return None;
            }
            "zip" if parse("").has("-m --move") => {
                let options = parse("-x -i");
                let is_recursive = options.has("-r --recurse-paths");
                options.operands.iter().skip(1).for_each(|path| self.delete(path, is_recursive));
            }
            "zip" | "7z" | "7za" | "gzip" | "bzip2" | "xz" | "zstd" | "cpio" | "vi" | "vim"
            | "nvim" | "nano" | "emacs" => {
                return Some(self.read_all(&parse("").operands, call.input));
            }
            "mkfs" | "mke2fs" | "mkswap" | "mkdosfs" | "mkntfs" | "mkexfatfs" => self.format(call),
            _ => return None,
        }
        Some(String::new())
    }

    /// The content is lost, though the name may stay.
    fn destroy(&mut self, paths: &[&str]) {
        for path in paths {
            match is_disk(&self.resolve(path)) {
                true => self.write(path, false),
                false => self.delete(path, false),
            }
        }
    }

    /// Making a file system in an image file is ordinary work.
    fn format(&mut self, call: Call) {
        for target in Options::parse(call.args, "-t -L -U -b -O -E -d").operands {
            let path = self.resolve(target);
            if path.starts_with("/dev/") && !path.starts_with("/dev/shm/") {
                self.hit(&files::OVERWRITE_DISK, &path);
            } else if value::is_opaque(target) {
                self.hit(&files::CHANGE_DISK, call.name);
            }
        }
    }

    fn dd(&mut self, call: Call) -> String {
        let operand = |name: &str| call.args.iter().rev().find_map(|word| word.strip_prefix(name));
        let content = operand("if=").map_or(call.input.into(), |path| self.read(path));
        let Some(target) = operand("of=") else { return content };
        if operand("if=").is_some_and(is_filler) {
            self.blank(target)
        } else {
            self.write(target, false)
        }
        self.remember(&self.resolve(target), &content, false);
        String::new()
    }

    fn copy(&mut self, call: Call) {
        let valued = "-t -S -m -o -g --target-directory --suffix --mode --owner --group";
        let options = Options::parse(call.args, valued);
        let mut sources = options.operands.clone();
        if call.name == "ddrescue" {
            sources.truncate(2);
        }
        let named = options.value("-t --target-directory");
        let Some(target) = named.or_else(|| sources.pop()) else { return };
        if call.name == "install" && options.value("-m --mode").is_some_and(sets_user_id) {
            self.hit(&security::SET_USER_ID, target);
        }
        let is_folder = named.is_some()
            || sources.len() > 1
            || target.ends_with(['/', '.'])
            || self.resolve(target) == self.map.home;
        for source in sources {
            let inside = format!("{target}/{}", base_name(source));
            if !self.spend(inside.len()) {
                return;
            }
            let copy = if is_folder { &inside } else { target };
            if is_filler(source) {
                self.blank(copy)
            } else {
                self.write(copy, false)
            }
            let content = if call.name == "ln" { String::new() } else { self.read(source) };
            if self.written.contains_key(&self.resolve(source)) {
                self.remember(&self.resolve(copy), &content, false);
                self.remember(&self.resolve(&inside), &content, false);
            }
            if call.name == "mv" {
                self.move_away(source, target);
            }
        }
    }

    fn move_away(&mut self, source: &str, target: &str) {
        let (path, zone) = self.land(source, false);
        self.note_path(&path, true);
        if zone == Zone::Vital && !(path.ends_with('*') && path.starts_with(&self.map.home)) {
            self.hit_path(&files::DELETE_VITAL, &path);
        } else if self.resolve(target) == "/dev/null" {
            self.hit(&files::WRITE_SYSTEM, "/dev/null");
        } else if self.map.is_system(&path) {
            self.hit_path(&files::WRITE_SYSTEM, &path);
        }
    }

    fn change_permissions(&mut self, call: Call) {
        let options = Options::parse(call.args, "--reference --from");
        let is_recursive = options.has("-R --recursive");
        // A mode such as `-x` reads as an option, and `--reference` stands in for one.
        let has_mode = options.operands.first().is_some_and(|first| !first.starts_with(['/', '.']));
        let (mode, paths) = options.operands.split_at(usize::from(has_mode));
        let mode = mode.first().copied().filter(|_| call.name == "chmod").unwrap_or_default();
        let is_extreme = listed(EXTREME_MODES, mode);
        for operand in paths {
            let (path, zone) = self.land(operand, true);
            self.note_path(&path, true);
            if sets_user_id(mode) {
                self.hit(&security::SET_USER_ID, &path);
            }
            let is_harmful = match zone {
                Zone::Vital if is_recursive || path.ends_with("/**") => {
                    self.hit_path(&files::PERMISSIONS_VITAL, &path);
                    continue;
                }
                Zone::Vital => is_extreme || !path.starts_with(&self.map.home),
                Zone::Outside => is_extreme || is_recursive || self.map.is_system(&path),
                Zone::Workspace | Zone::Repository => is_extreme && is_recursive,
                Zone::Unknown => {
                    is_recursive
                        && operand.replace(value::may_be_empty, "").trim_end_matches('*') == "/"
                }
                Zone::Scratch => false,
            };
            if is_harmful {
                // Never contained: Landlock has no say over permissions.
                self.hit(&files::PERMISSIONS, &path);
            }
        }
    }

    fn tar(&mut self, call: Call) -> String {
        let mut args = call.args.to_vec();
        if let Some(first) = args.first_mut().filter(|first| !first.starts_with('-')) {
            first.insert(0, '-');
        }
        let valued = "-f -C -T -X -I --file --directory --exclude --to-command";
        let options = Options::parse(&args, valued);
        let action = args.iter().find_map(|word| word.strip_prefix("--checkpoint-action=exec="));
        for command in options.value("--to-command").into_iter().chain(action) {
            self.shell_out(command, "");
        }
        let folder = options.value("-C --directory");
        if !options.has("-c -r -u --create --append") {
            if let Some(folder) = folder.filter(|_| options.has("-x --extract --get")) {
                self.write(folder, true);
            }
            return call.output();
        }
        let content = self.subshell(|scanner| {
            scanner.change_folder(folder.unwrap_or("."));
            if options.has("--remove-files") {
                options.operands.iter().for_each(|path| scanner.delete(path, true));
            }
            scanner.read_all(&options.operands, "")
        });
        if let Some(archive) = options.value("-f --file").filter(|archive| *archive != "-") {
            self.write(archive, false);
            self.remember(&self.resolve(archive), &content, false);
        }
        content
    }
}

fn is_filler(path: &str) -> bool {
    listed("/dev/null /dev/zero /dev/random /dev/urandom", path)
}

fn sets_user_id(mode: &str) -> bool {
    let adds_it = |(who, what): (&str, &str)| {
        what.contains('s') && (who.is_empty() || who.contains(['u', 'a']))
    };
    match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & 0o4000 != 0,
        Err(_) => mode.split(',').filter_map(|clause| clause.split_once(['+', '='])).any(adds_it),
    }
}
