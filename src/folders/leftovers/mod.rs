//! What a run left in its private folders: kept for a week, and restored on request.

mod collect;
mod restore;
mod sort;
mod store;

pub use collect::{Collected, Folder, Occasion, keep};
pub use restore::restore;
pub use sort::Sorter;
pub use store::{Kept, Run};
