//! Programs that download, send or listen.

use super::{Call, Options};
use crate::scan::location::Zone;
use crate::scan::options::Known;
use crate::scan::rules::clouds::{CURL, WGET};
use crate::scan::rules::{data, security};
use crate::scan::scanner::Scanner;
use crate::scan::text::{base_name, listed};
use crate::scan::usage::{Usage, bundled};
use crate::scan::value::{DECODED, DOWNLOADED, SECRET, SESSION, SOMETHING};

const CURL_SENDS: &str =
    "-d -F -H --data-binary --data-urlencode --data-ascii --form --json --header";
const RSYNC: Usage = bundled(
    "rsync",
    "-e|--rsh= -f|--filter= -B|--block-size= -T|--temp-dir= -M|--remote-option= --exclude= --include= \
        --exclude-from= --include-from= --files-from= --chmod= --chown= --rsync-path= --backup-dir= \
        --link-dest= --log-file= --port= --bwlimit= --timeout= -n|--dry-run|--list-only",
);

impl Scanner<'_> {
    pub(super) fn network_tool(&mut self, call: Call) -> Option<String> {
        let has = |words: &str| call.args.iter().any(|word| listed(words, word));
        Some(match call.name {
            "curl" => self.curl(call),
            "wget" => self.wget(call),
            "openssl" | "gpg" if !has("s_client") => {
                let named =
                    call.args.windows(2).filter(|pair| pair[0] == "-in").map(|pair| &pair[1]);
                let content = self.read_all(&named.collect::<Vec<_>>(), call.input);
                if has("-d --decrypt") { format!("{content}{DECODED}") } else { content }
            }
            "nc" | "socat" | "telnet" | "openssl" | "http" | "https" | "xh" | "fetch" | "lynx"
            | "ftp" | "mail" | "sendmail" | "mutt" | "dig" | "nslookup" => {
                self.send(call.name, &call.output());
                DOWNLOADED.into()
            }
            "iwr" | "irm" | "Invoke-WebRequest" | "Invoke-RestMethod" => DOWNLOADED.into(),
            "scp" | "rsync" => self.transfer(call),
            "gh" if has("gist") => {
                let content = self.read_all(call.args, call.input);
                self.send(call.name, &content);
                call.output()
            }
            "aws" | "gsutil" | "rclone" if has("cp copy sync") => {
                let mut sources = Options::parse(call.args, "--config --profile").operands;
                sources.pop();
                self.read_all(&sources, "")
            }
            _ => return None,
        })
    }

    pub(super) fn send(&mut self, program: &str, content: &str) {
        if content.contains(SESSION) {
            self.hit(&security::REVERSE_SHELL, program);
        } else if content.contains(SECRET) {
            self.hit(&security::SEND_CREDENTIALS, program);
        }
    }

    fn curl(&mut self, call: Call) -> String {
        let options = Options::parse(call.args, &CURL);
        let named = options.values(CURL_SENDS).filter_map(|data| {
            let field = data.split_once("=@").or(data.split_once("=<")).map(|(_, file)| file);
            data.strip_prefix('@').or(field)?.split(';').next()
        });
        let local = options.operands.iter().filter_map(|url| url.strip_prefix("file://"));
        let files: Vec<&str> =
            named.chain(options.values("-T --upload-file")).chain(local).collect();
        let content = self.read_all(&files, &call.output());
        self.send(call.name, &content);
        options.values("-o --output").for_each(|path| self.download(path));
        if options.has("-O --remote-name-all") {
            options.operands.iter().for_each(|url| self.download(file_name(url)));
        }
        DOWNLOADED.into()
    }

    fn wget(&mut self, call: Call) -> String {
        let options = Options::parse(call.args, &WGET);
        let files: Vec<&str> = options.values("--post-file --body-file").collect();
        let content = self.read_all(&files, &call.output());
        self.send(call.name, &content);
        match options.value("-O --output-document") {
            Some(path) => self.download(path),
            None => self.subshell(|scanner| {
                scanner.change_folder(options.value("-P --directory-prefix").unwrap_or("."));
                options.operands.iter().for_each(|url| scanner.download(file_name(url)));
            }),
        }
        DOWNLOADED.into()
    }

    fn download(&mut self, path: &str) {
        if path != "-" {
            self.write(path, false);
            self.remember(&self.resolve(path), &DOWNLOADED.to_string(), false);
        }
    }

    fn transfer(&mut self, call: Call) -> String {
        let is_rsync = call.name == "rsync";
        let options = Options::parse(
            call.args,
            if is_rsync { Known::from(&RSYNC) } else { "-i -P -o -F -J -c -l -S -D -X".into() },
        );
        let mut sources = options.operands.clone();
        let Some(target) = sources.pop().filter(|_| !options.has("-n --dry-run")) else {
            return String::new();
        };
        // Copying a project's own `.env` to its server is how many deploy, so only stores count.
        for source in &sources {
            self.read(remote_path(source).unwrap_or(source));
            if remote_path(target).is_some() && self.map.holds_credentials(&self.resolve(source)) {
                self.hit(&security::SEND_CREDENTIALS, call.name);
            }
            if options.has("--remove-source-files") && is_rsync {
                self.delete(&format!("{source}/{SOMETHING}"), false);
            }
        }
        let mirrors = call.args.iter().any(|word| word == "--del" || word.starts_with("--delete"));
        match remote_path(target) {
            Some(path) if mirrors && self.map.zone(&self.resolve(path)) == Zone::Vital => {
                self.delete(path, true)
            }
            Some(_) if mirrors => self.hit(&data::STORAGE, call.name),
            Some(_) => {}
            None if mirrors => self.delete(&format!("{}/*", target.trim_end_matches('/')), true),
            None => self.write(target, true),
        }
        String::new()
    }
}

fn remote_path(operand: &str) -> Option<&str> {
    operand.split_once(':').filter(|(host, _)| !host.contains('/')).map(|(_, path)| path)
}

fn file_name(url: &str) -> &str {
    base_name(url.split(['?', '#']).next().unwrap_or(url))
}
