//! A certificate authority of the test's own, and the server's side of TLS under it.

use std::net::TcpStream;
use std::sync::Arc;

use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Identity {
    /// The authority, in PEM.
    pub root: String,
    config: Arc<ServerConfig>,
}

impl Identity {
    pub fn of(names: &[&str]) -> Self {
        let (root_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "scratch authority");
        let root = base64::engine::general_purpose::STANDARD
            .encode(params.self_signed(&root_key).unwrap().der());
        let leaf =
            CertificateParams::new(names.iter().map(|&name| name.into()).collect::<Vec<_>>());
        let leaf = leaf.unwrap().signed_by(&key, &Issuer::new(params, root_key)).unwrap();
        #[allow(deprecated, reason = "it is the provider that sbx is built with")]
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self {
            root: format!("-----BEGIN CERTIFICATE-----\n{root}\n-----END CERTIFICATE-----\n"),
            config: config.with_single_cert(vec![leaf.into()], key.into()).unwrap().into(),
        }
    }

    pub fn accept(&self, client: &TcpStream) -> StreamOwned<ServerConnection, TcpStream> {
        StreamOwned::new(
            ServerConnection::new(self.config.clone()).unwrap(),
            client.try_clone().unwrap(),
        )
    }
}
