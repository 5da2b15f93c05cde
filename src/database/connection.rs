//! Statements and their results. All go by the extended protocol, in which the server refuses a
//! text that holds more than one.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::BufMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::dates::DateStyle;
use super::error::{Failure, ServerMessage};
use super::wire::Wire;
use crate::scan::sql::ClientEncoding;

const CANCEL_PATIENCE: Duration = Duration::from_secs(2);
const FAREWELL_PATIENCE: Duration = Duration::from_millis(100);
const TEXT_TYPE: u32 = 25;

pub struct Connection {
    pub(super) wire: Wire,
    /// The process id and the secret that a cancel request needs.
    cancel_key: (i32, i32),
    pub(super) in_transaction: bool,
    /// These three are as the server last reported them.
    pub(super) encoding: ClientEncoding,
    pub(super) has_standard_strings: bool,
    pub(super) dates: DateStyle,
    /// Says so if it is less safe than the settings would have it.
    pub warning: Option<String>,
}

/// The values of a statement's `$1`, `$2`…
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub values: &'a [Option<&'a str>],
    /// Marks those that it does not name, whose types the server cannot work out.
    pub unused: &'a [bool],
}

/// A column's name, and the OID of its type.
pub type Field = (String, u32);

pub enum Event<'a> {
    Fields(Vec<Field>),
    Row(&'a [Option<&'a str>]),
    CopyBegins,
    /// A line of `COPY … TO STDOUT`.
    Copied(&'a [u8]),
    Notice(ServerMessage),
}

type Listener<'a> = &'a mut dyn FnMut(Event) -> Result<()>;

impl Connection {
    pub(super) fn after_login(wire: Wire) -> Result<Self> {
        let mut connection = Self {
            wire,
            cancel_key: (0, 0),
            in_transaction: false,
            encoding: ClientEncoding::default(),
            has_standard_strings: true,
            dates: DateStyle::default(),
            warning: None,
        };
        connection.answers(None, &mut |_| Ok(()))?;
        Ok(connection)
    }

    pub fn run(&mut self, statement: &str) -> Result<()> {
        self.column(statement, &[]).map(drop)
    }

    /// The values in the first column that are not NULL.
    pub fn column(&mut self, query: &str, values: &[Option<&str>]) -> Result<Vec<String>> {
        let mut column = Vec::new();
        self.stream(query, Values { values, unused: &[] }, None, &mut |event| {
            if let Event::Row([Some(value), ..]) = event {
                column.push((*value).into());
            }
            Ok(())
        })?;
        Ok(column)
    }

    /// A pooler makes up the process id that it gives at login.
    pub(super) fn is_pooled(&mut self) -> Result<bool> {
        let process = self.column("SELECT pg_catalog.pg_backend_pid()", &[])?.concat();
        Ok(process != self.cancel_key.0.to_string())
    }

    /// The columns that `statement` would give, without running it.
    pub(super) fn describe(&mut self, statement: &str, values: Values) -> Result<Vec<Field>> {
        self.parse(statement, values)?;
        frontend::describe(b'S', "", &mut self.wire.outgoing)?;
        self.sync()?;
        let mut fields = Vec::new();
        self.answers(None, &mut |event| {
            if let Event::Fields(found) = event {
                fields = found;
            }
            Ok(())
        })?;
        Ok(fields)
    }

    /// Runs `statement`, and returns its tag, such as `UPDATE 3`. `input` feeds `COPY … FROM STDIN`.
    pub(super) fn stream(
        &mut self,
        statement: &str,
        values: Values,
        input: Option<&mut dyn Read>,
        listen: Listener,
    ) -> Result<String> {
        let encoded =
            values.values.iter().map(|it| it.map(|it| self.encoding.encode(it)).transpose());
        let encoded = encoded.collect::<Result<Vec<_>>>().context("cannot send a value")?;
        self.parse(statement, values)?;
        let write = |value: &Option<Cow<[u8]>>, out: &mut bytes::BytesMut| {
            out.extend_from_slice(value.as_deref().unwrap_or_default());
            Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
        };
        let out = &mut self.wire.outgoing;
        frontend::bind("", "", None, &encoded, write, None, out)
            .map_err(|_| anyhow!("a value is too long"))?;
        frontend::describe(b'P', "", out)?;
        frontend::execute("", 0, out)?;
        self.sync()?;
        self.answers(input, listen)
    }

    /// The library's own message takes only UTF-8.
    fn parse(&mut self, statement: &str, values: Values) -> Result<()> {
        let statement = self.encoding.encode(statement).context("cannot send the SQL")?;
        ensure!(!statement.contains(&0), "cannot send the SQL: it has a NUL");
        let count = u16::try_from(values.unused.len()).context("there are too many values")?;
        let length = 4 + 1 + statement.len() + 1 + 2 + 4 * values.unused.len();
        let length = i32::try_from(length).context("the SQL is too long")?;
        let out = &mut self.wire.outgoing;
        out.put_u8(b'P');
        out.put_i32(length);
        // The statement has no name.
        out.put_u8(0);
        out.put_slice(&statement);
        out.put_u8(0);
        out.put_u16(count);
        for unused in values.unused {
            out.put_u32(if *unused { TEXT_TYPE } else { 0 });
        }
        Ok(())
    }

    fn note_setting(&mut self, name: &str, value: &str) -> Result<()> {
        match name {
            "client_encoding" => self.encoding = ClientEncoding::named(value)?,
            "standard_conforming_strings" => self.has_standard_strings = value == "on",
            "DateStyle" => self.dates.is_day_first = value.ends_with("DMY"),
            "TimeZone" => self.dates.zone = value.into(),
            _ => {}
        }
        Ok(())
    }

    fn fields(&self) -> Option<Vec<Field>> {
        let (count, mut rest) = self.wire.description.split_first_chunk()?;
        let mut fields = Vec::new();
        for _ in 0..u16::from_be_bytes(*count) {
            let name = rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?;
            // After the NUL come its table and column, its type, and then three more numbers.
            let type_oid = u32::from_be_bytes(*rest.split_off(..19)?[7..].first_chunk()?);
            fields.push((self.encoding.readable(&self.encoding.decode(name)?)?.into(), type_oid));
        }
        Some(fields)
    }

    fn sync(&mut self) -> Result<()> {
        frontend::sync(&mut self.wire.outgoing);
        self.wire.flush()
    }

    /// Reads until the server is ready again.
    fn answers(&mut self, mut input: Option<&mut dyn Read>, listen: Listener) -> Result<String> {
        let mut result = Ok(String::new());
        loop {
            let message = match self.wire.receive() {
                Ok(message) => message,
                // A fatal error is followed by the end of the connection, and explains it.
                Err(error) => return result.and(Err(error)),
            };
            match message {
                Message::ReadyForQuery(body) => {
                    self.in_transaction = body.status() != b'I';
                    return result;
                }
                Message::CommandComplete(body) => result = Ok(body.tag()?.into()),
                Message::ErrorResponse(body) => {
                    result =
                        Err(Failure::Server(ServerMessage::read(body.fields(), self.encoding))
                            .into());
                }
                Message::DataRow(body) => {
                    let text = |range| {
                        self.encoding.decode(&body.buffer()[range]).context("a value is not UTF-8")
                    };
                    let ranges: Vec<_> = body.ranges().collect()?;
                    let values = ranges.into_iter().map(|range| range.map(text).transpose());
                    let values = values.collect::<Result<Vec<_>>>()?;
                    listen(Event::Row(&Vec::from_iter(values.iter().map(Option::as_deref))))?;
                }
                Message::RowDescription(_) => {
                    listen(Event::Fields(self.fields().context("cannot read a column's name")?))?
                }
                Message::ParameterStatus(body) => {
                    // Those that matter here are ASCII.
                    if let (Ok(name), Ok(value)) = (body.name(), body.value()) {
                        self.note_setting(name, value)?;
                    }
                }
                Message::CopyOutResponse(_) => listen(Event::CopyBegins)?,
                Message::CopyData(body) => listen(Event::Copied(body.data()))?,
                Message::CopyInResponse(_) => match input.take() {
                    Some(input) => self.copy_in(input, listen)?,
                    None => bail!(Failure::Stopped(
                        "COPY has no rows to read; in a file, put them after it and end them with a \
                         line `\\.`; otherwise pipe them in"
                            .into()
                    )),
                },
                Message::NoticeResponse(body) => {
                    listen(Event::Notice(ServerMessage::read(body.fields(), self.encoding)))?
                }
                Message::BackendKeyData(key) => {
                    self.cancel_key = (key.process_id(), key.secret_key())
                }
                _ => {}
            }
        }
    }

    /// `input` may give `WouldBlock`, so that a silent pipe does not outlast a timeout.
    fn copy_in(&mut self, input: &mut dyn Read, listen: Listener) -> Result<()> {
        let mut chunk = vec![0; 1 << 16];
        loop {
            match input.read(&mut chunk) {
                Ok(0) => break,
                Ok(length) => {
                    frontend::CopyData::new(&chunk[..length])?.write(&mut self.wire.outgoing)
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error).context("cannot read the rows to copy"),
            }
            let sent = self.wire.flush();
            while let Some(message) = self.wire.receive_now()? {
                match message {
                    Message::NoticeResponse(body) => {
                        listen(Event::Notice(ServerMessage::read(body.fields(), self.encoding)))?
                    }
                    Message::ErrorResponse(body) => {
                        bail!(Failure::Server(ServerMessage::read(body.fields(), self.encoding)))
                    }
                    _ => {}
                }
            }
            sent?;
        }
        frontend::copy_done(&mut self.wire.outgoing);
        // The server skipped the first sync, which came during the copy.
        self.sync()
    }

    /// Asks the server, on a second connection, to stop what this one is running.
    pub(super) fn cancel(&self) -> Result<()> {
        let mut wire = Wire::dial(&self.wire.address, Some(Instant::now() + CANCEL_PATIENCE))?;
        frontend::cancel_request(self.cancel_key.0, self.cancel_key.1, &mut wire.outgoing);
        wire.flush()?;
        // The server hangs up once it has passed the request on.
        drop(wire.receive());
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.wire.outgoing.clear();
        frontend::terminate(&mut self.wire.outgoing);
        (self.wire.deadline, self.wire.cancelled) =
            (Some(Instant::now() + FAREWELL_PATIENCE), None);
        // Without a farewell the server only logs a line more.
        let _ = self.wire.flush();
    }
}
