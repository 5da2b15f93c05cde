//! Named sandboxes, which last between commands.
//!
//! Each has a keeper: sbx again, in the background, holding the session. A client sends its
//! command there, relays that command's streams, and gets the report back.

mod client;
mod connection;
mod files;
mod keeper;
mod messages;
mod registry;
mod shared;
mod sources;
mod stand_ins;

pub use client::execute;
pub use connection::Stopped;
pub use files::JoinedFiles;
pub use keeper::run_if_asked;
pub use registry::{Name, Status};
pub use shared::SharedSettings;
