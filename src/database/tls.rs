//! TLS, with the checks that each `sslmode` asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WebPkiServerVerifier, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error};
use rustls::{RootCertStore, SignatureScheme, version};

use super::certificate::common_name;
use super::settings::{Server, Settings, SslMode};
use crate::host::SYSTEM_ROOTS;

pub fn client(settings: &Settings, server: &Server) -> Result<ClientConnection> {
    #[allow(deprecated, reason = "aws-lc, the other provider, is far larger and slows each start")]
    let provider = Arc::new(crypto::ring::default_provider());
    let roots = root_file(settings)?.map(|path| certificates(&path)).transpose()?;
    let revocations = match (&roots, settings.file("sslcrl", ".postgresql/root.crl")) {
        (Some(roots), Some(path)) => Some(
            revocations(&path, roots, &provider)
                .with_context(|| format!("cannot use the revocation list {}", path.display()))?,
        ),
        _ => None,
    };
    let mut versions = Vec::new();
    if settings.get("ssl_max_protocol_version") != Some("TLSv1.2") {
        versions.push(&version::TLS13);
    }
    if settings.get("ssl_min_protocol_version") != Some("TLSv1.3") {
        versions.push(&version::TLS12);
    }
    let verifier = Verifier {
        revocations,
        checks_key: roots.is_some() || settings.get("channel_binding") == Some("require"),
        checks_name: settings.ssl_mode == SslMode::VerifyFull,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let certificate = settings.file("sslcert", ".postgresql/postgresql.crt");
    let config = match certificate.filter(|_| settings.get("sslcertmode") != Some("disable")) {
        Some(certificate) => {
            let path = (settings.file("sslkey", ".postgresql/postgresql.key"))
                .context("the client certificate has no key; set sslkey")?;
            let key = PrivateKeyDer::from_pem_file(&path).with_context(|| {
                format!("cannot read an unencrypted key from {}", path.display())
            })?;
            builder.with_client_auth_cert(certificates(&certificate)?, key)?
        }
        None => builder.with_no_client_auth(),
    };
    // Beside `hostaddr`, `host` need not be a name.
    let name = ServerName::try_from(server.host.clone())
        .or_else(|error| server.address.clone().ok_or(error)?.try_into())?;
    Ok(ClientConnection::new(config.into(), name)?)
}

/// As in libpq, each certificate of the chain needs a list from its issuer that has not expired.
fn revocations(
    path: &Path,
    roots: &[CertificateDer<'static>],
    provider: &Arc<CryptoProvider>,
) -> Result<Arc<WebPkiServerVerifier>> {
    let text = crate::host::read_text(path, 64 << 20)?;
    let lists = CertificateRevocationListDer::pem_slice_iter(text.as_bytes());
    let lists = lists.collect::<Result<Vec<_>, _>>()?;
    ensure!(!lists.is_empty(), "it holds no list in PEM");
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
    Ok(builder.with_crls(lists).enforce_revocation_expiration().build()?)
}

/// As in libpq, a file of roots is used whenever there is one, whatever the mode.
fn root_file(settings: &Settings) -> Result<Option<PathBuf>> {
    if settings.get("sslrootcert") == Some("system") {
        let usual = || SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists());
        let file = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from).or_else(usual);
        return file.map(Some).context("the system's roots were not found; set SSL_CERT_FILE");
    }
    let file = settings.file("sslrootcert", ".postgresql/root.crt");
    ensure!(
        file.is_some() || settings.ssl_mode < SslMode::VerifyCa,
        "there is no root certificate to check against; set sslrootcert to a file, or to `system`"
    );
    Ok(file)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let failed = || format!("cannot read certificates from {}", path.display());
    let text = crate::host::read_text(path, 8 << 20)?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    Some(found.with_context(failed)?).filter(|found| !found.is_empty()).with_context(failed)
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    revocations: Option<Arc<WebPkiServerVerifier>>,
    checks_name: bool,
    /// Where any certificate will do, holding its key proves nothing, and rustls cannot take the
    /// key from the version 1 certificates that many servers have.
    checks_key: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut store) =
            (ParsedCertificate::try_from(certificate)?, RootCertStore::empty());
        store.add_parsable_certificates(roots.iter().cloned());
        let all = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, all) {
            // A self-signed certificate is marked as an authority, which rustls objects to after
            // it has checked the dates. It will do if the user trusts that very certificate.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.contains(certificate) => {}
            result => result?,
        }
        if let Some(revocations) = &self.revocations {
            match revocations.verify_server_cert(certificate, intermediates, name, &[], now) {
                // It looks at the name last, and that is judged below.
                Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                    ..
                })) => {}
                result => _ = result?,
            }
        }
        match verify_server_name(&parsed, name) {
            _ if !self.checks_name => {}
            // Like libpq, go by the common name if the certificate has no other.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty()
                && common_name(certificate)
                    .is_some_and(|n| n.eq_ignore_ascii_case(&name.to_str())) => {}
            result => result?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_key {
            true => {
                crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
            }
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks_key {
            true => {
                crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
            }
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
