//! The record of where a run connected.

/// A command can ask for any number of names, so each list stops here.
const MOST_RECORDED: usize = 256;
const MOST_HINTS: usize = 5;

/// Each `host:port` once, in the order of first use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub reached: Vec<String>,
    pub refused: Vec<String>,
    explanations: Vec<String>,
}

impl Traffic {
    /// For a run that failed: a line for each refused host, with the flag that would allow it.
    pub fn hints(&self) -> Vec<String> {
        let mut hints: Vec<String> = self.explanations.iter().take(MOST_HINTS).cloned().collect();
        if let more @ 1.. = self.explanations.len() - hints.len() {
            hints.push(format!("refused {more} more; `sbx audit tail --json` lists them"));
        }
        hints
    }

    pub(super) fn note_reached(&mut self, target: String) {
        add(&mut self.reached, target);
    }

    pub(super) fn note_refused(&mut self, target: String, explanation: &str) {
        if add(&mut self.refused, target) {
            self.explanations.push(explanation.into());
        }
    }
}

fn add(list: &mut Vec<String>, target: String) -> bool {
    let is_new = list.len() < MOST_RECORDED && !list.contains(&target);
    list.extend(is_new.then_some(target));
    is_new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_and_its_hints_are_bounded() {
        let mut traffic = Traffic::default();
        for number in 0..1000 {
            traffic.note_refused(format!("host{}:80", number / 2), "why");
        }
        assert_eq!(traffic.refused.len(), MOST_RECORDED);
        assert_eq!(traffic.refused[..2], ["host0:80", "host1:80"]);
        assert!(traffic.hints()[MOST_HINTS].starts_with("refused 251 more"));
    }
}
