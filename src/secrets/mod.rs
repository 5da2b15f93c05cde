//! What counts as a secret: in the environment, in a command and on disk.

mod find;
mod names;
mod paths;
mod redact;
mod shapes;
#[cfg(target_os = "linux")]
mod veil;

use std::ffi::OsStr;

pub use paths::{HOME_CREDENTIALS, SYSTEM_CREDENTIALS, is_credential};
pub use redact::{Redactor, redact, redact_prose};
pub use shapes::token_prefix;
#[cfg(target_os = "linux")]
pub use veil::Veil;

/// These hold paths, which may be named anything, and little works without them.
const NEVER_SECRET: &[&str] = &["PATH", "PWD", "OLDPWD", "HOME", "TMPDIR", "LS_COLORS"];

/// Whether a variable looks secret, by its name or by its value.
pub fn is_secret_variable(name: &OsStr, value: &OsStr) -> bool {
    let name = name.to_string_lossy();
    if value.is_empty() || NEVER_SECRET.contains(&&*name) {
        return false;
    }
    // A proxy's address may lack its scheme.
    let has_login = name.to_ascii_lowercase().ends_with("proxy")
        && value.to_string_lossy().split_once('@').is_some_and(|(login, _)| {
            login.rsplit("://").next().is_some_and(|it| it.contains(':'))
        });
    has_login
        || name == "KEY"
        || names::is_secret_name(name.as_bytes())
        || find::holds_secret(value.as_encoded_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_secret(assignment: &str) -> bool {
        let (name, value) = assignment.split_once('=').unwrap_or((assignment, "x"));
        is_secret_variable(name.as_ref(), value.as_ref())
    }

    #[test]
    fn secrets_are_known_by_name() {
        let names = "GITHUB_TOKEN PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID \
            OPENAI_API_KEY API_KEY_2 npm_config__authToken DB_PASS SSHPASS SENTRY_DSN GH_PAT KEY \
            SLACK_WEBHOOK_URL SECRET_KEY_BASE DOCKER_AUTH_CONFIG apiKey SSH_AUTH_SOCK BW_SESSION \
            CARGO_REGISTRIES_MINE_TOKEN TF_TOKEN_app_example_org APP_SECRETS MY_CREDENTIALS \
            PGPASS DBPASS";
        for name in names.split_whitespace() {
            assert!(is_secret(name), "{name}");
        }
    }

    #[test]
    fn secrets_are_known_by_value() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        for value in [
            &token,
            "postgres://app:hunter2@db/app",
            "Server=db;Password=hunter2",
            "-Dhttp.proxyPassword=hunter2",
            "-----BEGIN OPENSSH PRIVATE KEY-----\nabc",
            "Bearer abcdef0123456789",
        ] {
            assert!(is_secret(&format!("PLAIN={value}")), "{value}");
        }
    }

    #[test]
    fn what_builds_need_is_kept() {
        let names = "PATH PWD GIT_AUTHOR_NAME SSL_CERT_FILE TOKENIZERS_PARALLELISM KEYMAP MONKEY \
            GIT_CONFIG_KEY_0 MAX_TOKENS PASSENGER_ENV CACHE_KEY SSH_PUBLIC_KEY XDG_SESSION_TYPE \
            PASSWORD_STORE_DIR GOPRIVATE GIT_ASKPASS COMPASS PYTHON_KEYRING_BACKEND GITHUB_TOKEN=";
        let assignments = [
            "MAKEFLAGS= -j4 --jobserver-auth=3,4",
            "CARGO_MAKEFLAGS=-j --jobserver-fds=8,9 --jobserver-auth=fifo:/tmp/f",
            "PYTHONPATH=/opt/secret:/src/sk-learn-examples-and-other-things",
            "REMOTE=ssh://git@example.org:22/a/b@c",
            "REGISTRY=http://localhost:4873/@scope/name",
            "GITHUB_SHA=0123456789abcdef0123456789abcdef01234567",
        ];
        for assignment in names.split_whitespace().chain(assignments) {
            assert!(!is_secret(assignment), "{assignment}");
        }
    }
}
