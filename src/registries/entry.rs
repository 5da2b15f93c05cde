//! A registry as a tool's settings spell it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use crate::policy::{Group, Nearness, Registry, RegistryKind, RegistryLogin, Url};

pub struct Entry {
    /// It may hold a login.
    pub url: String,
    pub kind: RegistryKind,
    pub is_default: bool,
    pub login: Option<RegistryLogin>,
    pub name: Option<String>,
}

impl Entry {
    pub fn index(url: impl Into<String>) -> Self {
        let kind = RegistryKind::Index;
        Self { url: url.into(), kind, is_default: false, login: None, name: None }
    }

    pub fn files(url: impl Into<String>) -> Self {
        Self { kind: RegistryKind::Files, ..Self::index(url) }
    }

    pub fn of_default(url: &Url) -> Self {
        Self { is_default: true, ..Self::index(url.to_string()) }
    }

    pub fn with_login(self, login: Option<RegistryLogin>) -> Self {
        Self { login, ..self }
    }

    /// `None` if its address is not one of HTTP's, such as a folder's.
    pub fn into_registry(self, group: Group) -> Option<Registry> {
        let (mut url, in_url) = Url::with_login(&self.url)?;
        url.path = url.without_query().trim_end_matches('/').into();
        let in_url = in_url.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let decode = |text| percent_decode_str(text).decode_utf8_lossy();
            basic(&decode(user), &decode(password))
        });
        Some(Registry {
            group,
            url,
            kind: self.kind,
            is_default: self.is_default,
            // The user's tool goes wherever this name leads.
            nearness: Nearness::Loopback,
            login: self.login.or(in_url),
            name: self.name,
            files: None,
            unexplored: None,
        })
    }
}

pub fn authorization(value: String) -> RegistryLogin {
    RegistryLogin { header: "authorization".into(), value }
}

pub fn bearer(token: &str) -> RegistryLogin {
    authorization(format!("Bearer {token}"))
}

pub fn basic(user: &str, password: &str) -> RegistryLogin {
    authorization(format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
}
