//! Where and how to connect, gathered as psql does: the string, its service, then `PG*`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::conninfo::{self, Pairs};
use crate::host;
use crate::scan::sql::ClientEncoding;

/// Each key, and the variable that fills it in.
const KEYS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("gssencmode", "PGGSSENCMODE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];
/// Leaving these out weakens nothing.
const IGNORED: &[&str] = &[
    "fallback_application_name",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "sslcompression",
    "sslsni",
    "load_balance_hosts",
];
/// Each asks for a check that this client does not make, so it is refused.
const UNSUPPORTED_VARIABLES: &[&str] = &["PGSSLCRLDIR", "PGREQUIREPEER", "PGREQUIREAUTH"];
const SOCKET_FOLDERS: &[&str] = &["/var/run/postgresql", "/tmp"];
/// Where builds of libpq look for the system's services: Debian's, Red Hat's, from source, others.
const SERVICE_FOLDERS: &[&str] =
    &["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc", "/etc"];
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const FILE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// Dialled in place of `host`.
    pub address: Option<String>,
    pub port: u16,
}

/// It has no `Debug`, since it holds a password.
pub struct Settings {
    values: HashMap<String, String>,
    home: PathBuf,
    pub servers: Vec<Server>,
    pub user: String,
    pub database: String,
    pub ssl_mode: SslMode,
    pub connect_timeout: Option<Duration>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Settings {
    /// `text` is `--database`. Without it, `SBX_DATABASE_URL` or `PG*` must name a database.
    pub fn from_env(text: Option<&str>) -> Result<Self> {
        // An empty text is most often an unset variable, and must not mean the local server.
        let text = text.map(String::from).or_else(|| variable("SBX_DATABASE_URL"));
        let text = text.filter(|text| !text.trim().is_empty());
        let names_one = ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE"];
        ensure!(
            text.is_some() || names_one.iter().any(|name| variable(name).is_some()),
            "no database is named; pass --database URL, or set SBX_DATABASE_URL or PGHOST"
        );
        let pairs = text.map_or(Ok(Pairs::new()), |text| conninfo::parse(&text));
        pairs.and_then(Self::new).context("cannot use the connection settings")
    }

    fn new(given: Pairs) -> Result<Self> {
        if let Some(name) = UNSUPPORTED_VARIABLES.iter().find(|name| variable(name).is_some()) {
            bail!("{name} is not supported; unset it");
        }
        let home = host::Dirs::from_env().home.unwrap_or_default();
        let from_variables =
            KEYS.iter().filter_map(|(key, name)| Some(((*key).into(), variable(name)?)));
        let mut values: HashMap<String, String> = from_variables.collect();
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            values.entry("sslmode".into()).or_insert("require".into());
        }
        let service = given.iter().rfind(|(key, _)| key == "service").map(|(_, name)| name);
        if let Some(name) = service.or(values.get("service")) {
            // In a service, unlike a string, the first of two values counts.
            values.extend(known(read_service(name, &home)?)?.into_iter().rev());
        }
        values.extend(known(given)?);
        values.retain(|_, value| !value.is_empty());

        let choice = |key: &str, choices: &[&str]| match values.get(key) {
            Some(value) => (choices.iter().position(|choice| choice == value).map(Some))
                .with_context(|| format!("{key} must be one of {}", choices.join(", "))),
            None => Ok(None),
        };
        choice("channel_binding", &["disable", "prefer", "require"])?;
        choice("gssencmode", &["disable", "prefer"])?;
        choice("sslcertmode", &["disable", "allow"])?;
        choice("sslnegotiation", &["postgres"])?;
        choice("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"])?;
        choice("ssl_max_protocol_version", &["TLSv1.2", "TLSv1.3"])?;
        let kinds = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];
        choice("target_session_attrs", &kinds)?;
        let modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
        let trusts_system = values.get("sslrootcert").is_some_and(|roots| roots == "system");
        let ssl_mode = match choice("sslmode", &modes)? {
            Some(0..5) if trusts_system => bail!("sslrootcert=system needs sslmode=verify-full"),
            None if !trusts_system => SslMode::Prefer,
            Some(0) => SslMode::Disable,
            Some(1) => SslMode::Allow,
            Some(2) => SslMode::Prefer,
            Some(3) => SslMode::Require,
            Some(4) => SslMode::VerifyCa,
            _ => SslMode::VerifyFull,
        };
        let connect_timeout = match values.get("connect_timeout").map(|text| text.parse::<i32>()) {
            None => Some(DEFAULT_CONNECT_TIMEOUT),
            Some(Ok(seconds)) => (seconds > 0).then(|| Duration::from_secs(seconds as u64)),
            Some(Err(_)) => bail!("connect_timeout must be a number of seconds"),
        };
        let user = values.get("user").cloned().unwrap_or_else(host::user_name);
        let database = values.get("dbname").unwrap_or(&user).clone();
        let servers = servers(&values)?;
        Ok(Self { values, home, servers, user, database, ssl_mode, connect_timeout })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// That of the user's SQL. Unless one is named it is UTF-8, whatever the database has.
    pub fn encoding(&self) -> Result<ClientEncoding> {
        encoding_named(self.get("client_encoding"), self.get("options"))
    }

    /// The same where no database is named, as in a dry run.
    pub fn encoding_in_variables() -> Result<ClientEncoding> {
        encoding_named(variable("PGCLIENTENCODING").as_deref(), variable("PGOPTIONS").as_deref())
    }

    /// The file that `key` names, or else `default` in the home folder if it is there.
    pub fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let default =
            || Some(self.home.join(default)).filter(|path| path.is_absolute() && path.exists());
        self.get(key).map(PathBuf::from).or_else(default)
    }

    pub fn password(&self, server: &Server) -> Result<String> {
        if let Some(password) = self.get("password") {
            return Ok(password.into());
        }
        let file = match self.file("passfile", ".pgpass").filter(|path| path.exists()) {
            Some(path) if is_private(&path) => host::read_text(&path, FILE_LIMIT)?,
            Some(path) => bail!(
                "the server wants a password, and others can read {0}; run chmod 600 {0}",
                path.display()
            ),
            None => String::new(),
        };
        let port = server.port.to_string();
        let find = |host| conninfo::password(&file, [host, &port, &self.database, &self.user]);
        find(&server.host)
            .or_else(|| find("localhost").filter(|_| SOCKET_FOLDERS.contains(&&*server.host)))
            .context("the server wants a password; set PGPASSWORD, or add it to ~/.pgpass")
    }

    /// All that decides where a statement lands, for tying an approval to it.
    pub fn identity(&self) -> String {
        let more = ["hostaddr", "options"].map(|key| self.get(key).unwrap_or_default());
        format!("{}\0{}", self.describe(), more.join("\0"))
    }

    /// For messages and the log. It holds no password.
    pub fn describe(&self) -> String {
        let servers = self.servers.iter().map(|server| format!("{}:{}", server.host, server.port));
        format!("{}@{}/{}", self.user, servers.collect::<Vec<_>>().join(","), self.database)
    }
}

/// The last `-c client_encoding=NAME` or `--client-encoding=NAME` among the server's options.
fn encoding_among(options: &str) -> Option<&str> {
    // A backslash keeps the next character, even a space, in its word.
    let mut is_escaped = false;
    let words = options.split(|c: char| {
        let ends_a_word = !is_escaped && c.is_ascii_whitespace();
        is_escaped = !is_escaped && c == '\\';
        ends_a_word
    });
    Vec::from_iter(words).into_iter().rev().find_map(|word| {
        let setting = word.strip_prefix("--").or(word.strip_prefix("-c")).unwrap_or(word);
        let (name, value) = setting.split_once('=')?;
        name.replace('-', "_").eq_ignore_ascii_case("client_encoding").then_some(value)
    })
}

fn encoding_named(name: Option<&str>, options: Option<&str>) -> Result<ClientEncoding> {
    let name = name.or(options.and_then(encoding_among));
    let locale = || ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    let of_locale = || Some(locale()?.split(['.', '@']).nth(1)?.replace("CP", "WIN"));
    let name = if name == Some("auto") { of_locale() } else { name.map(String::from) };
    name.map_or(Ok(ClientEncoding::default()), |name| ClientEncoding::named(&name))
}

fn known(mut pairs: Pairs) -> Result<Pairs> {
    for pair in pairs.iter_mut().filter(|(key, _)| key == "requiressl") {
        *pair =
            ("sslmode".into(), if pair.1.starts_with('1') { "require" } else { "prefer" }.into());
    }
    let mut previous = "";
    for (key, _) in &pairs {
        if !KEYS.iter().any(|(known, _)| known == key) && !IGNORED.contains(&&**key) {
            ensure!(previous != "password", "what follows the password is not a supported key");
            let is_plain = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            bail!("{} is not a supported key", if is_plain { key } else { "a word before `=`" });
        }
        previous = key;
    }
    Ok(pairs)
}

fn read_service(name: &str, home: &Path) -> Result<Pairs> {
    let named = variable("PGSERVICEFILE").map(PathBuf::from);
    let own = named.clone().unwrap_or(home.join(".pg_service.conf"));
    let folders = variable("PGSYSCONFDIR")
        .map_or(SERVICE_FOLDERS.iter().map(PathBuf::from).collect(), |folder| vec![folder.into()]);
    let mut shared = folders.iter().map(|folder| folder.join("pg_service.conf"));
    // A file that is named must be there, or the system's service of that name would stand in.
    let first =
        Some(own.clone()).filter(|own| named.is_some() || own.is_absolute() && own.exists());
    for path in first.into_iter().chain(shared.find(|path| path.exists())) {
        let found = conninfo::service(&host::read_text(&path, FILE_LIMIT)?, name);
        if let Some(pairs) = found.with_context(|| format!("cannot read {}", path.display()))? {
            return Ok(pairs);
        }
    }
    bail!("{} has no service [{name}]", own.display())
}

fn servers(values: &HashMap<String, String>) -> Result<Vec<Server>> {
    let list = |key| values.get(key).map_or(vec![""], |list| list.split(',').collect());
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len());
    ensure!(ports.len() == 1 || ports.len() == count, "give one port, or one for each host");
    let server = |at: usize| {
        let port = match ports[at % ports.len()] {
            "" => DEFAULT_PORT,
            port => port.parse().ok().context("a port is not a number up to 65535")?,
        };
        let given =
            |list: &[&str]| list.get(at).filter(|one| !one.is_empty()).map(|one| (*one).into());
        let address: Option<String> = given(&addresses);
        let host = given(&hosts).or(address.clone()).unwrap_or_else(|| default_host(port));
        Ok(Server { host, address, port })
    };
    (0..count).map(server).collect()
}

fn default_host(port: u16) -> String {
    let has_socket = |folder: &&&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    // Anyone can put a socket in /tmp, so it is tried only where the system has no folder for them.
    let folders =
        if Path::new(SOCKET_FOLDERS[0]).is_dir() { &SOCKET_FOLDERS[..1] } else { SOCKET_FOLDERS };
    (*folders.iter().find(has_socket).unwrap_or(&"localhost")).into()
}

#[cfg(unix)]
fn is_private(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 == 0)
}

#[cfg(not(unix))]
fn is_private(_path: &Path) -> bool {
    true
}
