//! Puts a policy under the administrator's rules. Pure.
//!
//! What sbx itself has chosen gives way. What someone has asked for is refused, never quietly cut.

use super::AdminRules;
use crate::policy::units::{format_duration, format_size};
use crate::policy::{Backend, Excess, Level, Limit, Policy, Route, Sourced, Tier};
use crate::profile::choice::Choice;
use crate::profile::restrictions::add_first;

impl AdminRules {
    /// Returns what `policy` asks for beyond the rules. It must not run if there is any.
    pub fn impose(&self, policy: &mut Policy) -> Vec<Excess> {
        let (rules, ceiling) = (&self.restrictions, &self.ceiling.value);
        add_first(&mut policy.filesystem.hide, &rules.filesystem.hide);
        add_first(&mut policy.network.deny, &rules.network.deny);
        add_first(&mut policy.commands.deny, &rules.commands.deny);
        add_first(&mut policy.scan.rules, &rules.scan.rules);
        if rules.audit_required.value {
            policy.audit_required = rules.audit_required.clone();
        }
        policy.network.ceilings.extend(ceiling.hosts.clone());
        policy.ceiling = Some(self.ceiling.clone());

        let mut found = ceiling.excesses(policy);
        found.extend(self.check_level(policy));
        found.extend(self.cut_routes(policy));
        found.extend(self.cut_limits(policy));
        found.extend(self.cut_commands(policy));
        found
    }

    fn check_level(&self, policy: &Policy) -> Option<Excess> {
        let level = &policy.level;
        let asked = format!("level {}", level.value.word());
        if let Some(lowest) = self.lowest_level.as_ref().filter(|it| level.value < it.value) {
            let rule = format!("takes level {} at least", lowest.value.word());
            return Some(Excess::new(asked, &level.origin, rule, &lowest.origin));
        }
        let is_direct = level.value == Level::Limits && policy.routing.backend.is_none();
        let rule = self.rule_against(Backend::Direct).filter(|_| is_direct)?;
        Some(Excess { asked: level.with(asked), rule })
    }

    /// The sentence that says why `backend` is not permitted, if it is not.
    fn rule_against(&self, backend: Backend) -> Option<String> {
        if let Some(permitted) = self.backends.as_ref().filter(|it| !it.value.contains(&backend)) {
            let names: Vec<_> = permitted.value.iter().map(|backend| backend.name()).collect();
            let (origin, names) = (&permitted.origin, names.join(", "));
            return Some(format!("{origin} permits only the backends [{names}]"));
        }
        let lowest = self.lowest_level.as_ref()?;
        (backend == Backend::Direct && lowest.value > Level::Limits)
            .then(|| format!("{} takes a sandbox", lowest.origin))
    }

    /// A route is a list of choices, so it holds as long as one of them is left.
    fn cut_routes(&self, policy: &mut Policy) -> Vec<Excess> {
        let mut found = Vec::new();
        let routing = &mut policy.routing;
        if let Some(named) = &routing.backend
            && let Some(rule) = self.rule_against(named.value)
        {
            found.push(Excess { asked: named.with(format!("the backend {}", named.value)), rule });
        }
        let routes =
            [&mut routing.safe, &mut routing.moderate, &mut routing.high, &mut routing.critical];
        for (tier, route) in Tier::ALL.into_iter().zip(routes) {
            let Some(first) = route.value.first().copied() else { continue };
            let blocked = self.restrictions.routing.for_tier(tier);
            if blocked.origin.is_admin() {
                if route.origin.is_asked_for() {
                    let asked = format!("a route for {tier} commands");
                    found.push(Excess::new(asked, &route.origin, "blocks them", &blocked.origin));
                }
                *route = blocked.clone();
                continue;
            }
            let is_permitted = |backend: &Backend| self.rule_against(*backend).is_none();
            let left: Route = route.value.iter().copied().filter(is_permitted).collect();
            match self.rule_against(first) {
                // A named backend takes the place of every route that does not block.
                _ if routing.backend.is_some() => {}
                Some(rule) if left.is_empty() => {
                    let asked = route.with(format!("the backend {first} for {tier} commands"));
                    found.push(Excess { asked, rule });
                }
                _ => route.value = left,
            }
        }
        found
    }

    fn cut_limits(&self, policy: &mut Policy) -> Vec<Excess> {
        let (asked, most) = (&mut policy.limits, &self.restrictions.limits);
        let count = |count: u64| count.to_string();
        let found = [
            cut_limit("timeout", &mut asked.timeout, &most.timeout, format_duration),
            cut_limit("cpu", &mut asked.cpu, &most.cpu, format_duration),
            cut_limit("memory", &mut asked.memory, &most.memory, format_size),
            cut_limit("file_size", &mut asked.file_size, &most.file_size, format_size),
            cut_limit("processes", &mut asked.processes, &most.processes, count),
            cut_limit("open_files", &mut asked.open_files, &most.open_files, count),
        ];
        found.into_iter().flatten().collect()
    }

    fn cut_commands(&self, policy: &mut Policy) -> Vec<Excess> {
        let Some(most) = &self.restrictions.commands.allow else { return Vec::new() };
        let words = |entry: &Sourced<String>| shlex::split(&entry.value).unwrap_or_default();
        let is_beyond = |entry: &mut Sourced<String>| {
            !most.iter().any(|it| !words(it).is_empty() && words(entry).starts_with(&words(it)))
        };
        let place = most.first().map_or(&self.ceiling.origin, |entry| &entry.origin);
        let excess = |entry: Sourced<String>| {
            let asked = format!("allowing `{}`", entry.value);
            Excess::new(asked, &entry.origin, "does not have it in commands.allow", place)
        };
        let allow = policy.commands.allow.get_or_insert_with(|| most.clone());
        let beyond = allow.extract_if(.., is_beyond);
        beyond.filter(|entry| entry.origin.is_asked_for()).map(excess).collect()
    }
}

fn cut_limit<T: Copy + Ord>(
    key: &str,
    limit: &mut Limit<T>,
    most: &Limit<T>,
    show: impl Fn(T) -> String,
) -> Option<Excess> {
    let most = most.as_ref()?;
    let highest = most.value?;
    if limit.as_ref().and_then(|limit| limit.value).is_some_and(|value| value <= highest) {
        return None;
    }
    let asked = limit.replace(most.clone()).filter(|asked| asked.origin.is_asked_for())?;
    let value = asked.value.map_or("none".into(), &show);
    let rule = format!("permits {} at most", show(highest));
    Some(Excess::new(format!("limits.{key} = {value}"), &asked.origin, rule, &most.origin))
}
