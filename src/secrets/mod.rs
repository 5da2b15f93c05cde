//! What counts as a secret: in the environment, in a command and on disk.

mod paths;

pub use paths::{HOME_CREDENTIALS, SYSTEM_CREDENTIALS, is_credential};
