//! From settings to a connection that is ready for queries.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::connection::Connection;
use super::error::{Failure, ServerMessage};
use super::settings::{Server, Settings, SslMode, variable};
use super::wire::{Address, Wire};
use super::{certificate, tls};
use crate::scan::sql::ClientEncoding;

/// What pg_hba.conf answers when it wants TLS used, or not used.
const NO_ENTRY: &str = "28000";
const STARTING_UP: &str = "57P03";

impl Connection {
    /// For sbx's own statements, which are in UTF-8.
    pub fn open(settings: &Settings) -> Result<Self> {
        Self::open_before(settings, ClientEncoding::default(), None)
    }

    /// Tries each server in turn. `deadline` stays in force afterwards.
    pub fn open_before(
        settings: &Settings,
        encoding: ClientEncoding,
        deadline: Option<Instant>,
    ) -> Result<Self> {
        let mut failure = anyhow!("its name has no address");
        let kinds = match settings.get("target_session_attrs").unwrap_or("any") {
            "prefer-standby" => vec!["standby", "any"],
            kind => vec![kind],
        };
        let tries =
            kinds.iter().flat_map(|kind| settings.servers.iter().map(move |one| (kind, one)));
        'servers: for (kind, server) in tries {
            let addresses = Address::of(server).unwrap_or_else(|error| {
                failure = error;
                Vec::new()
            });
            for address in addresses {
                let patience = settings.connect_timeout.map(|timeout| Instant::now() + timeout);
                let soonest = deadline.into_iter().chain(patience).min();
                match (Login { settings, encoding, server, kind, address, deadline: soonest })
                    .connect()
                {
                    Ok(mut connection) => {
                        connection.wire.deadline = deadline;
                        return Ok(connection);
                    }
                    // As in libpq, a server that turns the user away ends the search.
                    Err(error) if Failure::code(&error).is_some_and(|code| code != STARTING_UP) => {
                        failure = error;
                        break 'servers;
                    }
                    // The server's own word says more than another address's silence.
                    Err(error) if Failure::code(&failure).is_none() => failure = error,
                    Err(_) => {}
                }
            }
        }
        let failed = format!("cannot connect to {}", settings.describe());
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(Failure::TimedOut).context(failed);
        }
        // Flattened, so that it is not taken for a failure of the SQL.
        Err(anyhow!("{failed}: {failure:#}"))
    }
}

struct Login<'a> {
    settings: &'a Settings,
    encoding: ClientEncoding,
    server: &'a Server,
    /// The `target_session_attrs` that it must have.
    kind: &'a str,
    address: Address,
    deadline: Option<Instant>,
}

impl Login<'_> {
    fn connect(&self) -> Result<Connection> {
        let is_tcp = matches!(self.address, Address::Tcp(_));
        let mode = if is_tcp { self.settings.ssl_mode } else { SslMode::Disable };
        let mut wire = Wire::dial(&self.address, self.deadline)?;
        let uses_tls = mode >= SslMode::Prefer && wire.offer_tls()?;
        ensure!(
            uses_tls || mode < SslMode::Require,
            "the server has no TLS, which sslmode requires"
        );
        // A fault in the user's own files is an error, and no reason to go on without TLS.
        let client = uses_tls.then(|| tls::client(self.settings, self.server)).transpose()?;
        let secured = client.map_or(Ok(()), |client| wire.start_tls(client));
        let tls_failed = secured.is_err();
        let first = secured.and_then(|()| self.log_in(wire));
        let may_switch = mode == SslMode::Allow || mode == SslMode::Prefer && uses_tls;
        match first {
            Err(error) if may_switch && (tls_failed || Failure::code(&error) == Some(NO_ENTRY)) => {
                let mut wire = Wire::dial(&self.address, self.deadline)?;
                if !uses_tls && wire.offer_tls()? {
                    wire.start_tls(tls::client(self.settings, self.server)?)?;
                }
                let first = format!("{error:#}; and then");
                let mut connection = self.log_in(wire).map_err(|second| second.context(first))?;
                connection.warning = tls_failed.then(|| {
                    format!(
                        "warning: connected without TLS; sslmode=require forbids that ({error:#})"
                    )
                });
                Ok(connection)
            }
            result => result,
        }
    }

    fn log_in(&self, mut wire: Wire) -> Result<Connection> {
        let settings = self.settings;
        let parameters = [
            ("user", &*settings.user),
            ("database", &settings.database),
            ("application_name", settings.get("application_name").unwrap_or("sbx")),
            ("client_encoding", self.encoding.name()),
        ];
        let options = settings.get("options").map(|options| ("options", options));
        let defaults = [("TimeZone", "PGTZ"), ("DateStyle", "PGDATESTYLE"), ("geqo", "PGGEQO")]
            .map(|(name, source)| (name, variable(source).filter(|value| value != "default")));
        let defaults = defaults.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
        frontend::startup_message(
            parameters.into_iter().chain(options).chain(defaults),
            &mut wire.outgoing,
        )?;
        self.authenticate(&mut wire)?;
        let mut connection = Connection::after_login(wire)?;
        let kind = self.kind;
        if kind != "any" {
            let matches = "SELECT 1 WHERE $1 IN (
                CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'primary' END,
                CASE current_setting('transaction_read_only') WHEN 'on' THEN 'read-only' ELSE 'read-write' END)";
            ensure!(!connection.column(matches, &[Some(kind)])?.is_empty(), "it is not {kind}");
        }
        Ok(connection)
    }

    fn authenticate(&self, wire: &mut Wire) -> Result<()> {
        let password = || self.settings.password(self.server);
        let needs_binding = self.settings.get("channel_binding") == Some("require");
        match exchange(wire)? {
            Message::AuthenticationSasl(offer) => {
                let offers_binding =
                    offer.mechanisms().any(|name| Ok(name == sasl::SCRAM_SHA_256_PLUS))?;
                let binding = wire.server_certificate().filter(|_| offers_binding);
                let binding = binding.filter(|_| needs_binding).map(certificate::end_point);
                ensure!(binding.is_some() == needs_binding, "the server offers no channel binding");
                scram(wire, &password()?, binding)?;
            }
            _ if needs_binding => bail!("the server offers no channel binding"),
            Message::AuthenticationOk => return Ok(()),
            Message::AuthenticationCleartextPassword => {
                frontend::password_message(password()?.as_bytes(), &mut wire.outgoing)?;
            }
            Message::AuthenticationMd5Password(body) => {
                let hash =
                    md5_hash(self.settings.user.as_bytes(), password()?.as_bytes(), body.salt());
                frontend::password_message(hash.as_bytes(), &mut wire.outgoing)?;
            }
            _ => bail!("the server wants a kind of login, such as GSSAPI, that sbx lacks"),
        }
        ensure!(matches!(exchange(wire)?, Message::AuthenticationOk), OUT_OF_TURN);
        Ok(())
    }
}

const OUT_OF_TURN: &str = "the server answered out of turn";

fn scram(wire: &mut Wire, password: &str, end_point: Option<Vec<u8>>) -> Result<()> {
    let (mechanism, binding) = match end_point {
        Some(hash) => (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash)),
        None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
    };
    let mut scram = sasl::ScramSha256::new(password.as_bytes(), binding);
    frontend::sasl_initial_response(mechanism, scram.message(), &mut wire.outgoing)?;
    let Message::AuthenticationSaslContinue(body) = exchange(wire)? else { bail!(OUT_OF_TURN) };
    scram.update(body.data())?;
    frontend::sasl_response(scram.message(), &mut wire.outgoing)?;
    let Message::AuthenticationSaslFinal(body) = exchange(wire)? else { bail!(OUT_OF_TURN) };
    Ok(scram.finish(body.data())?)
}

/// Sends what is waiting, and returns the answer.
fn exchange(wire: &mut Wire) -> Result<Message> {
    wire.flush()?;
    match wire.receive()? {
        Message::ErrorResponse(body) => {
            bail!(Failure::Server(ServerMessage::read(body.fields(), ClientEncoding::default())))
        }
        message => Ok(message),
    }
}
