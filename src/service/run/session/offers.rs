//! Keeps what a command was refused, for `sbx allow --last`.

use anyhow::Result;

use crate::host::Place;
use crate::net::Traffic;
use crate::policy::{PortMap, UserGrant};
use crate::profile::grants::{Offer, Refusals, Store, as_kept};
use crate::report::denied::Remedy;

/// A person answers for each.
const MOST: usize = 20;

/// `shown` are the remedies that the command's lines have named.
pub fn keep(place: &Place, shown: &[Remedy], traffic: &Traffic) -> Result<()> {
    let Some(grantee) = place.caller.grantee.clone() else { return Ok(()) };
    let Some(store) = Store::of(&place.dirs, &grantee) else { return Ok(()) };
    let mut all: Vec<_> = shown.iter().map(|remedy| (remedy.clone(), true)).collect();
    for problem in &traffic.problems {
        all.extend(problem.cure.clone().map(|rule| (Remedy::Host(rule), problem.was_told)));
    }
    all.extend(traffic.closed_ports.iter().map(|port| (Remedy::Port(*port), false)));
    let mut offers: Vec<Offer> = Vec::new();
    for (remedy, was_shown) in all {
        if let Some(grant) = grant_for(&remedy, place)
            && offers.len() < MOST
            && offers.iter().all(|offer| offer.grant != grant)
        {
            offers.push(Offer { grant, was_shown });
        }
    }
    store.keep_last_refusals(Refusals { grantee, offers })
}

pub fn grant_for(remedy: &Remedy, place: &Place) -> Option<UserGrant> {
    Some(match remedy {
        Remedy::Read(path) => UserGrant::Read(as_kept(path, place).ok()?),
        Remedy::Write(path) | Remedy::Socket(path) => UserGrant::Write(as_kept(path, place).ok()?),
        Remedy::Host(rule) => UserGrant::Host(rule.clone()),
        Remedy::Port(port) => UserGrant::Connect(PortMap { from: *port, to: *port }),
        Remedy::Network | Remedy::Container => return None,
    })
}
