//! Text with its secrets taken out.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::Write;
use std::ops::Range;

use super::{find, is_secret_variable};

const MASK: &str = "***";
/// A shorter secret is masked where it stands, but not sought elsewhere: it would match by chance.
const SHORTEST_SOUGHT: usize = 4;
const SHORTEST_FROM_ENVIRONMENT: usize = 8;
/// Keeps the cost linear in the size of the text.
const MOST_SOUGHT: usize = 64;

/// `text` with each secret replaced by `***`.
pub fn redact(text: &str) -> Cow<'_, str> {
    mask(text, find::secrets(text.as_bytes()), |_| ())
}

/// The same for a sentence, in which only a secret's form can tell it.
pub fn redact_prose(text: &str) -> Cow<'_, str> {
    mask(text, find::secrets_in_prose(text.as_bytes()), |_| ())
}

fn mask(text: &str, secrets: Vec<Range<usize>>, mut found: impl FnMut(&str)) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut shown) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        let start = text.floor_char_boundary(secret.start).max(shown);
        let end = text.ceil_char_boundary(secret.end).max(start);
        masked.extend([&text[shown..start], MASK]);
        found(&text[start..end]);
        shown = end;
    }
    (masked + &text[shown..]).into()
}

/// Redacts a command, and then messages that may quote its secrets out of context.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Redactor {
    known: Vec<String>,
    /// Secrets that the command may or may not hold.
    sought: Vec<String>,
}

impl Redactor {
    pub fn seeking(secrets: &[String]) -> Self {
        let sought = secrets.iter().filter(|secret| secret.len() >= SHORTEST_SOUGHT);
        Self { known: Vec::new(), sought: sought.cloned().collect() }
    }

    /// One that knows what this one does, and seeks `secrets` too.
    pub fn also_seeking(&self, secrets: Vec<String>) -> Self {
        let more = secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_FROM_ENVIRONMENT);
        let sought = self.sought.iter().cloned().chain(more).collect();
        Self { known: self.known.clone(), sought }
    }

    pub fn command(&mut self, text: &str) -> String {
        // The caller's shell has already expanded `$TOKEN`, wherever it stood.
        let mut masked = Cow::Borrowed(text);
        for secret in self.sought.clone().iter().filter(|secret| text.contains(*secret)) {
            masked = masked.replace(secret, MASK).into();
            self.remember(secret);
        }
        for (name, value) in std::env::vars_os() {
            if let Some(secret) = value.to_str()
                && secret.len() >= SHORTEST_FROM_ENVIRONMENT
                && masked.contains(secret)
                && is_secret_variable(&name, &value)
            {
                masked = masked.replace(secret, MASK).into();
                self.remember(secret);
            }
        }
        mask(&masked, find::secrets(masked.as_bytes()), |secret| self.remember(secret)).into_owned()
    }

    /// The arguments as a line that a shell would split the same way.
    pub fn argv(&mut self, argv: &[impl AsRef<OsStr>]) -> String {
        let mut joined = String::new();
        for argument in argv {
            joined.push('\0');
            for chunk in argument.as_ref().as_encoded_bytes().utf8_chunks() {
                joined.push_str(chunk.valid());
                for byte in chunk.invalid() {
                    let _ = write!(joined, "\\x{byte:02x}");
                }
            }
        }
        self.command(&joined).split('\0').skip(1).map(quote).collect::<Vec<_>>().join(" ")
    }

    pub fn message(&self, text: &str) -> String {
        self.without_known(&redact(text))
    }

    /// Masks only the secrets that it has found so far.
    pub fn without_known(&self, text: &str) -> String {
        self.known.iter().fold(text.into(), |text: String, secret| text.replace(secret, MASK))
    }

    /// Masks only the secrets that it was made to seek.
    pub fn without_sought(&self, text: &str) -> String {
        let long = self.sought.iter().filter(|secret| secret.len() >= SHORTEST_FROM_ENVIRONMENT);
        long.fold(text.into(), |text: String, secret| text.replace(secret, MASK))
    }

    pub fn found_any(&self) -> bool {
        !self.known.is_empty()
    }

    pub fn remember(&mut self, secret: &str) {
        let is_new = !self.known.iter().any(|known| known == secret);
        if is_new && secret.len() >= SHORTEST_SOUGHT && self.known.len() < MOST_SOUGHT {
            let place = self.known.partition_point(|longer| longer.len() > secret.len());
            self.known.insert(place, secret.into());
        }
    }
}

fn quote(argument: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:=@%+,".contains(c);
    if !argument.is_empty() && argument.split(MASK).all(|part| part.chars().all(is_plain)) {
        return argument.into();
    }
    format!("'{}'", argument.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn secrets_are_masked_and_the_rest_stays() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        for (form, secret) in [
            ("PGPASSWORD=§ psql -h db", "hunter2"),
            ("PGPASSWORD='§' psql", "two words; more"),
            ("export API_KEY=\"§\"; make", r#"a \" b"#),
            ("sh -c 'PGPASSWORD=§ psql -l'", "hunter2"),
            ("docker run -e 'DB_PASS=§' image", "two words"),
            ("psql postgres://app:§@db:5432/app", "p@ss"),
            ("psql postgres://app:§@db/app", "a/b"),
            ("redis-cli -u redis://:§@cache", "hunter2"),
            ("psql 'host=db password=§ user=app'", "hunter2"),
            ("curl -H 'Authorization: Bearer §' example.org", "abc"),
            ("curl -H \"X-Api-Key: §\" example.org", "abc def"),
            ("curl -H 'Cookie: §' example.org", "a=1; b=2"),
            ("curl 'example.org/?access_token=§&page=2'", "abc"),
            ("curl -uadmin:§ example.org", "hunter2"),
            ("curl -su 'admin:§' example.org", "two words"),
            ("ALTER ROLE app PASSWORD\n  '§'", "; a"),
            ("bash -euxc 'TOKEN=§; make'", "hunter2"),
            ("curl -u admin:§ example.org", "hunter2"),
            (r#"curl -d '{"password":"§","a":1}'"#, "two words"),
            (r#"curl -d "{\"password\": \"§\"}""#, "two words"),
            ("tool --password § --verbose", "hunter2"),
            ("tool --password \\\n  § --verbose", "hunter2"),
            ("tool --client-secret=§ go", "é€"),
            ("echo '§' | docker login -u me --password-stdin", "two words"),
            ("echo § | sudo -S ls", "hunter2"),
            ("vault login §", "hunter2"),
            ("openssl enc -aes256 -k § -in a", "hunter2"),
            ("npm config set //example.org/:_authToken §", "hunter2"),
            ("kubectl create secret generic db --from-literal=url=§ -n a", "hunter2"),
            ("tool 'Server=db;Uid=app;Pwd=§;'", "hunter2"),
            ("curl 'https://example.org/a?sv=1&sig=§'", "abc%3D"),
            ("http -a me:§ example.org", "hunter2"),
            ("xh -A bearer -a § example.org", "hunter2"),
            ("curl -b '§' example.org", "a=1; b=2"),
            ("curl http://example.org -sb § -v", "id=hunter2"),
            ("curl -b§ example.org", "id=hunter2"),
            ("sqlplus -S app/§@db @sql/run.sql", "hunter2"),
            ("expdp userid=app/§", "hunter2"),
            ("smbclient //host/share -U 'corp/me%§'", "two words"),
            ("rpcclient --user=me%§ host", "hunter2"),
            ("htpasswd -b users me §", "hunter2"),
            ("htpasswd -nbB -C 10 me '§' > users; ls", "two words"),
            ("psql <<EOF\nCOPY t (a) FROM stdin;\n§\n\\.\nEOF", "1\ta\n2\tb"),
            ("mysql -uroot -p§ app", "hunter2"),
            ("mysql -p'§' app", "two words"),
            ("sshpass -p § ssh -p 22 host", "hunter2"),
            ("docker login -u me -p § example.org", "hunter2"),
            ("aws configure set aws_secret_access_key §", "abc/def"),
            ("ALTER ROLE app PASSWORD '§' VALID UNTIL 'infinity'", "it''s"),
            ("CREATE USER app IDENTIFIED BY '§';", "hunter2"),
            ("UPDATE users SET password = '§' WHERE id = 1", "hunter2"),
            ("git clone https://§@example.org/a", &token),
            ("echo '-----BEGIN RSA PRIVATE KEY-----§-----END RSA PRIVATE KEY-----'", "\nMII\n"),
        ] {
            assert_eq!(redact(&form.replace('§', secret)), form.replace('§', MASK));
        }
    }

    #[test]
    fn ordinary_commands_and_code_are_left_alone() {
        for text in [
            "mkdir -p out && ssh -p 22 host",
            "mysql -p app",
            "curl -b cookies.txt example.org",
            "htpasswd -c users me",
            "sqlplus / as sysdba; cat a/b",
            "http example.org && ls -a src",
            "psql -c 'COPY t FROM STDIN' < rows\nmake",
            "read -p \"Your password: \" word; make; echo \"done\"",
            "docker run -u 1000:1000 -p 80:80 image",
            "docker login --password-stdin example.org",
            "echo \"$TOKEN\" | docker login --password-stdin",
            "echo $(cat file) | sudo -S ls",
            "echo hello | sudo tee file",
            "vault login -method=oidc",
            "psql --no-password app",
            "git commit -m 'reset the password form'",
            "grep token src/auth.rs",
            "cargo test auth::login",
            "TOKEN=$(cat file) PASSWORD=\"$(cat other)\" KEY_2=$KEY make",
            "curl -H \"Authorization: Bearer $TOKEN\" http://localhost:8080/a@b",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn an_argument_is_masked_whole_unless_it_is_code() {
        let line = |argv: &[&str]| Redactor::default().argv(argv);
        assert_eq!(line(&["tool", "--password", "a 'b", ""]), "tool --password *** ''");
        assert_eq!(line(&["htpasswd", "-b", "f", "me", "a b"]), "htpasswd -b f me ***");
        assert_eq!(line(&["sqlplus", "me/a b@db"]), "sqlplus me/***@db");
        assert_eq!(line(&["smbclient", "-U", "me%a b"]), "smbclient -U me%***");
        assert_eq!(line(&["env", "PGPASSWORD=a b;c", "psql"]), "env PGPASSWORD=*** psql");
        assert_eq!(
            line(&["sh", "-c", "PGPASSWORD='a b' psql"]),
            r"sh -c 'PGPASSWORD='\''***'\'' psql'"
        );
    }

    #[test]
    fn a_message_cannot_quote_a_secret_of_the_command() {
        let mut redactor = Redactor::default();
        redactor.command("tool --token hunter2");
        assert_eq!(redactor.message("cannot open hunter2"), "cannot open ***");
    }

    #[test]
    fn a_password_is_found_after_a_long_run_of_user_options() {
        let noise = "-u@".repeat(10_000);
        assert_eq!(redact(&format!("{noise} -u a:hunter2")), format!("{noise} -u a:***"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_arguments_around_a_password_uncover_it(
            noise in prop::collection::vec(r#"(token|mysql|htpasswd|sqlplus|curl|http|-b|-a|/|-p|-u|a://|[=:'"\\$( é@]){0,8}"#, 0..4),
        ) {
            let mut argv = noise.clone();
            argv.extend(["x", "--password", "hunter2"].map(String::from));
            argv.extend(noise);
            prop_assert!(!Redactor::default().argv(&argv).contains("hunter2"));
        }
    }
}
