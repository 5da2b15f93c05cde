//! Carries `sbx allow` and `sbx revoke` out in a sandbox that is running.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::folders::Moves;
use crate::host::Grantee;
use crate::host::look::Machine;
use crate::net::decide::names_loopback;
use crate::net::{LiveNetwork, News, Openings};
use crate::notice::Notice;
use crate::plan::Plan;
use crate::policy::{HostPattern, HostRule, NetworkMode, PortMap, UserGrant};
use crate::protection::{Protection, Renewal};
use crate::sandbox::inside::Inside;
use crate::sandbox::late_mount::Addition;
use crate::service::run::control::{Control, Request, Response};

pub struct LiveGrants {
    /// `None` if the sandbox takes no grants.
    pub control: Option<(Control, Grantee)>,
    pub label: String,
    /// The walls as they are now. Its network is still the one that the sandbox opened with.
    pub plan: Arc<Plan>,
    pub in_force: Vec<UserGrant>,
    pub network: Option<Arc<LiveNetwork>>,
    pub inside: Option<Arc<Inside>>,
    pub moves: Arc<Moves>,
}

impl LiveGrants {
    /// When one of these is readable, or the time is due, call [`tend`](Self::tend).
    pub fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let control = self.control.iter().map(|(control, _)| control.source());
        control.chain(self.network.iter().map(|network| network.source()))
    }

    pub fn questions(&self) -> Vec<HostRule> {
        self.network.as_ref().map(|network| network.questions()).unwrap_or_default()
    }

    pub fn due(&self) -> Option<Instant> {
        self.network.as_ref()?.due()
    }

    pub fn tend(&mut self, protection: &mut Protection) -> Vec<Notice> {
        let mut notices = Vec::new();
        if let Some((control, grantee)) = self.control.take() {
            control.serve(&mut |request| self.answer(request, &grantee, protection, &mut notices));
            self.control = Some((control, grantee));
        }
        let news = self.network.as_ref().map(|network| network.tend()).unwrap_or_default();
        notices.extend(news.into_iter().filter_map(|news| self.notice_of(news)));
        notices
    }

    fn notice_of(&self, news: News) -> Option<Notice> {
        Some(match news {
            News::Asks(question) => {
                Notice::Asks { question, grantee: self.control.as_ref()?.1.clone() }
            }
            News::KeepsTrying(refusal) => Notice::KeepsTrying(refusal),
            News::CannotPublish(ports, cause) => Notice::CannotPublish { ports, cause },
        })
    }

    fn answer(
        &mut self,
        request: Request,
        grantee: &Grantee,
        protection: &mut Protection,
        notices: &mut Vec<Notice>,
    ) -> Response {
        let mut results = Vec::new();
        if request.profile == grantee.profile || request.is_for_every_profile {
            for grant in request.allow {
                let result = self.allow(&grant, protection).map(|more| notices.extend(more));
                results.push((grant, result));
            }
            let mut revoked = self.in_force.clone();
            revoked.retain(|grant| request.revokes_all || request.revoke.contains(grant));
            for grant in revoked {
                let result = self.revoke(&grant);
                results.push((grant, result));
            }
        }
        if let Some(network) = &self.network {
            request.decline.iter().for_each(|question| network.decline(question));
        }
        let (mut changed, mut unchanged) = (Vec::new(), Vec::new());
        for (grant, result) in results {
            match result {
                Ok(()) => changed.push(grant),
                Err(reason) => unchanged.push((grant, format!("{reason:#}"))),
            }
        }
        let (grantee, label) = (grantee.clone(), self.label.clone());
        Response { grantee, label, changed, unchanged, wanted: self.wanted() }
    }

    fn wanted(&self) -> Vec<UserGrant> {
        let Some(network) = &self.network else { return Vec::new() };
        let traffic = network.traffic();
        let refused = traffic.problems.into_iter().filter_map(|problem| problem.cure);
        let hosts = network.questions().into_iter().chain(refused).map(UserGrant::Host);
        let connect = |port| UserGrant::Connect(PortMap { from: port, to: port });
        hosts.chain(traffic.closed_ports.into_iter().map(connect)).collect()
    }

    fn allow(&mut self, grant: &UserGrant, protection: &mut Protection) -> Result<Vec<Notice>> {
        if self.in_force.contains(grant) {
            return Ok(Vec::new());
        }
        grant.check_ceiling(&self.plan.policy)?;
        if grant.path().is_some() {
            return self.show(grant, protection);
        }
        self.change_network([&self.in_force[..], std::slice::from_ref(grant)].concat())?;
        Ok(Vec::new())
    }

    fn revoke(&mut self, grant: &UserGrant) -> Result<()> {
        ensure!(grant.path().is_none(), "a command may have files open there");
        self.change_network(self.in_force.iter().filter(|it| *it != grant).cloned().collect())
    }

    /// Clients send `localhost` to the proxy only if their variables said so when they started.
    fn misses_proxy(&self, rule: &HostRule) -> bool {
        let network = &self.plan.policy.network;
        matches!(&rule.hosts, HostPattern::One(host) if host.is_loopback() && !host.to_string().ends_with(".localhost"))
            && network.mode.value == NetworkMode::Off
            && !names_loopback(network)
    }

    fn change_network(&mut self, grants: Vec<UserGrant>) -> Result<()> {
        let mut policy = self.plan.policy.with_user_grants(&grants);
        for grant in &grants {
            if let UserGrant::Host(rule) = grant
                && self.misses_proxy(rule)
            {
                let port =
                    rule.port.context("its programs take localhost for their own; name a port")?;
                UserGrant::Connect(PortMap { from: port, to: port }).apply(&mut policy);
            }
        }
        if policy.network.mode.value == NetworkMode::Off {
            super::groups::look_up_later(&mut policy, &self.plan)?;
            // A connected port would take uploads too.
            ensure!(
                !policy.network.registries().any(|it| self.misses_proxy(&it.url.rule())),
                "its programs take localhost, where your registry is, for their own"
            );
            Openings::of(&policy)?;
            let live = self.network.as_ref().context("sbx cannot watch its connections here")?;
            live.change(policy.network)?;
        }
        self.in_force = grants;
        Ok(())
    }

    fn show(&mut self, grant: &UserGrant, protection: &mut Protection) -> Result<Vec<Notice>> {
        let inside = self.inside.as_ref().context("Landlock cannot add to its rules")?;
        let Plan { policy, place, options, credentials, .. } = &*self.plan;
        let mut policy = policy.clone();
        grant.apply(&mut policy);
        let mut later = Plan::new(&policy, place, options.clone(), &Machine::default())?;
        // These are in the sandbox as they were made, and are told from a command's work by that.
        (later.credentials, later.seeds) = (Arc::clone(credentials), self.plan.seeds.clone());
        let later = Arc::new(later);
        let path = place.base().join(grant.path().unwrap_or("".as_ref()));
        let Some(addition) = Addition::of(&self.plan, &later, &path)? else {
            self.in_force.push(grant.clone());
            return Ok(Vec::new());
        };
        crate::sandbox::supervisor::make_folders(&later)?;
        self.moves.use_plan(&later);
        addition.mount(inside, &self.plan.view).inspect_err(|_| self.moves.use_plan(&self.plan))?;
        self.plan = later;
        self.in_force.push(grant.clone());
        // The covers are in place, and this keeps them there when the user saves a file.
        Ok(protection
            .renew(&self.plan, Renewal::All)
            .unwrap_or_else(|error| vec![Notice::CannotHide(format!("{error:#}"))]))
    }
}
