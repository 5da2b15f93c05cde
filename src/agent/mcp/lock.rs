//! Locks that outlive a call's panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one call leaves nothing half done in what these locks guard.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
