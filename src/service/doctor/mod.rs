//! What each backend can do on a system, and where each tier's commands would go.

#[cfg(target_os = "linux")]
mod probe;

use serde::{Deserialize, Serialize};

use crate::host::Place;
use crate::policy::{Backend, Policy, Tier};
use crate::verdict::matrix::{Capability, Offer, System};
use crate::verdict::routing;

/// This is the object that `doctor --json` prints.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Examination {
    /// Some tier is routed to a sandbox that worked.
    pub ok: bool,
    pub os: String,
    /// That of the sbx which made the examination.
    pub version: String,
    pub target: Option<String>,
    pub profile: String,
    pub backends: Vec<Trial>,
    pub routes: Vec<TierRoute>,
    pub bwrap: Option<Bubblewrap>,
    /// The version of the kernel's Landlock interface. 0 is none.
    pub landlock_abi: Option<i32>,
    /// An earlier sbx does not say.
    pub limits: Option<Enforcement>,
    /// Given when AppArmor is what stops bwrap.
    pub apparmor_profile: Option<String>,
    /// Why a target could not be examined.
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub status: Status,
    pub enforces: Vec<Capability>,
    pub cause: Option<String>,
    pub cure: Option<String>,
    /// What it leaves open that bwrap would close.
    pub weaker: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Works,
    Fails,
    /// It cannot enforce this profile.
    Unfit,
    /// It belongs to another system.
    NotTried,
    NotImplemented,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TierRoute {
    pub tier: Tier,
    /// In order of choice. Empty means blocked.
    pub route: Vec<Backend>,
    /// The first of them that worked.
    pub backend: Option<Backend>,
}

/// What holds the `memory` and `processes` limits.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Enforcement {
    /// Each sandbox gets one in this folder, besides the watchdog.
    Cgroup { path: String },
    /// With why there is no cgroup.
    Watchdog { cause: String },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bubblewrap {
    pub path: String,
    pub version: Option<String>,
    /// Which of the options that only some builds have are in its help.
    pub features: Vec<String>,
}

/// What the matrix says of the system `os`. Nothing is tried.
pub fn describe(os: &str, policy: &Policy) -> Examination {
    let system = System::named(os);
    let trial = |offer: &Offer| Trial {
        name: offer.name.into(),
        status: if offer.backend.is_some() { Status::NotTried } else { Status::NotImplemented },
        enforces: offer.enforces.into(),
        cause: None,
        cure: None,
        weaker: Vec::new(),
    };
    let route =
        |tier| TierRoute { tier, route: routing::route_on(system, policy, tier), backend: None };
    Examination {
        os: os.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        profile: policy.name.clone(),
        backends: system.iter().flat_map(|system| system.offers).map(trial).collect(),
        routes: Tier::ALL.map(route).into(),
        ..Examination::default()
    }
}

/// Tries each backend of this machine under `policy`, in bounded time. It leaves no record.
pub fn examine(policy: &Policy, place: &Place) -> Examination {
    let mut examination = describe(std::env::consts::OS, policy);
    probe::try_backends(&mut examination, policy, place);
    let Examination { backends, routes, .. } = &mut examination;
    let works = |backend: &Backend| {
        backends.iter().any(|trial| trial.name == backend.name() && trial.status == Status::Works)
    };
    routes.iter_mut().for_each(|tier| tier.backend = tier.route.iter().copied().find(works));
    examination.ok =
        routes.iter().any(|tier| tier.backend.is_some_and(|backend| backend != Backend::Direct));
    examination
}

#[cfg(not(target_os = "linux"))]
mod probe {
    use super::*;

    /// No other system has a backend to try.
    pub fn try_backends(_: &mut Examination, _: &Policy, _: &Place) {}
}
