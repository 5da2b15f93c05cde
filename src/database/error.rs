//! Ways for SQL to fail that a caller tells apart.

use std::fmt;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorFields;

use crate::scan::sql::ClientEncoding;

#[derive(Debug)]
pub enum Failure {
    Server(ServerMessage),
    TimedOut,
    /// A guard or a rule of sbx's own stopped it.
    Stopped(String),
}

/// An error or a notice.
#[derive(Debug, Default)]
pub struct ServerMessage {
    pub severity: String,
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    /// The detail, the hint and the context. They can quote rows, so they are shown but not logged.
    pub notes: Vec<String>,
}

impl ServerMessage {
    pub fn read(mut fields: ErrorFields, encoding: ClientEncoding) -> Self {
        let mut read = Self::default();
        while let Ok(Some(field)) = fields.next() {
            let bytes = field.value_bytes();
            let value = encoding.decode(bytes).and_then(|it| Some(encoding.readable(&it)?.into()));
            let value = value.unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
            match field.type_() {
                b'S' => read.severity = value,
                b'C' => read.code = value,
                b'M' => read.message = value,
                b'D' | b'H' => read.notes.push(value),
                // Like psql, show where it arose only for an error.
                b'W' if !read.code.starts_with("00") && !read.code.starts_with("01") => {
                    read.notes.push(value);
                }
                _ => {}
            }
        }
        read
    }
}

impl Failure {
    /// The SQLSTATE, if the server reported `error`.
    pub fn code(error: &anyhow::Error) -> Option<&str> {
        match error.downcast_ref()? {
            Self::Server(server) => Some(&server.code),
            _ => None,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Server(server) => write!(f, "{} (SQLSTATE {})", server.message, server.code),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Failure {}
