//! `[[scan.rules]]`: a team's own dangerous commands.

use super::names::canonical;
use super::options::Options;
use super::outcome::Hit;
use super::rule::Needs;
use super::rule::Rule;
use super::rules;
use super::scanner::Scanner;
use super::text::{base_name, glob_matches, listed};
use crate::output::terminal::escape;
use crate::policy::{ScanRule, Sourced, Tier};

/// A profile may come with a stranger's checkout, so its words must not pass for sbx's.
const MARK: &str = "the profile says: ";

/// These take any number of targets and settings, where other tools take one subcommand.
const TAKE_TARGETS: &str = "make gmake ninja rake just task invoke mvn mvnw gradle gradlew sbt ant";

/// What all of a profile's rules of one tier have in common.
static SHARED: [Rule; 3] = [shared(Tier::Moderate), shared(Tier::High), shared(Tier::Critical)];

const fn shared(tier: Tier) -> Rule {
    let safer = "see `[[scan.rules]]` in the profile, which this rule comes from";
    Rule { id: "profile", tier, reason: "", safer, matches: &[], passes: &[] }
}

pub fn rule_for_tier(tier: Tier) -> &'static Rule {
    SHARED.iter().find(|rule| rule.tier >= tier).unwrap_or(&SHARED[2])
}

pub fn message_of(rule: &ScanRule) -> String {
    format!("{MARK}{}", escape(&rule.message))
}

impl Scanner<'_> {
    pub fn apply_profile_rules(&mut self, program: &str, args: &[String]) {
        for (index, Sourced { value: rule, origin }) in self.policy.scan.rules.iter().enumerate() {
            let (source, span) = (self.frame.source, self.frame.span.clone());
            let is_ignored = self.policy.scan.ignore.iter().any(|id| id.value == rule.id);
            if matches(rule, program, args)
                && (origin.is_admin() || !(self.is_excused || is_ignored))
                && self.profile_findings.insert((index, source, span.start))
            {
                self.found.hits.push(Hit {
                    rule: rule_for_tier(rule.tier),
                    own_id: Some(rule.id.clone()),
                    message: match origin.is_admin() {
                        true => format!("{origin} says: {}", escape(&rule.message)),
                        false => message_of(rule),
                    },
                    source,
                    span,
                    needs: Needs::Nothing,
                });
            }
        }
    }
}

fn matches(rule: &ScanRule, program: &str, args: &[String]) -> bool {
    let mut words = rule.command.split_whitespace();
    let Some(name) = words.next().and_then(|wanted| names_call(wanted, program)) else {
        return false;
    };
    let gap = listed(TAKE_TARGETS, name).then_some("..");
    let words = words.flat_map(move |word| gap.into_iter().chain([word]));
    let terms = words.chain(rule.options.iter().map(String::as_str));
    // The rule may name an option of a known tool in a way that its description does not have.
    let readings = [rules::arguments(name, args), Options::of_tool(args, [].into_iter())];
    let is_known = |term: &str| !term.starts_with('-') || rules::describes(name, term);
    let reading = &readings[usize::from(!terms.clone().all(is_known))];
    reading.match_all(terms) && !readings[0].asks_for_help()
}

/// If `program` is the `wanted` one, by any path or any of its names: the name that rules go by.
fn names_call<'a>(wanted: &str, program: &'a str) -> Option<&'a str> {
    let (name, usual) = (base_name(program), canonical(base_name(program)));
    let is_it = |wanted: &str| {
        let wanted = base_name(wanted);
        glob_matches(wanted, name) || wanted == usual
    };
    wanted.split('|').any(is_it).then_some(usual)
}
