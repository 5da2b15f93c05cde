//! Files, variables and flags, into a `Policy`.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::chain::Chain;
use super::in_force::{self, InForce, Overruled};
use super::overrides::{Overrides, Variables, signature};
use super::restrictions::{self, LeftOut};
use super::trust::{self, Discovered};
use super::{PROJECT, admin, agent, builtin, files, grants, outer};
use crate::host::{Caller, Place};
use crate::policy::{Ceiling, NetworkMode, Origin, Policy};

/// A request's policy, and what came of reading it.
pub struct Resolved {
    pub policy: Policy,
    /// The place that was asked about, with its `caller` filled in.
    pub place: Place,
    /// Every run under the policy must tell the user of the rest.
    pub overruled: Option<Overruled>,
    pub outer: Vec<outer::Outer>,
    pub left_out: Vec<LeftOut>,
    /// Inside a sandbox: what was asked for that its walls do not allow.
    pub beyond_outer: Vec<String>,
}

impl Resolved {
    /// For a policy that no file was read for.
    pub(super) fn plain(policy: Policy, place: &Place) -> Self {
        Self {
            policy,
            place: place.clone(),
            overruled: None,
            outer: Vec::new(),
            left_out: Vec::new(),
            beyond_outer: Vec::new(),
        }
    }
}

/// A profile's policy. The lists of files become the `Caller`'s.
struct Read {
    policy: Policy,
    files: Vec<PathBuf>,
    discovered_files: Vec<PathBuf>,
    overruled: Option<Overruled>,
}

/// The policy of a run at `place`: the named profile, else the workspace's own over the personal
/// file over the default; then the restrictions of those two files; the overrides; the
/// administrator's file; and what `sbx allow` has granted.
pub fn resolve(overrides: &Overrides, place: &Place) -> Result<Resolved> {
    let mut read = match &overrides.profile {
        Some(name) => match overrides.origin("profile") {
            Origin::Variable(variable) => named(name, place).context(variable)?,
            _ => named(name, place)?,
        },
        None => unnamed(overrides, place)?,
    };
    let mut left_out = Vec::new();
    if overrides.profile.as_deref().is_some_and(|name| name == "default") && !overrides.is_implied {
        left_out = what_default_leaves_out(place);
    } else if overrides.profile.is_some() || overrides.is_remote {
        add_restrictions(&mut read, place)?;
    }
    let Read { mut policy, mut files, discovered_files, overruled } = read;
    overrides.apply(&mut policy, place)?;
    agent::connect(&mut policy, Variables::PROCESS)?;
    if admin::apply(&mut policy)? {
        files.push(admin::PATH.into());
    }
    if overrides.is_remote {
        policy.check_ceiling(Ceiling::check_target).map_err(|it| admin::Refused(vec![it]))?;
    }
    if let Some(message) = unenforceable_host_rule(&policy) {
        bail!(message);
    }
    let outer = match overrides.profile {
        None => outer::lost_restrictions(&policy, place),
        Some(_) => Vec::new(),
    };
    // They are this machine's, and must not go to another.
    let mut grantee = None;
    if !overrides.is_remote {
        let found = grants::grantee(overrides.profile.as_deref(), place)?;
        for grant in grants::of(&place.dirs, &found)? {
            grant.apply(&mut policy);
        }
        // Nothing inside a sandbox can grant, so no line there advises it.
        grantee = Some(found).filter(|_| !crate::host::is_in_sandbox());
    }
    let caller = Caller {
        grantee,
        profile_files: files.into_iter().map(Into::into).collect(),
        discovered_files: discovered_files.into_iter().map(Into::into).collect(),
        signature: signature(overrides, place),
        trusted: trust::digest_of_trusted(place),
        join: overrides.join.clone().filter(|_| !overrides.is_remote),
        ..place.caller.clone()
    };
    Ok(Resolved {
        policy,
        place: Place { caller, ..place.clone() },
        overruled,
        outer,
        left_out,
        beyond_outer: Vec::new(),
    })
}

fn named(name: &OsStr, place: &Place) -> Result<Read> {
    if let Some(names) = files::as_name(name)
        && names.split(',').any(|one| one == PROJECT)
        && files::find_user_profile(PROJECT, &place.dirs)?.is_none()
        && files::find_user_profile(names, &place.dirs)?.is_none()
    {
        return with_project(names, place);
    }
    let InForce { chain, overruled } = in_force::named(name, place)?;
    let files = chain.files();
    Ok(Read { policy: chain.policy()?, files, discovered_files: Vec::new(), overruled })
}

/// For `names` among which is [`PROJECT`].
fn with_project(names: &str, place: &Place) -> Result<Read> {
    let found = in_force::discovered(place)?.filter(|it| it.chain.top().path.is_some());
    let mut overruled = found.as_ref().and_then(|it| it.overruled.clone());
    let project = found.map(|it| it.chain);
    let mut all = Vec::new();
    let mut others = Vec::new();
    for name in names.split(',') {
        if name == PROJECT {
            all.extend(project.clone());
            continue;
        }
        let in_force = in_force::named(name.as_ref(), place)?;
        overruled = overruled.or(in_force.overruled);
        others.push(in_force.chain.clone());
        all.push(in_force.chain);
    }
    let base = Chain::join(others, names, place)?;
    let joint = Chain::join(all, names, place)?;
    let policy = joint.policy()?;
    let discovered_files = project.as_ref().map(Chain::files).unwrap_or_default();
    if let Some(project) = project {
        // What the default allows anyway may still loosen a stricter profile.
        Discovered::over(project, base.policy()?, policy.clone(), place)?.into_policy()?;
    }
    let mut files = joint.files();
    files.retain(|file| !file.starts_with(place.base()) || !discovered_files.contains(file));
    Ok(Read { policy, files, discovered_files, overruled })
}

fn add_restrictions(read: &mut Read, place: &Place) -> Result<()> {
    if let Some(personal) = Chain::personal(place)? {
        restrictions::add(&mut read.policy, &personal.policy()?);
        read.files.extend(personal.files());
    }
    let is_named = |file: &PathBuf| read.files.contains(file);
    let own = files::discover(place).ok().flatten().and_then(|file| file.canonicalize().ok());
    if !read.discovered_files.is_empty() || own.as_ref().is_some_and(is_named) {
        return Ok(());
    }
    let failed = "the restrictions of the workspace's profile hold under every other, but \
        `--profile default`";
    let Some(InForce { chain, overruled }) = in_force::discovered(place).context(failed)? else {
        return Ok(());
    };
    read.overruled = read.overruled.take().or(overruled);
    // An empty one is what `sbx learn … > sbx.toml` has just made.
    if !chain.top().bytes.is_empty() {
        read.files.extend(chain.files().into_iter().filter(|it| !it.starts_with(place.base())));
        read.discovered_files = chain.files();
        let theirs = restrictions::alone(&chain.policy().context(failed)?);
        let discovered = Discovered::over(chain, builtin::default_policy(), theirs, place)?;
        restrictions::add(&mut read.policy, &discovered.into_policy().context(failed)?);
    }
    Ok(())
}

fn what_default_leaves_out(place: &Place) -> Vec<LeftOut> {
    let own = in_force::discovered(place).map(|found| found.map(|it| it.chain));
    let mut left_out = Vec::new();
    for (whose, chain) in
        [("the workspace's profile", own), ("your personal file", Chain::personal(place))]
    {
        let keys = match chain.and_then(|chain| chain.map(|it| it.policy()).transpose()) {
            Ok(None) => continue,
            Ok(Some(theirs)) => Some(restrictions::add(&mut builtin::default_policy(), &theirs)),
            Err(_) => None,
        };
        if keys.as_ref().is_none_or(|keys| !keys.is_empty()) {
            left_out.push(LeftOut { whose, keys });
        }
    }
    left_out
}

fn unnamed(overrides: &Overrides, place: &Place) -> Result<Read> {
    let personal = if overrides.is_remote { None } else { Chain::personal(place)? };
    let mut files = personal.as_ref().map(Chain::files).unwrap_or_default();
    let (chain, overruled) = match in_force::discovered(place)? {
        Some(InForce { chain, overruled }) => (Some(chain), overruled),
        None => (None, None),
    };
    let mut discovered_files = Vec::new();
    let policy = match (chain.filter(|chain| chain.top().path.is_some()), personal) {
        (Some(chain), personal) => {
            files.extend(chain.files().into_iter().filter(|it| !it.starts_with(place.base())));
            discovered_files = chain.files();
            let policy = Discovered::of(chain, personal.as_ref(), place)?.into_policy();
            match &overruled {
                Some(overruled) => policy.with_context(|| overruled.line())?,
                None => policy?,
            }
        }
        (None, Some(personal)) => personal.policy()?,
        (None, None) => builtin::default_policy(),
    };
    Ok(Read { policy, files, discovered_files, overruled })
}

/// On the host's network no proxy stands in the way, so a list of hosts would be a false promise.
pub fn unenforceable_host_rule(policy: &Policy) -> Option<String> {
    let network = &policy.network;
    let denied = network.deny.iter().map(|rule| (&rule.value, &rule.origin));
    let first = denied.chain(network.allowed()).next();
    let (rule, origin) = first.filter(|_| network.mode.value == NetworkMode::Host)?;
    Some(format!(
        "the rule for {rule} ({origin}) cannot hold on the host's network ({}); drop one of the two",
        network.mode.origin
    ))
}
