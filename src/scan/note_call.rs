//! Records the calls that the scanner passes.

use super::calls::{ProgramCall, UNKNOWN};
use super::scanner::Scanner;
use super::value;

/// Once the calls hold this much text, later ones are left out.
const MOST_BYTES: usize = 256 << 10;

impl Scanner<'_> {
    /// The frame runs the script `source`. If it does nothing else, that script is the command.
    pub fn note_script(&mut self, source: usize) {
        let caller = self.frame.source;
        let text = self.found.sources[caller].text.trim();
        if self.own_sources.contains(&caller) && !text.contains(['\n', ';', '&', '|']) {
            self.own_sources.insert(source);
        }
    }

    pub fn note_call(&mut self, program: &str, args: &[String]) {
        let is_own = self.own_sources.contains(&self.frame.source);
        if !self.reads_files || !is_own || self.call_bytes > MOST_BYTES {
            return;
        }
        let plain = |word: &str| word.replace(value::is_mark, &UNKNOWN.to_string());
        let call = ProgramCall {
            program: plain(program),
            args: args.iter().map(|word| plain(word)).collect(),
            cwd: plain(&self.shell.cwd),
            is_background: self.shell.is_background,
        };
        self.call_bytes += call.cwd.len() + call.words().map(|word| word.len() + 1).sum::<usize>();
        self.found.calls.push(call);
    }
}
