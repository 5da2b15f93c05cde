//! Copies of the package managers' settings, without their credentials.

use std::path::{Path, PathBuf};

use super::Survey;

/// A setting whose name holds one of these is left out.
const SECRET_WORDS: &[&str] = &["token", "password", "secret", "auth", "credential", "key"];

impl Survey<'_> {
    pub(super) fn add_tool_settings(&mut self) {
        let cargo = self.cargo_home();
        let config =
            ["config.toml", "config"].iter().find_map(|name| self.read_setting(&cargo.join(name)));
        if let Some(mut table) = config.and_then(|text| text.parse::<toml::Table>().ok()) {
            strip_table(&mut table);
            self.seeds.push((cargo.join("config.toml"), table.to_string().into()));
        }
        // They only say where to download from.
        if self.policy.network.is_open() {
            for file in
                [".npmrc", ".config/pip/pip.conf", ".pip/pip.conf"].map(|file| self.home.join(file))
            {
                let text = self.read_setting(&file);
                self.seeds.extend(text.map(|text| (file, strip_lines(&text).into())));
            }
        }
    }

    pub(super) fn cargo_home(&self) -> PathBuf {
        let named = self
            .variables
            .path("CARGO_HOME")
            .and_then(|path| self.optional(path))
            .map(|found| found.path);
        named.unwrap_or_else(|| self.home.join(".cargo"))
    }

    /// A file of the user's that is to be copied in, unless the policy hides it.
    pub(super) fn read_setting(&self, path: &Path) -> Option<String> {
        let found = self.optional(path)?;
        let mut hidden =
            self.policy.filesystem.hide.iter().filter_map(|spec| self.absolute(&spec.value).ok());
        let is_off_limits =
            self.planted_link(&found).is_some() || hidden.any(|h| found.path.starts_with(h));
        self.optional_text(&found.path).filter(|_| !is_off_limits)
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        || crate::secrets::is_secret_variable("".as_ref(), value.trim().as_ref())
}

fn strip_table(table: &mut toml::Table) {
    table.retain(|name, value| match value {
        toml::Value::Table(inner) if !is_secret(name, "") => {
            strip_table(inner);
            true
        }
        toml::Value::String(text) => !is_secret(name, text),
        other => !is_secret(name, &other.to_string()),
    });
}

fn strip_lines(text: &str) -> String {
    let is_kept = |line: &&str| {
        let (name, value) = line.split_once('=').unwrap_or(("", line));
        !line.trim_start().starts_with(['#', ';']) && !is_secret(name, value)
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_left_out_and_the_rest_stays() {
        let npmrc = "registry=http://r.test/\n//r.test/:_authToken=abc\nproxy=http://u:pw@p.test\n";
        assert_eq!(strip_lines(npmrc), "registry=http://r.test/\n");
        let mut table =
            "build.jobs = 2\nregistries.a = { index = 'x', token = 'abc' }".parse().unwrap();
        strip_table(&mut table);
        assert_eq!(table, "build.jobs = 2\nregistries.a.index = 'x'".parse().unwrap());
    }
}
