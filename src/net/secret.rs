//! A secret's value, the placeholder that stands for it inside, and the swap of one for the other.

use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use ring::rand::{SecureRandom, SystemRandom};

use super::mask::SHORTEST;
use crate::policy::Secret;

pub const LONGEST: usize = 16 * 1024;
const KNOWN_ENDING: usize = 20;
const USUAL_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];
/// Clients split a token at these, so they keep their places.
const SEPARATORS: &[u8] = b"-_.:=| ";
/// A placeholder takes the first that holds all of the value's letters and digits.
const ALPHABETS: [&[u8]; 6] = [
    b"0123456789",
    b"0123456789abcdef",
    b"0123456789ABCDEF",
    b"0123456789abcdefghijklmnopqrstuvwxyz",
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
];

/// It has no `Debug`, so that it cannot end up in a message.
pub struct HeldSecret {
    pub rule: Secret,
    pub value: String,
    pub placeholder: String,
}

impl HeldSecret {
    pub fn new(rule: &Secret, value: &str) -> Result<Self> {
        ensure!(!value.is_empty(), "it is empty");
        ensure!(value.len() <= LONGEST, "it is over the limit of {} KiB", LONGEST / 1024);
        ensure!(!value.contains(char::is_control), "it has a line break or a control character");
        ensure!(value.len() >= SHORTEST, "it is shorter than {SHORTEST} bytes, too short to mask");
        let mut placeholder = placeholder_for(value)?;
        // Claude Code asks about each key whose ending it has not seen.
        if rule.name == "ANTHROPIC_API_KEY" && value.len() >= 2 * KNOWN_ENDING {
            placeholder.replace_range(value.len() - KNOWN_ENDING.., &"0".repeat(KNOWN_ENDING));
        }
        Ok(Self { rule: rule.clone(), value: value.into(), placeholder })
    }

    /// Puts the value in place of the placeholder, in the headers that may carry it.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        for (name, text) in headers {
            let may_carry = match &self.rule.header {
                Some(own) => name == own.as_str(),
                None => USUAL_HEADERS.contains(&name.as_str()),
            };
            let Some(old) = str::from_utf8(text.as_bytes()).ok().filter(|_| may_carry) else {
                continue;
            };
            let login = (name == AUTHORIZATION).then(|| self.swap_in_login(old)).flatten();
            if let Some(Ok(new)) = login.or_else(|| self.swap(old)).map(HeaderValue::try_from) {
                *text = new;
            }
        }
    }

    fn swap(&self, text: &str) -> Option<String> {
        text.contains(&self.placeholder).then(|| text.replace(&self.placeholder, &self.value))
    }

    fn swap_in_login(&self, header: &str) -> Option<String> {
        let (scheme, login) =
            header.split_once(' ').filter(|(s, _)| s.eq_ignore_ascii_case("basic"))?;
        let login = String::from_utf8(STANDARD.decode(login.trim()).ok()?).ok()?;
        Some(format!("{scheme} {}", STANDARD.encode(self.swap(&login)?)))
    }
}

/// Random, but with the length, the well-known prefix and the alphabet that clients check.
pub(super) fn placeholder_for(value: &str) -> Result<String> {
    let prefix = crate::secrets::token_prefix(value);
    let rest = &value.as_bytes()[prefix.len()..];
    let secret_bytes = || rest.iter().filter(|byte| !SEPARATORS.contains(byte));
    let fits = |alphabet: &&[u8]| secret_bytes().all(|byte| alphabet.contains(byte));
    let alphabet = ALPHABETS.into_iter().find(fits).unwrap_or(ALPHABETS[5]);
    // Of a value that is little more than its shape, the shape would tell too much.
    let keeps_shape = secret_bytes().count() >= 2 * SHORTEST;
    let mut random = vec![0; value.len()];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| anyhow!("the system gave no random bytes"))?;
    let choose = |(at, (old, random)): (usize, (u8, u8))| match keeps_shape {
        true if at < prefix.len() || SEPARATORS.contains(&old) => char::from(old),
        true => char::from(alphabet[usize::from(random) % alphabet.len()]),
        false => char::from(ALPHABETS[5][usize::from(random) % ALPHABETS[5].len()]),
    };
    Ok(value.bytes().zip(random).enumerate().map(choose).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_has_the_shape_and_nothing_else_of_the_value() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        let (one, other) = (placeholder_for(&token).unwrap(), placeholder_for(&token).unwrap());
        assert!(
            one.starts_with("ghp_") && one.len() == token.len() && one != other && one != token
        );
        let uuid = placeholder_for("123e4567-e89b-12d3-a456-426614174000").unwrap();
        assert_eq!(uuid.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
        assert!(uuid.chars().all(|c| c == '-' || c.is_ascii_hexdigit()), "{uuid}");
        let password = placeholder_for("hunter2-pä$$").unwrap();
        assert!(password.len() == 13 && password.chars().all(|c| c.is_ascii_alphanumeric()));
    }
}
