//! A request's id, kept as it was written: a number may be too long for any of our types.

use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct Id(Box<RawValue>);

impl Id {
    /// MCP allows a string or an integer.
    pub fn read(raw: &RawValue) -> Option<Self> {
        let text = raw.get();
        let digits = text.strip_prefix('-').unwrap_or(text);
        let is_integer = digits.bytes().all(|byte| byte.is_ascii_digit())
            || text.parse::<f64>().is_ok_and(|number| number.is_infinite() || number.fract() == 0.);
        (is_integer || text.starts_with('"')).then(|| Self(raw.to_owned()))
    }

    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    pub fn text(&self) -> Option<String> {
        serde_json::from_str(self.0.get()).ok()
    }

    /// The same for each spelling of a string.
    pub fn key(&self) -> String {
        self.text().map_or_else(|| self.0.get().into(), |text| format!("\"{text}"))
    }
}
