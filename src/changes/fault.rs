//! The failures of a stage that a caller may want to tell apart. Each holds its message.

#[derive(Debug)]
pub enum Fault {
    NotFound(String),
    Damaged(String),
    InUse(String),
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Self::NotFound(message) | Self::Damaged(message) | Self::InUse(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Fault {}
