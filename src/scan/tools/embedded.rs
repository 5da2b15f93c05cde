//! Programs that do their own job, and also run code that one of their arguments holds.

use super::{Call, canonical};
use crate::scan::language::Language;
use crate::scan::rules::reading;
use crate::scan::scanner::Scanner;
use crate::scan::text::listed;

/// yarn, pnpm and bun run a project's tools by name, as they do its scripts.
const PROJECT_TOOLS: &str = "prisma cdk wrangler vercel firebase supabase sequelize typeorm knex \
    drizzle-kit serverless sls sst netlify lerna changeset";
const DOWNLOADS: &str = "iwr irm invoke-webrequest invoke-restmethod curl wget";

impl Scanner<'_> {
    pub(super) fn embedded_code(&mut self, call: Call) {
        let after = |names| values_after(call.args, names);
        let mut words = call.args.iter().map(String::as_str);
        let (language, texts) = match call.name {
            "ssh" | "scp" | "sftp" => (Language::Shell, words.filter_map(ssh_command).collect()),
            "hyperfine" | "concurrently" | "concurrent" => {
                (Language::Shell, words.filter(|word| word.contains(' ')).collect())
            }
            "man" => (Language::Shell, after("-P --pager")),
            "rsync" => (Language::Shell, after("-e --rsh")),
            "zip" => (Language::Shell, after("-TT --unzip-command")),
            "salt" | "salt-call" | "salt-ssh" => (Language::Shell, after("cmd.run cmd.shell")),
            "vi" | "vim" | "nvim" | "ex" => {
                let commands = words.map(|word| word.trim_start_matches(['+', ':']));
                (Language::Shell, commands.filter_map(|text| text.strip_prefix('!')).collect())
            }
            "aws" if call.args.iter().any(|word| word == "athena") => {
                (Language::Sql, after("--query-string"))
            }
            "aws" | "gcloud" => (Language::Sql, after("--sql --ddl")),
            "influx" => (Language::Sql, after("-execute")),
            "bq" if call.args.iter().any(|word| word == "query") => {
                (Language::Sql, words.rfind(|word| word.contains(' ')).into_iter().collect())
            }
            // `nix run nixpkgs#git -- status`
            "nix" if call.args.first().is_some_and(|first| first == "run") => {
                let name =
                    words.find_map(|word| word.rsplit_once('#')).map(|(_, name)| name.into());
                let args = call.args.iter().skip_while(|word| *word != "--").skip(1).cloned();
                if let Some(name) = name {
                    self.spawn(&[name].into_iter().chain(args).collect::<Vec<_>>(), call.input);
                }
                return;
            }
            "yarn" | "pnpm" | "bun" => return self.tool_by_name(call, PROJECT_TOOLS),
            "microk8s" | "minikube" | "k3s" | "k0s" => {
                return self.tool_by_name(call, "kubectl helm ctr crictl");
            }
            "powershell" | "pwsh" | "cmd" => return self.windows_shell(call),
            "iex" | "Invoke-Expression" => {
                self.runs_foreign_code(&call.output());
                return;
            }
            _ => return,
        };
        for text in texts.into_iter().filter(|text| !text.starts_with('-')) {
            self.subshell(|scanner| scanner.code(language, text, ""));
        }
    }

    fn tool_by_name(&mut self, call: Call, tools: &str) {
        let Some((name, args)) = call.args.split_first() else { return };
        self.apply_profile_rules(name, args);
        if listed(tools, name) {
            self.apply_patterns(Call { name, args, ..call });
        }
    }

    /// Neither language is parsed: the text is cut at punctuation, and each piece tried as a call.
    fn windows_shell(&mut self, call: Call) {
        let leads = |word: &String| listed("-c -command /c //c /k", &word.to_ascii_lowercase());
        let Some(at) = call.args.iter().position(leads) else { return };
        let text = call.args[at + 1..].join(" ");
        let (mut evaluates, mut downloads) = (false, false);
        for piece in text.split([';', '|', '&', '(', ')', '{', '}', '\n']) {
            let words = piece.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into());
            let words: Vec<String> = words.collect();
            let Some((name, args)) = words.split_first() else { continue };
            let lower = name.to_ascii_lowercase();
            evaluates |= listed("iex invoke-expression", &lower);
            downloads |= listed(DOWNLOADS, &lower) || lower.ends_with(".downloadstring");
            self.apply_patterns(Call { name: canonical(name), args, ..call });
        }
        if evaluates && downloads {
            self.hit(&reading::RUN_DOWNLOADED, "");
        }
    }
}

/// The values of `NAME VALUE` and `NAME=VALUE`.
fn values_after<'a>(args: &'a [String], names: &str) -> Vec<&'a str> {
    let next = args.windows(2).filter(|pair| listed(names, &pair[0])).map(|pair| &*pair[1]);
    let joined = args.iter().filter_map(|word| word.split_once('='));
    next.chain(joined.filter(|(name, _)| listed(names, name)).map(|(_, value)| value)).collect()
}

fn ssh_command(option: &str) -> Option<&str> {
    let (name, text) = option.trim_start_matches("-o").split_once(['=', ' '])?;
    listed("proxycommand localcommand", &name.to_ascii_lowercase()).then_some(text)
}
