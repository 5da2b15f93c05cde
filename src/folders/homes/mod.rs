//! Home folders that last. What is in one is a command's work, so no symlink there is followed.

mod furnish;
mod merge;
mod record;

pub use furnish::{Furniture, furnish};
#[cfg(any(fuzzing, test))]
pub use merge::merged;
pub use record::Home;
