//! Both ends of a TLS connection that the proxy opens.

mod authority;
mod trust_files;
mod verifier;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use self::authority::Authority;
pub use self::trust_files::{java_trust_store, pem};
use self::verifier::Verifier;
use super::lock;
use crate::policy::Host;

const HTTP_1: [&[u8]; 2] = [b"http/1.1", b"http/1.0"];
/// A wildcard rule covers any number of names.
const MOST_KEPT: usize = 256;

pub struct Tls {
    authority: Authority,
    provider: Arc<CryptoProvider>,
    connector: TlsConnector,
    acceptors: Mutex<HashMap<Host, TlsAcceptor>>,
}

/// The certificates in a PEM file. A key that lies beside them is left out.
pub fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?;
    ensure!(!found.is_empty(), "it holds no certificate");
    Ok(found)
}

impl Tls {
    /// Makes a new authority. Real servers are verified against `roots`.
    pub fn new(roots: &[CertificateDer<'static>]) -> Result<Self> {
        #[allow(
            deprecated,
            reason = "aws-lc, the other provider, is far larger and slows each start"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut client = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(roots, &provider)?))
            .with_no_client_auth();
        client.alpn_protocols = vec![HTTP_1[0].into()];
        let (authority, connector) = (Authority::new()?, Arc::new(client).into());
        Ok(Self { authority, provider, connector, acceptors: Mutex::default() })
    }

    pub fn authority(&self) -> &CertificateDer<'static> {
        &self.authority.certificate
    }

    /// Towards the sandbox, as `host`.
    pub fn acceptor(&self, host: &Host) -> io::Result<TlsAcceptor> {
        let mut kept = lock(&self.acceptors);
        if let Some(acceptor) = kept.get(host) {
            return Ok(acceptor.clone());
        }
        let acceptor = self.new_acceptor(host).map_err(io::Error::other)?;
        if kept.len() < MOST_KEPT {
            kept.insert(host.clone(), acceptor.clone());
        }
        Ok(acceptor)
    }

    fn new_acceptor(&self, host: &Host) -> Result<TlsAcceptor> {
        let (certificate, key) = self.authority.issue(&name_of(host))?;
        let mut config = ServerConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;
        config.alpn_protocols = HTTP_1.map(Vec::from).into();
        Ok(Arc::new(config).into())
    }

    /// Towards the real server. It returns once that has proved to be `host`.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &Host,
        socket: S,
    ) -> io::Result<TlsStream<S>> {
        let name = ServerName::try_from(name_of(host)).map_err(io::Error::other)?;
        self.connector.connect(name, socket).await
    }
}

fn name_of(host: &Host) -> String {
    match host {
        Host::Name(name) => name.clone(),
        Host::Address(address) => address.to_string(),
    }
}
