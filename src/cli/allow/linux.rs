//! What `sbx allow` and `sbx revoke` do and say.

use std::io::Write;

use anyhow::{Result, bail};

use super::{Allow, Grants, Revoke};
use crate::host::Place;
use crate::output::terminal::{escape, say};
use crate::policy::UserGrant;
use crate::profile::grants::{Kept, Offer, Refusals, as_kept};
use crate::profile::{Overrides, Variables};
use crate::service::allow::{Changed, Granter};
use crate::verdict::ask_on_terminal;

const NOTHING_DONE: u8 = 1;

pub fn allow(args: Allow) -> Result<u8> {
    let place = Place::find(args.grants.directory.as_deref())?;
    if args.list {
        // The list is the repository's, so its own profile need not be trusted, or even valid.
        let overrides = Overrides { profile: Some("default".into()), ..Overrides::default() };
        return list(&Granter::new(&overrides, &place)?, args.json);
    }
    let granter = args.grants.granter(&place)?;
    if args.last {
        return allow_last(&args, &granter, &place);
    }
    grant(&granter, &args.grants.wanted(&place)?, args.once)
}

pub fn revoke(args: Revoke) -> Result<u8> {
    let place = Place::find(args.grants.directory.as_deref())?;
    let granter = args.grants.granter(&place)?;
    let wanted = args.grants.wanted(&place)?;
    let of_every_profile = args.all && args.grants.profile.is_none();
    let changed = granter.revoke((!args.all).then_some(&wanted), of_every_profile, &say)?;
    for grant in &changed.stored {
        say(format_args!("revoked {grant}"));
    }
    let mut revoked = changed.stored.clone();
    for response in changed.running.iter().flatten() {
        revoked.extend(
            response.changed.iter().chain(response.unchanged.iter().map(|it| &it.0)).cloned(),
        );
    }
    tell_of_running(&changed, "no longer has", "keeps");
    let unknown: Vec<_> = wanted.iter().filter(|grant| !revoked.contains(grant)).collect();
    for grant in &unknown {
        let profile = &granter.grantee.profile;
        let advice = match granter.list()?.into_iter().find(|kept| kept.grant == **grant) {
            Some(Kept { profile, .. }) => format!("{profile} has it, so add -p {profile}"),
            None => "`sbx allow --list` shows them".into(),
        };
        say(format_args!("{profile} has no grant {grant} here; {advice}"));
    }
    if args.all && revoked.is_empty() {
        say("there was nothing to revoke");
    }
    Ok(if unknown.is_empty() { 0 } else { NOTHING_DONE })
}

impl Grants {
    fn granter(&self, place: &Place) -> Result<Granter> {
        let profile = self.profile.clone().or(Variables::PROCESS.get("SBX_PROFILE"));
        Granter::new(&Overrides { profile, ..Overrides::default() }, place)
    }

    fn wanted(&self, place: &Place) -> Result<Vec<UserGrant>> {
        let mut all = Vec::from_iter(self.host.iter().cloned().map(UserGrant::Host));
        for path in &self.read {
            all.push(UserGrant::Read(as_kept(path, place)?));
        }
        for path in &self.write {
            all.push(UserGrant::Write(as_kept(path, place)?));
        }
        all.extend(self.connect.iter().copied().map(UserGrant::Connect));
        all.extend(self.publish.iter().copied().map(UserGrant::Publish));
        Ok(all)
    }
}

fn list(granter: &Granter, as_json: bool) -> Result<u8> {
    let all = granter.list()?;
    let width = all.iter().map(|kept| kept.profile.chars().count()).max().unwrap_or(0);
    for kept in &all {
        let line = match as_json {
            true => serde_json::to_string(kept)?,
            false => escape(&format!("{:width$}  {}", kept.profile, kept.grant)).into(),
        };
        writeln!(std::io::stdout(), "{line}")?;
    }
    Ok(0)
}

fn grant(granter: &Granter, grants: &[UserGrant], once: bool) -> Result<u8> {
    let changed = granter.allow(grants, once, &say)?;
    let profile = &granter.grantee.profile;
    for grant in grants.iter().filter(|_| !once) {
        let verb = if changed.stored.contains(grant) { "allowed" } else { "had already allowed" };
        let warning = if granter.shows_credentials(grant) { " (it holds credentials)" } else { "" };
        say(format_args!("{verb} {grant}{warning} in this repository, under {profile}"));
    }
    tell_of_running(&changed, "now has", "cannot take");
    let running = || changed.running.iter().flatten();
    let is_any_meant = running().any(|it| it.grantee.profile == *profile);
    if !is_any_meant && let Some(other) = running().next() {
        let flags: Vec<_> = grants.iter().map(ToString::to_string).collect();
        let command = other.grantee.command(&flags.join(" "));
        say(format_args!("`{}` runs under another profile; for it, use: {command}", other.label));
    }
    if once && !is_any_meant {
        say(format_args!("no sandbox runs here under {profile}, so --once has granted nothing"));
    }
    let has_failed = !is_any_meant || running().any(|it| !it.unchanged.is_empty());
    Ok(if once && has_failed { NOTHING_DONE } else { 0 })
}

fn tell_of_running(changed: &Changed, done: &str, not_done: &str) {
    for response in &changed.running {
        let Some(response) = response else {
            say(
                "a running sandbox did not answer; if it is suspended, it will change when it goes on",
            );
            continue;
        };
        let label = &response.label;
        for grant in &response.changed {
            say(format_args!("the running `{label}` {done} {grant}"));
        }
        for (grant, reason) in &response.unchanged {
            say(format_args!(
                "the running `{label}` {not_done} {grant} until it starts anew: {reason}"
            ));
        }
    }
}

/// The command chose these requests, so each is put to the user.
fn allow_last(args: &Allow, here: &Granter, place: &Place) -> Result<u8> {
    let mut offered = Vec::new();
    let mut status = NOTHING_DONE;
    for Refusals { grantee, offers } in here.refusals()? {
        if args.grants.profile.is_some() && grantee.profile != here.grantee.profile {
            continue;
        }
        let profile = grantee.option.clone().map(Into::into);
        let granter = Granter::new(&Overrides { profile, ..Overrides::default() }, place)?;
        if granter.grantee.profile != grantee.profile {
            bail!("that run was under {}, which no longer applies; run it again", grantee.profile);
        }
        let mut agreed = Vec::new();
        for offer in offers {
            let key = (grantee.profile.clone(), offer.grant.clone());
            if !offered.contains(&key) && !granter.has(&offer.grant) {
                offered.push(key);
                agreed.extend(agrees(&granter, &offer, args.yes).then_some(offer.grant));
            }
        }
        if !agreed.is_empty() {
            status = grant(&granter, &agreed, args.once)?;
        }
    }
    if offered.is_empty() {
        say("neither the last run nor a running one was refused anything that a grant would cure");
    }
    Ok(status)
}

fn agrees(granter: &Granter, Offer { grant, was_shown }: &Offer, yes: bool) -> bool {
    let risk = granter.risk(grant);
    let doubt = risk.or((!was_shown).then_some("no finished run has named it to you"));
    if yes && doubt.is_none() {
        return true;
    }
    let warning = risk.map(|risk| format!(" ({risk})")).unwrap_or_default();
    let question = format!("allow {grant} under {}{warning}?", granter.grantee.profile);
    let question = format!("sbx: {} [y/N] ", escape(&question));
    if !yes && let Some(answer) = ask_on_terminal(&question) {
        return answer;
    }
    let doubt = doubt.unwrap_or("there is no terminal to ask on, and no --yes");
    say(format_args!(
        "not allowing {grant}: {doubt}; if you mean it: {}",
        granter.grantee.command(grant)
    ));
    false
}
