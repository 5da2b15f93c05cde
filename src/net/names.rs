//! The sandbox's resolver. It asks nobody: an allowed name gets a made-up address, by which the
//! gateway knows the name again when a client dials it.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Mutex;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use super::lock;
use super::openings::RESOLVER;
use crate::policy::Host;

const FIRST: u32 = RESOLVER.to_bits() + 1;
const MOST: usize = 16 * 1024;
const SECONDS_VALID: u32 = 3600;

#[derive(Default)]
pub struct Names {
    given: Mutex<Given>,
}

/// What a name that is asked for leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leads {
    ToGateway,
    /// It is the machine's own.
    ToLoopback,
    Nowhere,
}

#[derive(Default)]
struct Given {
    hosts: Vec<Host>,
    places: HashMap<Host, usize>,
}

impl Names {
    /// The name that `host` was made up for, or else `host` itself.
    pub fn behind(&self, host: Host) -> Host {
        let Host::Address(IpAddr::V4(address)) = host else { return host };
        let place = address.to_bits().wrapping_sub(FIRST) as usize;
        lock(&self.given).hosts.get(place).cloned().unwrap_or(host)
    }

    fn address_of(&self, host: Host) -> Option<Ipv4Addr> {
        let Given { hosts, places } = &mut *lock(&self.given);
        if !places.contains_key(&host) && hosts.len() < MOST {
            places.insert(host.clone(), hosts.len());
            hosts.push(host.clone());
        }
        places.get(&host).map(|&place| Ipv4Addr::from_bits(FIRST + place as u32))
    }

    /// The reply to a DNS message, if it is a query.
    pub fn answer(&self, query: &[u8], judge: impl FnOnce(&Host) -> Leads) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok().filter(|q| !q.has_flags(PacketFlag::RESPONSE))?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        let ([question], OPCODE::StandardQuery) = (&query.questions[..], query.opcode()) else {
            *reply.rcode_mut() = RCODE::NotImplemented;
            return reply.build_bytes_vec().ok();
        };
        reply.questions.push(question.clone());
        let name = question.qname.to_string().parse().ok();
        let is_name = |host: &Host| matches!(host, Host::Name(name) if !name.ends_with(".arpa"));
        let address = |host, leads| match leads {
            Leads::ToLoopback => Some(Ipv4Addr::LOCALHOST),
            _ => self.address_of(host),
        };
        match name.filter(is_name).map(|host| (judge(&host), host)) {
            None | Some((Leads::Nowhere, _)) => *reply.rcode_mut() = RCODE::NameError,
            Some(_) if question.qtype != QTYPE::TYPE(TYPE::A) => {}
            Some((leads, host)) => match address(host, leads) {
                Some(address) => {
                    let (name, data) = (question.qname.clone(), RData::A(address.into()));
                    reply.answers.push(ResourceRecord::new(name, CLASS::IN, SECONDS_VALID, data));
                }
                None => *reply.rcode_mut() = RCODE::ServerFailure,
            },
        }
        reply.build_bytes_vec_compressed().ok()
    }
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, Question};

    use super::*;

    #[test]
    fn an_allowed_name_keeps_one_address_and_others_do_not_exist() {
        let names = Names::default();
        let ask = |name: &str, kind: TYPE| {
            let mut query = Packet::new_query(7);
            let name = Name::new_unchecked(name);
            query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
            let judge = |host: &Host| match host.to_string().ends_with(".example") {
                true => Leads::ToGateway,
                false => Leads::Nowhere,
            };
            let reply = names.answer(&query.build_bytes_vec().unwrap(), judge).unwrap();
            let reply = Packet::parse(&reply).unwrap();
            let address = reply.answers.first().map(|record| match &record.rdata {
                RData::A(a) => Host::Address(Ipv4Addr::from_bits(a.address).into()),
                other => panic!("{other:?}"),
            });
            (reply.rcode(), address)
        };
        let (first, second) = (ask("a.example", TYPE::A), ask("b.example", TYPE::A));
        assert_eq!(ask("A.Example", TYPE::A), first);
        assert_eq!(names.behind(first.1.unwrap()).to_string(), "a.example");
        assert_eq!(names.behind(second.1.unwrap()).to_string(), "b.example");
        assert_eq!(ask("a.example", TYPE::AAAA), (RCODE::NoError, None));
        assert_eq!(ask("a.invalid", TYPE::A), (RCODE::NameError, None));
    }
}
