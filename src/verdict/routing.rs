//! Which backends a tier of risk may run on.

use super::matrix::System;
use crate::policy::{Backend, Level, Policy, Route, Tier};

/// The backends to try, in order. Empty means blocked.
///
/// macOS and Windows get the routes of Linux, which is where their commands run.
pub fn route(policy: &Policy, tier: Tier) -> Route {
    if System::this().is_some() { asked_for(policy, tier) } else { Route::new() }
}

/// The route of a command that a profile's rules have raised through `tiers`, lowest first. Such a
/// rule needs no trust, so it can neither lift a block nor lead to a weaker backend.
pub fn raised_route(policy: &Policy, tiers: impl IntoIterator<Item = Tier>) -> Route {
    let weakness = |backend: &Backend| Backend::ALL.iter().position(|one| one == backend);
    let raise = |lower: Route, higher: Route| {
        let weakest = [&lower, &higher].map(|route| route.iter().map(weakness).max());
        let first = [&lower, &higher].map(|route| route.first().map(weakness));
        if weakest[1] <= weakest[0] && first[1] <= first[0] {
            return higher;
        }
        let is_kept = |backend: &Backend| {
            Some(weakness(backend)) <= weakest[0].min(weakest[1])
                && (lower.contains(backend) || higher.contains(backend))
        };
        Backend::ALL.into_iter().filter(is_kept).collect()
    };
    tiers.into_iter().map(|tier| route(policy, tier)).reduce(raise).unwrap_or_default()
}

/// The backends that a run on `system` itself would try.
pub fn route_on(system: Option<&System>, policy: &Policy, tier: Tier) -> Route {
    let mut route = asked_for(policy, tier);
    route.retain(|backend| system.is_some_and(|system| system.offer(*backend).is_some()));
    route
}

fn asked_for(policy: &Policy, tier: Tier) -> Route {
    let listed = &policy.routing.for_tier(tier).value;
    let mut route = match named_backend(policy) {
        _ if listed.is_empty() => Route::new(),
        Some(backend) => vec![backend],
        None if policy.level.value == Level::Limits => vec![Backend::Direct],
        None => listed.clone(),
    };
    route.retain(|backend| tier != Tier::Critical || *backend != Backend::Direct);
    route
}

fn named_backend(policy: &Policy) -> Option<Backend> {
    let named = policy.routing.backend.as_ref().map(|backend| backend.value);
    named.or(policy.routing.bwrap.as_ref().map(|_| Backend::Bwrap))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_never_reaches_direct() {
        let mut policy = Policy::default();
        policy.routing.critical.value = vec![Backend::Direct, Backend::Bwrap];
        assert_eq!(route(&policy, Tier::Critical), [Backend::Bwrap]);
        policy.level.value = Level::Limits;
        assert_eq!(route(&policy, Tier::High), [Backend::Direct]);
        assert_eq!(route(&policy, Tier::Critical), []);
    }

    #[test]
    fn a_named_backend_has_no_fallback_and_opens_no_blocked_tier() {
        let mut policy = Policy::default();
        policy.routing.bwrap = Some(Default::default());
        assert_eq!(route(&policy, Tier::Safe), [Backend::Bwrap]);
        assert_eq!(route(&policy, Tier::Critical), []);
    }

    #[test]
    fn a_system_without_backends_blocks_everything() {
        let policy = Policy::default();
        assert_eq!(route_on(System::named("linux"), &policy, Tier::Safe).len(), 2);
        for name in ["macos", "windows", "plan9"] {
            assert_eq!(route_on(System::named(name), &policy, Tier::Safe), []);
        }
    }
}
