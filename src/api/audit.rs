//! Reading the audit log.

use std::io::Write;

use super::error::{Error, classify};
use crate::audit::{Filter, Log, Receiver, Watcher};
use crate::host::Dirs;
use crate::report::runs::{self, AuditFormat, AuditTotals};

/// Some runs of this machine's audit log, as `sbx audit show` finds them.
///
/// Each call reads the log again, in memory that does not grow with its size.
#[derive(Clone, Debug)]
pub struct Audit {
    filter: Filter,
}

/// Keeps the warning that some lines could not be read.
#[derive(Default)]
struct Warning(Option<String>);

impl Audit {
    /// The runs that were given this [task](crate::Command::task).
    pub fn task(id: impl Into<String>) -> Self {
        Self { filter: Filter { task: Some(id.into()), ..Filter::default() } }
    }

    /// The runs whose id starts with this.
    pub fn run(id: impl Into<String>) -> Self {
        Self { filter: Filter { id: Some(id.into()), ..Filter::default() } }
    }

    /// What they did together, such as the hosts that they reached and were refused.
    pub fn totals(&self) -> Result<AuditTotals, Error> {
        let mut warning = Warning::default();
        let totals = runs::totals(&mut |receive| self.read(&mut warning, receive));
        let mut totals = totals.map_err(classify)?;
        totals.incomplete.extend(warning.0);
        Ok(totals)
    }

    /// Writes them as `sbx audit show` does, and returns how many there are. With none, it writes
    /// nothing. Text that a command chose stays text in each format.
    pub fn write(&self, format: AuditFormat, out: &mut impl Write) -> Result<u64, Error> {
        let source = &mut |receive: Receiver| self.read(&mut Warning::default(), receive);
        runs::write(source, self.filter.task.as_deref(), format, out).map_err(classify)
    }

    fn read(&self, warning: &mut Warning, receive: Receiver) -> anyhow::Result<()> {
        Log::new(&Dirs::from_env())?.tail(&self.filter, usize::MAX, warning, receive).map(drop)
    }
}

impl Watcher for Warning {
    fn progress(&mut self, _: u64, _: u64) {}

    fn warn(&mut self, text: &str) {
        self.0 = Some(text.into());
    }
}
