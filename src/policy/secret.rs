//! A secret that the proxy adds to requests: where it comes from, and where it may go.

use serde::{Deserialize, Serialize};

use super::{Host, HostPattern, HostRule, PathSpec};

const DEFAULT_PORT: u16 = 443;
/// They steer a request, or end at the proxy.
const UNFIT_HEADERS: [&str; 8] = [
    "connection",
    "content-length",
    "host",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// It never holds the value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    /// The variable that holds the placeholder inside.
    pub name: String,
    /// Each is one host and one port.
    pub hosts: Vec<HostRule>,
    pub source: SecretSource,
    /// In lower case. It takes the place of the usual headers.
    pub header: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretSource {
    /// sbx's own variable of the secret's name.
    #[default]
    Variable,
    File(PathSpec),
    Command(Vec<String>),
}

impl Secret {
    /// Reads each `NAME@HOST[:PORT]`. A name that is repeated goes to each of its hosts.
    pub fn from_flags(flags: &[String]) -> Result<Vec<Self>, String> {
        let mut secrets: Vec<Self> = Vec::new();
        for flag in flags {
            let (name, host) = (flag.split_once('@'))
                .ok_or("write a variable's name and a host, as in API_TOKEN@api.example.org")?;
            let (name, host) = (Self::parse_name(name)?, Self::parse_host(host)?);
            match secrets.iter_mut().find(|secret| secret.name == name) {
                Some(secret) => secret.hosts.push(host),
                None => secrets.push(Self {
                    name,
                    hosts: vec![host],
                    source: SecretSource::Variable,
                    header: None,
                }),
            }
        }
        Ok(secrets)
    }

    pub fn parse_name(name: &str) -> Result<String, String> {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let advice = "a secret is named as a variable is, such as API_TOKEN, without its value";
        is_name.then(|| name.into()).ok_or_else(|| advice.into())
    }

    pub fn parse_host(text: &str) -> Result<HostRule, String> {
        match text.parse()? {
            HostRule { hosts: hosts @ HostPattern::One(_), port } => {
                Ok(HostRule { hosts, port: port.or(Some(DEFAULT_PORT)) })
            }
            _ => {
                Err(format!("a secret or a login goes to an exact name, and {text:?} is a pattern"))
            }
        }
    }

    pub fn parse_header(text: &str) -> Result<String, String> {
        let header = text.to_ascii_lowercase();
        let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if header.is_empty() || !header.bytes().all(is_letter) {
            return Err(format!("{text:?} is not the name of a header, such as X-Auth-Token"));
        }
        if UNFIT_HEADERS.contains(&header.as_str()) {
            return Err(format!("{text} steers the request, so it cannot carry a secret"));
        }
        Ok(header)
    }

    pub fn goes_to(&self, host: &Host, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.covers(host, port))
    }
}
