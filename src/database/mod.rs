//! A PostgreSQL client. It blocks, so no async runtime is linked, and it asks for values as text,
//! so every type comes out as the server writes it.

mod atomic;
mod boundary;
pub mod certificate;
mod connection;
pub mod conninfo;
pub mod dates;
mod error;
mod execute;
mod json;
mod login;
mod script;
mod session;
mod settings;
mod sink;
mod table;
mod tls;
pub mod value;
mod wire;

pub use connection::Connection;
pub use error::Failure;
pub use execute::execute;
pub use json::JsonSink;
pub use script::{Dump, Script};
pub use session::{Committed, Guards};
pub use settings::Settings;
pub use sink::Sink;
pub use table::TableSink;
