//! Keeps pieces of a secret out of text. A CI runner masks a secret only where it is whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const MASK: &str = "***";
/// A shorter word would match by chance, and tells next to nothing.
const SHORTEST: usize = 4;

/// It compares runs of letters and digits in lower case, since quoting, escaping and the cutting of
/// a URL or a path leave those as they are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Veil {
    values: BTreeSet<String>,
    words: BTreeSet<String>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|it| it.len() >= SHORTEST)
        .map(str::to_lowercase)
}

impl Veil {
    pub fn add(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST {
            self.values.insert(secret.trim().into());
            self.words.extend(words(secret));
        }
    }

    /// For text of which any part may be a secret, except what `public` holds too.
    pub fn add_random_words(&mut self, text: &str, public: &str) {
        let public = public.to_lowercase();
        for word in words(text).filter(|word| !public.contains(word)) {
            let is_mixed = word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
            if word.len() >= 16 || (is_mixed && word.len() >= 8) {
                self.words.insert(word);
            }
        }
    }

    pub fn apply(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for value in self.values.iter().rev() {
            text = text.replace(value, MASK);
        }
        let mut shown = String::new();
        let mut rest = text.as_str();
        while let Some(start) = rest.find(char::is_alphanumeric) {
            shown += &rest[..start];
            rest = &rest[start..];
            let (word, after) =
                rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
            let is_cut = shown.trim_end().ends_with('…') || after.trim_start().starts_with('…');
            shown += if self.covers(&word.to_lowercase(), is_cut) { MASK } else { word };
            rest = after;
        }
        shown + rest
    }

    fn covers(&self, word: &str, is_cut: bool) -> bool {
        (is_cut || word.len() >= SHORTEST)
            && self.words.iter().any(|secret| secret.contains(word) || word.contains(secret))
    }
}

#[test]
fn no_cut_or_respelt_piece_shows() {
    let mut veil = Veil::default();
    veil.add("https://Q7w8e9.example/a b\nr0t1y2");
    assert_eq!(veil.apply("refused q7w8e9.example:443"), "refused ***.***:443");
    assert_eq!(veil.apply("'b\\nr0t1y2' and /bin/r0t… in it"), "'b\\***' and /bin/***… in it");
}
