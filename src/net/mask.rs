//! Turns an echo of a secret back into its placeholder, which is as long. Pure.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use hyper::body::Bytes;
use hyper::header::HeaderValue;
use hyper::http::response::Parts;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter text would turn up by chance, and masking it would damage downloads.
pub const SHORTEST: usize = 8;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Default)]
pub struct Mask {
    forms: Vec<Form>,
}

#[derive(Clone)]
struct Form {
    real: Finder<'static>,
    stand_in: Vec<u8>,
}

/// As it is, in a URL, in JSON, and in base64 from each of the three places that it may start at.
fn spellings(text: &str) -> Vec<Vec<u8>> {
    let json = serde_json::Value::from(text).to_string();
    let json = &json[1..json.len() - 1];
    let in_url = utf8_percent_encode(text, RESERVED).to_string();
    let mut all = vec![text.into(), in_url.into(), json.into(), json.replace('/', "\\/").into()];
    for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
        for before in 0..3 {
            let encoded = engine.encode([&[0; 2][..before], text.as_bytes()].concat());
            // The letters at either end depend on the neighbours too.
            let own = (before * 8).div_ceil(6)..(before + text.len()) * 8 / 6;
            all.push(encoded.get(own).unwrap_or_default().into());
        }
    }
    all
}

impl Mask {
    pub fn add(&mut self, value: &str, placeholder: &str) {
        for (real, mut stand_in) in spellings(value).into_iter().zip(spellings(placeholder)) {
            if value.len() >= SHORTEST && self.forms.iter().all(|form| form.real.needle() != real) {
                stand_in.resize(real.len(), b'x');
                self.forms.push(Form { real: Finder::new(&real).into_owned(), stand_in });
            }
        }
    }

    pub fn apply(&self, bytes: &mut [u8]) {
        for Form { real, stand_in } in &self.forms {
            let mut start = 0;
            while let Some(found) = real.find(&bytes[start..]) {
                bytes[start + found..][..stand_in.len()].copy_from_slice(stand_in);
                start += found + stand_in.len();
            }
        }
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        self.forms.iter().any(|form| form.real.find(bytes).is_some())
    }

    pub fn apply_to_head(&self, response: &mut Parts) {
        response.extensions.remove::<hyper::ext::ReasonPhrase>();
        for value in response.headers.values_mut().filter(|value| self.is_in(value.as_bytes())) {
            let mut bytes = value.as_bytes().to_vec();
            self.apply(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static(""));
        }
    }

    /// What can be sent of `held` and then `data`. An end that may be the start of a secret is left
    /// in `held`, which a line's end never is.
    pub fn apply_to_stream(&self, held: &mut Bytes, mut data: Bytes) -> Bytes {
        if !held.is_empty() || self.is_in(&data) {
            let mut joined = [&held[..], &data].concat();
            self.apply(&mut joined);
            data = joined.into();
        }
        let starts = self.forms.iter().filter_map(|form| {
            let real = form.real.needle();
            let earliest = data.len().saturating_sub(real.len() - 1);
            let candidates = memchr::memchr_iter(real[0], &data[earliest..]);
            candidates.map(|at| earliest + at).find(|&at| real.starts_with(&data[at..]))
        });
        let start = starts.min().unwrap_or(data.len());
        *held = data.split_off(start);
        data
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    const VALUE: &str = "tok_abab/abac+0123";
    const PLACEHOLDER: &str = "tok_ZZZZ/YYYY+9999";

    fn through(pieces: &[&[u8]]) -> (Vec<u8>, Bytes) {
        let (mut mask, mut held) = (Mask::default(), Bytes::new());
        mask.add(VALUE, PLACEHOLDER);
        let pass = |piece: &&[u8]| mask.apply_to_stream(&mut held, piece.to_vec().into());
        (pieces.iter().flat_map(pass).collect(), held)
    }

    #[test]
    fn an_echo_is_masked_wherever_the_stream_is_cut() {
        let text = format!("tok_ab{VALUE}{VALUE} tok_abab%2Fabac%2B0123 tok_abab\\/abac+0123\n");
        let masked = format!(
            "tok_ab{PLACEHOLDER}{PLACEHOLDER} tok_ZZZZ%2FYYYY%2B9999 tok_ZZZZ\\/YYYY+9999\n"
        );
        for size in 1..=text.len() {
            let (sent, held) = through(&text.as_bytes().chunks(size).collect::<Vec<_>>());
            assert_eq!((String::from_utf8(sent).unwrap(), held.len()), (masked.clone(), 0));
        }
    }

    #[test]
    fn a_basic_login_is_masked_whatever_its_user() {
        for user in ["", "a", "ab"] {
            let (sent, held) = through(&[STANDARD.encode(format!("{user}:{VALUE}\n")).as_bytes()]);
            let decoded = STANDARD.decode([sent, held.into()].concat()).unwrap();
            assert!(String::from_utf8_lossy(&decoded).contains("_ZZZZ/YYYY+999"), "{user}");
        }
    }
}
