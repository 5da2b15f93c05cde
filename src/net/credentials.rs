//! What the gateway holds for one sandbox, and what the sandbox is given in its place.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;

use super::environment::{CA_VARIABLES, Lookup, with_options};
use super::git_login::GitLogins;
use super::mask::Mask;
use super::outside::Outside;
use super::secret::HeldSecret;
use super::ssh::Agent;
use super::tls::{self, Tls};
use super::{git_helper, registry_login};
use crate::git::logins::Login;
use crate::host::SYSTEM_ROOTS;
use crate::policy::{Host, HostRule, Network, Policy, SshAgent};

const BUNDLE: &str = "/run/sbx/ca-bundle.pem";
const JAVA_STORE: &str = "/run/sbx/ca-bundle.jks";
/// git reads it after all its files, so no setting there takes the placeholder's place.
const GIT_PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";
const LARGEST_BUNDLE: u64 = 8 << 20;

/// Only a real run has any: making them may run the user's commands.
#[derive(Default)]
pub struct Credentials {
    secrets: Vec<HeldSecret>,
    git_logins: Vec<GitLogins>,
    /// For all of them: a host may echo what it learnt elsewhere.
    mask: Arc<Mask>,
    tls: Option<(Tls, Vec<CertificateDer<'static>>)>,
    pub(super) agent: Option<Agent>,
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// What to add to a sandbox.
#[derive(Default)]
pub struct Provisions {
    pub variables: Vec<(OsString, OsString)>,
    pub files: Vec<(PathBuf, Vec<u8>)>,
}

impl Credentials {
    pub fn are_needed(policy: &Policy) -> bool {
        opens_tls(&policy.network) || policy.process.ssh_agent.value != SshAgent::Off
    }

    /// `in_repository` are the logins that git's config in the workspace holds.
    pub fn fetch(policy: &Policy, in_repository: &[Login], outside: &Outside) -> Result<Self> {
        let (network, wanted) = (&policy.network, &policy.process.ssh_agent);
        let mut all = Self::default();
        if opens_tls(network) {
            all.open_tls(outside)?;
        }
        if wanted.value != SshAgent::Off {
            let agent = Agent::gather(&wanted.value, network, outside);
            all.agent = Some(
                agent.with_context(|| format!("cannot use the ssh agent ({})", wanted.origin))?,
            );
        }
        let mut mask = Mask::default();
        for secret in &network.secrets {
            let held = (outside.value_of(&secret.value))
                .and_then(|value| HeldSecret::new(&secret.value, &value))
                .with_context(|| {
                    format!("cannot use the secret {} ({})", secret.value.name, secret.origin)
                })?;
            mask.add(&held.value, &held.placeholder);
            all.secrets.push(held);
        }
        for host in &network.git_logins {
            if all.git_logins.iter().any(|known| known.rule == host.value) {
                continue;
            }
            let logins = git_logins(&host.value, in_repository, outside).with_context(|| {
                format!("cannot use git's login for {} ({})", host.value, host.origin)
            })?;
            logins.add_to_mask(&mut mask);
            all.git_logins.push(logins);
        }
        Ok(Self { mask: mask.into(), ..all })
    }

    /// Makes the authority by which the gateway reads requests, unless there is one.
    pub fn open_tls(&mut self, outside: &Outside) -> Result<()> {
        if self.tls.is_none() {
            let roots =
                roots(outside).context("cannot read the authorities to verify servers by")?;
            let tls = Tls::new(&roots).context("cannot make a certificate authority")?;
            self.tls = Some((tls, roots));
        }
        Ok(())
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// To be kept out of messages and the log.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        let logins = self.git_logins.iter().flat_map(GitLogins::values);
        self.secrets.iter().map(|secret| secret.value.as_str()).chain(logins)
    }

    /// For a variable or an argument, into which the caller's shell may have put a secret.
    pub fn conceal(&self, text: &mut OsString) {
        let mut bytes = std::mem::take(text).into_vec();
        self.conceal_in_file(&mut bytes);
        *text = OsString::from_vec(bytes);
    }

    /// For a copy of the user's settings.
    pub fn conceal_in_file(&self, bytes: &mut [u8]) {
        self.mask.apply(bytes);
    }

    /// `inside` gives the command's variables so far, and `is_readable` says what it can read.
    pub fn provisions(
        &self,
        home: &Path,
        inside: Lookup,
        is_readable: &dyn Fn(&Path) -> bool,
    ) -> Result<Provisions> {
        let mut all = Provisions::default();
        if let Some((tls, roots)) = &self.tls {
            all = trust(tls.authority(), roots, inside, is_readable)?;
        }
        let placeholder =
            |secret: &HeldSecret| ((&secret.rule.name).into(), (&secret.placeholder).into());
        all.variables.extend(self.secrets.iter().map(placeholder));
        if !self.git_logins.is_empty() {
            let helpers: Vec<_> = self.git_logins.iter().map(GitLogins::git_parameters).collect();
            let parameters = with_options(inside(GIT_PARAMETERS), &helpers.join(" "));
            all.variables.push((GIT_PARAMETERS.into(), parameters));
        }
        let ssh_files = self.agent.iter().flat_map(|agent| &agent.files);
        all.files.extend(ssh_files.map(|(name, bytes)| (home.join(name), bytes.clone())));
        Ok(all)
    }

    pub(super) fn tls(&self) -> io::Result<&Tls> {
        self.tls.as_ref().map(|(tls, _)| tls).ok_or_else(|| io::Error::other("TLS is not set up"))
    }

    pub(super) fn secrets_for(&self, host: &Host, port: u16) -> impl Iterator<Item = &HeldSecret> {
        self.secrets.iter().filter(move |secret| secret.rule.goes_to(host, port))
    }

    pub(super) fn mask_for(&self, network: &Network, host: &Host, port: u16) -> Option<Arc<Mask>> {
        if !network.has_secret_for(host, port) {
            return None;
        }
        let mut mask = Arc::clone(&self.mask);
        for login in network.registries_at(host, port).filter_map(|it| it.login.as_ref()) {
            registry_login::add_to_mask(login, Arc::make_mut(&mut mask));
        }
        Some(mask)
    }

    pub(super) fn git_logins_for(&self, host: &Host, port: u16) -> Option<&GitLogins> {
        self.git_logins.iter().find(|logins| logins.rule.covers(host, port))
    }
}

fn opens_tls(Network { secrets, requests, git_logins, .. }: &Network) -> bool {
    !secrets.is_empty() || !requests.is_empty() || !git_logins.is_empty()
}

/// As in git, the repository's own login comes before the helper's.
fn git_logins(host: &HostRule, in_repository: &[Login], outside: &Outside) -> Result<GitLogins> {
    let mut logins = GitLogins::new(host, in_repository)?;
    if !logins.covers_whole_host()
        && let Some((user, password)) = git_helper::login_for(host, outside)?
    {
        logins.fall_back_on(&user, &password)?;
    }
    ensure!(
        !logins.is_empty(),
        "neither your credential helper nor the repository's config has one; set credential.helper \
         in your own git config, and log in once outside the sandbox"
    );
    Ok(logins)
}

fn roots(outside: &Outside) -> Result<Vec<CertificateDer<'static>>> {
    let usual = || SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists());
    let file =
        outside.variable("SSL_CERT_FILE").map(|file| outside.place.cwd.join(file)).or_else(usual);
    let file = file.context("the system has none; set SSL_CERT_FILE")?;
    // An authority that a command had added would let it pose as the host.
    outside.check(&file)?;
    let mut roots = read_certificates(&file)?;
    // One that is unfit is passed over, and the servers that need it then fail to verify.
    for file in outside.authorities.iter().filter(|file| outside.check(file).is_ok()) {
        roots.extend(read_certificates(file).unwrap_or_default());
    }
    Ok(roots)
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = crate::host::read_text(file, LARGEST_BUNDLE)?;
    tls::certificates(text.as_bytes()).with_context(|| format!("cannot use {}", file.display()))
}

/// Each client goes on trusting what it did, and `authority` too.
fn trust(
    authority: &CertificateDer<'static>,
    roots: &[CertificateDer<'static>],
    inside: Lookup,
    is_readable: &dyn Fn(&Path) -> bool,
) -> Result<Provisions> {
    let with_authority = |others: &[_]| [others, std::slice::from_ref(authority)].concat();
    let bundle = with_authority(roots);
    let mut files = vec![
        (BUNDLE.into(), tls::pem(&bundle)),
        (JAVA_STORE.into(), tls::java_trust_store(&bundle)),
    ];
    let (mut variables, mut copies) = (Vec::new(), Vec::<(PathBuf, PathBuf)>::new());
    for name in CA_VARIABLES {
        let own =
            inside(name).map(PathBuf::from).filter(|file| file.is_file() && is_readable(file));
        if let Some(own) = own.as_ref().filter(|own| copies.iter().all(|(known, _)| known != *own))
        {
            let (theirs, mut copy) = (read_certificates(own)?, PathBuf::from(BUNDLE));
            if theirs != roots {
                copy.set_extension(format!("{}.pem", copies.len()));
                files.push((copy.clone(), tls::pem(&with_authority(&theirs))));
            }
            copies.push((own.clone(), copy));
        }
        let copy = copies.iter().find(|(known, _)| Some(known) == own.as_ref());
        variables.push((name.into(), copy.map_or(BUNDLE.into(), |(_, copy)| copy.into())));
    }
    let store =
        format!("-Djavax.net.ssl.trustStore={JAVA_STORE} -Djavax.net.ssl.trustStoreType=JKS");
    variables.push(("JAVA_TOOL_OPTIONS".into(), with_options(inside("JAVA_TOOL_OPTIONS"), &store)));
    Ok(Provisions { variables, files })
}
