//! What the gateway holds for one sandbox, and what the sandbox is given in its place.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::pki_types::CertificateDer;

use super::environment::{CA_VARIABLES, Lookup, with_options};
use super::mask::Mask;
use super::outside::Outside;
use super::secret::HeldSecret;
use super::ssh::Agent;
use super::tls::{self, Tls};
use crate::host::SYSTEM_ROOTS;
use crate::policy::{Host, Network, Policy, SshAgent};

const BUNDLE: &str = "/run/sbx/ca-bundle.pem";
const JAVA_STORE: &str = "/run/sbx/ca-bundle.jks";
const LARGEST_BUNDLE: u64 = 8 << 20;

/// Only a real run has any: making them may run the user's commands.
#[derive(Default)]
pub struct Credentials {
    secrets: Vec<HeldSecret>,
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
        let Network { secrets, requests, .. } = &policy.network;
        !secrets.is_empty()
            || !requests.is_empty()
            || policy.process.ssh_agent.value != SshAgent::Off
    }

    pub fn fetch(policy: &Policy, outside: &Outside) -> Result<Self> {
        let (network, wanted) = (&policy.network, &policy.process.ssh_agent);
        let mut all = Self::default();
        if !network.secrets.is_empty() || !network.requests.is_empty() {
            let roots =
                roots(outside).context("cannot read the authorities to verify servers by")?;
            all.tls =
                Some((Tls::new(&roots).context("cannot make a certificate authority")?, roots));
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
        Ok(Self { mask: mask.into(), ..all })
    }

    /// To be kept out of messages and the log.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(|secret| secret.value.as_str())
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

    pub(super) fn mask_for(&self, host: &Host, port: u16) -> Option<Arc<Mask>> {
        self.secrets_for(host, port).next().map(|_| Arc::clone(&self.mask))
    }
}

fn roots(outside: &Outside) -> Result<Vec<CertificateDer<'static>>> {
    let usual = || SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists());
    let file =
        outside.variable("SSL_CERT_FILE").map(|file| outside.place.cwd.join(file)).or_else(usual);
    let file = file.context("the system has none; set SSL_CERT_FILE")?;
    // An authority that a command had added would let it pose as the host.
    outside.check(&file)?;
    read_certificates(&file)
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
