//! What each backend can enforce on each system, as plain data.

use serde::{Deserialize, Serialize};

use crate::policy::Backend;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// The timeout and the other limits.
    Limits,
    /// Only granted paths can be read or written.
    Files,
    /// A hidden or read-only path inside a writable one.
    Exceptions,
    /// Paths at another place, private folders and a host name.
    Mounts,
    NetworkOff,
    /// Allowed hosts and single ports.
    NetworkHoles,
    Stage,
    Explain,
}

#[derive(Debug, Serialize)]
pub struct Offer {
    pub name: &'static str,
    /// `None` for one that is declared but not implemented.
    #[serde(skip)]
    pub backend: Option<Backend>,
    pub enforces: &'static [Capability],
}

#[derive(Debug, Serialize)]
pub struct System {
    /// As `std::env::consts::OS` spells it.
    pub name: &'static str,
    pub offers: &'static [Offer],
}

use Capability::*;

const fn not_implemented(name: &'static str) -> Offer {
    Offer { name, backend: None, enforces: &[] }
}

pub static SYSTEMS: &[System] = &[
    System {
        name: "linux",
        offers: &[
            Offer {
                name: "bwrap",
                backend: Some(Backend::Bwrap),
                enforces: &[
                    Limits,
                    Files,
                    Exceptions,
                    Mounts,
                    NetworkOff,
                    NetworkHoles,
                    Stage,
                    Explain,
                ],
            },
            Offer {
                name: "landlock",
                backend: Some(Backend::Landlock),
                enforces: &[Limits, Files, NetworkOff, NetworkHoles, Explain],
            },
            Offer { name: "direct", backend: Some(Backend::Direct), enforces: &[Limits] },
        ],
    },
    System { name: "macos", offers: &[not_implemented("sandbox_exec")] },
    System {
        name: "windows",
        offers: &[
            not_implemented("job_object"),
            not_implemented("app_container"),
            not_implemented("windows_sandbox"),
        ],
    },
];

/// Whether `backend` has `capability` on this system.
pub fn enforces(backend: Backend, capability: Capability) -> bool {
    let offer = System::this().and_then(|system| system.offer(backend));
    offer.is_some_and(|offer| offer.enforces.contains(&capability))
}

impl System {
    pub fn named(name: &str) -> Option<&'static Self> {
        SYSTEMS.iter().find(|system| system.name == name)
    }

    pub fn this() -> Option<&'static Self> {
        Self::named(std::env::consts::OS)
    }

    pub fn offer(&self, backend: Backend) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.backend == Some(backend))
    }
}
