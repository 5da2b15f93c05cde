//! `sbx allow` and `sbx revoke`: checks a grant, records it, keeps it and tells the running sandboxes.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::learn;
use super::run::control::{self, Request, Response};
use crate::audit::{self, Command, End, Entry, Kind, Outcome, Start};
use crate::host::{Grantee, Place};
use crate::net::decide::{Decision, filter};
use crate::policy::{Access, HostPattern, Policy, PortMap, UserGrant};
use crate::profile::grants::{Kept, Offer, Refusals, Store};
use crate::profile::{self, Overrides, admin};
use crate::registries::{self, Remark};
use crate::report::denial::is_socket;
use crate::report::denied::Remedy;
use crate::secrets::is_credential;

/// One profile in this repository, ready to be granted things.
pub struct Granter {
    policy: Policy,
    place: Place,
    pub grantee: Grantee,
    store: Store,
}

/// What came of a change.
pub struct Changed {
    /// The grants that were added to the stored ones, or taken from them.
    pub stored: Vec<UserGrant>,
    /// From each sandbox that runs in the repository. `None` is one that did not answer.
    pub running: Vec<Option<Response>>,
}

impl Granter {
    pub fn new(overrides: &Overrides, place: &Place) -> Result<Self> {
        ensure!(
            !crate::host::is_in_sandbox(),
            "nothing inside a sandbox can see or change its grants; ask the user to run this outside it"
        );
        ensure!(place.workspace.is_some(), "there is no workspace; run from a project's folder");
        let profile::Resolved { policy, place, .. } = profile::resolve(overrides, place)?;
        let grantee = place.caller.grantee.clone().context("this profile takes no grants")?;
        place.dirs.ensure_state()?;
        let store = Store::of(&place.dirs, &grantee).context("there is no state folder")?;
        Ok(Self { policy, place, grantee, store })
    }

    /// Those of every profile in this repository.
    pub fn list(&self) -> Result<Vec<Kept>> {
        self.store.all()
    }

    pub fn has(&self, grant: &UserGrant) -> bool {
        self.policy.user_grants().contains(grant)
    }

    /// With `once`, they go to the running sandboxes alone.
    pub fn allow(
        &self,
        grants: &[UserGrant],
        once: bool,
        notify: &dyn Fn(String),
    ) -> Result<Changed> {
        for grant in grants {
            if let Err(excess) = grant.check_ceiling(&self.policy) {
                let error = admin::Refused(vec![excess]).into();
                audit::tolerate(super::refusals::record(&error, &self.place), false, notify)?;
                return Err(error);
            }
            self.check(grant).with_context(|| format!("cannot allow {grant}"))?;
        }
        let words = ["allow"].into_iter().chain(once.then_some("--once"));
        self.on_record(words, grants, notify, || {
            let add = |all: &mut Vec<Kept>| {
                let mut added = Vec::new();
                for grant in grants {
                    let kept = Kept { profile: self.grantee.profile.clone(), grant: grant.clone() };
                    if !all.contains(&kept) {
                        all.push(kept);
                        added.push(grant.clone());
                    }
                }
                added
            };
            let stored = if once { Vec::new() } else { self.store.change(add)? };
            let running = self.tell(Request { allow: grants.into(), ..Request::default() })?;
            Ok(Changed { stored, running })
        })
    }

    /// `None` takes back all that the profile has, or with `of_every_profile` the repository.
    pub fn revoke(
        &self,
        grants: Option<&[UserGrant]>,
        of_every_profile: bool,
        notify: &dyn Fn(String),
    ) -> Result<Changed> {
        let words = ["revoke"].into_iter().chain(grants.is_none().then_some("--all"));
        self.on_record(words, grants.unwrap_or_default(), notify, || {
            let is_meant = |kept: &mut Kept| {
                (of_every_profile || kept.profile == self.grantee.profile)
                    && grants.is_none_or(|grants| grants.contains(&kept.grant))
            };
            let take =
                |all: &mut Vec<Kept>| all.extract_if(.., is_meant).map(|it| it.grant).collect();
            let stored = self.store.change(take)?;
            let revoke = grants.unwrap_or_default().into();
            let request = Request {
                revoke,
                revokes_all: grants.is_none(),
                is_for_every_profile: of_every_profile,
                ..Request::default()
            };
            Ok(Changed { stored, running: self.tell(request)? })
        })
    }

    /// What the last run that has ended was refused, and then what each running sandbox was.
    pub fn refusals(&self) -> Result<Vec<Refusals>> {
        let mut all = Vec::from_iter(self.store.last_refusals()?);
        for Response { grantee, wanted, .. } in self.tell(Request::default())?.into_iter().flatten()
        {
            let offers = wanted.into_iter().map(|grant| Offer { grant, was_shown: false });
            all.push(Refusals { grantee, offers: offers.collect() });
        }
        Ok(all)
    }

    pub fn shows_credentials(&self, grant: &UserGrant) -> bool {
        let path = grant.path().map(|path| self.place.base().join(path));
        path.is_some_and(|path| is_credential(&path, self.place.dirs.home.as_deref()))
    }

    /// Why only a person may agree to a grant that a command has asked for.
    pub fn risk(&self, grant: &UserGrant) -> Option<&'static str> {
        let remedy = match grant {
            UserGrant::Host(rule) => Remedy::Host(rule.clone()),
            UserGrant::Read(path) => Remedy::Read(self.place.base().join(path)),
            UserGrant::Write(path) => match self.place.base().join(path) {
                path if is_socket(&path) => Remedy::Socket(path),
                path => Remedy::Write(path),
            },
            UserGrant::Connect(ports) => Remedy::Port(ports.to),
            UserGrant::Publish(_) => return None,
        };
        learn::risk(&learn::Grant::Other(remedy), &self.place)
    }

    /// A grant that would stop every run, or that would do nothing, is refused now.
    fn check(&self, grant: &UserGrant) -> Result<()> {
        let mut policy = self.policy.clone();
        grant.apply(&mut policy);
        let plan = super::plan::plain(&policy, &self.place)?;
        if let UserGrant::Host(rule) = grant
            && let HostPattern::One(host) = &rule.hosts
            && let denied @ Decision::Denied(by) = filter(&policy.network, host, rule.port)
        {
            bail!("it is {denied}; {}", by.origin.cure_for_denial());
        }
        if let UserGrant::Host(rule) = grant
            && let Some(group) = rule.group()
        {
            // The tools are asked now, so that a sandbox that runs finds their answers on record.
            ensure!(
                !registries::look_up(&mut policy, &self.place).contains(&Remark::Empty(group)),
                "none of your settings and tools names a registry; allow the host by its name"
            );
        }
        if let UserGrant::Connect(PortMap { from: from @ ..1024, to }) = grant {
            bail!("a port below 1024 cannot be opened inside; use --connect {}:{to}", from + 8000);
        }
        let Some(path) = grant.path() else { return Ok(()) };
        let path = self.place.base().join(path);
        ensure!(path.try_exists()?, "{} does not exist; make it first", path.display());
        let wanted = if matches!(grant, UserGrant::Read(_)) { Access::Read } else { Access::Write };
        let reach = plan.reach(&path);
        ensure!(reach.access >= wanted, "this wins over a grant: {}", reach.cause);
        Ok(())
    }

    fn tell(&self, request: Request) -> Result<Vec<Option<Response>>> {
        let request = Request { profile: self.grantee.profile.clone(), ..request };
        control::ask_all(&self.place.dirs, &self.grantee, &request)
    }

    fn on_record<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        grants: &[UserGrant],
        notify: &dyn Fn(String),
        change: impl FnOnce() -> Result<Changed>,
    ) -> Result<Changed> {
        let mut command: Vec<OsString> = ["sbx"].into_iter().chain(words).map(Into::into).collect();
        command.extend(self.grantee.option.iter().flat_map(|name| ["-p".into(), name.into()]));
        for grant in grants {
            command.extend([format!("--{}", grant.kind()).into(), grant.value().into()]);
        }
        let required = self.policy.audit_required.value;
        let start = Start {
            secrets: &[],
            kind: Kind::Grants,
            command: Command::Argv(&command),
            task: None,
            cwd: &self.place.cwd,
            workspace: self.place.workspace.as_deref(),
            grants: None,
            profile: Some(&self.policy.name),
            backend: None,
            verdict: None,
            approved_by: None,
            target: None,
            required,
        };
        let entry = audit::tolerate(Entry::begin(&self.place.dirs, start), required, notify)?;
        let began = Instant::now();
        let changed = change();
        let reason = changed.as_ref().err().map(|error| format!("{error:#}"));
        let (outcome, status) =
            if reason.is_some() { (Outcome::Error, 2) } else { (Outcome::Exited, 0) };
        let duration = began.elapsed();
        let end = End { outcome, exit_code: Some(status), duration, reason, ..End::default() };
        if let Some(entry) = entry {
            audit::tolerate(entry.finish(end), false, notify)?;
        }
        changed
    }
}
