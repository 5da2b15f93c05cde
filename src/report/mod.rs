//! What sbx prints.

pub mod diagnostic;
pub mod findings;
pub mod progress;
pub mod terminal;
