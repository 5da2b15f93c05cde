//! What long work on the log tells its caller on the way.

pub trait Watcher {
    fn progress(&mut self, done: u64, total: u64);
    fn warn(&mut self, text: &str);
}
