//! What a run left in its private folders: kept for a week, and restored on request.

mod expiry;
mod live;
mod restore;
mod sort;
mod store;
mod walk;

pub use expiry::tidy;
pub use live::{Collected, LiveRun, Record, all_runs, highest_new, of_killed_runs};
pub use restore::{Rules, restore};
pub use sort::Sorter;
pub use store::{Class, Kept, Manifest, Run};
pub use walk::{Duplicates, Found, Scaffold, Walk, identity};
